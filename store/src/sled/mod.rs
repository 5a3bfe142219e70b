//! The store in a data folder: checksummed values in sled, and one thread that writes them.
//!
//! Nothing else touches sled. One sync covers every job that is waiting, which is the group commit.

mod chunks;
mod folder;
#[cfg(target_os = "linux")]
mod sync;
mod writer;

use std::path::{Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;
use futures::future::BoxFuture;
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use tokio::sync::mpsc;

pub use self::writer::SYNC_SECONDS;
use self::writer::{QUEUE, Writer};
use crate::store::{self, Change, Durability, Job, Store, stopped};

pub struct SledStore {
    path: PathBuf,
    db: sled::Db,
    jobs: mpsc::Sender<Job>,
}

impl SledStore {
    /// Makes the folder if it is missing, and refuses one of a later format. It blocks.
    pub fn open(path: &Path, newest_format: u32) -> io::Result<SledStore> {
        let writer = Writer::new(folder::open(path, newest_format)?)?;
        let (jobs, queue) = mpsc::channel(QUEUE);
        let db = writer.folder.db.clone();
        std::thread::Builder::new().name("disk".into()).spawn(move || writer.run(queue))?;
        Ok(SledStore { path: path.to_owned(), db, jobs })
    }
}

impl Store for SledStore {
    fn read(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        chunks::get(&self.db, key)
    }

    fn keys_after(
        &self,
        prefix: &[u8],
        after: Option<&[u8]>,
        limit: usize,
    ) -> io::Result<Vec<Vec<u8>>> {
        chunks::keys_after(&self.db, prefix, after, limit)
    }

    fn submit(&self, job: Job) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { self.jobs.send(job).await.map_err(stopped) })
    }

    fn write_blocking(&self, changes: Vec<Change>, durability: Durability) -> io::Result<()> {
        futures::executor::block_on(store::write(self, changes, durability))
    }

    fn raise_format(&self, format: u32) -> io::Result<()> {
        folder::raise_format(&self.path, format)
    }

    fn used_bytes(&self) -> u64 {
        let files = fs::read_dir(self.path.join("sled")).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }

    fn free_bytes(&self) -> u64 {
        statvfs(&self.path).map_or(0, |it| it.f_bavail * it.f_frsize)
    }

    fn total_bytes(&self) -> io::Result<u64> {
        Ok(statvfs(&self.path).map(|it| it.f_blocks * it.f_frsize)?)
    }

    fn set_ballast(&self, bytes: Option<u64>) -> io::Result<()> {
        let path = self.path.join("BALLAST");
        match (bytes, path.exists()) {
            (None, true) => fs::remove_file(path),
            (Some(bytes), false) => {
                Ok(fallocate(fs::File::create(path)?, FallocateFlags::empty(), 0, bytes)?)
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
