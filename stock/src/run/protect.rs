//! Gathers places for a waiting party, where the plan's policy protects waiters.
//!
//! Some of its tickets take places and quota as if they were sold, so counts need to know nothing of
//! it. Each pass over the waitlist begins by giving them all back, and so nothing stays gathered for a
//! party that can no longer use it.

use std::slice;

use super::Run;
use super::book::take_places;
use crate::waitlist::{Sieve, passengers};
use crate::{BookingNumber, TicketSet, Time, party, placement};

impl Run {
    /// Takes a place for as many of the party as it can, short of all.
    pub(super) fn gather(&mut self, number: BookingNumber, sieve: &mut Sieve, now: Time) {
        let mut booking = self.ledger.get(number).expect("a waiter has a booking");
        let (asked, ride, max_changes) =
            (passengers(&booking), booking.legs, booking.max_seat_changes());
        let mut lacking = asked.len();
        for (ticket, passenger) in booking.tickets.iter_mut().filter(|it| !it.cancelled).zip(&asked)
        {
            let alone = slice::from_ref(passenger);
            if lacking > 1
                && let Ok(mut party) = party::resolve(&self.stock, &booking.seller, alone)
                && let Ok(changes) =
                    placement::seat(&self.stock.offer(ride, now), alone, &mut party, max_changes)
            {
                ticket.seatings = take_places(&mut self.stock, ride, &party, 0, &changes);
                sieve.note_sale(ride, &party);
                lacking -= 1;
            }
        }
        self.ledger.annotate(&booking);
        self.requeue(&booking);
    }

    pub(super) fn release_gathered(&mut self) {
        while let Some(number) = self.waitlist.as_mut().and_then(|it| it.take_gatherer()) {
            let mut booking = self.ledger.get(number).expect("a waiter has a booking");
            self.release_places(&mut booking, TicketSet::ALL);
            self.ledger.annotate(&booking);
        }
    }
}
