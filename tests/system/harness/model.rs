//! What one run should answer, written from the API's promises and sharing no code with the stock.
//!
//! It keeps only the outcome of each request, and looks through the bookings seat by seat whenever
//! it needs to know what is free. It chooses no seats: it accepts any free ones that were named.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::history::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Run {
    /// A booking as it stands, or a refusal. Shared, because the checker copies a run at each step.
    outcomes: BTreeMap<RequestId, Arc<Answer>>,
}

/// The checker hashes a run at each step too, so this is as cheap as still tells most apart.
impl Hash for Run {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mark = |booking: &Booking| u64::from(booking.request) * booking.version;
        self.bookings().map(mark).sum::<u64>().hash(hasher);
    }
}

impl Run {
    /// Does an operation and returns the right answer. `told` is what the cluster answered, from
    /// which a new booking takes its id and seats. `None` if those cannot be had.
    pub(super) fn apply(&mut self, operation: &Operation, told: &Answer) -> Option<Answer> {
        match *operation {
            Operation::Book(ref order) => self.book(order, told),
            Operation::Confirm(request) => self.amend(request, confirm),
            Operation::Cancel { request, ticket, unless_confirmed } => {
                self.amend(request, |booking| cancel(booking, ticket, unless_confirmed))
            }
            Operation::Get(request) => self.outcome(request),
            Operation::Count(ref legs) => Some(Answer::Count(self.free(legs).len())),
            Operation::List => Some(Answer::List(self.bookings().cloned().collect())),
        }
    }

    /// The time of a hold is up. `None` if it has not been made yet.
    pub(super) fn expire(&mut self, request: RequestId) -> Option<Answer> {
        self.amend(request, |booking| {
            if booking.state == State::Held {
                booking.state = State::Expired;
            }
            Ok(())
        })
    }

    fn book(&mut self, order: &Order, told: &Answer) -> Option<Answer> {
        if !self.outcomes.contains_key(&order.request) {
            let outcome = self.decide(order, told)?;
            self.outcomes.insert(order.request, Arc::new(outcome));
        }
        self.outcome(order.request)
    }

    fn outcome(&self, request: RequestId) -> Option<Answer> {
        self.outcomes.get(&request).map(|outcome| Answer::clone(outcome))
    }

    fn decide(&self, order: &Order, told: &Answer) -> Option<Answer> {
        let mut free = self.free(&order.legs);
        if free.len() < order.party {
            let has_room = |leg| self.free(&(leg..leg + 1)).len() >= order.party;
            let reason =
                if order.legs.clone().all(has_room) { "NO_THROUGH_SEAT" } else { "SOLD_OUT" };
            return Some(Answer::Refused(reason.into()));
        }
        let told = told.booking()?;
        let mut take = |named: &Ticket| {
            let seat = free.swap_remove(free.iter().position(|&seat| seat == named.seat)?);
            Some(Ticket { seat, cancelled: false })
        };
        Some(Answer::Booking(Booking {
            request: order.request,
            id: told.id.clone(),
            state: if order.terms == Terms::Sale { State::Confirmed } else { State::Held },
            version: 1,
            legs: order.legs.clone(),
            tickets: told
                .tickets
                .get(..order.party)?
                .iter()
                .map(&mut take)
                .collect::<Option<_>>()?,
        }))
    }

    fn amend(
        &mut self,
        request: RequestId,
        change: impl FnOnce(&mut Booking) -> Result<(), &'static str>,
    ) -> Option<Answer> {
        let outcome = Arc::make_mut(self.outcomes.get_mut(&request)?);
        let Answer::Booking(booking) = outcome else { return None };
        let before = booking.clone();
        if let Err(reason) = change(booking) {
            return Some(Answer::Refused(reason.into()));
        }
        booking.version += u64::from(*booking != before);
        Some(Answer::Booking(booking.clone()))
    }

    pub(super) fn free(&self, legs: &Legs) -> Vec<Seat> {
        let overlaps = |it: &&Booking| it.legs.start < legs.end && legs.start < it.legs.end;
        let taken: Vec<_> =
            self.bookings().filter(overlaps).flat_map(Booking::seats_taken).collect();
        (0..SEATS).filter(|seat| !taken.contains(seat)).collect()
    }

    fn bookings(&self) -> impl Iterator<Item = &Booking> {
        self.outcomes.values().filter_map(|outcome| outcome.booking())
    }
}

fn confirm(booking: &mut Booking) -> Result<(), &'static str> {
    booking.state = match booking.state {
        State::Held | State::Confirmed => State::Confirmed,
        State::Expired => return Err("HOLD_EXPIRED"),
        State::Cancelled => return Err("WRONG_STATE"),
    };
    Ok(())
}

fn cancel(
    booking: &mut Booking,
    ticket: Option<usize>,
    unless_confirmed: bool,
) -> Result<(), &'static str> {
    match booking.state {
        State::Confirmed if unless_confirmed => return Err("WRONG_STATE"),
        State::Cancelled | State::Expired => return Ok(()),
        State::Held | State::Confirmed => {}
    }
    for (position, each) in booking.tickets.iter_mut().enumerate() {
        each.cancelled |= ticket.is_none_or(|ticket| ticket == position);
    }
    if booking.tickets.iter().all(|ticket| ticket.cancelled) {
        booking.state = State::Cancelled;
    }
    Ok(())
}
