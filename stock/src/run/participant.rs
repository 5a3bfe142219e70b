//! A participant's side of the two-phase commit that [`crate::link`] describes.
//!
//! A part of a journey prepares by holding places, and a ticket that is to be replaced prepares by
//! being locked. Each then waits for its coordinator's outbox to deliver a decision.

use super::Run;
use super::amend::release;
use super::coordinator::EVERY_TICKET;
use crate::{
    Booking, BookingNumber, BookingState, Decision, Participant, Participation, Reason, Refusal,
    RequestKey, Stage, Time,
};

impl Run {
    /// The part, or the booking to be replaced, whether or not it is locked.
    pub fn participant(&self, participant: &Participant) -> Option<Booking> {
        match participant.replaced {
            Some(old) => self.ledger.get(old.number).filter(|booking| booking.tag == old.tag),
            None => self.ledger.get(*self.linked.as_ref()?.parts.get(participant)?),
        }
    }

    /// Keeps a confirmed booking as it is until the one that would replace it is decided.
    pub fn lock(&mut self, participant: Participant, now: Time) -> Result<BookingNumber, Refusal> {
        self.advance(now);
        let booking = self.participant(&participant).filter(|_| participant.replaced.is_some());
        let mut booking = booking.ok_or(Reason::UnknownBooking)?;
        let number = booking.number;
        if booking.successor().is_none_or(|participation| participation.participant != participant)
        {
            check_replaceable(&booking)?;
            let participation = Participation { participant, heard: Decision::preparing(now) };
            booking.links.get_or_insert_default().successor = Some(participation);
            self.ledger.annotate(&booking);
            self.index_outbox(&booking);
        }
        Ok(number)
    }

    /// Applies a coordinator's decision. A repeated or earlier decision changes nothing.
    pub fn notify(
        &mut self,
        participant: &Participant,
        decision: Decision,
        now: Time,
    ) -> Result<BookingNumber, Refusal> {
        self.advance(now);
        let mut booking = self.participant(participant).ok_or(Reason::UnknownBooking)?;
        let (number, is_part) = (booking.number, participant.replaced.is_none());
        let participation = if is_part { booking.part() } else { booking.successor() };
        if !participation.is_some_and(|participation| {
            participation.participant == *participant && participation.heard.step < decision.step
        }) {
            return Ok(number);
        }

        let ends = match is_part {
            true => decision.stage.releases() && !booking.is_locked(),
            false => decision.stage == Stage::Confirmed,
        };
        let refund_waited =
            booking.part().is_some_and(|participation| participation.heard.stage.releases());
        let frees = ends && booking.state.is_live();
        // A ticket that was displaced while it was locked has been exchanged all the same.
        let is_exchanged = ends
            && booking.state == BookingState::Displaced
            && self.version.replaces_displaced_bookings();
        if frees {
            release(&mut self.stock, &mut self.travellers, &booking, |_| true);
        }
        if is_part {
            booking.follow(decision);
            self.ledger.put(&booking, true);
        } else {
            let is_replaced = frees || is_exchanged;
            let stays = is_replaced || decision.stage.is_undecided();
            booking.links.get_or_insert_default().successor =
                stays.then_some(Participation { participant: *participant, heard: decision });
            booking.links.take_if(|links| **links == Default::default());
            if is_replaced {
                booking.state = BookingState::Replaced;
                self.ledger.amend(&mut booking, now);
            } else {
                self.ledger.annotate(&booking);
            }
        }
        self.index_outbox(&booking);
        if frees {
            self.serve_waiters(now);
        } else if refund_waited && decision.stage.releases() {
            self.cancel_tickets(booking, &EVERY_TICKET, now)?;
        }
        Ok(number)
    }

    /// Aborts the part that an earlier attempt at this request left here, so that it does not block
    /// the retry, and says whether there was one. That is safe, because a request id gets a later
    /// coordinator only once the earlier one has been abandoned.
    pub(super) fn abort_earlier_attempt(
        &mut self,
        part: &Participant,
        key: RequestKey,
        now: Time,
    ) -> bool {
        let unsettled = self.linked.iter().flat_map(|linked| &linked.unsettled);
        let own = unsettled.filter(|(_, request_id)| *request_id == key.id);
        let own =
            own.filter_map(|(number, _)| self.ledger.get(*number).filter(|it| it.key() == key));
        let earlier = own.filter_map(|booking| booking.part().copied()).find(
            |Participation { participant: Participant { coordinator, .. }, heard }| {
                heard.step == 0
                    && coordinator.run == part.coordinator.run
                    && coordinator.number < part.coordinator.number
            },
        );
        earlier.is_some_and(|participation| {
            self.notify(&participation.participant, Decision::orphaned(now), now).is_ok()
        })
    }
}

pub(super) fn check_replaceable(booking: &Booking) -> Result<(), Reason> {
    match booking.state {
        BookingState::Held if booking.is_bound() => Err(Reason::InJourney),
        BookingState::Confirmed if booking.is_locked() => Err(Reason::BeingReplaced),
        BookingState::Confirmed => Ok(()),
        _ => Err(Reason::WrongState),
    }
}
