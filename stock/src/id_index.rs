//! Finds records by request id or its hash, in eight bytes each. The ids stay in the records.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Kept so that growing the table need not visit the records.
    hash: u32,
    record: u32,
}

/// It cannot be iterated, so its random order never shows.
#[derive(Clone, Debug, Default)]
pub(crate) struct IdIndex {
    entries: HashTable<Entry>,
    hasher: RandomState,
}

impl IdIndex {
    pub(crate) fn with_capacity(records: usize) -> IdIndex {
        IdIndex { entries: HashTable::with_capacity(records), hasher: RandomState::default() }
    }

    /// The records that may have `id`. The caller compares.
    #[inline]
    pub(crate) fn candidates(&self, id: impl Hash) -> impl Iterator<Item = u32> {
        let hash = self.hash(id);
        self.entries.iter_hash(widen(hash)).filter(move |it| it.hash == hash).map(|it| it.record)
    }

    #[inline]
    pub(crate) fn insert(&mut self, id: impl Hash, record: u32) {
        let hash = self.hash(id);
        self.entries.insert_unique(widen(hash), Entry { hash, record }, |it| widen(it.hash));
    }

    pub(crate) fn remove(&mut self, id: impl Hash, record: u32) {
        if let Ok(entry) = self.entries.find_entry(widen(self.hash(id)), |it| it.record == record) {
            entry.remove();
        }
    }

    #[inline]
    fn hash(&self, id: impl Hash) -> u32 {
        self.hasher.hash_one(id) as u32
    }
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
