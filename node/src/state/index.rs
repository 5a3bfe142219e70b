//! What a shard needs to know across its runs, kept in step with their heads. It is the same on
//! every replica, whichever runs are in memory.

use std::collections::BTreeSet;

use railstock_proto::internal as pb;
use railstock_shard::{SLOTS, Slot};
use railstock_stock::Time;
use railstock_timetable::RunKey;

pub(super) struct Index {
    /// A frozen run has none.
    pub(super) timers: BTreeSet<(Time, RunKey)>,
    pub(super) arrivals: BTreeSet<(Time, RunKey)>,
    pub(super) with_messages: BTreeSet<RunKey>,
    pub(super) bookings: u64,
    pub(super) refusals: u64,
    /// For each slot, about how much a hand-over would send.
    pub(super) slot_bytes: Vec<u64>,
}

impl Default for Index {
    fn default() -> Index {
        let (timers, arrivals, with_messages) = Default::default();
        let slot_bytes = vec![0; SLOTS];
        Index { timers, arrivals, with_messages, bookings: 0, refusals: 0, slot_bytes }
    }
}

type Head<'a> = Option<&'a pb::RunRecord>;

impl Index {
    pub(super) fn runs(&self) -> u64 {
        self.arrivals.len() as u64
    }

    /// `None` is a run that is not there.
    pub(super) fn update(&mut self, key: RunKey, before: Head, after: Head) {
        let heads = [before, after];
        reorder(&mut self.timers, heads.map(|it| Some((Time(it?.next_due?), key))));
        reorder(&mut self.arrivals, heads.map(|it| Some((Time(it?.arrival), key))));
        reorder(&mut self.with_messages, heads.map(|it| it?.has_messages.then_some(key)));

        let recount = |total: &mut u64, of: fn(&pb::RunRecord) -> u64| {
            *total = *total + after.map_or(0, of) - before.map_or(0, of);
        };
        recount(&mut self.bookings, |head| head.bookings.into());
        recount(&mut self.refusals, |head| head.refusals.into());
        recount(&mut self.slot_bytes[Slot::of(key).index()], |head| {
            2_000 + 150 * u64::from(head.bookings) + 60 * u64::from(head.refusals)
        });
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
