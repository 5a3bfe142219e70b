//! Which named passengers are on board, or waiting to be, on which legs,
//! so that none holds two places at once.
//!
//! The one exception is a change of ticket on the same run: until it is decided, the new booking
//! may overlap its *predecessor*.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{Booking, BookingNumber, Legs, Name, Passenger, Reason, Refusal};

/// Anonymous passengers are left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Travellers(HashMap<Name, SmallVec<[(Legs, BookingNumber); 2]>>);

impl Travellers {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Refuses a party with someone who is already on board, or in it twice.
    #[inline]
    pub(crate) fn check(
        &self,
        party: &[Passenger],
        legs: Legs,
        predecessor: Option<BookingNumber>,
    ) -> Result<(), Refusal> {
        for (position, Passenger { id, .. }) in party.iter().enumerate() {
            let named_twice = || party[..position].iter().any(|earlier| earlier.id == *id);
            if !id.is_empty() && (self.is_on_board(id, legs, predecessor) || named_twice()) {
                return Err(Reason::PassengerConflict.at(position));
            }
        }
        Ok(())
    }

    /// Adds a booking's passengers, or adds nobody and names one who is already on board.
    pub(crate) fn board<'b>(&mut self, booking: &'b Booking, legs: Legs) -> Result<(), &'b Name> {
        let ids =
            || booking.active_tickets().map(|(_, it)| &it.passenger).filter(|id| !id.is_empty());
        for (boarded, id) in ids().enumerate() {
            if self.is_on_board(id, legs, booking.predecessor()) {
                ids().take(boarded).for_each(|id| self.remove(id, booking.number));
                return Err(id);
            }
            self.add(id, legs, booking.number);
        }
        Ok(())
    }

    /// Undoes [`Travellers::board`].
    pub(crate) fn leave(&mut self, booking: &Booking) {
        booking.active_tickets().for_each(|(_, it)| self.remove(&it.passenger, booking.number));
    }

    fn is_on_board(&self, id: &Name, legs: Legs, except: Option<BookingNumber>) -> bool {
        let mut rides = self.0.get(id).into_iter().flatten();
        rides.any(|&(ride, booking)| ride.overlaps(legs) && Some(booking) != except)
    }

    #[inline]
    pub(crate) fn add(&mut self, id: &Name, legs: Legs, booking: BookingNumber) {
        if !id.is_empty() {
            self.0.entry(id.clone()).or_default().push((legs, booking));
        }
    }

    pub(crate) fn remove(&mut self, id: &Name, booking: BookingNumber) {
        let Some(rides) = self.0.get_mut(id) else { return };
        rides.retain(|ride| ride.1 != booking);
        if rides.is_empty() {
            self.0.remove(id);
        }
    }
}
