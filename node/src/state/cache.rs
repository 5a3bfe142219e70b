//! The run cache: how much of each open run is in memory. Each replica decides that for itself, and
//! no outcome shows it.
//!
//! A *hot* run can be changed, and is whole or partial. An *idle* one has little but its stock, and a
//! *cold* one nothing. Both are just as the last checkpoint has them, so a run that has changed stays
//! hot until a checkpoint has it.
//! Eviction is by second chance: the oldest run goes, unless it has been used since it was queued.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use railstock_shard::{RunMap, Runs};
use railstock_stock::{Access, BookingNumber, IdleRun, Run, Stock, prefetch};
use railstock_timetable::RunKey;

use super::journal::Journal;
use super::search::SearchIndex;
use super::slow::SlowRuns;

/// A run of this size is slow to load, and to write whole.
const LARGE_BYTES: u64 = 64 << 20;

pub(super) struct Hot {
    /// It is shared only while it is copied or completed, which may take too long for the lock.
    pub(super) run: Arc<Run>,
    /// What it counts against the budget.
    bytes: u64,
    /// The round in which it last changed.
    changed_in: Option<u64>,
    /// Its key in the queue, if it may be evicted.
    turn: Option<u64>,
    /// Whether its bookings have been used since it was queued.
    is_used: AtomicBool,
    /// Whether a read has needed bookings that it omits.
    is_wanted_whole: AtomicBool,
}

impl Hot {
    pub(super) fn touch(&self) {
        self.is_used.store(true, Relaxed);
    }

    /// Has the next write load it. What a read loads is out of date if a sale comes meanwhile, so on
    /// a busy run every read would load it again.
    pub(super) fn want_whole(&self) {
        self.is_wanted_whole.store(true, Relaxed);
    }
}

pub(super) enum Resident {
    Hot(Hot),
    Idle(Box<IdleRun>),
}

impl Resident {
    fn idle(run: &Run) -> Resident {
        Resident::Idle(run.idle().into())
    }

    pub(super) fn stock(&self) -> Cow<'_, Stock> {
        match self {
            Resident::Hot(hot) => Cow::Borrowed(hot.run.stock()),
            Resident::Idle(run) => run.stock(),
        }
    }
}

/// The runs that changed between the start of one checkpoint and that of the next.
#[derive(Default)]
struct Round {
    runs: Vec<RunKey>,
    bytes: u64,
}

#[derive(Default)]
pub(crate) struct RunCache {
    residents: RunMap<Resident>,
    /// The hot runs that the checkpoint has and that have no messages to send, oldest first.
    queue: BTreeMap<u64, RunKey>,
    turns: u64,
    round: u64,
    changing: Round,
    saving: Round,
    pub(super) hot_runs: u64,
    pub(super) hot_bytes: u64,
    /// The largest hot run that has been changed, with its size, if that is large.
    largest: Option<(RunKey, u64)>,
    pub(super) journal: Journal,
    pub(crate) search: SearchIndex,
    pub(crate) slow: SlowRuns,
}

fn hot_mut(residents: &mut RunMap<Resident>, key: RunKey) -> Option<&mut Hot> {
    match residents.get_mut(key)? {
        Resident::Hot(hot) => Some(hot),
        Resident::Idle(_) => None,
    }
}

impl Runs for RunCache {
    fn get(&self, key: RunKey) -> Option<&Run> {
        self.shared(key).map(Arc::as_ref)
    }

    fn get_mut(&mut self, key: RunKey) -> Option<&mut Run> {
        let hot = hot_mut(&mut self.residents, key)?;
        hot.touch();
        Some(Arc::make_mut(&mut hot.run))
    }

    fn note_change(&mut self, key: RunKey) {
        let Some(hot) = hot_mut(&mut self.residents, key) else { return };
        if let Some(words) = Arc::make_mut(&mut hot.run).take_changed_words() {
            self.journal.note(key, Some(words));
        }
        self.slow.forget_job(key);
        self.slow.rate(key, &hot.run, true);
        let bytes = hot.run.bytes() as u64;
        let before = std::mem::replace(&mut hot.bytes, bytes);
        self.hot_bytes = self.hot_bytes + bytes - before;
        if hot.changed_in.replace(self.round) != Some(self.round) {
            hot.turn.take().and_then(|turn| self.queue.remove(&turn));
            self.changing.runs.push(key);
            self.changing.bytes += before;
        }
        self.changing.bytes += bytes.saturating_sub(before);
        if bytes > self.largest.map_or(LARGE_BYTES, |(_, largest)| largest) {
            self.largest = Some((key, bytes));
        }
    }

    fn note_keys(&mut self, key: RunKey, number: BookingNumber) {
        if let Some(booking) = self.get(key).and_then(|run| run.booking(number)) {
            self.search.add(key, &booking);
        }
    }

    fn insert(&mut self, key: RunKey, mut run: Run) {
        self.journal.note(key, None);
        self.search.queue_new_pages(key, self.get(key), &run);
        match hot_mut(&mut self.residents, key) {
            Some(hot) => {
                run.take_changed_words();
                self.slow.unload(key, std::mem::replace(&mut hot.run, run.into()));
            }
            None => self.heat(key, run),
        }
        self.note_change(key);
    }

    fn remove(&mut self, key: RunKey) {
        self.journal.note(key, None);
        self.set(key, None);
        self.search.remove(key);
        self.slow.remove(key);
    }
}

impl RunCache {
    /// `None` for a run that is cold, or not open.
    pub(super) fn resident(&self, key: RunKey) -> Option<&Resident> {
        self.residents.get(key)
    }

    /// `None` unless the run is hot.
    pub(super) fn shared(&self, key: RunKey) -> Option<&Arc<Run>> {
        match self.resident(key)? {
            Resident::Hot(hot) => Some(&hot.run),
            Resident::Idle(_) => None,
        }
    }

    /// [Prefetches](prefetch) what it takes to resume these runs, or to find that they are hot.
    pub(super) fn prefetch(&self, keys: impl Iterator<Item = RunKey>) {
        let residents = Vec::from_iter(keys.filter_map(|key| self.resident(key)));
        prefetch(residents.iter().map(|resident| match resident {
            Resident::Hot(hot) => hot.run.is_whole(),
            Resident::Idle(idle) => idle.can_resume(),
        }));
    }

    /// Makes an idle run hot if that needs no disk. Returns whether the call can then do without loading.
    pub(super) fn resume(&mut self, key: RunKey, access: Access) -> bool {
        match self.residents.get_mut(key) {
            Some(Resident::Hot(hot)) => {
                let is_wanted_whole = *hot.is_wanted_whole.get_mut();
                hot.run.allows(if is_wanted_whole { Access::Everything } else { access })
            }
            Some(Resident::Idle(idle)) if idle.can_resume() => {
                let Some(Resident::Idle(idle)) = self.residents.set(key, None) else {
                    return false;
                };
                let Some(run) = idle.resume() else { return false };
                let is_enough = run.allows(access);
                self.keep(key, run);
                is_enough
            }
            _ => false,
        }
    }

    /// One large run is allowed beside the budget. Otherwise one that is larger would be loaded for
    /// each write, and every other write would wait for its checkpoint.
    pub(super) fn allowance(&self, budget_bytes: u64) -> u64 {
        budget_bytes.saturating_add(self.largest.map_or(0, |(_, bytes)| bytes))
    }

    /// Whether the run is in memory, and need not be.
    pub(super) fn may_drop(&self, key: RunKey) -> bool {
        self.resident(key).is_some_and(|it| !matches!(it, Resident::Hot(hot) if hot.turn.is_none()))
    }

    /// Keeps a run that has not changed since it was loaded.
    pub(super) fn keep(&mut self, key: RunKey, mut run: Run) {
        let Some(hot) = hot_mut(&mut self.residents, key) else {
            self.heat(key, run);
            return self.enqueue(key);
        };
        run.take_changed_words();
        self.slow.rate(key, &run, true);
        let added = (run.bytes() as u64).saturating_sub(hot.bytes);
        (hot.run, hot.bytes) = (run.into(), hot.bytes + added);
        self.hot_bytes += added;
        if hot.changed_in == Some(self.round) {
            self.changing.bytes += added;
        }
    }

    /// As [`RunCache::keep`], but as an idle run. It must not be hot.
    pub(super) fn keep_idle(&mut self, key: RunKey, run: Arc<Run>) {
        self.set(key, Some(Resident::idle(&run)));
        self.slow.unload(key, run);
    }

    /// Makes a run cold.
    pub(super) fn unload(&mut self, key: RunKey) {
        self.set(key, None);
    }

    /// Looks at up to `limit` runs, to get within the budget. Returns whether there is more to do.
    pub(super) fn evict(
        &mut self,
        budget_bytes: u64,
        limit: usize,
        keeps_stock: impl Fn(RunKey) -> bool,
    ) -> bool {
        for _ in 0..limit {
            let is_full = self.hot_bytes > self.allowance(budget_bytes);
            let oldest = self.queue.values().next().filter(|_| is_full);
            let Some(&key) = oldest else { return false };
            if hot_mut(&mut self.residents, key).is_some_and(|hot| *hot.is_used.get_mut()) {
                self.enqueue(key);
            } else {
                self.set(key, self.get(key).filter(|_| keeps_stock(key)).map(Resident::idle));
            }
        }
        true
    }

    /// The size of the runs that have changed since the last checkpoint began, and of those that
    /// it is still writing.
    pub(super) fn unsaved_bytes(&self) -> [u64; 2] {
        [self.changing.bytes, self.saving.bytes]
    }

    pub(super) fn mark_taken(&mut self) {
        self.saving = std::mem::take(&mut self.changing);
        self.round += 1;
    }

    pub(super) fn mark_saved(&mut self) {
        for key in std::mem::take(&mut self.saving).runs {
            if hot_mut(&mut self.residents, key)
                .is_some_and(|hot| hot.changed_in < Some(self.round))
            {
                self.enqueue(key);
            }
        }
    }

    fn heat(&mut self, key: RunKey, mut run: Run) {
        run.take_changed_words();
        let bytes = run.bytes() as u64;
        self.hot_runs += 1;
        self.hot_bytes += bytes;
        self.slow.rate(key, &run, true);
        let (run, (changed_in, turn, is_used, is_wanted_whole)) = (run.into(), Default::default());
        let hot = Hot { run, bytes, changed_in, turn, is_used, is_wanted_whole };
        self.set(key, Some(Resident::Hot(hot)));
    }

    /// Makes a run the last to be evicted. One with undelivered messages is never evicted.
    fn enqueue(&mut self, key: RunKey) {
        if let Some(hot) = hot_mut(&mut self.residents, key).filter(|hot| !hot.run.has_messages()) {
            self.turns += 1;
            hot.is_used = false.into();
            hot.turn.replace(self.turns).and_then(|turn| self.queue.remove(&turn));
            self.queue.insert(self.turns, key);
        }
    }

    fn set(&mut self, key: RunKey, resident: Option<Resident>) {
        if let Some(Resident::Hot(hot)) = self.residents.set(key, resident) {
            self.hot_runs -= 1;
            self.largest.take_if(|(largest, _)| *largest == key);
            self.hot_bytes -= hot.bytes;
            hot.turn.and_then(|turn| self.queue.remove(&turn));
            self.slow.unload(key, hot.run);
        }
    }
}
