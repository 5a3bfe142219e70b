//! openraft's state machine, which applies entries to the state.
//!
//! The state's lock is never held while the disk is used, so no read waits for it.

mod checkpoints;
mod preload;

use std::collections::BTreeMap;
use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use openraft::EntryPayload;
use openraft::storage::{EntryResponder, RaftStateMachine};
use parking_lot::{Mutex, RwLockReadGuard};
use railstock_net::Env;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::{Arrival, Clock, Command, Shard, Slow, Version};
use railstock_stock::{Run, Time};
use railstock_store::{Checkpoints, Disk};
use railstock_timetable::RunKey;
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use self::checkpoints::CHECKPOINT_SECONDS;
use super::types::{
    Entry, LogId, Snapshot, SnapshotMeta, Stamped, StoredMembership, Transfer, Types,
};
use super::wire;
use crate::state::{Audit, Backlog, Image, Loaded, State, StateLock, needs_later_release};

const SLOW_ENTRY: Duration = Duration::from_millis(5);
/// An audit keeps old records on the disk.
const AUDIT_KEPT_FOR: Duration = Duration::from_secs(60);

/// How many runs are evicted under one hold of the lock, beside as many as an entry has loaded.
const EVICTIONS: usize = 500;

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
