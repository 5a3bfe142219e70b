//! The heads of the open runs, with the orderings and totals that follow from them. They are all in
//! memory, so nothing that a shard decides depends on which runs a replica has loaded.

use std::collections::BTreeSet;

use foldhash::HashMap;
use railstock_stock::Time;
use railstock_timetable::RunKey;

use crate::head::Head;
use crate::ring::{SLOTS, Slot};

pub(crate) struct Index {
    by_slot: Vec<HashMap<RunKey, Head>>,
    /// When each run next has something to do. A frozen run has no timer.
    pub(crate) timers: BTreeSet<(Time, RunKey)>,
    pub(crate) arrivals: BTreeSet<(Time, RunKey)>,
    pub(crate) with_messages: BTreeSet<RunKey>,
    pub(crate) bookings: u64,
    pub(crate) refusals: u64,
    pub(crate) slot_bytes: Vec<u64>,
}

impl Default for Index {
    fn default() -> Index {
        let (timers, arrivals, with_messages, bookings, refusals) = Default::default();
        let (by_slot, slot_bytes) = (vec![HashMap::default(); SLOTS], vec![0; SLOTS]);
        Index { by_slot, timers, arrivals, with_messages, bookings, refusals, slot_bytes }
    }
}

impl Index {
    pub(crate) fn head(&self, key: RunKey) -> Option<&Head> {
        self.by_slot[Slot::of(key).index()].get(&key)
    }

    /// In no order.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&RunKey, &Head)> {
        self.by_slot.iter().flatten()
    }

    pub(crate) fn heads(&self, slot: Slot) -> Vec<(RunKey, &Head)> {
        let heads = self.by_slot[slot.index()].iter();
        let mut heads: Vec<_> = heads.map(|(key, head)| (*key, head)).collect();
        heads.sort_unstable_by_key(|(key, _)| *key);
        heads
    }

    /// Gives a run a new head, or with `None` removes it. Returns the head that it had.
    pub(crate) fn set(&mut self, key: RunKey, after: Option<Head>) -> Option<Head> {
        let slot = Slot::of(key).index();
        let before = match after {
            Some(head) => self.by_slot[slot].insert(key, head),
            None => self.by_slot[slot].remove(&key),
        };
        let heads = [before.as_ref(), after.as_ref()];
        reorder(&mut self.timers, heads.map(|it| Some((it?.timer()?, key))));
        reorder(&mut self.arrivals, heads.map(|it| Some((it?.arrival, key))));
        reorder(&mut self.with_messages, heads.map(|it| it?.has_messages.then_some(key)));

        let recount = |total: &mut u64, of: fn(&Head) -> u64| {
            let [before, after] = heads.map(|head| head.map_or(0, of));
            *total = *total + after - before;
        };
        recount(&mut self.bookings, |head| head.bookings.into());
        recount(&mut self.refusals, |head| head.refusals.count());
        recount(&mut self.slot_bytes[slot], Head::stored_bytes);
        before
    }

    /// For a frozen slot, whose runs must not change.
    pub(crate) fn stop_timers(&mut self, slot: Slot) {
        for (key, head) in &self.by_slot[slot.index()] {
            if let Some(due) = head.timer() {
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
