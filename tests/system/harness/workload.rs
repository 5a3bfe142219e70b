//! What a client does next. Orders outweigh refunds, so a run sells out, and then lives on what
//! is given back.

use std::sync::atomic::{AtomicU32, Ordering};

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::history::*;

/// Clients pick among this many of the latest bookings, so that they often pick the same one.
const RECENT: usize = 10;

pub(super) enum Deed {
    /// One call.
    Send(Vec<Operation>),
    /// The same call through two routers at once.
    SendTwice(Operation),
}

pub(super) struct Workload<'a> {
    pub(super) random: StdRng,
    pub(super) brief_holds: bool,
    /// Shared by the clients of a run.
    pub(super) next_request: &'a AtomicU32,
}

impl Workload<'_> {
    /// `booked` has the orders that were given a booking, oldest first.
    pub(super) fn next(&mut self, booked: &[Order]) -> Deed {
        let recent = booked[booked.len().saturating_sub(RECENT)..].choose(&mut self.random);
        let (Some(recent), Some(any)) = (recent, booked.choose(&mut self.random)) else {
            return Deed::Send(vec![self.order()]);
        };
        let operation = match self.random.random_range(0..100) {
            0..18 => self.order(),
            18..26 => return Deed::Send(vec![self.order(), self.order(), self.order()]),
            26..31 => return Deed::SendTwice(self.order()),
            31..36 => Operation::Book(any.clone()),
            36..48 => Operation::Confirm(recent.request),
            48..63 => self.cancellation(recent),
            63..73 => self.cancellation(any),
            73..83 => Operation::Get(recent.request),
            _ => Operation::Count(self.legs()),
        };
        Deed::Send(vec![operation])
    }

    fn order(&mut self) -> Operation {
        Operation::Book(Order {
            request: self.next_request.fetch_add(1, Ordering::Relaxed),
            legs: self.legs(),
            party: *[1, 1, 1, 2, 3].choose(&mut self.random).unwrap(),
            terms: match self.random.random_range(0..10) {
                0 if self.brief_holds => Terms::BriefHold,
                0..6 => Terms::Hold,
                _ => Terms::Sale,
            },
        })
    }

    fn cancellation(&mut self, order: &Order) -> Operation {
        let ticket = self.random.random_range(0..order.party);
        Operation::Cancel {
            request: order.request,
            ticket: self.random.random_bool(0.3).then_some(ticket),
            unless_confirmed: self.random.random_bool(0.2),
        }
    }

    fn legs(&mut self) -> Legs {
        let first = self.random.random_range(0..LEGS);
        first..self.random.random_range(first + 1..=LEGS)
    }
}
