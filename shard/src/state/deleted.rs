//! The runs that have been deleted.
//!
//! A deleted run must not be taken for an untouched one, even if an import gives it later times. So
//! its slot remembers it, in a record that goes wherever the slot's runs go.

use foldhash::{HashMap, HashSet};
use railstock_proto::internal as pb;
use railstock_stock::Time;
use railstock_timetable::RunKey;

use crate::convert::days_since_epoch;
use crate::key::Key;
use crate::ring::Slot;

/// No timetable can have a run on sale this long after its date. So from then on, one date stands
/// for all of a slot's deleted runs, and the record does not grow.
const NAMED_FOR_DAYS: i64 = 40;
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1_000;

#[derive(Default)]
pub(crate) struct Deleted {
    pub(crate) by_slot: HashMap<Slot, pb::DeletedRecord>,
    pub(crate) changed: HashSet<Key>,
}

fn address(key: RunKey) -> pb::RunAddress {
    pb::RunAddress { train: key.train.0, date: days_since_epoch(key.date) }
}

impl Deleted {
    pub(crate) fn has(&self, key: RunKey) -> bool {
        self.by_slot.get(&Slot::of(key)).is_some_and(|deleted| {
            let run = address(key);
            Some(run.date) <= deleted.through_date || deleted.runs.contains(&run)
        })
    }

    pub(crate) fn add(&mut self, key: RunKey, now: Time) {
        let one = pb::DeletedRecord { through_date: None, runs: vec![address(key)] };
        self.merge(Slot::of(key), one, now);
    }

    pub(crate) fn merge(&mut self, slot: Slot, more: pb::DeletedRecord, now: Time) {
        let deleted = self.by_slot.entry(slot).or_default();
        deleted.runs.extend(more.runs);
        let dates = deleted.runs.iter().map(|run| run.date);
        let old = dates.filter(|date| i64::from(*date) + NAMED_FOR_DAYS < now.0 / DAY_MILLIS).max();
        let through_date = deleted.through_date.max(more.through_date).max(old);
        deleted.through_date = through_date;
        deleted.runs.retain(|run| Some(run.date) > through_date);
        deleted.runs.sort_unstable_by_key(|run| (run.date, run.train));
        deleted.runs.dedup();
        self.changed.insert(Key::Deleted(slot));
    }

    /// For a slot that has moved away.
    pub(super) fn forget(&mut self, slot: Slot) {
        self.changed.extend(self.by_slot.remove(&slot).map(|_| Key::Deleted(slot)));
    }
}
