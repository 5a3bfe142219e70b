//! A change of ticket. The old booking is locked while the new one is undecided, and then gives up
//! the tickets that are replaced.

use super::Run;
use super::coordinator::EVERY_TICKET;
use crate::{
    Booking, BookingNumber, BookingState, Decision, Participant, Participants, Participation,
    Reason, Refusal, Request, Stage, TicketSet, Time,
};

impl Run {
    /// Keeps a booking as it is until the one that would replace it is decided.
    pub fn lock(&mut self, participant: Participant, now: Time) -> Result<BookingNumber, Refusal> {
        self.advance(now);
        let booking = self.participant(&participant).filter(|_| participant.replaced.is_some());
        let booking = booking.ok_or(Reason::UnknownBooking)?;
        let (number, coordinator) = (booking.number, Some(&participant.coordinator));
        let is_repeated = booking.successor().is_some_and(|it| it.participant == participant)
            || booking.tickets.iter().any(|it| it.replaced_by.as_deref() == coordinator);
        if !is_repeated {
            self.check_replaceable(&booking, participant.tickets)?;
            self.record_lock(booking, participant, now);
        }
        Ok(number)
    }

    pub(super) fn record_lock(
        &mut self,
        mut booking: Booking,
        participant: Participant,
        now: Time,
    ) {
        let participation = Participation { participant, heard: Decision::preparing(now) };
        booking.links.get_or_insert_default().successor = Some(participation);
        self.ledger.annotate(&booking);
        self.index_outbox(&booking);
    }

    pub(super) fn check_replaceable(
        &self,
        booking: &Booking,
        tickets: TicketSet,
    ) -> Result<(), Reason> {
        let is_displaced = booking.state == BookingState::Displaced
            && self.version.looks_after_passengers()
            && !booking.is_hidden()
            && !booking.is_bound()
            && !booking.is_undone();
        let is_standing = booking.state == BookingState::Confirmed && !booking.is_hidden();

        match booking.state {
            BookingState::Held if booking.is_bound() => Err(Reason::InJourney),
            _ if !is_standing && !is_displaced => Err(Reason::WrongState),
            _ if booking.is_locked() => Err(Reason::BeingReplaced),
            _ if booking.wanted_tickets().is_empty() => Err(Reason::WrongState),
            _ if !tickets.without(booking.wanted_tickets()).is_empty() => {
                Err(Reason::UnknownTicket)
            }
            _ => Ok(()),
        }
    }

    /// Applies a change's decision to the booking that it has locked.
    pub(super) fn hear_of_change(
        &mut self,
        mut booking: Booking,
        participation @ Participation { participant, heard }: Participation,
        now: Time,
    ) -> Result<(), Refusal> {
        let tickets = participant.tickets.or_all();
        let frees = heard.stage == Stage::Confirmed && booking.state.is_live();
        // A ticket that was displaced while it was locked has been exchanged all the same.
        let is_exchanged = heard.stage == Stage::Confirmed
            && booking.state == BookingState::Displaced
            && self.version.replaces_displaced_bookings();
        if frees {
            self.release(&mut booking, tickets);
        }
        let is_whole = booking.active_tickets().all(|(at, _)| tickets.has(at));
        let is_replaced = frees || is_exchanged;
        // The last change to let it go stays on record, so that a late copy of its lock changes nothing.
        let is_kept = match heard.stage {
            Stage::Preparing | Stage::Held => true,
            Stage::Confirmed => is_replaced && is_whole,
            _ => self.version.remembers_ended_changes(),
        };
        booking.links.get_or_insert_default().successor = is_kept.then_some(participation);
        booking.links.take_if(|links| **links == Default::default());
        if is_replaced && is_whole {
            booking.state = BookingState::Replaced;
        } else if is_replaced {
            for (_, ticket) in booking.tickets.iter_mut().enumerate().filter(|it| tickets.has(it.0))
            {
                (ticket.cancelled, ticket.replaced_by) =
                    (true, Some(participant.coordinator.into()));
            }
        }
        match is_replaced {
            true => self.ledger.amend(&mut booking, now),
            false => self.ledger.annotate(&booking),
        }
        self.index_outbox(&booking);
        if frees {
            self.serve_waiters(now);
        }
        // Its journey's refund has waited for the change to end.
        if !booking.is_locked() && booking.part().is_some_and(|it| it.heard.stage.releases()) {
            self.cancel_tickets(booking, &EVERY_TICKET, now)?;
        }
        Ok(())
    }

    /// The booking on this run that a change would replace, and which of its tickets.
    pub(super) fn predecessor(
        &self,
        participants: &Participants,
        seller: &str,
    ) -> Option<(Booking, TicketSet)> {
        let &Participants::Replaced { booking, on_same_run: true, tickets } = participants else {
            return None;
        };
        let old = self.ledger.get(booking.number)?;
        (old.tag == booking.tag && old.is_shown_to(seller)).then_some((old, tickets))
    }

    pub(super) fn check_changing_travellers(
        &self,
        request: &Request,
        participants: &Participants,
    ) -> Result<(), Refusal> {
        let (party, new) = (&request.passengers, self.presence(request));
        let Some((old, tickets)) = self.predecessor(participants, &request.seller) else {
            return self.travellers.check(party, new, None);
        };
        // A part may be confirmed and not yet notified. Taking the lock will settle that.
        let may_be_confirmed = old.state == BookingState::Confirmed
            || old.part().is_some_and(|it| !it.participant.is_option);
        let leaves = may_be_confirmed.then_some((old.number, tickets.or_all()));
        let better = |conflict| {
            self.check_replaceable(&old, tickets).map_or_else(Refusal::from, |()| conflict)
        };
        self.travellers.check(party, new, leaves).map_err(better)
    }
}

impl Booking {
    /// Those that have not been cancelled, before or after it was displaced.
    pub fn wanted_tickets(&self) -> TicketSet {
        let declined = self.links.as_ref().map(|links| links.declined).unwrap_or_default();
        TicketSet::from_iter(self.active_tickets().map(|(at, _)| at)).without(declined)
    }
}
