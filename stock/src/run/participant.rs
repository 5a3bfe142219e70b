//! A participant's side of the two-phase commit that [`crate::link`] describes.
//!
//! A part of a journey prepares by holding places, an option of a wait by holding places or by waiting
//! for them, and a ticket that is to be replaced by being locked. Each then waits for its
//! coordinator's outbox to deliver a decision.

use super::Run;
use crate::{
    Booking, BookingNumber, BookingState, Decision, Participant, Participation, Reason, Refusal,
    RequestKey, TicketSet, Time,
};

impl Run {
    /// The part, or the booking to be replaced, whether or not it is locked.
    pub fn participant(&self, participant: &Participant) -> Option<Booking> {
        match participant.replaced {
            Some(old) => self.ledger.get(old.number).filter(|booking| booking.tag == old.tag),
            None => self.ledger.get(*self.linked.as_ref()?.parts.get(participant)?),
        }
    }

    /// Applies a coordinator's decision. A repeated or earlier decision changes nothing.
    pub fn notify(
        &mut self,
        participant: &Participant,
        decision: Decision,
        now: Time,
    ) -> Result<BookingNumber, Refusal> {
        self.advance(now);
        let booking = self.participant(participant).ok_or(Reason::UnknownBooking)?;
        let (number, is_part) = (booking.number, participant.replaced.is_none());
        let participation = if is_part { booking.part() } else { booking.successor() };
        if !participation.is_some_and(|participation| {
            participation.participant == *participant && participation.heard.step < decision.step
        }) {
            return Ok(number);
        }

        if participant.is_option {
            self.hear_of_wait(booking, decision, now);
        } else if is_part {
            self.hear_of_journey(booking, decision, now);
        } else {
            let participation = Participation { participant: *participant, heard: decision };
            self.hear_of_change(booking, participation, now)?;
        }
        Ok(number)
    }

    fn hear_of_journey(&mut self, mut part: Booking, decision: Decision, now: Time) {
        let frees = decision.stage.releases() && !part.is_locked() && part.state.is_live();
        if frees {
            self.release(&mut part, TicketSet::ALL);
        }
        part.follow(decision);
        if part.state == BookingState::Displaced && self.version.looks_after_passengers() {
            // It has been paid for with its journey, which counts when it needs another train.
            part.confirmed = part.confirmed.or(decision.confirmed);
        }
        self.ledger.put(&part, true);
        self.index_outbox(&part);
        if frees {
            self.serve_waiters(now);
        }
    }

    /// Says whether a booking of a journey will be missed, by what a router has read of the others.
    pub fn mark_connection(
        &mut self,
        number: BookingNumber,
        misconnected: bool,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let mut booking = self.ledger.get(number).ok_or(Reason::UnknownBooking)?;
        if let Some(links) = booking.links.as_mut().filter(|it| it.misconnected != misconnected) {
            links.misconnected = misconnected;
            self.ledger.amend(&mut booking, now);
        }
        Ok(())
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
