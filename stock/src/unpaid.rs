//! An index of the places that each seller holds unpaid.

use foldhash::HashMap;

use crate::{Booking, BookingNumber, Name};

#[derive(Clone, Debug, Default)]
pub(crate) struct Unpaid {
    of_booking: HashMap<BookingNumber, u32>,
    of_seller: HashMap<Name, u32>,
}

impl Unpaid {
    pub(crate) fn of(&self, seller: &str) -> u32 {
        self.of_seller.get(seller).copied().unwrap_or(0)
    }

    /// Follows a seller's booking that is new or has changed.
    pub(crate) fn note(&mut self, booking: &Booking) {
        let places = booking.unpaid_places();
        let before = match places {
            0 => self.of_booking.remove(&booking.number),
            _ => self.of_booking.insert(booking.number, places),
        };
        if before.is_some() || places > 0 {
            let total = self.of_seller.entry(booking.seller.clone()).or_default();
            *total = *total + places - before.unwrap_or(0);
        }
    }
}
