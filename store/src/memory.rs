//! A store in memory, which can lose power. It keeps the same promises as sled and no more, so a node
//! that forgets to sync loses data here, where a killed process would not.

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};

use crate::store::{Change, Durability, Job, Store, stopped};

const DISK_BYTES: u64 = 64 << 30;

type Values = BTreeMap<Vec<u8>, Bytes>;

#[derive(Default)]
struct Contents {
    current: Values,
    /// What each change since the last sync replaced, oldest first.
    undo: Vec<(Vec<u8>, Option<Bytes>)>,
    /// The power is off, for whoever has this handle or a clone of it.
    is_off: bool,
}

/// Clones share their contents.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

impl MemoryStore {
    /// Cuts the power, and gives the store as the next start finds it. `survivors` is told how many
    /// changes are not synced, and says how many of the first of them reached the disk anyway.
    pub fn lose_power(&self, survivors: impl FnOnce(usize) -> usize) -> MemoryStore {
        let off = Contents { is_off: true, ..Contents::default() };
        let Contents { mut current, undo, .. } = std::mem::replace(&mut *self.0.lock(), off);
        let survivors = survivors(undo.len());
        for (key, old) in undo.into_iter().skip(survivors).rev() {
            set(&mut current, key, old);
        }
        MemoryStore(Arc::new(Mutex::new(Contents { current, ..Contents::default() })))
    }

    fn contents(&self) -> io::Result<MutexGuard<'_, Contents>> {
        Some(self.0.lock()).filter(|contents| !contents.is_off).ok_or_else(|| stopped(()))
    }
}

/// Returns what was there.
fn set(values: &mut Values, key: Vec<u8>, value: Option<Bytes>) -> Option<Bytes> {
    match value {
        Some(value) => values.insert(key, value),
        None => values.remove(&key),
    }
}

impl Store for MemoryStore {
    fn read(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        Ok(self.contents()?.current.get(key).cloned())
    }

    fn keys_after(
        &self,
        prefix: &[u8],
        after: Option<&[u8]>,
        limit: usize,
    ) -> io::Result<Vec<Vec<u8>>> {
        let (contents, start) =
            (self.contents()?, after.map_or(Bound::Included(prefix), Bound::Excluded));
        let keys = contents.current.range::<[u8], _>((start, Bound::Unbounded)).map(|(key, _)| key);
        Ok(keys.take_while(|key| key.starts_with(prefix)).take(limit).cloned().collect())
    }

    fn submit(&self, job: Job) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async move {
            (job.done)(self.write_blocking(job.changes, job.durability));
            Ok(())
        })
    }

    fn write_blocking(&self, changes: Vec<Change>, durability: Durability) -> io::Result<()> {
        let mut contents = self.contents()?;
        for change in changes {
            let (key, value) = match change {
                Change::Put(key, value) | Change::Add(key, value) => (key, Some(value)),
                Change::Remove(key) | Change::Discard(key) => (key, None),
            };
            let old = set(&mut contents.current, key.clone(), value);
            contents.undo.push((key, old));
        }
        if durability == Durability::Synced {
            contents.undo.clear();
        }
        Ok(())
    }

    /// No other release ever opens it.
    fn raise_format(&self, _: u32) -> io::Result<()> {
        Ok(())
    }

    fn used_bytes(&self) -> u64 {
        self.0.lock().current.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum()
    }

    fn free_bytes(&self) -> u64 {
        DISK_BYTES
    }

    fn total_bytes(&self) -> io::Result<u64> {
        Ok(DISK_BYTES)
    }

    /// It never fills, so it needs none.
    fn set_ballast(&self, _: Option<u64>) -> io::Result<()> {
        Ok(())
    }
}
