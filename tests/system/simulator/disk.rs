//! A store in memory whose syncs take time, and may fail.
//!
//! A job's changes are written at once, and synced later. Power that is lost in between may take
//! any of the last of them.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::future::BoxFuture;
use railstock_store::{Change, Durability, Job, MemoryStore, Store};
use tokio::sync::mpsc;

use super::report::trace;

/// A planted bug, for `SIM_BUG`.
pub(super) const NEVER_SYNCS: &str = "never-syncs";

const QUEUE: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Condition {
    #[default]
    Sound,
    Slow,
    Failing,
}

#[derive(Clone)]
pub(super) struct SimulatedDisk {
    name: String,
    store: MemoryStore,
    condition: Arc<Mutex<Condition>>,
    never_syncs: bool,
    written: mpsc::Sender<Job>,
}

impl SimulatedDisk {
    /// Its syncs are a task of the host, and so end with it.
    pub(super) fn start(name: &str, store: MemoryStore, condition: Arc<Mutex<Condition>>) -> Self {
        let (written, queue) = mpsc::channel(QUEUE);
        let never_syncs = std::env::var("SIM_BUG").is_ok_and(|bug| bug == NEVER_SYNCS);
        let disk = SimulatedDisk { name: name.into(), store, condition, never_syncs, written };
        tokio::spawn(disk.clone().keep_syncing(queue));
        disk
    }

    async fn keep_syncing(self, mut queue: mpsc::Receiver<Job>) {
        let mut jobs = Vec::new();
        while queue.recv_many(&mut jobs, QUEUE).await > 0 {
            let is_slow = *self.condition.lock().unwrap() == Condition::Slow;
            let millis = rand::random_range(0..if is_slow { 1_500 } else { 4 });
            tokio::time::sleep(Duration::from_millis(millis)).await;
            for job in jobs.drain(..) {
                (job.done)(self.write_blocking(Vec::new(), job.durability));
            }
        }
    }
}

impl Store for SimulatedDisk {
    fn submit(&self, mut job: Job) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async {
            let place = self.written.reserve().await.map_err(io::Error::other)?;
            self.write_blocking(std::mem::take(&mut job.changes), Durability::Buffered)?;
            place.send(job);
            Ok(())
        })
    }

    fn write_blocking(&self, changes: Vec<Change>, durability: Durability) -> io::Result<()> {
        if *self.condition.lock().unwrap() == Condition::Failing && durability == Durability::Synced
        {
            return Err(io::Error::other("the disk has failed"));
        }
        trace(format!("{} {:?}", self.name, SystemTime::now()).as_bytes());
        for change in &changes {
            match change {
                Change::Put(key, value) | Change::Add(key, value) => {
                    trace(&[&key[..], value].concat())
                }
                Change::Remove(key) | Change::Discard(key) => trace(key),
            }
        }
        let durability = if self.never_syncs { Durability::Buffered } else { durability };
        self.store.write_blocking(changes, durability)
    }

    fn read(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        self.store.read(key)
    }

    fn keys_after(
        &self,
        prefix: &[u8],
        after: Option<&[u8]>,
        limit: usize,
    ) -> io::Result<Vec<Vec<u8>>> {
        self.store.keys_after(prefix, after, limit)
    }

    fn raise_format(&self, format: u32) -> io::Result<()> {
        self.store.raise_format(format)
    }

    fn used_bytes(&self) -> u64 {
        self.store.used_bytes()
    }

    fn free_bytes(&self) -> u64 {
        self.store.free_bytes()
    }

    fn total_bytes(&self) -> io::Result<u64> {
        self.store.total_bytes()
    }

    fn set_ballast(&self, bytes: Option<u64>) -> io::Result<()> {
        self.store.set_ballast(bytes)
    }
}
