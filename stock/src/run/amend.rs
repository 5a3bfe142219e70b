//! What happens to a booking once it is made: it is confirmed, extended, cancelled or expires.

use smallvec::SmallVec;

use super::Run;
use crate::footprint::{Footprint, stretches};
use crate::{
    Booking, BookingNumber, BookingState, Cancellation, Reason, Refusal, TicketSet, Time, limits,
};

impl Run {
    /// Turns a hold into a sale. Confirming again changes nothing.
    pub fn confirm(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        match self.unbound(number)? {
            booking if booking.state == BookingState::Confirmed => Ok(()),
            booking => self.confirm_hold(booking, now),
        }
    }

    pub(super) fn confirm_hold(&mut self, mut booking: Booking, now: Time) -> Result<(), Refusal> {
        self.deadlines.remove(&(hold_deadline(&booking)?, booking.number));
        booking.state = BookingState::Confirmed;
        booking.expires = None;
        booking.confirmed = Some(now);
        self.ledger.amend(&mut booking, now);
        let borrower = booking.lender().map(|_| booking.number);
        self.pass_on(booking);
        borrower.map_or(Ok(()), |number| self.replace_lender(number, now))
    }

    /// Makes a hold last until `until`, unless it already does.
    pub fn extend_hold(
        &mut self,
        number: BookingNumber,
        until: Time,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let mut booking = self.unbound(number)?;
        let deadline = hold_deadline(&booking)?;
        if until > booking.held_since.unwrap_or(booking.created) + limits::HOLD {
            return Err(Reason::HoldTooLong.into());
        }
        if until > deadline {
            self.deadlines.remove(&(deadline, number));
            self.deadlines.insert((until, number));
            booking.expires = Some(until);
            self.ledger.amend(&mut booking, now);
        }
        Ok(())
    }

    /// Cancels tickets, and the booking with its last one. What has already ended is left alone.
    pub fn cancel(
        &mut self,
        number: BookingNumber,
        cancellation: &Cancellation,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let booking = self.unbound(number)?;
        if booking.is_locked() && (booking.state.is_live() || self.version.looks_after_passengers())
        {
            return Err(Reason::BeingReplaced.into());
        }
        self.cancel_tickets(booking, cancellation, now)
    }

    pub(super) fn cancel_tickets(
        &mut self,
        mut booking: Booking,
        cancellation: &Cancellation,
        now: Time,
    ) -> Result<(), Refusal> {
        let chosen = chosen_tickets(&booking, cancellation)?;
        if cancellation.unless_confirmed && booking.state == BookingState::Confirmed {
            return Err(Reason::WrongState.into());
        }
        if booking.state == BookingState::Displaced
            && self.version.looks_after_passengers()
            && !(cancellation.unless_confirmed && booking.confirmed.is_some())
            && !booking.wanted_tickets().and(chosen).is_empty()
        {
            // Callers see no change, as the first release promised.
            booking.links.get_or_insert_default().declined.0 |= chosen.0;
            self.ledger.annotate(&booking);
            self.index_outbox(&booking);
        }
        if booking.state.has_ended() || booking.active_among(chosen).next().is_none() {
            return Ok(());
        }

        self.release(&mut booking, chosen);
        booking.tickets.iter_mut().zip(0..).for_each(|(it, at)| it.cancelled |= chosen.has(at));
        if booking.tickets.iter().all(|ticket| ticket.cancelled) {
            booking.state = BookingState::Cancelled;
            if let Some(deadline) = booking.expires.take() {
                self.deadlines.remove(&(deadline, booking.number));
            }
        }
        self.ledger.amend(&mut booking, now);
        self.requeue(&booking);
        self.pass_on(booking);
        self.serve_waiters(now);
        Ok(())
    }

    /// Ends the holds and waits that last until `due`, and says whether that freed any places.
    pub(super) fn expire_due(&mut self, due: Time) -> bool {
        let mut freed = false;
        while let Some(&(deadline, number)) = self.deadlines.first()
            && deadline <= due
        {
            self.deadlines.pop_first();
            let Some(mut booking) = self.ledger.get(number) else { continue };
            freed |= booking.state.is_live() || self.stock.plan().policy.protects_waiters;
            self.release(&mut booking, TicketSet::ALL);
            booking.state = BookingState::Expired;
            self.ledger.amend(&mut booking, deadline);
            self.requeue(&booking);
            self.pass_on(booking);
        }
        freed
    }

    /// Gives back all that some tickets of a live or waiting booking took.
    pub(super) fn release(&mut self, booking: &mut Booking, chosen: TicketSet) {
        if booking.is_detached() {
            return;
        }
        for ticket in booking.active_among(chosen) {
            self.travellers.remove(&ticket.passenger, booking.number);
        }
        self.release_places(booking, chosen);
    }

    /// Gives back their places and quota. Those of a booking that waits were never its own, and are
    /// forgotten.
    pub(super) fn release_places(&mut self, booking: &mut Booking, chosen: TicketSet) {
        let mut places = SmallVec::<[_; 4]>::new();
        for ticket in booking.active_among(chosen).filter(|it| !it.seatings.is_empty()) {
            self.stock.charge_ticket(booking, ticket, -1);
            places.extend(stretches(&self.stock, booking, ticket));
        }
        match self.still_shared(booking, chosen) {
            Some(shared) => Footprint::from_iter(places).without(&shared).release(&mut self.stock),
            None => places.iter().for_each(|it| self.stock.release(it.place, it.legs)),
        }
        if booking.is_waiting() {
            let tickets = booking.tickets.iter_mut().zip(0..).filter(|(_, at)| chosen.has(*at));
            tickets.for_each(|(ticket, _)| ticket.seatings.clear());
        }
    }

    /// A booking that callers may change on its own.
    fn unbound(&self, number: BookingNumber) -> Result<Booking, Reason> {
        let booking = self.ledger.get(number).ok_or(Reason::UnknownBooking)?;
        if booking.is_bound() && !booking.state.has_ended() {
            Err(Reason::InJourney)
        } else {
            Ok(booking)
        }
    }
}

fn hold_deadline(booking: &Booking) -> Result<Time, Reason> {
    match (booking.state, booking.expires) {
        (BookingState::Held, Some(deadline)) => Ok(deadline),
        (BookingState::Expired, _) => Err(Reason::HoldExpired),
        _ => Err(Reason::WrongState),
    }
}

fn chosen_tickets(booking: &Booking, cancellation: &Cancellation) -> Result<TicketSet, Refusal> {
    let Some(numbers) = &cancellation.tickets else { return Ok(TicketSet::ALL) };
    TicketSet::of_numbers(numbers, booking.tickets.len()).map_err(|at| Reason::UnknownTicket.at(at))
}
