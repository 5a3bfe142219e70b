//! openraft's state machine: it applies entries to the state, and keeps checkpoints of it.
//!
//! The state's lock is never held while the disk is used, so no read waits for it. What openraft
//! calls building a snapshot is writing a checkpoint. A snapshot for another replica is an image of
//! the state as it is then.

use std::collections::BTreeMap;
use std::io;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::{Mutex, RwLockReadGuard};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use railstock_net::Env;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::records::Selection;
use railstock_shard::{Arrival, Clock, Command, Shard, Slow, Version};
use railstock_stock::{Run, Time};
use railstock_store::{CheckpointWriter, Checkpoints, Disk};
use railstock_timetable::RunKey;
use tokio::sync::watch;
use tokio::time::Instant;

use super::types::{
    Entry, LogId, Snapshot, SnapshotMeta, Stamped, StoredMembership, Transfer, Types,
};
use super::wire;
use crate::pace::Pace;
use crate::state::{
    Audit, Backlog, Image, Loaded, State, StateLock, add_record, needs_later_release,
};

const SLOW_ENTRY: Duration = Duration::from_millis(5);
/// An audit keeps old records on the disk.
const AUDIT_KEPT_FOR: Duration = Duration::from_secs(60);

/// How many runs are evicted under one hold of the lock, beside as many as an entry has loaded.
const EVICTIONS: usize = 500;

/// How long checkpoints took, for all the nodes of the process.
pub(crate) static CHECKPOINT_SECONDS: LazyLock<Histogram> =
    LazyLock::new(|| Histogram::new(exponential_buckets(0.01, 2.0, 14)));

/// What a proposal needs to know of the state. It must not wait for the lock while an entry is applied.
#[derive(Clone)]
pub(crate) struct Summary {
    pub(crate) clock: Clock,
    pub(crate) version: Version,
    pub(crate) slow_runs: Arc<BTreeMap<RunKey, Slow>>,
}

impl Summary {
    fn of(state: &State) -> Summary {
        let slow_runs = state.cache.slow.ratings.clone();
        Summary { clock: state.shard.clock(), version: state.shard.version(), slow_runs }
    }
}

#[derive(Clone)]
pub(crate) struct Machine {
    env: Env,
    disk: Disk,
    state: Arc<StateLock>,
    summary: Arc<Mutex<Summary>>,
    /// This is locked before the state, and for the whole of a checkpoint or an install.
    checkpoints: Arc<Mutex<Checkpoints>>,
    /// This changes with each entry that is not a batch of writes.
    commands: watch::Sender<()>,
    feed_end: watch::Sender<u64>,
    backlog: watch::Sender<Backlog>,
    budget_bytes: u64,
    /// The last audit that was asked for, until it is collected or has waited too long.
    audit: Arc<Mutex<Option<Audit>>>,
}

impl Machine {
    pub(super) fn open(env: Env, disk: Disk, budget_bytes: u64) -> io::Result<Machine> {
        let checkpoints = Checkpoints::open(disk.clone())?;
        let state = State::open(&env, checkpoints.current())?;
        Ok(Machine {
            env,
            disk,
            feed_end: watch::Sender::new(state.shard.feed().end()),
            summary: Arc::new(Mutex::new(Summary::of(&state))),
            state: Arc::new(StateLock::new(state)),
            checkpoints: Arc::new(Mutex::new(checkpoints)),
            commands: watch::Sender::default(),
            backlog: watch::Sender::default(),
            budget_bytes,
            audit: Arc::default(),
        })
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    /// Holds the state's lock for as long as it lives.
    pub(crate) fn shard(&self) -> impl Deref<Target = Shard> {
        RwLockReadGuard::map(self.read(), |state| &state.shard)
    }

    pub(crate) fn summary(&self) -> Summary {
        self.summary.lock().clone()
    }

    /// Changes what is in memory, and nothing that replicas agree on.
    pub(crate) fn tend_cache<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.write();
        let result = change(&mut state);
        self.settle(&mut state, EVICTIONS);
        result
    }

    /// Unpacks the runs that an install will bring, so that applying it is quick. It blocks.
    pub(crate) fn unpack(&self, runs: &pb::Upload) {
        let arrival = Arrival::new(runs, || self.shard()).map(Box::new);
        self.tend_cache(|state| std::mem::replace(&mut state.cache.slow.arrival, arrival));
    }

    pub(crate) fn watch_commands(&self) -> watch::Receiver<()> {
        self.commands.subscribe()
    }

    pub(crate) fn watch_feed(&self) -> watch::Receiver<u64> {
        self.feed_end.subscribe()
    }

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

    pub(crate) fn take_audit(&self, id: u64) -> Option<Audit> {
        self.audit.lock().take_if(|audit| audit.id == id)
    }

    /// Follows any change to the state. Returns whether there are more runs to evict.
    fn settle(&self, state: &mut State, evictions: usize) -> bool {
        let more = state.evict(self.budget_bytes, evictions);
        *self.summary.lock() = Summary::of(state);
        for run in state.cache.slow.garbage.drain(..) {
            self.env.spawn_blocking(Box::new(|| drop(run)));
        }
        let (end, backlog) = (state.shard.feed().end(), Backlog::of(state, self.budget_bytes));
        self.feed_end.send_if_modified(|known| std::mem::replace(known, end) != end);
        self.backlog.send_if_modified(|known| std::mem::replace(known, backlog) != backlog);
        more
    }

    /// A command that was sent twice keeps its first audit.
    fn set_audit_aside(&self, state: &State, id: u64) {
        let mut kept = self.audit.lock();
        if kept.as_ref().is_none_or(|audit| audit.id != id) {
            *kept = Some(Audit::new(id, state));
            let kept = self.audit.clone();
            tokio::spawn(async move {
                tokio::time::sleep(AUDIT_KEPT_FOR).await;
                kept.lock().take_if(|audit| audit.id == id);
            });
        }
    }

    async fn apply_entry(&self, entry: Entry) -> io::Result<pb::Outcome> {
        let id = wire::log_id(&entry.log_id);
        let outcome = match entry.payload {
            // Skipping it would leave this replica unlike the others.
            EntryPayload::Normal(stamped) => {
                self.apply_command(id, stamped).await.map_err(|cause| {
                    io::Error::new(
                        cause.kind(),
                        format!("cannot apply log entry {}: {cause}", id.index),
                    )
                })?
            }
            of_raft => {
                let position = &mut self.state.write().shard.position;
                if let EntryPayload::Membership(membership) = of_raft {
                    if membership.get_joint_config().len() > 1 {
                        self.env.crash_point("membership-joint");
                    }
                    position.membership_log_id = Some(id);
                    position.membership = Some(wire::membership(&membership));
                }
                position.applied = Some(id);
                pb::Outcome::default()
            }
        };
        if outcome.answers.is_empty() {
            self.commands.send_replace(());
        }
        Ok(outcome)
    }

    async fn apply_command(&self, id: pb::LogId, stamped: Stamped) -> io::Result<pb::Outcome> {
        let command = Command::decode(stamped.command).map_err(needs_later_release)?;
        if let Some(Kind::Install(_)) = command.kind() {
            self.env.crash_point("handover-installing");
        }
        // The folder must keep earlier releases out before anything of a later version is stored.
        if command.version() > Version::FIRST {
            let (disk, format) = (self.disk.clone(), command.version().number());
            self.env.blocking(move || disk.raise_format(format)).await??;
        }
        let (time, none) = (stamped.time, BTreeMap::new());
        if !command.may_take_long() {
            let mut state = self.state.write();
            if state.missing(time, &command, &none).is_empty() {
                return self.apply_loaded(&mut state, id, time, command, none);
            }
        }
        let machine = self.clone();
        self.env.blocking(move || machine.load_and_apply(id, time, command)).await?
    }

    /// Only the applying task changes runs, so one that has been loaded stays current. Others may
    /// be evicted meanwhile, which the next round finds.
    fn load_and_apply(
        &self,
        id: pb::LogId,
        time: Time,
        mut command: Command,
    ) -> io::Result<pb::Outcome> {
        let mut loaded = BTreeMap::new();
        loop {
            let mut state = self.state.write();
            state.recall(&mut command);
            let missing = state.missing(time, &command, &loaded);
            if missing.is_empty() {
                return self.apply_loaded(&mut state, id, time, command, loaded);
            }
            drop(state);
            for stored in missing {
                let Loaded { from, run } = stored.load()?;
                loaded.insert(from.key, run);
            }
        }
    }

    fn apply_loaded(
        &self,
        state: &mut State,
        id: pb::LogId,
        time: Time,
        command: Command,
        loaded: BTreeMap<RunKey, Run>,
    ) -> io::Result<pb::Outcome> {
        let audit = if let Some(&Kind::Audit(id)) = command.kind() { Some(id) } else { None };
        let outcome = state.apply(time, command, loaded)?;
        state.shard.position.applied = Some(id);
        if let Some(id) = audit.filter(|_| outcome.verdict() == pb::Verdict::Done) {
            self.set_audit_aside(state, id);
        }
        self.settle(state, 2 * (EVICTIONS + outcome.answers.len()));
        Ok(outcome)
    }

    async fn checkpoint(&self) -> io::Result<SnapshotMeta> {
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
        for (key, value) in changes.encode() {
            writer.put(key, value)?;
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

    fn install(&self, data: Transfer) -> io::Result<()> {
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

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Transfer;
    type SnapshotBuilder = Machine;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let meta = wire::snapshot_meta_from(self.read().shard.position.clone())?;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let began = Instant::now();
            let outcome = self.apply_entry(entry).await?;
            if let Some(responder) = responder {
                responder.send(outcome);
            }
            // Only a leader can hold writes back, so a follower or a replay stops here.
            if self.backlog() == Backlog::Full {
                self.checkpoint().await?;
            }
            // Neither a long replay nor a series of slow entries may starve heartbeats.
            if began.elapsed() > SLOW_ENTRY {
                tokio::task::yield_now().await;
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Machine {
        self.clone()
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, data: Transfer) -> io::Result<()> {
        tracing::info!(index = meta.last_log_id.map(|id| id.index), "installing a snapshot");
        let machine = self.clone();
        self.env.blocking(move || machine.install(data)).await?
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let state = self.read();
        state.check_whole()?;
        let meta = wire::snapshot_meta_from(state.shard.position.clone())?;
        let snapshot = || Transfer::Outgoing(Image::of_everything(&state));
        Ok(meta.last_log_id.is_some().then(|| Snapshot { meta, snapshot: snapshot() }))
    }
}
