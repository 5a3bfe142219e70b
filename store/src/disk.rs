//! A shared [`Store`] of protobuf values, and the way for any reader to stop the node.

use std::io;
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tokio::sync::watch;

use crate::store::{self, Change, Durability, Store, corrupt};

#[derive(Clone)]
pub struct Disk {
    store: Arc<dyn Store>,
    fault: watch::Sender<Option<(io::ErrorKind, String)>>,
}

impl Deref for Disk {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

impl Disk {
    pub fn new(store: impl Store + 'static) -> Disk {
        Disk { store: Arc::new(store), fault: watch::Sender::default() }
    }

    pub fn get<M: Message + Default>(&self, key: &[u8]) -> io::Result<Option<M>> {
        self.read(key)?.map(|value| M::decode(value).map_err(corrupt)).transpose()
    }

    /// The values of all the keys with a prefix, in key order.
    pub fn scan(&self, prefix: &[u8]) -> io::Result<impl Iterator<Item = io::Result<Bytes>>> {
        Ok(self.keys_after(prefix, None, usize::MAX)?.into_iter().map(|key| {
            let damaged =
                || corrupt(format_args!("the value at {} is damaged", key.escape_ascii()));
            self.read(&key)?.ok_or_else(damaged)
        }))
    }

    pub async fn write(&self, changes: Vec<Change>, durability: Durability) -> io::Result<()> {
        store::write(&*self.store, changes, durability).await
    }

    /// Has the node stop, and gives the error back.
    pub(crate) fn report(&self, fault: io::Error) -> io::Error {
        self.fault.send_modify(|first| {
            first.get_or_insert_with(|| (fault.kind(), fault.to_string()));
        });
        fault
    }

    /// Waits for the first fault that a reader finds.
    pub async fn fault(&self) -> io::Error {
        let mut faults = self.fault.subscribe();
        loop {
            if let Some((kind, cause)) = faults.borrow_and_update().clone() {
                return io::Error::new(kind, cause);
            }
            faults.changed().await.ok();
        }
    }
}

/// Writes a great many changes from a blocking thread, a few at a time, so that the log's commits
/// can pass between them.
pub struct Bulk {
    disk: Disk,
    changes: Vec<Change>,
    bytes: usize,
}

impl Bulk {
    const CHANGES: usize = 128;
    const BYTES: usize = 64 << 10;

    pub fn new(disk: &Disk) -> Bulk {
        Bulk { disk: disk.clone(), changes: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, change: Change) -> io::Result<()> {
        if let Change::Put(_, value) | Change::Add(_, value) = &change {
            self.bytes += value.len();
        }
        self.changes.push(change);
        if self.changes.len() >= Self::CHANGES || self.bytes >= Self::BYTES {
            self.flush(Durability::Buffered)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, durability: Durability) -> io::Result<()> {
        self.bytes = 0;
        self.disk.write_blocking(std::mem::take(&mut self.changes), durability)
    }
}
