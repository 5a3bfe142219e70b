//! Gives a booking's tickets other passengers and other places.

use smallvec::smallvec;

use super::Run;
use crate::footprint::Footprint;
use crate::placement::Stretch;
use crate::travellers::Presence;
use crate::{
    Booking, BookingNumber, BookingState, Needs, Passenger, Reason, Refusal, Rule, Ticket,
    TicketSet, TicketUpdate, TicketUpdates, Time, party,
};

impl Run {
    /// Applies every update or none. The same again changes nothing. A refusal's subject is the
    /// position of the update at fault.
    pub fn update_tickets(
        &mut self,
        number: BookingNumber,
        TicketUpdates { updates, expected_version, claimed }: &TicketUpdates,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let old =
            self.ledger.get(number).filter(|it| !it.is_hidden()).ok_or(Reason::UnknownBooking)?;
        let numbers = Vec::from_iter(updates.iter().map(|it| it.number));
        TicketSet::of_numbers(&numbers, old.tickets.len())
            .map_err(|at| Reason::UnknownTicket.at(at))?;
        self.check_updatable(&old, now)?;

        let mut new = old.clone();
        for (at, update) in updates.iter().enumerate() {
            self.update_ticket(&mut new, update).map_err(|reason| reason.at(at))?;
        }
        if new == old {
            return Ok(());
        }
        if expected_version.is_some_and(|it| it != old.version) {
            return Err(Reason::OtherVersion.into());
        }
        let needs_claims = self.stock.plan().policy.keeps_records()
            && updates.iter().any(|it| it.passenger.is_some());
        if needs_claims && claimed.is_none_or(|it| it.version != old.version || it.until < now) {
            return Err(Reason::Overloaded.into());
        }
        let blame = |reason: Reason, ticket| {
            reason.at(numbers.iter().rposition(|it| *it as usize == ticket + 1).unwrap_or(0))
        };
        self.check_names(&old, &new).map_err(|ticket| blame(Reason::PassengerConflict, ticket))?;
        let is_closed = self.stock.plan().rules.iter().any(Rule::is_closure);
        if let Some((ticket, _)) = movers(&old, &new).find(|_| is_closed) {
            return Err(blame(Reason::QuotaReached, ticket));
        }
        let has_moved = self
            .move_tickets(&old, &new, now)
            .map_err(|ticket| blame(Reason::PlaceTaken, ticket))?;
        self.travellers.leave(&old);
        for (at, ticket) in new.active_tickets() {
            self.travellers.add(&ticket.passenger, Presence::of(&new, new.legs), at);
        }
        self.ledger.amend(&mut new, now);
        if has_moved {
            self.serve_waiters(now);
        }
        Ok(())
    }

    fn check_updatable(&self, booking: &Booking, now: Time) -> Result<(), Reason> {
        let is_new_ticket = booking.predecessor().is_some()
            && booking.coordinator().is_some_and(|it| it.decision.stage.is_undecided());
        if booking.state.has_ended() || is_new_ticket {
            Err(Reason::WrongState)
        } else if booking.is_locked() {
            Err(Reason::BeingReplaced)
        } else if booking.option().is_some() && booking.is_bound() {
            Err(Reason::InJourney)
        } else if booking.former_stops.is_some() || self.stock.expected_arrival(booking.legs) <= now
        {
            Err(Reason::SaleClosed)
        } else {
            Ok(())
        }
    }

    /// Changes only the record, once the train is seen to have the place.
    fn update_ticket(&self, booking: &mut Booking, update: &TicketUpdate) -> Result<(), Reason> {
        let position = update.number as usize - 1;
        let ticket = &mut booking.tickets[position];
        if ticket.cancelled {
            return Err(Reason::UnknownTicket);
        }
        if let Some(id) = &update.passenger {
            ticket.passenger = id.clone();
            // A name that was wrong must not stay on record.
            booking.terms.iter_mut().for_each(|terms| terms.passengers[position].id = id.clone());
        }
        if update.place.is_some() {
            if booking.state == BookingState::Waitlisted {
                return Err(Reason::WrongState);
            }
            let needs = booking.terms.as_ref().and_then(|it| it.passengers[position].needs.clone());
            let needs = needs.map(|it| Box::new(Needs { near: None, ..*it }));
            let (class, place) = (ticket.class.clone(), update.place.clone());
            let asked = [Passenger { class, place, needs, ..Passenger::default() }];
            let place = party::resolve(&self.stock, "", &asked).map_err(|it| it.reason)?[0].place;
            ticket.seatings =
                smallvec![Stretch { place, legs: booking.legs }.seating(self.stock.layout())];
        }
        Ok(())
    }

    /// Fails with the position of a renamed ticket whose passenger is on board already.
    fn check_names(&self, old: &Booking, new: &Booking) -> Result<(), usize> {
        let (own, exempt) = (Presence::of(new, new.legs), Some((new.number, TicketSet::ALL)));
        for (at, ticket) in new.active_tickets() {
            let id = &ticket.passenger;
            let is_twice =
                || new.active_tickets().any(|(other, it)| other != at && it.passenger == *id);
            let is_new = !id.is_empty() && *id != old.tickets[at].passenger;
            if is_new && (is_twice() || self.travellers.is_on_board(id, own, exempt)) {
                return Err(at);
            }
        }
        Ok(())
    }

    /// Says whether any ticket has moved. Fails with the position of one whose place is not on sale,
    /// and leaves the stock as it was.
    fn move_tickets(&mut self, old: &Booking, new: &Booking, now: Time) -> Result<bool, usize> {
        let moving = TicketSet::from_iter(movers(old, new).map(|(at, _)| at));
        let [left, wanted] = [old, new].map(|it| Footprint::of(&self.stock, it, moving));
        left.release(&mut self.stock);
        let (offer, mut seen) = (self.stock.offer(new.legs, now), Vec::new());
        let refused = movers(old, new).find(|(_, ticket)| {
            let place = ticket.seatings[0].place.as_ref().and_then(|it| offer.layout().find(it));
            let offer = offer.to(self.stock.buyer(&new.seller, &ticket.product));
            let is_refused = seen.contains(&place) || !place.is_some_and(|it| offer.can_sell(it));
            seen.push(place);
            is_refused
        });
        if refused.is_some() { left } else { wanted }.take(&mut self.stock);
        refused.map_or(Ok(!moving.is_empty()), |(at, _)| Err(at))
    }
}

/// The tickets that have other places than they had, with their positions.
fn movers<'a>(old: &'a Booking, new: &'a Booking) -> impl Iterator<Item = (usize, &'a Ticket)> {
    new.active_tickets().filter(|(at, it)| it.seatings != old.tickets[*at].seatings)
}
