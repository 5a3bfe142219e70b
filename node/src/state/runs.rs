//! The runs that have been written to, with what must be kept in step with them: their shared
//! plans, their timers, and which of their records the next checkpoint must write.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use railstock_cluster::convert::{ToWire, run_ref};
use railstock_cluster::{HashedPlan, SLOTS, Slot};
use railstock_proto::internal as pb;
use railstock_stock::{BookingNumber, PAGE_BOOKINGS, Run, Time};
use railstock_timetable::RunKey;

use super::feed::Feed;
use super::key::{Key, Part};
use super::plans::Plans;
use crate::shelf::Shelf;

/// Refusals that a shard remembers at once.
const REFUSALS: usize = 4_000_000;

/// Runs whose timers one tick runs, so that it never holds up sales for long.
const RUNS_PER_TICK: usize = 2_000;

#[derive(Clone)]
pub(super) struct OpenRun {
    pub(super) run: Run,
    pub(super) plan_hash: u64,
    /// Of the plan that a timetable last gave it, before operators' changes. 0 once withdrawn.
    pub(super) scheduled_hash: u64,
    /// Of the last import that changed it.
    pub(super) timetable_version: u64,
}

impl OpenRun {
    pub(super) fn new(HashedPlan { hash, plan }: HashedPlan, day_start: Time) -> OpenRun {
        let run = Run::new(plan, day_start);
        OpenRun { run, plan_hash: hash, scheduled_hash: hash, timetable_version: 0 }
    }

    /// Whether the run has the plan that a router believes it to have.
    pub(super) fn matches(&self, named: &pb::RunRef) -> bool {
        self.plan_hash == named.plan_hash && self.run.stock().day_start().0 == named.day_start
    }

    pub(super) fn head(&self) -> pb::RunRecord {
        pb::RunRecord {
            plan_hash: self.plan_hash,
            day_start: self.run.stock().day_start().0,
            bookings: self.run.booking_count() as u32,
            scheduled_hash: Some(self.scheduled_hash).filter(|hash| *hash != self.plan_hash),
            timetable_version: self.timetable_version,
            revision: self.run.history().revision,
            refused_passengers: self.run.history().refused_passengers,
        }
    }

    /// Puts the bookings that have changed in the feed, and lists them in `numbers`.
    fn report(
        &mut self,
        key: RunKey,
        numbers: &mut Vec<BookingNumber>,
        feed: &mut Feed,
        now: Time,
    ) {
        numbers.clear();
        numbers.extend(self.run.drain_changed());
        let bookings = numbers.iter().filter_map(|number| self.run.booking(*number));
        for booking in bookings.filter(|booking| !booking.is_hidden()) {
            let run = Some(run_ref(key, self.plan_hash, self.run.stock().day_start()));
            feed.push(&pb::Event { run, booking: Some(booking.to_wire()) }, now);
        }
    }

    pub(super) fn keys(&self, key: RunKey) -> impl Iterator<Item = Key> + use<> {
        let pages = (0..self.run.pages().len() as u32).map(Part::Page);
        [Part::Head, Part::Refusals, Part::Updates]
            .into_iter()
            .chain(pages)
            .map(move |part| Key::Run(key, part))
    }
}

pub(super) struct Runs {
    by_slot: Vec<HashMap<RunKey, OpenRun>>,
    pub(super) plans: Plans,
    pub(super) feed: Feed,
    pub(super) shelf: Shelf,
    timers: BTreeSet<(Time, RunKey)>,
    with_errands: BTreeSet<RunKey>,
    refusals: usize,
    pub(super) changed: HashSet<Key>,
    /// Kept for its allocation.
    numbers: Vec<BookingNumber>,
}

impl Default for Runs {
    fn default() -> Runs {
        Runs {
            by_slot: (0..SLOTS).map(|_| HashMap::default()).collect(),
            plans: Plans::default(),
            feed: Feed::default(),
            shelf: Shelf::default(),
            timers: BTreeSet::new(),
            with_errands: BTreeSet::new(),
            refusals: 0,
            changed: HashSet::default(),
            numbers: Vec::new(),
        }
    }
}

impl Runs {
    pub(super) fn get(&self, key: RunKey) -> Option<&OpenRun> {
        self.by_slot[Slot::of(key).index()].get(&key)
    }

    /// In no order.
    pub(super) fn in_slot(&self, slot: Slot) -> impl Iterator<Item = (RunKey, &OpenRun)> {
        self.by_slot[slot.index()].iter().map(|(key, open)| (*key, open))
    }

    pub(super) fn plan(&self, hash: u64) -> Option<HashedPlan> {
        self.plans.get(hash)
    }

    pub(super) fn may_remember_refusals(&self) -> bool {
        self.refusals < REFUSALS
    }

    /// Opens a run, or replaces it.
    pub(super) fn insert(&mut self, key: RunKey, open: OpenRun) {
        self.plans.acquire(open.plan_hash, open.run.stock().plan());
        self.remove(key);
        self.timers.extend(open.run.next_due().map(|due| (due, key)));
        self.with_errands.extend(open.run.has_errands().then_some(key));
        self.refusals += open.run.refusal_count();
        self.changed.extend(open.keys(key));
        self.by_slot[Slot::of(key).index()].insert(key, open);
    }

    pub(super) fn remove(&mut self, key: RunKey) -> Option<OpenRun> {
        let open = self.by_slot[Slot::of(key).index()].remove(&key)?;
        self.plans.release(open.plan_hash, &self.feed);
        if let Some(due) = open.run.next_due() {
            self.timers.remove(&(due, key));
        }
        self.with_errands.remove(&key);
        self.refusals -= open.run.refusal_count();
        self.changed.extend(open.keys(key));
        Some(open)
    }

    /// Removes the runs of a slot, and returns them in order.
    pub(super) fn take_slot(&mut self, slot: Slot) -> Vec<(RunKey, OpenRun)> {
        let keys: BTreeSet<_> = self.in_slot(slot).map(|(key, _)| key).collect();
        keys.into_iter().filter_map(|key| Some((key, self.remove(key)?))).collect()
    }

    /// How many runs there are, and bookings on them.
    pub(super) fn totals(&self) -> (u64, u64) {
        let runs = self.by_slot.iter().flat_map(HashMap::values);
        runs.fold((0, 0), |(runs, sum), open| (runs + 1, sum + open.run.booking_count() as u64))
    }

    /// Changes a run, if it is open.
    pub(super) fn change<T>(
        &mut self,
        key: RunKey,
        now: Time,
        change: impl FnOnce(&mut Run) -> T,
    ) -> Option<T> {
        let open = self.by_slot[Slot::of(key).index()].get_mut(&key)?;
        let run = &mut open.run;
        let in_head = |run: &Run| (run.booking_count(), run.history().refused_passengers);
        let (due, refusals, head) = (run.next_due(), run.refusal_count(), in_head(run));
        let had_errands = run.has_errands();
        let result = change(run);

        if run.next_due() != due {
            if let Some(due) = due {
                self.timers.remove(&(due, key));
            }
            self.timers.extend(run.next_due().map(|due| (due, key)));
        }
        match (had_errands, run.has_errands()) {
            (false, true) => drop(self.with_errands.insert(key)),
            (true, false) => drop(self.with_errands.remove(&key)),
            _ => {}
        }
        self.refusals = self.refusals + run.refusal_count() - refusals;
        let head = (in_head(run) != head).then_some(Part::Head);
        let refusals = run.take_refusals_changed().then_some(Part::Refusals);
        open.report(key, &mut self.numbers, &mut self.feed, now);
        let pages = self.numbers.iter().map(|number| Part::Page(number.0 / PAGE_BOOKINGS as u32));
        self.changed.extend(pages.chain(head).chain(refusals).map(|part| Key::Run(key, part)));
        Some(result)
    }

    /// Runs a run's timers one at a time, so that the feed has each version of a booking.
    pub(super) fn advance(&mut self, key: RunKey, now: Time) {
        while let Some(due) = self.get(key).and_then(|it| it.run.next_due()).filter(|it| *it <= now)
        {
            self.change(key, now, |run| run.advance(due));
        }
    }

    /// Puts a changed copy of a run in its place.
    pub(super) fn reshape(&mut self, key: RunKey, mut open: OpenRun, now: Time) {
        open.report(key, &mut self.numbers, &mut self.feed, now);
        self.insert(key, open);
    }

    /// The keys that have changed since [`Runs::mark_taken`].
    pub(super) fn changed(&self) -> impl Iterator<Item = Key> {
        self.changed.iter().chain(&self.plans.changed).copied().chain(self.feed.changed())
    }

    pub(super) fn mark_taken(&mut self) {
        (self.changed, self.plans.changed) = Default::default();
        self.feed.mark_taken();
    }

    pub(super) fn mark_saved(&mut self, shelf: Shelf) {
        self.shelf = shelf;
        self.feed.mark_saved();
    }

    pub(super) fn with_errands(&self) -> impl Iterator<Item = (RunKey, &Run)> {
        self.with_errands.iter().filter_map(|key| Some((*key, &self.get(*key)?.run)))
    }

    pub(super) fn next_due(&self) -> Option<Time> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub(super) fn has_timer(&self, due: Time, key: RunKey) -> bool {
        self.timers.contains(&(due, key))
    }

    /// For a frozen slot, whose runs must not change.
    pub(super) fn stop_timers(&mut self, slot: Slot) {
        for (key, open) in &self.by_slot[slot.index()] {
            if let Some(due) = open.run.next_due() {
                self.timers.remove(&(due, *key));
            }
        }
    }

    pub(super) fn run_timers(&mut self, now: Time) {
        let due = self.timers.iter().take_while(|(due, _)| *due <= now).take(RUNS_PER_TICK);
        for (_, key) in due.copied().collect::<Vec<_>>() {
            self.advance(key, now);
        }
    }
}
