//! An inverted index from search keys to the runs that may have them.
//!
//! An entry is half a hash and half a run's id, so a key takes one entry on each run however many
//! bookings share it. The hash covers the seller too, so that what a seller's search costs, and where
//! its pages end, says nothing of other sellers' bookings.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use railstock_shard::{RunMap, search_order};
use railstock_stock::{Booking, Name, SearchKey};
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::Xxh3Default;

use super::sorted_set::SortedSet;

/// Further bits of the hash choose a part. A purge takes one part at a time.
pub(super) const PARTS: usize = 1_024;
/// A purge is due once one id in this many is of a run that has gone.
const PURGE_SHARE: usize = 16;
/// About what an entry takes with its share of spare room, and what a run's id takes.
const ENTRY_BYTES: usize = 10;
const RUN_BYTES: usize = 36;

pub(super) struct KeyIndex {
    parts: Vec<SortedSet>,
    entries: usize,
    /// Every seller that an entry has been made for. The empty name is that of all other callers.
    sellers: BTreeSet<Name>,
    ids: RunMap<u32>,
    /// By id. `None` is a run that has gone.
    runs: Vec<Option<RunKey>>,
    /// The ids of runs that have gone, which entries may still have.
    stale_ids: Vec<u32>,
    free_ids: Vec<u32>,
}

impl Default for KeyIndex {
    fn default() -> KeyIndex {
        let parts = std::iter::repeat_with(SortedSet::default).take(PARTS).collect();
        let (entries, sellers, ids, runs, stale_ids, free_ids) = Default::default();
        KeyIndex { parts, entries, sellers, ids, runs, stale_ids, free_ids }
    }
}

/// The part that has a key's entries, and the least that one of them can be.
fn locate(seller: &str, key: SearchKey) -> (usize, u64) {
    let mut hasher = Xxh3Default::new();
    (seller, key).hash(&mut hasher);
    let hash = hasher.finish();
    (hash as usize % PARTS, hash >> u32::BITS << u32::BITS)
}

fn id_in(entry: u64) -> usize {
    entry as u32 as usize
}

impl KeyIndex {
    pub(super) fn add(&mut self, run: RunKey, booking: &Booking) {
        for key in booking.search_keys() {
            let ((part, least), id) = (locate(&booking.seller, key), self.id_of(run));
            self.entries += usize::from(self.parts[part].insert(least | u64::from(id)));
            if !self.sellers.contains(&booking.seller) {
                self.sellers.insert(booking.seller.clone());
            }
        }
    }

    /// The run is found no more, though its entries stay until they are purged.
    pub(super) fn remove(&mut self, run: RunKey) {
        if let Some(id) = self.ids.set(run, None) {
            self.runs[id as usize] = None;
            self.stale_ids.push(id);
        }
    }

    /// Up to `limit` runs in [`search_order`], from `first` on. An empty `seller` is any.
    pub(super) fn runs(
        &self,
        key: SearchKey,
        seller: &str,
        first: Option<RunKey>,
        limit: usize,
    ) -> Vec<RunKey> {
        let (first, mut found) = (first.as_ref().map(search_order), Vec::new());
        for seller in self.sellers.iter().filter(|it| seller.is_empty() || *it == seller) {
            let (part, least) = locate(seller, key);
            let entries = self.parts[part].iter_from(least);
            let entries = entries.take_while(|entry| entry - least <= u32::MAX.into());
            let runs = entries.filter_map(|entry| self.runs[id_in(entry)]);
            let mut runs = Vec::from_iter(runs.filter(|run| Some(search_order(run)) >= first));
            // A key may be on every run, and sorting them all would hold the lock for too long.
            if runs.len() > limit {
                runs.select_nth_unstable_by_key(limit, search_order);
            }
            found.extend(runs.into_iter().take(limit));
        }
        found.sort_unstable_by_key(search_order);
        found.dedup();
        found.truncate(limit);
        found
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries * ENTRY_BYTES + (self.runs.len() - self.free_ids.len()) * RUN_BYTES
    }

    pub(super) fn needs_purge(&self) -> bool {
        self.stale_ids.len() * PURGE_SHARE > self.runs.len()
    }

    /// Returns the ids to [free](KeyIndex::free) once every part has been [purged](KeyIndex::purge).
    pub(super) fn begin_purge(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.stale_ids)
    }

    pub(super) fn purge(&mut self, part: usize) {
        self.entries -= self.parts[part].retain(|entry| self.runs[id_in(entry)].is_some());
    }

    pub(super) fn free(&mut self, ids: Vec<u32>) {
        self.free_ids.extend(ids);
    }

    fn id_of(&mut self, run: RunKey) -> u32 {
        if let Some(id) = self.ids.get(run) {
            return *id;
        }
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.runs.push(None);
            self.runs.len() as u32 - 1
        });
        self.runs[id as usize] = Some(run);
        self.ids.set(run, Some(id));
        id
    }
}
