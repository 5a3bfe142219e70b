//! The places that some tickets take, leg by leg, for when two bookings share some.

use foldhash::HashMap;

use crate::place_set::PlaceIndex;
use crate::placement::Stretch;
use crate::{Booking, Legs, Stock, Ticket, TicketSet};

/// How often each place is taken on each leg. Only standing room can be taken twice.
#[derive(Default)]
pub(crate) struct Footprint(HashMap<(Option<PlaceIndex>, Legs), u32>);

impl Footprint {
    /// It is empty unless the booking is live.
    pub(crate) fn of(stock: &Stock, booking: &Booking, tickets: TicketSet) -> Footprint {
        let takes_places = booking.state.is_live() && !booking.is_detached();
        let tickets = booking.active_among(tickets).filter(|_| takes_places);
        tickets.flat_map(|ticket| stretches(stock, booking, ticket)).collect()
    }

    pub(crate) fn without(mut self, other: &Footprint) -> Footprint {
        for (cell, times) in &mut self.0 {
            *times = times.saturating_sub(other.0.get(cell).copied().unwrap_or(0));
        }
        self
    }

    pub(crate) fn take(&self, stock: &mut Stock) {
        self.each().for_each(|(place, leg)| stock.take(place, leg));
    }

    pub(crate) fn release(&self, stock: &mut Stock) {
        self.each().for_each(|(place, leg)| stock.release(place, leg));
    }

    fn each(&self) -> impl Iterator<Item = (Option<PlaceIndex>, Legs)> {
        self.0.iter().flat_map(|(&cell, &times)| (0..times).map(move |_| cell))
    }
}

impl FromIterator<Stretch> for Footprint {
    fn from_iter<I: IntoIterator<Item = Stretch>>(stretches: I) -> Footprint {
        let mut all = Footprint::default();
        for Stretch { place, legs } in stretches {
            legs.each().for_each(|leg| *all.0.entry((place, leg)).or_default() += 1);
        }
        all
    }
}

/// The places that a ticket has taken on the train.
pub(crate) fn stretches<'a>(
    stock: &'a Stock,
    booking: &'a Booking,
    ticket: &'a Ticket,
) -> impl Iterator<Item = Stretch> {
    let find = |place| stock.layout().find(place).expect("a live ticket's place is on the train");
    let taken = ticket.seatings.iter().filter(|it| stock.has_seating(booking, ticket, it));
    taken.map(move |it| Stretch { place: it.place.as_ref().map(find), legs: it.legs })
}
