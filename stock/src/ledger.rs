//! A run's bookings, each kept only as its record, in pages that are copied on write. A checkpoint
//! clones the page pointers and writes them at leisure, while the run goes on selling.

use std::hash::Hash;
use std::sync::Arc;

use railstock_wire::Record;
use smallvec::SmallVec;

use crate::id_index::{IdIndex, id_hash};
use crate::sellers::{Account, Sellers};
use crate::{Booking, BookingNumber, Damage, PAGE_BOOKINGS, Page, RequestKey, Time};

/// About what a booking takes beside its record: its request id's index, and spare room.
const OVERHEAD_BYTES: usize = 48;

/// To take an omitted booking for a missing one would make this replica unlike the others.
const NOT_LOADED: &str = "a node loads the bookings that a call needs";

#[derive(Clone, Copy, Debug)]
pub struct Changed {
    pub number: BookingNumber,
    /// It has a new version, and not merely a change in its links.
    pub is_seen: bool,
    /// See [`Booking::is_hidden`].
    pub is_hidden: bool,
    /// It has some [search key](Booking::search_keys).
    pub has_keys: bool,
}

/// What a run remembers of its first bookings, while those are only in the checkpoint.
#[derive(Clone, Debug, Default)]
pub(crate) struct Omitted {
    bookings: u32,
    last_page_bytes: u32,
    /// The sorted hashes of their request ids, and of the ids of their passengers who travel.
    ids: Box<[u32]>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    omitted: Omitted,
    /// They begin with the page of the first booking that is not omitted.
    pages: Vec<Arc<Page>>,
    len: usize,
    record_bytes: usize,
    by_request: IdIndex,
    /// `None` until a seller has a booking.
    sellers: Option<Box<Sellers>>,
    changed: SmallVec<[Changed; 2]>,
    /// See [`Run::keep_versions`](crate::Run::keep_versions).
    pub(crate) keeps_versions: bool,
}

impl Ledger {
    /// Shows `visit` each booking in turn.
    pub(crate) fn restore(
        pages: Vec<Arc<Page>>,
        mut visit: impl FnMut(&Booking) -> Result<(), Damage>,
    ) -> Result<Ledger, Damage> {
        let by_request = IdIndex::with_capacity(pages.iter().map(|page| page.len()).sum());
        let mut ledger = Ledger { pages, by_request, ..Ledger::default() };
        for (page, records) in ledger.pages.iter().enumerate() {
            let least = if page + 1 == ledger.pages.len() { 1 } else { PAGE_BOOKINGS };
            if records.len() < least {
                return Err(Damage::PageSize { page, bookings: records.len() });
            }
            ledger.record_bytes += records.bytes().len();
            for record in (0..).map_while(|line| records.record(line)) {
                let (booking, expected) = (Booking::read(record)?, ledger.next_number());
                if booking.number != expected {
                    return Err(Damage::Misnumbered { expected, found: booking.number });
                }
                if booking.answers_its_request() {
                    if ledger.by_request(booking.key()).is_some() {
                        return Err(Damage::DuplicateRequest(booking.request_id));
                    }
                    ledger.by_request.insert(booking.key(), expected.0);
                }
                note_seller(&mut ledger.sellers, &booking);
                visit(&booking)?;
                ledger.len += 1;
            }
        }
        Ok(ledger)
    }

    /// A ledger that goes on after bookings which it does not have.
    pub(crate) fn after(omitted: Omitted) -> Ledger {
        let len = omitted.bookings as usize;
        let lines = len % PAGE_BOOKINGS;
        let page = (lines > 0).then(|| Page::omitting(lines, omitted.last_page_bytes).into());
        Ledger { omitted, pages: Vec::from_iter(page), len, ..Ledger::default() }
    }

    /// Whether some seller has a booking that is unpaid or waiting.
    pub(crate) fn has_open_accounts(&self) -> bool {
        self.sellers.as_ref().is_some_and(|sellers| sellers.has_open_bookings())
    }

    /// Sums up all its bookings.
    pub(crate) fn omit<'a>(&self, travellers: impl Iterator<Item = &'a str>) -> Omitted {
        let added = self.by_request.hashes().chain(travellers.map(id_hash));
        let mut ids = Vec::with_capacity(self.omitted.ids.len() + added.size_hint().0);
        ids.extend(self.omitted.ids.iter().copied().chain(added));
        ids.sort();
        let last_page_bytes =
            self.last_page().map_or(0, |it| it.omitted_bytes() + it.bytes().len());
        let (bookings, last_page_bytes) = (self.len as u32, last_page_bytes as u32);
        Omitted { bookings, last_page_bytes, ids: ids.into() }
    }

    pub(crate) fn omits(&self, number: BookingNumber) -> bool {
        number.0 < self.omitted.bookings
    }

    /// Whether an omitted booking may have this request key or passenger id.
    #[inline]
    pub(crate) fn may_omit(&self, id: impl Hash) -> bool {
        self.omitted.ids.binary_search(&id_hash(id)).is_ok()
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let bookings = self.len - self.omitted.bookings as usize;
        self.record_bytes + bookings * OVERHEAD_BYTES + self.pages.len() * size_of::<Page>()
    }

    pub(crate) fn next_number(&self) -> BookingNumber {
        BookingNumber(self.len as u32)
    }

    pub(crate) fn pages(&self) -> &[Arc<Page>] {
        assert!(!self.omits(BookingNumber(0)), "{NOT_LOADED}");
        &self.pages
    }

    pub(crate) fn page(&self, index: usize) -> Option<&Arc<Page>> {
        self.pages.get(index.checked_sub(self.omitted_pages())?)
    }

    pub(crate) fn last_page(&self) -> Option<&Arc<Page>> {
        self.pages.last()
    }

    fn omitted_pages(&self) -> usize {
        self.omitted.bookings as usize / PAGE_BOOKINGS
    }

    /// The position of its page in `pages`, and its line there.
    #[inline]
    fn locate(&self, number: BookingNumber) -> (usize, usize) {
        assert!(!self.omits(number), "{NOT_LOADED}");
        let number = number.0 as usize;
        (number / PAGE_BOOKINGS - self.omitted_pages(), number % PAGE_BOOKINGS)
    }

    #[inline]
    pub(crate) fn record(&self, number: BookingNumber) -> Option<&[u8]> {
        let (page, line) = self.locate(number);
        self.pages.get(page)?.record(line)
    }

    /// A copy. Changing it changes nothing here until it is [put](Ledger::put).
    pub(crate) fn get(&self, number: BookingNumber) -> Option<Booking> {
        Some(Booking::read(self.record(number)?).expect("it was written or checked here"))
    }

    #[inline]
    pub(crate) fn by_request(&self, key: RequestKey) -> Option<Booking> {
        let candidates = self.by_request.candidates(key);
        candidates.filter_map(|it| self.get(BookingNumber(it))).find(|it| it.key() == key)
    }

    /// It reads only the index.
    #[inline]
    pub(crate) fn may_have(&self, key: RequestKey) -> bool {
        self.by_request.candidates(key).next().is_some()
    }

    /// `None` if it has no bookings here.
    pub(crate) fn account(&self, seller: &str) -> Option<&Account> {
        self.sellers.as_ref()?.account(seller)
    }

    pub(crate) fn iter_from(&self, number: BookingNumber) -> impl Iterator<Item = Booking> {
        (number.0..self.len as u32).filter_map(|number| self.get(BookingNumber(number)))
    }

    /// Adds the booking that has the next number.
    #[inline]
    pub(crate) fn push(&mut self, booking: &Booking) {
        if self.len.is_multiple_of(PAGE_BOOKINGS) {
            self.pages.push(Arc::default());
        }
        if booking.answers_its_request() {
            self.by_request.insert(booking.key(), booking.number.0);
        }
        self.put(booking, true);
        self.len += 1;
    }

    /// Stores a changed booking as its next version.
    pub(crate) fn amend(&mut self, booking: &mut Booking, at: Time) {
        if !self.keeps_versions {
            (booking.version, booking.updated) = (booking.version.saturating_add(1), at);
        }
        self.put(booking, true);
    }

    /// Stores a booking of which only what callers do not see has changed.
    pub(crate) fn annotate(&mut self, booking: &Booking) {
        self.put(booking, false);
    }

    pub(crate) fn put(&mut self, booking: &Booking, is_seen: bool) {
        let (page, line) = self.locate(booking.number);
        self.note_change(booking, is_seen);
        note_seller(&mut self.sellers, booking);
        let page = Arc::make_mut(&mut self.pages[page]);
        self.record_bytes -= page.bytes().len();
        page.put(line, booking);
        self.record_bytes += page.bytes().len();
    }

    #[inline]
    pub(crate) fn note_change(&mut self, booking: &Booking, is_seen: bool) {
        let (number, has_keys) = (booking.number, booking.search_keys().next().is_some());
        self.changed.push(Changed { number, is_seen, is_hidden: booking.is_hidden(), has_keys });
    }

    /// Its pages with these bookings, which must be in order, and leave no gap.
    pub(crate) fn pages_with(&self, bookings: impl Iterator<Item = Booking>) -> Vec<Arc<Page>> {
        let mut pages = self.pages().to_vec();
        for booking in bookings {
            let (page, line) = self.locate(booking.number);
            pages.resize_with(pages.len().max(page + 1), Arc::default);
            Arc::make_mut(&mut pages[page]).put(line, &booking);
        }
        pages
    }

    /// Stores a booking in the place of one that did not answer its request.
    pub(crate) fn put_request(&mut self, booking: &Booking) {
        self.by_request.insert(booking.key(), booking.number.0);
        self.put(booking, false);
    }

    pub(crate) fn forget_request(&mut self, booking: &Booking) {
        self.by_request.remove(booking.key(), booking.number.0);
    }

    pub(crate) fn drain_changed(&mut self) -> impl Iterator<Item = Changed> {
        self.changed.sort_by_key(|it| it.number);
        self.changed.dedup_by(|later, kept| {
            let is_same = later.number == kept.number;
            if is_same {
                *kept = Changed { is_seen: kept.is_seen || later.is_seen, ..*later };
            }
            is_same
        });
        std::mem::take(&mut self.changed).into_iter()
    }
}

#[inline]
fn note_seller(sellers: &mut Option<Box<Sellers>>, booking: &Booking) {
    if !booking.seller.is_empty() {
        sellers.get_or_insert_default().note(booking);
    }
}
