//! The search index: which runs may have a booking with some passenger id or reference.
//!
//! Each replica derives its own, in memory, and no outcome of the log depends on it. It may name a
//! run that has no such booking, so the run itself has the last word. A booking that changes in
//! place is indexed at once. Pages that come in bulk, after a start or with a whole run, are queued
//! and scanned in the background, and until then the index does not vouch for their slots.

mod index;
mod sorted_set;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use railstock_proto::internal as pb;
use railstock_shard::convert::{ToWire, run_address};
use railstock_shard::{SLOTS, Shard, Slot};
use railstock_stock::{Booking, Run, SearchKey, page_count};
use railstock_timetable::RunKey;

use self::index::{KeyIndex, PARTS};

/// It has a lock of its own, so that keeping it up never needs to write to the state. Where both
/// are held, the state's lock is taken first.
#[derive(Clone, Default)]
pub(crate) struct SearchIndex(Arc<Mutex<Contents>>);

struct Contents {
    keys: KeyIndex,
    /// The pages that have yet to be scanned, and how many of them each slot has.
    queue: VecDeque<(RunKey, u32)>,
    queued_in_slot: Vec<u32>,
}

impl Default for Contents {
    fn default() -> Contents {
        let (keys, queue) = Default::default();
        Contents { keys, queue, queued_in_slot: vec![0; SLOTS] }
    }
}

impl SearchIndex {
    /// Queues every page of a shard that has just been loaded.
    pub(super) fn queue_all(&self, shard: &Shard) {
        for (run, head) in Slot::all().flat_map(|slot| shard.heads(slot)) {
            self.queue(run, 0..page_count(head.bookings));
        }
    }

    /// Queues the pages that a run does not share with the `old` one that it replaces.
    pub(super) fn queue_new_pages(&self, key: RunKey, old: Option<&Run>, new: &Run) {
        let is_shared =
            |at, page| old.and_then(|old| old.page(at)).is_some_and(|it| Arc::ptr_eq(it, page));
        let pages = (0..).zip(new.pages()).filter(|(at, page)| !is_shared(*at, page));
        self.queue(key, pages.map(|(at, _)| at));
    }

    fn queue(&self, run: RunKey, pages: impl Iterator<Item = u32>) {
        for page in pages {
            let mut contents = self.0.lock();
            contents.queue.push_back((run, page));
            contents.queued_in_slot[Slot::of(run).index()] += 1;
        }
    }

    pub(super) fn add(&self, run: RunKey, booking: &Booking) {
        self.0.lock().keys.add(run, booking);
    }

    pub(super) fn remove(&self, run: RunKey) {
        self.0.lock().keys.remove(run);
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> u64 {
        self.0.lock().keys.bytes() as u64
    }

    pub(crate) fn queued_pages(&self) -> u64 {
        self.0.lock().queue.len() as u64
    }

    pub(crate) fn has_work(&self) -> bool {
        let contents = self.0.lock();
        !contents.queue.is_empty() || contents.keys.needs_purge()
    }

    /// Each stays queued until it is [scanned](SearchIndex::add_scanned).
    pub(super) fn next_pages(&self, count: usize) -> Vec<(RunKey, u32)> {
        self.0.lock().queue.iter().take(count).copied().collect()
    }

    /// Takes the bookings of the first page in the queue.
    pub(super) fn add_scanned(&self, bookings: &[Booking]) {
        let mut contents = self.0.lock();
        let Some((run, _)) = contents.queue.pop_front() else { return };
        bookings.iter().for_each(|booking| contents.keys.add(run, booking));
        contents.queued_in_slot[Slot::of(run).index()] -= 1;
        if contents.queue.is_empty() {
            contents.queue.shrink_to_fit();
        }
    }

    /// Drops the entries of runs that have gone. It blocks.
    pub(super) fn purge(&self) {
        let ids = self.0.lock().keys.begin_purge();
        for part in 0..PARTS {
            let mut contents = self.0.lock();
            contents.keys.purge(part);
            // A sale that waits for the lock gets it before the next part does.
            MutexGuard::unlock_fair(contents);
        }
        self.0.lock().keys.free(ids);
    }

    /// The first runs that may have the key, and the slots for which that answer is complete.
    pub(crate) fn find_runs(
        &self,
        shard: &Shard,
        key: SearchKey,
        seller: &str,
        first: Option<RunKey>,
        limit: usize,
    ) -> pb::FindRunsResponse {
        let contents = self.0.lock();
        let runs = contents.keys.runs(key, seller, first, limit).into_iter();
        let runs = runs.map(|run| run_address(run).to_wire()).collect();
        let mut found = pb::FindRunsResponse { runs, ..Default::default() };
        for slot in shard.owned_slots() {
            match contents.queued_in_slot[slot.index()] {
                0 => found.slots.push(slot.number().into()),
                _ => found.is_indexing = true,
            }
        }
        found
    }
}
