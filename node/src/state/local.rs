//! What the state's lock guards. Nothing here but [`State::open`] touches the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use railstock_net::Env;
use railstock_proto::internal as pb;
use railstock_shard::convert::Malformed;
use railstock_shard::records::{self, Changes};
use railstock_shard::{Command, Decided, Job, Shard, Slot, Slow};
use railstock_stock::{PREFETCHED, Run, Time};
use railstock_store::Checkpoint;
use railstock_timetable::RunKey;

use super::cache::RunCache;
use super::slow::Detached;
use super::stored::{Loaded, StoredRun};

pub(crate) struct State {
    pub(crate) shard: Shard,
    pub(crate) cache: RunCache,
    pub(crate) checkpoint: Checkpoint,
    /// A command failed or panicked part-way, so the state must not be read, stored or sent.
    is_torn: bool,
}

pub(crate) fn needs_later_release(cause: Malformed) -> io::Error {
    io::Error::other(format!("it needs a later release: {cause}"))
}

impl State {
    /// Loads only the runs that have messages to send. It blocks.
    pub(crate) fn open(env: &Env, checkpoint: Checkpoint) -> io::Result<State> {
        let mut shard = records::load(checkpoint.all_keys(), |key| checkpoint.read(&key.encode()))?;
        if env.is_planted("skip-ownership-check") {
            shard.plant_ownership_bug();
        }
        let mut state = State { shard, cache: RunCache::default(), checkpoint, is_torn: false };
        state.cache.journal.begin_entry(state.index());
        state.cache.journal.forget();
        state.cache.search.queue_all(&state.shard);
        state.cache.slow.is_planted = env.is_planted("slow-runs");
        state.shard.large_runs().for_each(|key| state.cache.slow.set(key, Some(Slow::Everything)));
        for key in state.shard.runs_with_messages() {
            state.cache.keep(key, state.stored(key).load()?.run);
        }
        Ok(state)
    }

    /// Of the last log entry that was applied.
    pub(super) fn index(&self) -> u64 {
        self.shard.position.applied.unwrap_or_default().index
    }

    pub(crate) fn check_whole(&self) -> io::Result<()> {
        if self.is_torn { Err(io::Error::other("a log entry is half applied")) } else { Ok(()) }
    }

    pub(crate) fn is_cold(&self, key: RunKey) -> bool {
        self.shard.head(key).is_some() && self.cache.resident(key).is_none()
    }

    /// For an open run.
    pub(crate) fn stored(&self, key: RunKey) -> StoredRun {
        let plan = self.shard.head(key).and_then(|head| self.shard.plan(head.plan.hash));
        let (hot, checkpoint) = (self.cache.shared(key).cloned(), self.checkpoint.clone());
        StoredRun { key, plan: plan.map(|it| it.plan), hot, checkpoint }
    }

    /// The runs that must be loaded for a command, apart from those in `loaded`. It resumes the others.
    pub(crate) fn missing(
        &mut self,
        stamp: Time,
        command: &Command,
        loaded: &BTreeMap<RunKey, Run>,
    ) -> Vec<StoredRun> {
        let mut keys = BTreeSet::new();
        for needs in railstock_shard::needs(&self.shard, stamp, command).chunks(PREFETCHED) {
            self.cache.prefetch(needs.iter().map(|(key, _)| *key));
            for &(key, access) in needs {
                if !self.cache.resume(key, access)
                    && self.shard.head(key).is_some()
                    && !loaded.contains_key(&key)
                {
                    keys.insert(key);
                }
            }
        }
        keys.into_iter().map(|key| self.stored(key)).collect()
    }

    /// No run may be [missing](State::missing).
    pub(crate) fn apply(
        &mut self,
        stamp: Time,
        command: Command,
        loaded: BTreeMap<RunKey, Run>,
    ) -> io::Result<pb::Outcome> {
        loaded.into_iter().for_each(|(key, run)| self.cache.keep(key, run));
        self.cache.journal.begin_entry(self.index() + 1);
        let frozen_for = |shard: &Shard| shard.outgoing().map(|it| it.number);
        let before = frozen_for(&self.shard);
        self.is_torn = true;
        let outcome = railstock_shard::apply(&mut self.shard, stamp, command, &mut self.cache);
        self.is_torn = outcome.is_err();
        // Frozen slots leave with their untouched runs, which no change could name.
        if frozen_for(&self.shard).is_some_and(|number| Some(number) != before) {
            self.cache.journal.forget();
        }
        outcome.map_err(needs_later_release)
    }

    pub(crate) fn detach(&self, job: Job, time: Time) -> io::Result<Detached> {
        self.check_whole()?;
        let (key, draft) = (job.run(), job.draft(&self.shard, time));
        let run = draft.needs_run().then(|| self.stored(key));
        Ok(Detached { draft, run })
    }

    /// Detaches a job that is to be logged. [`State::keep_result`] follows.
    pub(crate) fn begin_job(&mut self, job: Job) -> io::Result<Detached> {
        self.cache.slow.begin_job(job.run());
        self.detach(job, self.shard.clock().now())
    }

    /// Keeps a job's result for its log entry. Gives it back if it no longer holds.
    pub(crate) fn keep_result(
        &mut self,
        key: RunKey,
        decided: Box<Decided>,
    ) -> Option<Box<Decided>> {
        match self.cache.slow.result_of_job(key).filter(|_| decided.holds_for(&self.shard)) {
            Some(place) => place.replace(decided),
            None => Some(decided),
        }
    }

    /// Gives a command its result, if this replica has worked that out already.
    pub(crate) fn recall(&mut self, command: &mut Command) {
        command.recall(&self.shard, |key| self.cache.slow.forget_job(key));
        command.recall_arrival(&mut self.cache.slow.arrival);
    }

    /// Caches a run that was loaded for a read, unless it may have changed since.
    pub(crate) fn keep(&mut self, Loaded { from, run }: Loaded, with_bookings: bool) {
        let hot = self.cache.shared(from.key);
        let is_current = self.checkpoint.is(&from.checkpoint)
            && hot.map(Arc::as_ptr) == from.hot.as_ref().map(Arc::as_ptr);
        let Some(head) = self.shard.head(from.key).filter(|_| is_current) else { return };
        if with_bookings || hot.is_some() {
            self.cache.keep(from.key, run);
        } else if head.arrival > self.shard.clock().now() {
            self.cache.keep_idle(from.key, run.into());
        } else {
            self.cache.slow.unload(from.key, run.into());
        }
    }

    /// Returns whether there are more runs to evict than `limit` allowed.
    pub(crate) fn evict(&mut self, budget_bytes: u64, limit: usize) -> bool {
        let shard = &self.shard;
        let is_to_come =
            |key| shard.head(key).is_some_and(|head| head.arrival > shard.clock().now());
        self.cache.evict(budget_bytes, limit, is_to_come)
    }

    /// The runs of a slot that are still to arrive, and have no stock in memory.
    pub(crate) fn cold_runs_to_come(&self, slot: Slot, now: Time) -> Vec<StoredRun> {
        let heads = self.shard.heads(slot).into_iter();
        let cold = heads.filter(|(key, head)| head.arrival > now && self.is_cold(*key));
        cold.map(|(key, _)| self.stored(key)).collect()
    }

    /// The runs of a slot that have arrived and need not be in memory, but are.
    pub(crate) fn arrived_in_memory(&self, slot: Slot, now: Time) -> Vec<RunKey> {
        let heads = self.shard.heads(slot).into_iter();
        let arrived = heads.filter(|(key, head)| head.arrival <= now && self.cache.may_drop(*key));
        arrived.map(|(key, _)| key).collect()
    }

    pub(crate) fn drop_arrived(&mut self, slot: Slot, now: Time) {
        self.arrived_in_memory(slot, now).into_iter().for_each(|key| self.cache.unload(key));
    }

    /// What the next checkpoint must write. [`State::mark_saved`] must come before the next call.
    pub(crate) fn take_changes(&mut self) -> io::Result<Changes> {
        self.check_whole()?;
        self.cache.mark_taken();
        Ok(records::take_changes(&mut self.shard, &self.cache))
    }

    /// Takes the checkpoint that has the changes last taken.
    pub(crate) fn mark_saved(&mut self, checkpoint: Checkpoint) {
        self.checkpoint = checkpoint;
        records::mark_saved(&mut self.shard);
        self.cache.mark_saved();
    }

    pub(crate) fn condition(&self) -> pb::Condition {
        let RunCache { hot_runs, hot_bytes, .. } = self.cache;
        pb::Condition { hot_runs, hot_bytes, ..self.shard.condition() }
    }
}
