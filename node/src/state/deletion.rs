//! Deleting runs that arrived long ago.
//!
//! A deleted run must not be taken for an untouched one, even if an import gives it later times. So
//! its slot remembers it, in a record that goes wherever the slot's runs go.

use foldhash::HashMap;
use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_shard::Slot;
use railstock_shard::convert::days_since_epoch;
use railstock_stock::Time;
use railstock_timetable::RunKey;

use super::key::Key;
use super::runs::Runs;
use super::{Declined, State};

/// So that one command never holds up sales for long.
const RUNS_AT_ONCE: usize = 500;
const BOOKINGS_AT_ONCE: u32 = 500_000;

/// No timetable can have a run on sale this long after its date. So from then on, one date stands
/// for all of a slot's deleted runs, and the record does not grow.
const NAMED_FOR_DAYS: i64 = 40;
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1_000;

pub(super) type Deleted = HashMap<Slot, pb::DeletedRecord>;

fn address(key: RunKey) -> pb::RunAddress {
    pb::RunAddress { train: key.train.0, date: days_since_epoch(key.date) }
}

impl Runs {
    /// For a run that is not open.
    pub(super) fn was_deleted(&self, key: RunKey) -> bool {
        self.deleted.get(&Slot::of(key)).is_some_and(|deleted| {
            let run = address(key);
            Some(run.date) <= deleted.through_date || deleted.runs.contains(&run)
        })
    }

    /// Adds to what a slot remembers.
    pub(super) fn note_deleted(&mut self, slot: Slot, more: pb::DeletedRecord, now: Time) {
        let deleted = self.deleted.entry(slot).or_default();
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
}

impl State {
    /// Earliest first.
    pub(crate) fn deletable(&self, arrived_by: Time) -> impl Iterator<Item = RunKey> {
        let index = &self.runs.index;
        let arrived = index.arrivals.iter().take_while(move |(arrival, _)| *arrival <= arrived_by);
        arrived.map(|(_, key)| *key).filter(|key| {
            !index.with_messages.contains(key)
                && self.slots.ownership(Slot::of(*key)) == Ownership::Owned
        })
    }

    pub(super) fn delete_runs(&mut self, arrived_by: Time) -> Result<(), Declined> {
        if self.paused_for.is_some() {
            return Err(Declined::Busy);
        }
        let keys: Vec<_> = self.deletable(arrived_by.min(self.clock)).take(RUNS_AT_ONCE).collect();
        let mut bookings = 0;
        for key in keys {
            bookings += self.runs.remove(key)?.map_or(0, |head| head.bookings);
            let one = pb::DeletedRecord { through_date: None, runs: vec![address(key)] };
            self.runs.note_deleted(Slot::of(key), one, self.clock);
            if bookings >= BOOKINGS_AT_ONCE {
                break;
            }
        }
        Ok(())
    }
}
