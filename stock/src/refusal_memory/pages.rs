//! Digests of refusals, in copy-on-write pages that a checkpoint stores one by one.
//!
//! A page holds refusals that are forgotten at the same minute, so it only grows and then goes whole.
//! No minute depends on another, which lets the clock go back. A new page takes the lowest free
//! number, so one bound tells a shard which records a run may have.

use std::collections::BTreeMap;
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::id_index::IdIndex;
use crate::{Damage, Reason, Refusal, RequestKey, Time};

/// Refusals in each page but the last of its minute.
pub const PAGE_REFUSALS: usize = 1_024;
/// A busy minute has several tables, so that growing or copying one takes only milliseconds. This
/// many pages just fill a hash table of 2¹⁹ buckets.
const TABLE_PAGES: usize = 448;
/// A page's number and a position in it must fit in an index's 32 bits.
const PAGE_NUMBERS: u32 = u32::MAX / PAGE_REFUSALS as u32;

/// What is kept of a refused request. The hashes are stored, so they can never change.
///
/// A collision can only refuse a request that would have had a fresh decision. It never sells one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RefusalDigest {
    pub id_hash: u64,
    pub fingerprint: u32,
    pub refusal: Refusal,
}

impl RefusalDigest {
    pub(super) fn new(key: RequestKey, fingerprint: u64, refusal: Refusal) -> RefusalDigest {
        RefusalDigest { id_hash: hash(key), fingerprint: fold(fingerprint), refusal }
    }
}

fn hash(RequestKey { seller, id }: RequestKey) -> u64 {
    let seed = if seller.is_empty() { 0 } else { xxh3_64(seller.as_bytes()) };
    xxh3_64_with_seed(id.as_bytes(), seed)
}

fn fold(fingerprint: u64) -> u32 {
    (fingerprint ^ fingerprint >> 32) as u32
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusalPage {
    /// When its refusals are forgotten.
    pub until: Time,
    pub digests: Vec<RefusalDigest>,
}

impl RefusalPage {
    fn is_full(&self) -> bool {
        self.digests.len() == PAGE_REFUSALS
    }
}

/// The index of some pages of one minute.
#[derive(Clone, Debug)]
struct Table {
    until: Time,
    pages: Vec<u32>,
    by_id_hash: IdIndex,
}

impl Table {
    fn insert(&mut self, digest: &RefusalDigest, page: u32, position: usize) {
        self.by_id_hash.insert(digest.id_hash, page * PAGE_REFUSALS as u32 + position as u32);
    }
}

#[derive(Clone, Debug, Default)]
pub struct RefusalPages {
    /// They are indexed by number, and the last is never `None`.
    pages: Vec<Option<Arc<RefusalPage>>>,
    /// In order of `until`. They are shared too, because an update works on a copy of the run.
    tables: Vec<Arc<Table>>,
    count: usize,
    changed: Vec<u32>,
}

impl RefusalPages {
    pub(super) fn restore(stored: BTreeMap<u32, Arc<RefusalPage>>) -> Result<Self, Damage> {
        // A minute's short page comes last, as it is the one that goes on filling.
        let mut stored = Vec::from_iter(stored);
        stored.sort_by_key(|(_, page)| (page.until, !page.is_full()));
        let mut all = RefusalPages::default();
        for (number, page) in stored {
            let is_sound = number < PAGE_NUMBERS
                && (1..=PAGE_REFUSALS).contains(&page.digests.len())
                && all.open_page(page.until).is_none();
            if !is_sound {
                return Err(Damage::RefusalPage(number));
            }
            all.add_page(number, page);
        }
        Ok(all)
    }

    /// How many refusals there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Every page's number is below this.
    pub fn end(&self) -> u32 {
        self.pages.len() as u32
    }

    /// A clone of the page does not see later changes.
    pub fn get(&self, number: u32) -> Option<&Arc<RefusalPage>> {
        self.pages.get(number as usize)?.as_ref()
    }

    /// When some are next forgotten.
    pub fn next_due(&self) -> Option<Time> {
        self.tables.first().map(|table| table.until)
    }

    #[inline]
    pub(super) fn replay(&self, key: RequestKey, fingerprint: u64) -> Option<Refusal> {
        if self.tables.is_empty() {
            return None;
        }
        let id_hash = hash(key);
        let digest_at =
            |at: u32| self.get(at / PAGE_REFUSALS as u32)?.digests.get(at as usize % PAGE_REFUSALS);
        let candidates = self.tables.iter().flat_map(|table| table.by_id_hash.candidates(id_hash));
        let first = candidates.filter_map(digest_at).find(|it| it.id_hash == id_hash)?;
        let is_retry = first.fingerprint == fold(fingerprint);
        Some(if is_retry { first.refusal } else { Reason::RequestIdReused.into() })
    }

    pub(super) fn remember(&mut self, digest: RefusalDigest, until: Time) {
        let Some((table, number)) = self.open_page(until) else {
            let number = self.pages.iter().take_while(|page| page.is_some()).count() as u32;
            self.changed.push(number);
            return self.add_page(number, Arc::new(RefusalPage { until, digests: vec![digest] }));
        };
        let page = Arc::make_mut(self.pages[number as usize].as_mut().expect("an indexed page"));
        Arc::make_mut(&mut self.tables[table]).insert(&digest, number, page.digests.len());
        page.digests.push(digest);
        if page.is_full() {
            page.digests.shrink_to_fit();
        }
        self.count += 1;
        if self.changed.last() != Some(&number) {
            self.changed.push(number);
        }
    }

    #[inline]
    pub(super) fn forget_due(&mut self, now: Time) {
        while self.next_due().is_some_and(|due| due <= now) {
            for &number in &self.tables.remove(0).pages {
                self.count -= self.pages[number as usize].take().map_or(0, |it| it.digests.len());
                self.changed.push(number);
            }
            while self.pages.pop_if(|page| page.is_none()).is_some() {}
        }
    }

    pub(crate) fn drain_changed(&mut self) -> impl Iterator<Item = u32> {
        self.changed.drain(..)
    }

    /// The position of a minute's last table.
    fn last_table(&self, until: Time) -> Option<usize> {
        self.tables.iter().rposition(|table| table.until == until)
    }

    /// The table and the number of a minute's page that has room.
    fn open_page(&self, until: Time) -> Option<(usize, u32)> {
        let table = self.last_table(until)?;
        let number = *self.tables[table].pages.last()?;
        (!self.get(number)?.is_full()).then_some((table, number))
    }

    fn add_page(&mut self, number: u32, page: Arc<RefusalPage>) {
        let table = self.table_with_room(page.until);
        table.pages.push(number);
        for (position, digest) in page.digests.iter().enumerate() {
            table.insert(digest, number, position);
        }
        self.count += page.digests.len();
        self.pages.resize(self.end().max(number + 1) as usize, None);
        self.pages[number as usize] = Some(page);
    }

    fn table_with_room(&mut self, until: Time) -> &mut Table {
        let last = self.last_table(until).filter(|&it| self.tables[it].pages.len() < TABLE_PAGES);
        let position = last.unwrap_or_else(|| {
            let position = self.tables.partition_point(|table| table.until <= until);
            let table = Table { until, pages: Vec::new(), by_id_hash: IdIndex::default() };
            self.tables.insert(position, Arc::new(table));
            position
        });
        Arc::make_mut(&mut self.tables[position])
    }
}
