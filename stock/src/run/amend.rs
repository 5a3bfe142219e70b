//! What happens to a booking once it is made: it is confirmed, extended, cancelled or expires.

use super::Run;
use crate::travellers::Travellers;
use crate::{
    Booking, BookingNumber, BookingState, Cancellation, Reason, Refusal, Stock, Time, limits,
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
        self.pass_on(booking);
        Ok(())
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
        if booking.state.is_live() && booking.is_locked() {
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
        if booking.state.has_ended() || !booking.active_tickets().any(|(index, _)| chosen[index]) {
            return Ok(());
        }

        release(&mut self.stock, &mut self.travellers, &booking, |index| chosen[index]);
        booking.tickets.iter_mut().zip(chosen).for_each(|(it, chosen)| it.cancelled |= chosen);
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
            freed |= booking.state.is_live();
            release(&mut self.stock, &mut self.travellers, &booking, |_| true);
            booking.state = BookingState::Expired;
            self.ledger.amend(&mut booking, deadline);
            self.requeue(&booking);
            self.pass_on(booking);
        }
        freed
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

/// Whether the cancellation names each of the booking's tickets.
fn chosen_tickets(
    booking: &Booking,
    cancellation: &Cancellation,
) -> Result<[bool; limits::PASSENGERS], Refusal> {
    let mut chosen = [cancellation.tickets.is_none(); limits::PASSENGERS];
    for (position, &number) in cancellation.tickets.iter().flatten().enumerate() {
        if !(1..=booking.tickets.len()).contains(&(number as usize)) {
            return Err(Reason::UnknownTicket.at(position));
        }
        chosen[number as usize - 1] = true;
    }
    Ok(chosen)
}

/// Gives back all that some tickets of a live or waiting booking took, chosen by their positions.
pub(super) fn release(
    stock: &mut Stock,
    travellers: &mut Travellers,
    booking: &Booking,
    is_chosen: impl Fn(usize) -> bool,
) {
    if booking.is_detached() {
        return;
    }
    for (_, ticket) in booking.active_tickets().filter(|&(position, _)| is_chosen(position)) {
        travellers.remove(&ticket.passenger, booking.number);
        if !ticket.seatings.is_empty() {
            stock.charge_ticket(booking, ticket, -1);
        }
        for seating in &ticket.seatings {
            if !stock.has_seating(booking, ticket, seating) {
                continue;
            }
            let find =
                |place| stock.layout().find(place).expect("a live ticket's place is on the train");
            stock.release(seating.place.as_ref().map(find), seating.legs);
        }
    }
}
