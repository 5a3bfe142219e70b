//! Finds records by request id or its hash, in eight bytes each. The ids stay in the records.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// It differs between processes, so no caller can choose ids that collide.
#[inline]
pub(crate) fn id_hash(id: impl Hash) -> u32 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(id) as u32
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Kept so that growing the table need not visit the records.
    hash: u32,
    record: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct IdIndex {
    entries: HashTable<Entry>,
}

impl IdIndex {
    pub(crate) fn with_capacity(records: usize) -> IdIndex {
        IdIndex { entries: HashTable::with_capacity(records) }
    }

    /// The records that may have `id`. The caller compares.
    #[inline]
    pub(crate) fn candidates(&self, id: impl Hash) -> impl Iterator<Item = u32> {
        let hash = id_hash(id);
        self.entries.iter_hash(widen(hash)).filter(move |it| it.hash == hash).map(|it| it.record)
    }

    #[inline]
    pub(crate) fn insert(&mut self, id: impl Hash, record: u32) {
        let hash = id_hash(id);
        self.entries.insert_unique(widen(hash), Entry { hash, record }, |it| widen(it.hash));
    }

    pub(crate) fn remove(&mut self, id: impl Hash, record: u32) {
        if let Ok(entry) = self.entries.find_entry(widen(id_hash(id)), |it| it.record == record) {
            entry.remove();
        }
    }

    /// They come in a random order, which no outcome may depend on.
    pub(crate) fn hashes(&self) -> impl Iterator<Item = u32> {
        self.entries.iter().map(|it| it.hash)
    }
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
