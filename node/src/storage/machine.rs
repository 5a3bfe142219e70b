//! openraft's state machine: it applies entries to the state, and keeps checkpoints of it.
//!
//! What openraft calls building a snapshot is writing a checkpoint. A snapshot for another replica
//! is an image of the state as it is then.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::{Mutex, RwLock};
use railstock_proto::internal as pb;
use railstock_stock::Time;
use tokio::sync::watch;

use crate::disk::{Disk, Pace};
use crate::error::corrupt;
use crate::monitor::CHECKPOINTS;
use crate::raft::{Entry, LogId, Snapshot, SnapshotMeta, StoredMembership, Types, wire};
use crate::shelf::{Checkpoints, Draft, Label};
use crate::state::{Audit, Backlog, Fetched, Image, State};

/// An audit keeps old records on the disk.
const AUDIT_KEPT_FOR: Duration = Duration::from_secs(60);

/// Runs that are evicted under one hold of the lock, beside as many as an entry may have paged in.
const EVICTIONS: usize = 500;

fn check_whole(state: &State) -> io::Result<()> {
    if state.is_torn { Err(io::Error::other("a log entry is half applied")) } else { Ok(()) }
}

/// A snapshot's records.
pub(crate) enum Transfer {
    Outgoing(Image),
    /// They went to the disk as they came.
    Arrived(Box<Draft>),
}

impl Draft {
    pub(crate) fn add(&mut self, record: pb::Record) -> io::Result<()> {
        self.put(Label::try_from(&*record.key).map_err(corrupt)?, Some(record.value))
    }
}

#[derive(Clone)]
pub(crate) struct Machine {
    disk: Disk,
    state: Arc<RwLock<State>>,
    /// Locked before the state, and for the whole of a checkpoint or an install.
    checkpoints: Arc<Mutex<Checkpoints>>,
    /// Rung when something other than a run has changed.
    reshaped: watch::Sender<()>,
    feed_end: watch::Sender<u64>,
    backlog: watch::Sender<Backlog>,
    budget_bytes: u64,
    /// The last audit that was asked for, until it is collected or has waited too long.
    audit: Arc<Mutex<Option<Audit>>>,
}

impl Machine {
    pub(super) fn open(disk: Disk, budget_bytes: u64) -> io::Result<Machine> {
        let checkpoints = Checkpoints::open(disk.clone())?;
        let state = State::open(checkpoints.shelf())?;
        Ok(Machine {
            disk,
            feed_end: watch::Sender::new(state.feed_end()),
            state: Arc::new(RwLock::new(state)),
            checkpoints: Arc::new(Mutex::new(checkpoints)),
            reshaped: watch::Sender::default(),
            backlog: watch::Sender::default(),
            budget_bytes,
            audit: Arc::default(),
        })
    }

    pub(crate) fn state(&self) -> &RwLock<State> {
        &self.state
    }

    pub(crate) fn watch_shape(&self) -> watch::Receiver<()> {
        self.reshaped.subscribe()
    }

    pub(crate) fn watch_feed(&self) -> watch::Receiver<u64> {
        self.feed_end.subscribe()
    }

    pub(crate) fn backlog(&self) -> Backlog {
        *self.backlog.borrow()
    }

    /// Waits while they are so far behind that more writes would take too much memory.
    pub(crate) async fn await_checkpoints(&self) {
        if self.backlog() >= Backlog::Heavy {
            drop(self.backlog.subscribe().wait_for(|backlog| *backlog < Backlog::Heavy).await);
        }
    }

    pub(crate) fn admit(&self, fetched: Fetched) {
        let mut state = self.state.write();
        state.admit(fetched);
        self.settle(&mut state, EVICTIONS);
    }

    /// Follows any change to the state. Returns whether there are more runs to evict.
    fn settle(&self, state: &mut State, evictions: usize) -> bool {
        let more = state.evict(self.budget_bytes, evictions);
        let (end, backlog) = (state.feed_end(), state.backlog(self.budget_bytes));
        self.feed_end.send_if_modified(|known| std::mem::replace(known, end) != end);
        self.backlog.send_if_modified(|known| std::mem::replace(known, backlog) != backlog);
        more
    }

    /// For a snapshot that is arriving. It blocks.
    pub(crate) fn draft(&self) -> io::Result<Draft> {
        self.checkpoints.lock().draft()
    }

    /// It blocks, but not for a checkpoint that is under way: that sweeps when it is done.
    pub(crate) fn sweep(&self) -> io::Result<()> {
        self.checkpoints.try_lock().map_or(Ok(()), |mut checkpoints| checkpoints.sweep())
    }

    pub(crate) fn take_audit(&self, id: u64) -> Option<Audit> {
        self.audit.lock().take_if(|audit| audit.id == id)
    }

    /// A command that was sent twice keeps its first audit.
    fn set_audit_aside(&self, state: &State, id: u64) {
        let mut kept = self.audit.lock();
        if kept.as_ref().is_none_or(|audit| audit.id != id) {
            *kept = Some(state.audit(id));
            let kept = self.audit.clone();
            tokio::spawn(async move {
                tokio::time::sleep(AUDIT_KEPT_FOR).await;
                kept.lock().take_if(|audit| audit.id == id);
            });
        }
    }

    fn apply_entry(&self, entry: Entry) -> io::Result<pb::Outcome> {
        let mut state = self.state.write();
        let (mut outcome, version) = (pb::Outcome::default(), state.version());
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Normal(stamped) => {
                // Skipping it would leave this replica unlike the others.
                outcome = state.apply(Time(stamped.time), stamped.command).map_err(|cause| {
                    state.is_torn = true;
                    let index = entry.log_id.index;
                    io::Error::new(cause.kind(), format!("cannot apply log entry {index}: {cause}"))
                })?;
            }
            EntryPayload::Membership(membership) => {
                if membership.get_joint_config().len() > 1 {
                    railstock_net::Env::default().crash_point("membership-joint");
                }
                state.position.membership_log_id = Some(wire::log_id(&entry.log_id));
                state.position.membership = Some(wire::membership(&membership));
            }
        }
        state.position.applied = Some(wire::log_id(&entry.log_id));
        if state.version() > version {
            self.disk.raise_format(state.version().number())?;
        }
        if let Some(id) = state.audit_due.take() {
            self.set_audit_aside(&state, id);
        }
        if outcome.answers.is_empty() {
            self.reshaped.send_replace(());
        }
        self.settle(&mut state, 2 * (EVICTIONS + outcome.answers.len()));
        Ok(outcome)
    }

    fn checkpoint(&self) -> io::Result<SnapshotMeta> {
        let started = Instant::now();
        let mut checkpoints = self.checkpoints.lock();
        let (position, changes) = {
            let mut state = self.state.write();
            check_whole(&state)?;
            let taken = (state.position.clone(), state.take_changes());
            self.settle(&mut state, 0);
            taken
        };
        let records = changes.len();
        let (mut pace, mut feed) = (Pace::new(), self.feed_end.subscribe());
        // It makes way only while there are sales, and memory for them.
        let mut may_rest = || {
            let is_selling = feed.has_changed().unwrap_or(false);
            feed.mark_unchanged();
            is_selling && self.backlog() < Backlog::Due
        };
        let shelf = checkpoints.update(changes.encode().inspect(|_| pace.step(&mut may_rest)))?;
        self.state.write().shelve(shelf);
        while self.settle(&mut self.state.write(), EVICTIONS) {
            std::thread::yield_now();
        }
        checkpoints.sweep()?;
        CHECKPOINTS.observe(started.elapsed().as_secs_f64());
        tracing::debug!(records, took = ?started.elapsed(), "wrote a checkpoint");
        wire::snapshot_meta_from(position).map_err(corrupt)
    }

    fn install(&self, data: Transfer) -> io::Result<()> {
        let mut draft = match data {
            Transfer::Arrived(draft) => *draft,
            Transfer::Outgoing(image) => {
                let mut draft = self.draft()?;
                image.into_records().try_for_each(|record| draft.add(record?))?;
                draft
            }
        };
        let shelf = draft.finish()?;
        let state = State::open(shelf.clone())?;
        self.disk.raise_format(state.version().number())?;
        let mut checkpoints = self.checkpoints.lock();
        checkpoints.replace(draft, shelf)?;
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.state.write(), state);
        self.settle(&mut self.state.write(), 0);
        self.reshaped.send_replace(());
        Ok(())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Transfer;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let machine = self.clone();
        let meta = tokio::task::spawn_blocking(move || machine.checkpoint()).await??;
        // openraft keeps only the position, and asks for the current snapshot when it needs one.
        Ok(Snapshot { meta, snapshot: Transfer::Outgoing(Image::default()) })
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Transfer;
    type SnapshotBuilder = Machine;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let meta = wire::snapshot_meta_from(self.state.read().position.clone()).map_err(corrupt)?;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcome = self.apply_entry(entry)?;
            if let Some(responder) = responder {
                responder.send(outcome);
            }
            // Only a leader can hold writes back, so a follower or a replay stops here.
            if self.backlog() == Backlog::Full {
                let machine = self.clone();
                tokio::task::spawn_blocking(move || machine.checkpoint()).await??;
            }
            // A long replay must not starve heartbeats.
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
        tokio::task::spawn_blocking(move || machine.install(data)).await?
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let state = self.state.read();
        check_whole(&state)?;
        let meta = wire::snapshot_meta_from(state.position.clone()).map_err(corrupt)?;
        Ok(meta
            .last_log_id
            .is_some()
            .then(|| Snapshot { meta, snapshot: Transfer::Outgoing(state.image()) }))
    }
}
