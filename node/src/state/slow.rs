//! The runs that are slow to work on, and what this replica has done for them ahead of the log.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use railstock_shard::{Arrival, Decided, Draft, Slot, Slow};
use railstock_stock::Run;
use railstock_timetable::RunKey;

use super::stored::StoredRun;

#[derive(Default)]
pub(crate) struct SlowRuns {
    /// It is nearly always empty. Proposals share it, since they must not wait for the state's lock.
    pub(crate) ratings: Arc<BTreeMap<RunKey, Slow>>,
    /// The runs that have not changed since a job copied them, each with the result once there is one.
    jobs: BTreeMap<RunKey, Option<Box<Decided>>>,
    /// The runs that the next install brings.
    pub(crate) arrival: Option<Box<Arrival>>,
    /// Freeing these would take long too, so it is done outside the lock.
    pub(crate) garbage: Vec<Arc<Run>>,
    /// A test has asked for half of all runs to count as slow.
    pub(super) is_planted: bool,
}

impl SlowRuns {
    pub(super) fn rate(&mut self, key: RunKey, run: &Run, is_loaded: bool) {
        let is_planted = self.is_planted && Slot::of(key).index().is_multiple_of(2);
        self.set(key, is_planted.then_some(Slow::Everything).or(Slow::of(run, is_loaded)));
    }

    pub(super) fn set(&mut self, key: RunKey, rating: Option<Slow>) {
        if self.ratings.get(&key) != rating.as_ref() {
            let ratings = Arc::make_mut(&mut self.ratings);
            ratings.remove(&key);
            ratings.extend(rating.map(|it| (key, it)));
        }
    }

    /// Takes a run that is leaving memory.
    pub(super) fn unload(&mut self, key: RunKey, run: Arc<Run>) {
        self.rate(key, &run, false);
        self.garbage.extend(self.ratings.contains_key(&key).then_some(run));
    }

    pub(super) fn remove(&mut self, key: RunKey) {
        self.set(key, None);
        self.forget_job(key);
    }

    pub(super) fn begin_job(&mut self, key: RunKey) {
        self.jobs.insert(key, None);
    }

    /// The place for a job's result, unless its run has changed.
    pub(super) fn result_of_job(&mut self, key: RunKey) -> Option<&mut Option<Box<Decided>>> {
        self.jobs.get_mut(&key)
    }

    pub(crate) fn forget_job(&mut self, key: RunKey) -> Option<Box<Decided>> {
        self.jobs.remove(&key)?
    }
}

/// A job with all that it needs of the state, to be decided without the lock.
pub(crate) struct Detached {
    pub(super) draft: Draft,
    pub(super) run: Option<StoredRun>,
}

impl Detached {
    /// It blocks.
    pub(crate) fn decide(self) -> io::Result<Decided> {
        let copy = self.run.map(|stored| stored.load().map(|loaded| loaded.run));
        self.draft.decide(copy.transpose()?).map_err(io::Error::other)
    }
}
