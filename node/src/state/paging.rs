//! Bringing runs in from the shelf, letting them go, and saying when that needs a checkpoint.

use std::io;

use railstock_proto::internal as pb;
use railstock_shard::{HashedPlan, Slot};
use railstock_stock::Time;
use railstock_timetable::RunKey;

use super::State;
use super::key::Key;
use super::open_run::{Assembly, OpenRun};
use super::runs::Runs;
use crate::shelf::Shelf;

/// A restart reads the run of every write that it replays, so a checkpoint is due at this many
/// changed records, however short the log.
const CHANGED_RECORDS: usize = 100_000;
/// What may await a checkpoint beyond the budget, so that a small one does not stop sales.
const SPARE_BYTES: u64 = 64 << 20;
const UNSAVED_FEED_BYTES: usize = 128 << 20;

/// A run on a shelf, to be read apart from the state.
pub(crate) struct Shelved {
    pub(super) key: RunKey,
    plan: Option<HashedPlan>,
    shelf: Shelf,
}

/// The same, once it has been read.
pub(crate) struct Fetched {
    from: Shelved,
    pub(super) open: OpenRun,
    /// Its bookings are worth keeping, and not only its stock.
    pub(super) whole: bool,
}

impl Shelved {
    /// It blocks.
    pub(crate) fn fetch(self) -> io::Result<Fetched> {
        let damaged = |cause| self.shelf.damaged(format_args!("{:?}: {cause}", self.key));
        let mut assembly = Assembly::default();
        for label in self.shelf.labels(Key::of_run(self.key)) {
            if let Key::Run(_, part) = Key::decode(&label).map_err(damaged)? {
                assembly.add(part, self.shelf.get(&label)?.unwrap_or_default()).map_err(damaged)?;
            }
        }
        let open = assembly.finish(|_| self.plan.clone()).map_err(damaged)?;
        Ok(Fetched { from: self, open, whole: false })
    }
}

impl Runs {
    /// For a run that is not hot.
    pub(super) fn shelved(&self, key: RunKey, head: &pb::RunRecord) -> Shelved {
        Shelved { key, plan: self.plan(head.plan_hash), shelf: self.tiers.shelf.clone() }
    }

    /// Makes a run hot, if it is open.
    pub(super) fn page_in(&mut self, key: RunKey) -> io::Result<()> {
        if self.tiers.is_shelved(key)
            && let Some(head) = self.tiers.head(key)?
        {
            let fetched = self.shelved(key, &head).fetch()?;
            self.tiers.page_in(key, fetched.open);
        }
        Ok(())
    }
}

/// How far checkpoints are behind the changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Backlog {
    #[default]
    Slight,
    /// Memory is over the budget, but by too little to hurry.
    Small,
    /// A checkpoint should begin, and not pace itself.
    Due,
    /// Callers' writes should wait for one.
    Heavy,
    /// So should the log.
    Full,
}

impl State {
    /// Keeps a run that was fetched, unless it may have changed since.
    pub(crate) fn admit(&mut self, Fetched { from, open, whole }: Fetched) {
        let tiers = &mut self.runs.tiers;
        if tiers.shelf.is(&from.shelf) && tiers.is_shelved(from.key) {
            if whole {
                tiers.page_in(from.key, open)
            } else {
                tiers.keep_stock(from.key, open, self.clock)
            }
        }
    }

    /// Returns whether there are more runs to evict than `limit` allowed.
    pub(crate) fn evict(&mut self, budget_bytes: u64, limit: usize) -> bool {
        self.runs.tiers.evict(budget_bytes, limit, self.clock)
    }

    /// The runs of a slot that are still to arrive and have no stock in memory, and how many it
    /// has in all.
    pub(crate) fn to_warm(&self, slot: Slot, now: Time) -> io::Result<(Vec<Shelved>, usize)> {
        let heads = self.runs.tiers.heads(slot)?;
        let cold = heads.iter().filter(|(key, head)| {
            Time(head.arrival) > now && self.runs.tiers.resident(*key).is_none()
        });
        Ok((cold.map(|(key, head)| self.runs.shelved(*key, head)).collect(), heads.len()))
    }

    pub(crate) fn has_to_archive(&self, slot: Slot, now: Time) -> bool {
        self.runs.tiers.arrived(slot, now).next().is_some()
    }

    /// Drops from memory what it can of the slot's runs that have arrived.
    pub(crate) fn archive(&mut self, slot: Slot, now: Time) {
        self.runs.tiers.archive(slot, now);
    }

    pub(crate) fn backlog(&self, budget_bytes: u64) -> Backlog {
        let (tiers, records) = (&self.runs.tiers, self.runs.changed.len());
        let [changed_bytes, saving_bytes] = tiers.unsaved_bytes();
        let unsaved_bytes = (changed_bytes + saving_bytes).min(tiers.hot_bytes);
        // In percent of the most that may await a checkpoint.
        let fullness = [
            100 * (records + self.saving.len()) / (2 * CHANGED_RECORDS),
            (100 * unsaved_bytes / budget_bytes.saturating_add(SPARE_BYTES)) as usize,
            100 * self.runs.feed.unsaved_bytes() / UNSAVED_FEED_BYTES,
        ];
        let crowded = tiers.hot_bytes > budget_bytes && changed_bytes > budget_bytes / 2;
        match fullness.into_iter().max() {
            Some(200..) => Backlog::Full,
            Some(100..) => Backlog::Heavy,
            Some(65..) => Backlog::Due,
            _ if records >= CHANGED_RECORDS => Backlog::Due,
            _ if crowded && changed_bytes >= SPARE_BYTES / 8 => Backlog::Due,
            _ if crowded => Backlog::Small,
            _ => Backlog::Slight,
        }
    }
}
