//! Writes checkpoints of the state, and installs those that arrive.
//!
//! What openraft calls building a snapshot is writing a checkpoint. A snapshot for another replica
//! is an image of the state as it is then.

use std::io;
use std::sync::LazyLock;

use openraft::RaftSnapshotBuilder;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use railstock_shard::records::Selection;
use railstock_store::CheckpointWriter;
use tokio::time::Instant;

use super::{EVICTIONS, Machine};
use crate::pace::Pace;
use crate::raft::types::{Snapshot, SnapshotMeta, Transfer, Types};
use crate::raft::wire;
use crate::state::{Backlog, Image, State, add_change, add_record};

/// How long checkpoints took, for all the nodes of the process.
pub(crate) static CHECKPOINT_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| Histogram::new(exponential_buckets(0.01, 2.0, 14)));

impl Machine {
    pub(crate) fn backlog(&self) -> Backlog {
        *self.backlog.borrow()
    }

    /// Waits while checkpoints are so far behind that more writes would take too much memory.
    pub(crate) async fn await_checkpoints(&self) {
        if self.backlog() >= Backlog::Heavy {
            drop(self.backlog.subscribe().wait_for(|backlog| *backlog < Backlog::Heavy).await);
        }
    }

    /// Begins the checkpoint that an arriving snapshot will become. It blocks.
    pub(crate) fn snapshot_writer(&self) -> io::Result<CheckpointWriter> {
        self.checkpoints.lock().replace()
    }

    /// It blocks, but not for a checkpoint that is under way, which sweeps when it is done.
    pub(crate) fn sweep(&self) -> io::Result<()> {
        self.checkpoints.try_lock().map_or(Ok(()), |mut checkpoints| checkpoints.sweep())
    }

    pub(super) async fn checkpoint(&self) -> io::Result<SnapshotMeta> {
        let machine = self.clone();
        self.env.blocking(move || machine.write_checkpoint()).await?
    }

    fn write_checkpoint(&self) -> io::Result<SnapshotMeta> {
        let started = Instant::now();
        let mut checkpoints = self.checkpoints.lock();
        let (position, changes) = {
            let mut state = self.state.write();
            let taken = (state.shard.position.clone(), state.take_changes()?);
            self.settle(&mut state, 0);
            taken
        };
        let records = changes.count();
        let (mut pace, mut feed) = (Pace::new(&self.env), self.feed_end.subscribe());
        let mut writer = checkpoints.update()?;
        for (key, edit) in changes.encode() {
            add_change(&mut writer, key, edit)?;
            // It makes way only while there are sales, and memory for them.
            pace.step(|| {
                let is_selling = feed.has_changed().unwrap_or(false);
                feed.mark_unchanged();
                is_selling && self.backlog() < Backlog::Due
            });
        }
        let written = writer.finish()?;
        self.env.crash_point("checkpoint-written");
        checkpoints.publish(written)?;
        self.env.crash_point("checkpoint-published");

        self.state.write().mark_saved(checkpoints.current());
        while self.settle(&mut self.state.write(), EVICTIONS) {
            std::thread::yield_now();
        }
        checkpoints.sweep()?;
        CHECKPOINT_SECONDS.observe(started.elapsed().as_secs_f64());
        tracing::info!(records, took = ?started.elapsed(), "wrote a checkpoint");
        Ok(wire::snapshot_meta_from(position)?)
    }

    pub(super) fn install(&self, data: Transfer) -> io::Result<()> {
        let writer = match data {
            Transfer::Arrived(writer) => *writer,
            Transfer::Outgoing(image) => {
                let mut writer = self.snapshot_writer()?;
                image.into_records().try_for_each(|record| add_record(&mut writer, record?))?;
                writer
            }
        };
        let written = writer.finish()?;
        let state = State::open(&self.env, written.checkpoint.clone())?;
        self.disk.raise_format(state.shard.version().number())?;
        let mut checkpoints = self.checkpoints.lock();
        self.env.crash_point("snapshot-written");
        checkpoints.publish(written)?;
        self.env.crash_point("snapshot-published");
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.state.write(), state);
        self.settle(&mut self.state.write(), 0);
        self.commands.send_replace(());
        Ok(())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Transfer;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let meta = self.checkpoint().await?;
        // openraft keeps only the position, and asks for the current snapshot when it needs one.
        let nothing = Image::new(&self.read(), Selection::default());
        Ok(Snapshot { meta, snapshot: Transfer::Outgoing(nothing) })
    }
}
