//! The thread that writes to sled, and the sync that makes a write last.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::Instant;

use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::mpsc;

use super::chunks::{self, checksum};
use super::folder::Folder;
use crate::store::{Change, Durability, Job, corrupt, keys};

/// How many jobs may wait for the writer. Further ones wait to be queued.
pub(super) const QUEUE: usize = 256;

/// How long syncs took. The stores of one process share a disk, and this.
pub static SYNC_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| Histogram::new(exponential_buckets(125e-6, 2.0, 16)));

pub(super) struct Writer {
    pub(super) folder: Folder,
    syncs: u64,
}

impl Writer {
    /// sled takes damage for a torn write, and silently drops everything after it. So the syncs
    /// are counted both inside and outside it: it must never have fewer.
    pub(super) fn new(folder: Folder) -> io::Result<Writer> {
        let inside = chunks::get(&folder.db, keys::SYNCS)?;
        let syncs = inside.and_then(|value| value.first_chunk().copied());
        let syncs = syncs.map_or(0, u64::from_be_bytes);

        // This file is never synced, so a crash may leave it short, behind or torn.
        let mut outside = [[0; 8]; 2];
        let whole = folder.syncs_file.read_exact_at(outside.as_flattened_mut(), 0).is_ok();
        let expected = u64::from_be_bytes(outside[0]);
        if whole && outside == syncs_record(expected) && syncs < expected {
            return Err(corrupt(format_args!("its last {} commits are gone", expected - syncs)));
        }
        Ok(Writer { folder, syncs })
    }

    /// Runs until the store is dropped, or a write fails: sled never recovers from that.
    pub(super) fn run(mut self, mut queue: mpsc::Receiver<Job>) {
        let mut jobs = Vec::new();
        while queue.blocking_recv_many(&mut jobs, QUEUE) > 0 {
            let result = self.write(&jobs);
            for job in jobs.drain(..) {
                (job.done)(
                    result.as_ref().map_err(|e| io::Error::new(e.kind(), e.to_string())).copied(),
                );
            }
            if let Err(error) = result {
                return tracing::error!(%error, "cannot write to the data folder");
            }
        }
    }

    fn write(&mut self, jobs: &[Job]) -> io::Result<()> {
        for change in jobs.iter().flat_map(|job| &job.changes) {
            #[cfg(target_os = "linux")]
            super::sync::wait_for_the_disk();
            match change {
                Change::Put(key, value) => chunks::set(&self.folder.db, key, Some(value))?,
                Change::Remove(key) => chunks::set(&self.folder.db, key, None)?,
                Change::Add(key, value) => chunks::add(&self.folder.db, key, value)?,
                Change::Discard(key) => chunks::discard(&self.folder.db, key)?,
            }
        }
        if jobs.iter().any(|job| job.durability == Durability::Synced) {
            let began = Instant::now();
            self.sync()?;
            SYNC_SECONDS.observe(began.elapsed().as_secs_f64());
        }
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.syncs += 1;
        chunks::set(&self.folder.db, keys::SYNCS, Some(&self.syncs.to_be_bytes()))?;
        self.folder.db.flush()?;
        self.folder.syncs_file.write_all_at(syncs_record(self.syncs).as_flattened(), 0)
    }
}

fn syncs_record(syncs: u64) -> [[u8; 8]; 2] {
    [syncs, checksum(keys::SYNCS, &syncs.to_be_bytes())].map(u64::to_be_bytes)
}
