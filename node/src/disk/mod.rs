//! Checksummed values in sled, and the one thread that writes them.
//!
//! Nothing else touches sled. The first byte of a key says who owns it: see [`keys`].

mod chunks;
mod folder;
mod pace;
#[cfg(target_os = "linux")]
mod sync;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use tokio::sync::{mpsc, oneshot, watch};

pub(crate) use self::chunks::checksum;
pub(crate) use self::pace::Pace;
use self::writer::{Job, Writer};
use crate::error::corrupt;

/// No key is a prefix of another.
pub(crate) mod keys {
    pub(crate) const CHECKPOINT: u8 = b'c';
    pub(crate) const GENERATIONS: &[u8] = b"g";
    pub(crate) const IDENTITY: &[u8] = b"i";
    pub(crate) const LOG: u8 = b'l';
    pub(crate) const MANIFEST: &[u8] = b"m";
    pub(crate) const PURGED: &[u8] = b"p";
    pub(super) const SYNCS: &[u8] = b"s";
    pub(crate) const TIMETABLE_COPY: &[u8] = b"tt";
    pub(crate) const TOPOLOGY_COPY: &[u8] = b"to";
    pub(crate) const VOTE: &[u8] = b"v";
}

/// Jobs that may wait for the writer. Further ones wait to be queued.
const QUEUE: usize = 256;

/// After a crash, no change has survived one that came before it.
pub(crate) enum Change {
    /// These two are atomic.
    Put(Vec<u8>, Bytes),
    Remove(Vec<u8>),
    /// These two are cheaper, and a crash may leave a part of the value. The key must be new.
    Add(Vec<u8>, Bytes),
    Discard(Vec<u8>),
}

impl Change {
    pub(crate) fn put(key: &[u8], message: &impl Message) -> Change {
        Change::Put(key.to_vec(), message.encode_to_vec().into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// It survives power loss.
    Synced,
    /// It is readable, and will be synced with whatever is next.
    Buffered,
}

#[derive(Clone)]
pub(crate) struct Disk {
    path: PathBuf,
    db: sled::Db,
    jobs: mpsc::Sender<Job>,
    fault: watch::Sender<Option<(io::ErrorKind, String)>>,
}

impl Disk {
    pub(crate) fn open(path: &Path) -> io::Result<Disk> {
        let writer = Writer::new(folder::open(path)?)?;
        let (jobs, queue) = mpsc::channel(QUEUE);
        let db = writer.folder.db.clone();
        std::thread::Builder::new().name("disk".into()).spawn(|| writer.run(queue))?;
        Ok(Disk { path: path.to_owned(), db, jobs, fault: watch::Sender::default() })
    }

    pub(crate) fn raise_format(&self, version: u32) -> io::Result<()> {
        folder::raise_format(&self.path, version)
    }

    pub(crate) fn get<M: Message + Default>(&self, key: &[u8]) -> io::Result<Option<M>> {
        self.read(key)?.map(|value| M::decode(value).map_err(corrupt)).transpose()
    }

    pub(crate) fn read(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        chunks::get(&self.db, key)
    }

    /// The next few keys with a prefix, even those of which a crash left only a part.
    pub(crate) fn keys_after(
        &self,
        prefix: &[u8],
        after: &[u8],
        limit: usize,
    ) -> io::Result<Vec<Vec<u8>>> {
        chunks::keys_after(&self.db, prefix, after, limit)
    }

    /// Has the node stop.
    pub(crate) fn report(&self, fault: &io::Error) {
        self.fault.send_modify(|first| {
            first.get_or_insert_with(|| (fault.kind(), fault.to_string()));
        });
    }

    /// Waits for the first fault that is reported.
    pub(crate) async fn fault(&self) -> io::Error {
        let mut faults = self.fault.subscribe();
        loop {
            if let Some((kind, cause)) = faults.borrow_and_update().clone() {
                return io::Error::new(kind, cause);
            }
            faults.changed().await.ok();
        }
    }

    /// Keys and values, in key order.
    pub(crate) fn scan(
        &self,
        prefix: &[u8],
    ) -> impl Iterator<Item = io::Result<(Vec<u8>, Bytes)>> + use<> {
        chunks::scan(&self.db, prefix)
    }

    /// Queues changes, and calls `done` on the writer's thread once they are synced. One sync
    /// covers every job that is waiting: this is the group commit.
    pub(crate) async fn submit(
        &self,
        changes: Vec<Change>,
        durability: Durability,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        let job = Job { changes, durability, done: Box::new(done) };
        self.jobs.send(job).await.map_err(writer_gone)
    }

    pub(crate) async fn write(
        &self,
        changes: Vec<Change>,
        durability: Durability,
    ) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.submit(changes, durability, |result| drop(done.send(result))).await?;
        outcome.await.map_err(writer_gone)?
    }
}

fn writer_gone(_: impl Sized) -> io::Error {
    io::Error::other("the disk writer has stopped")
}

/// Writes a great many changes from a blocking thread, a few at a time, so that the log's commits
/// can pass between them.
pub(crate) struct Bulk {
    disk: Disk,
    changes: Vec<Change>,
    bytes: usize,
}

impl Bulk {
    const CHANGES: usize = 128;
    const BYTES: usize = 64 << 10;

    pub(crate) fn new(disk: &Disk) -> Bulk {
        Bulk { disk: disk.clone(), changes: Vec::new(), bytes: 0 }
    }

    pub(crate) fn push(&mut self, change: Change) -> io::Result<()> {
        if let Change::Put(_, value) | Change::Add(_, value) = &change {
            self.bytes += value.len();
        }
        self.changes.push(change);
        if self.changes.len() >= Self::CHANGES || self.bytes >= Self::BYTES {
            self.flush(Durability::Buffered)?;
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self, durability: Durability) -> io::Result<()> {
        self.bytes = 0;
        futures::executor::block_on(self.disk.write(std::mem::take(&mut self.changes), durability))
    }
}

#[cfg(test)]
mod tests;
