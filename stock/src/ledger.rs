//! A run's bookings, in pages that are copied on write. A checkpoint clones the page pointers and
//! encodes at leisure, while the run goes on selling.

use std::sync::Arc;

use crate::id_index::IdIndex;
use crate::{Booking, BookingNumber, Damage, Time};

/// Bookings in every page but the last.
pub const PAGE_BOOKINGS: usize = 32;

pub type Page = Arc<Vec<Booking>>;

#[derive(Clone, Copy, Debug)]
pub struct Changed {
    pub number: BookingNumber,
    /// It has a new version, and not merely a change in its links.
    pub is_seen: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    pages: Vec<Page>,
    len: usize,
    by_request: IdIndex,
    changed: Vec<Changed>,
}

impl Ledger {
    pub(crate) fn restore(pages: Vec<Page>) -> Result<Ledger, Damage> {
        let by_request = IdIndex::with_capacity(pages.iter().map(|page| page.len()).sum());
        let mut ledger = Ledger { pages, by_request, ..Ledger::default() };
        for (page, bookings) in ledger.pages.iter().enumerate() {
            let least = if page + 1 == ledger.pages.len() { 1 } else { PAGE_BOOKINGS };
            if !(least..=PAGE_BOOKINGS).contains(&bookings.len()) {
                return Err(Damage::PageSize { page, bookings: bookings.len() });
            }
            for booking in bookings.iter() {
                let expected = ledger.next_number();
                if booking.number != expected {
                    return Err(Damage::Misnumbered { expected, found: booking.number });
                }
                if booking.answers_its_request() {
                    if ledger.by_request(&booking.request_id).is_some() {
                        return Err(Damage::DuplicateRequest(booking.request_id.clone()));
                    }
                    ledger.by_request.insert(booking.request_id.as_str(), expected.0);
                }
                ledger.len += 1;
            }
        }
        Ok(ledger)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn next_number(&self) -> BookingNumber {
        BookingNumber(self.len as u32)
    }

    pub(crate) fn pages(&self) -> &[Page] {
        &self.pages
    }

    pub(crate) fn get(&self, number: BookingNumber) -> Option<&Booking> {
        let (page, line) = locate(number);
        self.pages.get(page)?.get(line)
    }

    #[inline]
    pub(crate) fn by_request(&self, id: &str) -> Option<&Booking> {
        let candidates = self.by_request.candidates(id);
        candidates.filter_map(|it| self.get(BookingNumber(it))).find(|it| it.request_id == id)
    }

    pub(crate) fn iter_from(&self, number: BookingNumber) -> impl Iterator<Item = &Booking> {
        let (page, line) = locate(number);
        self.pages.iter().skip(page).flat_map(|page| page.iter()).skip(line)
    }

    /// Adds the booking that has the next number.
    #[inline]
    pub(crate) fn push(&mut self, booking: Booking) {
        let (page, line) = locate(booking.number);
        if line == 0 {
            self.pages.push(Page::default());
        }
        if booking.answers_its_request() {
            self.by_request.insert(booking.request_id.as_str(), booking.number.0);
        }
        self.changed.push(Changed { number: booking.number, is_seen: true });
        let bookings = Arc::make_mut(&mut self.pages[page]);
        if line == bookings.capacity() {
            // Many runs have only a few bookings, so the first page grows by doubling.
            bookings.reserve_exact(self.len.clamp(1, PAGE_BOOKINGS - line));
        }
        bookings.push(booking);
        self.len += 1;
    }

    /// Starts a new version of a booking that exists.
    pub(crate) fn amend(&mut self, number: BookingNumber, at: Time) -> &mut Booking {
        let booking = self.change(number, true);
        booking.version = booking.version.saturating_add(1);
        booking.updated = at;
        booking
    }

    /// Changes what callers do not see of a booking that exists.
    pub(crate) fn annotate(&mut self, number: BookingNumber) -> &mut Booking {
        self.change(number, false)
    }

    pub(crate) fn change(&mut self, number: BookingNumber, is_seen: bool) -> &mut Booking {
        let (page, line) = locate(number);
        self.changed.push(Changed { number, is_seen });
        &mut Arc::make_mut(&mut self.pages[page])[line]
    }

    pub(crate) fn forget_request(&mut self, number: BookingNumber) {
        let (page, line) = locate(number);
        self.by_request.remove(self.pages[page][line].request_id.as_str(), number.0);
    }

    pub(crate) fn drain_changed(&mut self) -> impl Iterator<Item = Changed> {
        self.changed.sort_unstable_by_key(|it| (it.number, !it.is_seen));
        self.changed.dedup_by_key(|it| it.number);
        self.changed.drain(..)
    }
}

fn locate(number: BookingNumber) -> (usize, usize) {
    (number.0 as usize / PAGE_BOOKINGS, number.0 as usize % PAGE_BOOKINGS)
}
