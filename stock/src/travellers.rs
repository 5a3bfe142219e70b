//! Which named passengers are on board, or waiting to be, on which legs,
//! so that none holds two places at once.
//!
//! Bookings that are alternatives may overlap: the options of one wait, and a change of ticket on the
//! same run with the tickets that it replaces.

use foldhash::HashMap;
use railstock_wire::Record;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Booking, BookingNumber, Legs, Name, Participant, Passenger, Reason, Refusal, Ticket, TicketSet,
};

/// Anonymous passengers are left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Travellers(HashMap<Name, SmallVec<[Presence; 1]>>);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Presence {
    pub(crate) legs: Legs,
    pub(crate) booking: BookingNumber,
    /// See [`wait_of`].
    pub(crate) wait: u64,
    /// The position of the passenger's ticket, which [`Travellers::add`] fills in.
    pub(crate) ticket: u8,
}

/// Some tickets of one booking, which do not stand in a passenger's way.
pub(crate) type Exempt = Option<(BookingNumber, TicketSet)>;

/// A hash that the options of one wait have in common. It is 0 for any other booking.
#[inline]
pub(crate) fn wait_of(role: Option<&Participant>) -> u64 {
    role.filter(|it| it.is_option).map_or(0, |it| xxh3_64(&it.coordinator.to_bytes()) | 1)
}

impl Presence {
    pub(crate) fn of(booking: &Booking, legs: Legs) -> Presence {
        let wait = wait_of(booking.part().map(|it| &it.participant));
        Presence { legs, booking: booking.number, wait, ticket: 0 }
    }
}

impl Travellers {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(Name::as_str)
    }

    /// Refuses a party with someone who is already on board, or in it twice.
    #[inline]
    pub(crate) fn check(
        &self,
        party: &[Passenger],
        new: Presence,
        exempt: Exempt,
    ) -> Result<(), Refusal> {
        for (position, Passenger { id, .. }) in party.iter().enumerate() {
            let named_twice = || party[..position].iter().any(|earlier| earlier.id == *id);
            if !id.is_empty() && (self.is_on_board(id, new, exempt) || named_twice()) {
                return Err(Reason::PassengerConflict.at(position));
            }
        }
        Ok(())
    }

    /// Adds a booking's passengers, or adds nobody and names one who is already on board.
    pub(crate) fn board<'b>(&mut self, booking: &'b Booking, legs: Legs) -> Result<(), &'b Name> {
        let named = || booking.active_tickets().filter(|(_, it)| !it.passenger.is_empty());
        let new = Presence::of(booking, legs);
        for (boarded, (position, Ticket { passenger, .. })) in named().enumerate() {
            if self.is_on_board(passenger, new, booking.predecessor()) {
                named()
                    .take(boarded)
                    .for_each(|(_, it)| self.remove(&it.passenger, booking.number));
                return Err(passenger);
            }
            self.add(passenger, new, position);
        }
        Ok(())
    }

    /// Undoes [`Travellers::board`].
    pub(crate) fn leave(&mut self, booking: &Booking) {
        booking.active_tickets().for_each(|(_, it)| self.remove(&it.passenger, booking.number));
    }

    pub(crate) fn is_on_board(&self, id: &Name, new: Presence, exempt: Exempt) -> bool {
        let is_alternative = |it: &Presence| {
            exempt.is_some_and(|(number, tickets)| {
                number == it.booking && tickets.has(it.ticket.into())
            }) || (it.wait != 0 && it.wait == new.wait)
        };
        let mut rides = self.0.get(id).into_iter().flatten();
        rides.any(|it| it.legs.overlaps(new.legs) && !is_alternative(it))
    }

    #[inline]
    pub(crate) fn add(&mut self, id: &Name, presence: Presence, ticket: usize) {
        if !id.is_empty() {
            self.0
                .entry(id.clone())
                .or_default()
                .push(Presence { ticket: ticket as u8, ..presence });
        }
    }

    pub(crate) fn remove(&mut self, id: &Name, booking: BookingNumber) {
        let Some(rides) = self.0.get_mut(id) else { return };
        rides.retain(|ride| ride.booking != booking);
        if rides.is_empty() {
            self.0.remove(id);
        }
    }
}
