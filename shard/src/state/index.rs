//! The heads of the open runs, with the orderings and totals that follow from them. They are all in
//! memory, so nothing that a shard decides depends on which runs a replica has loaded.

use std::collections::{BTreeMap, BTreeSet};

use railstock_stock::Time;
use railstock_timetable::RunKey;

use super::run_map::RunMap;
use crate::head::Head;
use crate::ring::Slot;

#[derive(Default)]
pub(crate) struct Index {
    heads: RunMap<Head>,
    by_slot: BTreeMap<Slot, BTreeSet<RunKey>>,
    /// When each run next has something to do. A frozen run has no timer.
    pub(crate) timers: BTreeSet<(Time, RunKey)>,
    pub(crate) arrivals: BTreeSet<(Time, RunKey)>,
    pub(crate) with_messages: BTreeSet<RunKey>,
    pub(crate) bookings: u64,
    pub(crate) refusals: u64,
}

impl Index {
    #[inline]
    pub(crate) fn head(&self, key: RunKey) -> Option<&Head> {
        self.heads.get(key)
    }

    /// In no order.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&RunKey, &Head)> {
        self.heads.iter()
    }

    /// In order.
    pub(crate) fn heads(&self, slot: Slot) -> Vec<(RunKey, &Head)> {
        let keys = self.by_slot.get(&slot).into_iter().flatten();
        keys.filter_map(|key| Some((*key, self.head(*key)?))).collect()
    }

    /// Gives a run a new head, or with `None` removes it. Returns the head that it had.
    pub(crate) fn set(&mut self, key: RunKey, after: Option<Head>) -> Option<Head> {
        let before = self.heads.set(key, after);
        let heads = [before.as_ref(), after.as_ref()];
        if before.is_some() != after.is_some() {
            reorder(
                self.by_slot.entry(Slot::of(key)).or_default(),
                heads.map(|it| it.map(|_| key)),
            );
        }
        reorder(&mut self.timers, heads.map(|it| Some((it?.timer()?, key))));
        reorder(&mut self.arrivals, heads.map(|it| Some((it?.arrival, key))));
        reorder(&mut self.with_messages, heads.map(|it| it?.has_messages.then_some(key)));

        let recount = |total: &mut u64, of: fn(&Head) -> u64| {
            let [before, after] = heads.map(|head| head.map_or(0, of));
            *total = *total + after - before;
        };
        recount(&mut self.bookings, |head| head.bookings.into());
        recount(&mut self.refusals, |head| head.refusals.count());
        before
    }

    /// For a frozen slot, whose runs must not change.
    pub(crate) fn stop_timers(&mut self, slot: Slot) {
        for key in self.by_slot.get(&slot).into_iter().flatten() {
            if let Some(due) = self.heads.get(*key).and_then(Head::timer) {
                self.timers.remove(&(due, *key));
            }
        }
    }
}

fn reorder<T: Ord>(set: &mut BTreeSet<T>, [before, after]: [Option<T>; 2]) {
    if before != after {
        if let Some(before) = before {
            set.remove(&before);
        }
        set.extend(after);
    }
}
