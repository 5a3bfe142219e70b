//! An index of each seller's bookings on a run, and of what they hold.

use foldhash::HashMap;

use crate::{Booking, BookingNumber, BookingState, Name};

#[derive(Clone, Debug, Default)]
pub(crate) struct Sellers {
    accounts: HashMap<Name, Account>,
    /// What each booking that is unpaid or waiting adds to its account.
    open: HashMap<BookingNumber, (u32, bool)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    /// In order.
    pub(crate) bookings: Vec<BookingNumber>,
    /// See [`Booking::unpaid_places`].
    pub(crate) unpaid_places: u32,
    pub(crate) waiters: usize,
}

impl Sellers {
    pub(crate) fn account(&self, seller: &str) -> Option<&Account> {
        self.accounts.get(seller)
    }

    pub(crate) fn has_open_bookings(&self) -> bool {
        !self.open.is_empty()
    }

    /// Follows a seller's booking that is new or has changed.
    pub(crate) fn note(&mut self, booking: &Booking) {
        let (number, account) =
            (booking.number, self.accounts.entry(booking.seller.clone()).or_default());
        if account.bookings.last() < Some(&number) {
            account.bookings.push(number);
        }
        let now @ (places, waits) =
            (booking.unpaid_places(), booking.state == BookingState::Waitlisted);
        let before = if places > 0 || waits {
            self.open.insert(number, now)
        } else {
            self.open.remove(&number)
        };
        let (had, waited) = before.unwrap_or_default();
        account.unpaid_places = account.unpaid_places + places - had;
        account.waiters = account.waiters + usize::from(waits) - usize::from(waited);
    }
}
