//! How much of each run is in memory. That is the replica's own affair, and no outcome shows it.
//!
//! A *hot* run is whole. An *idle* one has only its stock, and a *cold* one nothing: both are just
//! as the shelf has them. So a run that has changed stays hot until a checkpoint has it.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::{SLOTS, Slot};
use railstock_stock::{Stock, Time};
use railstock_timetable::RunKey;

use super::key::{Key, Part};
use super::open_run::{OpenRun, Weight};
use crate::shelf::Shelf;

pub(super) struct Hot {
    pub(super) open: OpenRun,
    weight: Weight,
    /// The round in which it last changed, or 0.
    changed_in: u64,
    /// Its place among those that may be evicted.
    turn: Option<u64>,
    /// It has been read since it took that place.
    read: AtomicBool,
}

pub(super) struct Idle {
    pub(super) stock: Stock,
    pub(super) plan_hash: u64,
    pub(super) next_due: Option<Time>,
    arrival: Time,
}

pub(super) enum Resident {
    Hot(Box<Hot>),
    Idle(Box<Idle>),
    /// It was removed in this round, and the shelf may still have it.
    Gone(u64),
}

/// The runs that changed between the taking of one checkpoint and the next.
#[derive(Default)]
struct Round {
    runs: Vec<RunKey>,
    bytes: u64,
}

pub(super) struct Tiers {
    by_slot: Vec<HashMap<RunKey, Resident>>,
    pub(super) shelf: Shelf,
    /// The hot runs that the shelf has and that have no messages, least recently used first.
    evictable: BTreeMap<u64, RunKey>,
    turns: u64,
    round: u64,
    changing: Round,
    saving: Round,
    pub(super) hot_runs: u64,
    pub(super) hot_bytes: u64,
}

impl Default for Tiers {
    fn default() -> Tiers {
        Tiers {
            by_slot: (0..SLOTS).map(|_| HashMap::default()).collect(),
            shelf: Shelf::default(),
            evictable: BTreeMap::new(),
            turns: 0,
            round: 1,
            changing: Round::default(),
            saving: Round::default(),
            hot_runs: 0,
            hot_bytes: 0,
        }
    }
}

impl Hot {
    pub(super) fn touch(&self) {
        self.read.store(true, Relaxed);
    }
}

impl Tiers {
    /// `None` for a run that is cold, or not open.
    pub(super) fn resident(&self, key: RunKey) -> Option<&Resident> {
        self.by_slot[Slot::of(key).index()].get(&key)
    }

    pub(super) fn hot(&self, key: RunKey) -> Option<&OpenRun> {
        match self.resident(key)? {
            Resident::Hot(hot) => Some(&hot.open),
            _ => None,
        }
    }

    /// Whether the shelf says all there is to say of the run, if only that there is none.
    pub(super) fn is_shelved(&self, key: RunKey) -> bool {
        matches!(self.resident(key), None | Some(Resident::Idle(_)))
    }

    pub(super) fn head(&self, key: RunKey) -> io::Result<Option<pb::RunRecord>> {
        if !self.is_shelved(key) {
            return Ok(self.hot(key).map(OpenRun::head));
        }
        let head = self.shelf.get(&Key::Run(key, Part::Head).encode())?;
        head.map(|head| Message::decode(head).map_err(|it| self.shelf.damaged(it))).transpose()
    }

    /// Those of all the open runs in a slot, in order.
    pub(super) fn heads(&self, slot: Slot) -> io::Result<Vec<(RunKey, pb::RunRecord)>> {
        let shelved =
            self.shelf.labels(Key::of_slot(slot)).filter_map(|it| Key::run_headed_by(&it));
        let mut keys: Vec<_> = shelved.chain(self.by_slot[slot.index()].keys().copied()).collect();
        keys.sort_unstable();
        keys.dedup();
        let head = |key| self.head(key).map(|head| Some((key, head?))).transpose();
        keys.into_iter().filter_map(head).collect()
    }

    /// `change` says whether it has changed the run, which must be hot.
    pub(super) fn change<T>(
        &mut self,
        key: RunKey,
        change: impl FnOnce(&mut OpenRun) -> (T, bool),
    ) -> Option<T> {
        let Some(Resident::Hot(hot)) = self.by_slot[Slot::of(key).index()].get_mut(&key) else {
            return None;
        };
        let (result, changed) = change(&mut hot.open);
        if !changed {
            hot.touch();
            return Some(result);
        }
        let before = hot.weight.bytes();
        hot.weight.update(&hot.open.run);
        self.hot_bytes = self.hot_bytes + hot.weight.bytes() - before;
        if std::mem::replace(&mut hot.changed_in, self.round) != self.round {
            hot.turn.take().and_then(|turn| self.evictable.remove(&turn));
            self.changing.runs.push(key);
            self.changing.bytes += before;
        }
        self.changing.bytes += hot.weight.bytes().saturating_sub(before);
        Some(result)
    }

    /// Opens a run, or replaces it.
    pub(super) fn insert(&mut self, key: RunKey, open: OpenRun) {
        self.heat(key, open);
        self.change(key, |_| ((), true));
    }

    pub(super) fn remove(&mut self, key: RunKey) {
        self.set(key, Some(Resident::Gone(self.round)));
        self.changing.runs.push(key);
    }

    /// Keeps a run that is as the shelf has it.
    pub(super) fn page_in(&mut self, key: RunKey, open: OpenRun) {
        self.heat(key, open);
        self.queue(key);
    }

    /// Keeps the stock of a run that is as the shelf has it, unless it has arrived.
    pub(super) fn keep_stock(&mut self, key: RunKey, open: OpenRun, now: Time) {
        let (next_due, arrival, plan_hash) = (open.run.next_due(), open.arrival(), open.plan_hash);
        let idle = Idle { stock: open.run.into_stock(), plan_hash, next_due, arrival };
        self.set(key, (arrival > now).then(|| Resident::Idle(Box::new(idle))));
    }

    /// Makes up to `limit` runs idle, to get within the budget. Returns whether there is more to do.
    pub(super) fn evict(&mut self, budget_bytes: u64, limit: usize, now: Time) -> bool {
        for _ in 0..limit {
            let oldest = self.evictable.values().next().filter(|_| self.hot_bytes > budget_bytes);
            let Some(&key) = oldest else { return false };
            if matches!(self.resident(key), Some(Resident::Hot(hot)) if hot.read.load(Relaxed)) {
                self.queue(key);
            } else if let Some(Resident::Hot(hot)) = self.set(key, None) {
                self.keep_stock(key, hot.open, now);
            }
        }
        true
    }

    /// The runs of a slot that have arrived and need not be in memory, but are.
    pub(super) fn arrived(&self, slot: Slot, now: Time) -> impl Iterator<Item = RunKey> {
        self.by_slot[slot.index()].iter().filter_map(move |(key, resident)| {
            let arrival = match resident {
                Resident::Hot(hot) => hot.turn.map(|_| hot.open.arrival()),
                Resident::Idle(idle) => Some(idle.arrival),
                Resident::Gone(_) => None,
            };
            (arrival? <= now).then_some(*key)
        })
    }

    pub(super) fn archive(&mut self, slot: Slot, now: Time) {
        for key in self.arrived(slot, now).collect::<Vec<_>>() {
            self.set(key, None);
        }
    }

    /// Of the runs that changed since the last checkpoint was taken, and of those in one that is
    /// being written.
    pub(super) fn unsaved_bytes(&self) -> [u64; 2] {
        [self.changing.bytes, self.saving.bytes]
    }

    pub(super) fn mark_taken(&mut self) {
        self.saving = std::mem::take(&mut self.changing);
        self.round += 1;
    }

    pub(super) fn mark_saved(&mut self, shelf: Shelf) {
        self.shelf = shelf;
        for key in std::mem::take(&mut self.saving).runs {
            match self.resident(key) {
                Some(Resident::Hot(hot)) if hot.changed_in < self.round => self.queue(key),
                Some(Resident::Gone(round)) if *round < self.round => drop(self.set(key, None)),
                _ => {}
            }
        }
    }

    fn heat(&mut self, key: RunKey, open: OpenRun) {
        let mut weight = Weight::default();
        weight.update(&open.run);
        self.hot_runs += 1;
        self.hot_bytes += weight.bytes();
        let hot = Hot { open, weight, changed_in: 0, turn: None, read: AtomicBool::new(false) };
        self.set(key, Some(Resident::Hot(Box::new(hot))));
    }

    /// Makes a run the last to be evicted.
    fn queue(&mut self, key: RunKey) {
        if let Some(Resident::Hot(hot)) = self.by_slot[Slot::of(key).index()].get_mut(&key)
            && !hot.open.run.has_messages()
        {
            self.turns += 1;
            hot.read.store(false, Relaxed);
            hot.turn.replace(self.turns).and_then(|turn| self.evictable.remove(&turn));
            self.evictable.insert(self.turns, key);
        }
    }

    /// Returns what was there.
    fn set(&mut self, key: RunKey, resident: Option<Resident>) -> Option<Resident> {
        let residents = &mut self.by_slot[Slot::of(key).index()];
        let old = match resident {
            Some(resident) => residents.insert(key, resident),
            None => residents.remove(&key),
        };
        if let Some(Resident::Hot(hot)) = &old {
            self.hot_runs -= 1;
            self.hot_bytes -= hot.weight.bytes();
            hot.turn.and_then(|turn| self.evictable.remove(&turn));
        }
        old
    }
}
