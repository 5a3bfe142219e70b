//! Which named passengers are on board, or waiting to be, on which legs,
//! so that none holds two places at once.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{Booking, Legs, Name, Passenger, Reason, Refusal};

/// Anonymous passengers are left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Travellers(HashMap<Name, SmallVec<[Legs; 8]>>);

impl Travellers {
    /// Refuses a party with someone who is already on board, or in it twice.
    #[inline]
    pub(crate) fn check(&self, party: &[Passenger], legs: Legs) -> Result<(), Refusal> {
        for (position, Passenger { id, .. }) in party.iter().enumerate() {
            let named_twice = || party[..position].iter().any(|earlier| earlier.id == *id);
            if !id.is_empty() && (self.is_on_board(id, legs) || named_twice()) {
                return Err(Reason::PassengerConflict.at(position));
            }
        }
        Ok(())
    }

    /// Adds a booking's passengers, or adds nobody and names one who is already on board.
    pub(crate) fn board<'b>(&mut self, booking: &'b Booking, legs: Legs) -> Result<(), &'b Name> {
        let ids = || booking.active_tickets().map(|(_, ticket)| &ticket.passenger);
        for (boarded, id) in ids().enumerate() {
            if self.is_on_board(id, legs) {
                ids().take(boarded).for_each(|id| self.remove(id, legs));
                return Err(id);
            }
            self.add(id, legs);
        }
        Ok(())
    }

    fn is_on_board(&self, id: &Name, legs: Legs) -> bool {
        self.0.get(id).is_some_and(|rides| rides.iter().any(|ride| ride.overlaps(legs)))
    }

    #[inline]
    pub(crate) fn add(&mut self, id: &Name, legs: Legs) {
        if !id.is_empty() {
            self.0.entry(id.clone()).or_default().push(legs);
        }
    }

    pub(crate) fn remove(&mut self, id: &Name, legs: Legs) {
        let Some(rides) = self.0.get_mut(id) else { return };
        rides.retain(|ride| *ride != legs);
        if rides.is_empty() {
            self.0.remove(id);
        }
    }
}
