//! A wait for any one of several rides, as a case of the two-phase commit that [`crate::link`] describes.
//!
//! Its coordinator is a booking that takes no places and that callers never see. Each option waits on
//! its own run. One that could be served takes its places, and tells the coordinator that it is
//! *ready*. The first to do so is served, and the others end.

use smallvec::smallvec;

use super::Run;
use super::book::begin;
use super::coordinator::EVERY_TICKET;
use crate::{
    Booking, BookingNumber, BookingState, Decision, Findings, Reason, Refusal, Request, Seating,
    Stage, Ticket, TicketSet, Time, limits,
};

impl Run {
    /// Prepares a wait's coordinator. The request has the ride of the first option.
    pub(super) fn open_wait(&mut self, mut request: Request, now: Time) -> BookingNumber {
        let legs = request.ride.legs;
        (request.passengers, request.hold) = (smallvec![], None);
        let mut record = self.draft(request, &[], None, now);
        // It has the form of a ride that the run no longer carries, so no change of plan touches it.
        let seatings = smallvec![Seating { place: None, legs }];
        record.tickets.push(Ticket { seatings, ..Ticket::default() });
        record.terms.iter_mut().for_each(|terms| terms.passengers.push(Default::default()));
        (record.former_stops, record.detached) = (Some(self.stock.plan().ends(legs)), true);
        begin(&mut record, Some(limits::PREPARATION), now);
        self.enter(&record)
    }

    /// Commits a wait whose options are all prepared.
    pub(super) fn begin_wait(
        &mut self,
        mut record: Booking,
        until: Option<Time>,
        Findings { served, closes, .. }: Findings,
        now: Time,
    ) -> Result<(), Refusal> {
        let until = until.into_iter().chain(closes).min().unwrap_or(now).max(now);
        record.expires = Some(until);
        self.deadlines.insert((until, record.number));
        self.record_decision(&mut record, Stage::Held, now);
        if served > 0 {
            self.choose_option(record.number, served, now)?;
        }
        self.expire_due(now);
        Ok(())
    }

    /// The option at `index` is ready. It is served, unless the wait has ended.
    pub fn serve_option(
        &mut self,
        number: BookingNumber,
        index: u8,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        self.choose_option(number, index, now)
    }

    fn choose_option(
        &mut self,
        number: BookingNumber,
        index: u8,
        now: Time,
    ) -> Result<(), Refusal> {
        let (mut record, mut coordinator) = self.coordinator(number)?;
        if coordinator.is_wait() && coordinator.decision.stage == Stage::Held {
            coordinator.decision.served = index;
            self.record_coordinator(&mut record, coordinator);
            self.confirm_hold(record, now)?;
        }
        Ok(())
    }

    pub fn cancel_wait(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        let (record, coordinator) = self.coordinator(number)?;
        match coordinator.decision.stage {
            _ if !coordinator.is_wait() => Err(Reason::UnknownBooking.into()),
            Stage::Preparing | Stage::Aborted => Err(Reason::UnknownBooking.into()),
            Stage::Held => self.cancel_tickets(record, &EVERY_TICKET, now),
            Stage::Confirmed => Err(Reason::WrongState.into()),
            Stage::Cancelled | Stage::Expired => Ok(()),
        }
    }

    pub(super) fn hear_of_wait(&mut self, mut option: Booking, decision: Decision, now: Time) {
        let (number, index) = (option.number, option.part().map_or(0, |it| it.participant.index));
        if let Some(deadline) = option.deadline() {
            self.deadlines.remove(&(deadline, number));
        }
        // An option that is served has its places, unless a rescue has lost them.
        let is_served = decision.serves(index) && option.state == BookingState::Held;
        if !option.state.has_ended() && !decision.stage.is_undecided() && !is_served {
            self.release(&mut option, TicketSet::ALL);
        }
        // A hold must not lose the time that the decision took to arrive.
        option.follow(Decision { at: now, ..decision });
        let is_paid = option.terms.as_ref().is_some_and(|terms| terms.hold.is_none());
        if option.state == BookingState::Displaced && is_paid && decision.serves(index) {
            // It was sold before it could hear so, which counts when it needs another train.
            option.confirmed = Some(now);
        } else if option.state == BookingState::Waitlisted {
            option.expires =
                option.expires.min(Some(self.stock.closes(option.legs))).max(Some(now));
        }
        let deadline = option.deadline().filter(|_| !option.state.has_ended());
        self.deadlines.extend(deadline.map(|deadline| (deadline, number)));
        self.ledger.put(&option, true);
        self.index_outbox(&option);
        match option.state {
            BookingState::Waitlisted => self.queue(&option),
            _ => self.requeue(&option),
        }
        self.expire_due(now);
        self.serve_waiters(now);
    }
}

impl Decision {
    fn serves(self, index: u8) -> bool {
        self.stage == Stage::Confirmed && self.served == index
    }
}

impl Booking {
    /// The part of [`Booking::follow`] for an option that has not ended.
    pub(crate) fn follow_wait(&mut self, index: u8, decision: Decision) {
        if decision.stage.is_undecided() {
            self.expires = decision.expires.or(self.expires);
        } else if decision.serves(index) && self.state == BookingState::Held {
            self.begin_after_wait(decision.at);
        } else {
            self.tickets.iter_mut().for_each(|ticket| ticket.seatings.clear());
            if decision.stage == Stage::Expired {
                (self.state, self.expires) =
                    (BookingState::Expired, self.expires.min(Some(decision.at)));
            } else {
                self.tickets.iter_mut().for_each(|ticket| ticket.cancelled = true);
                (self.state, self.expires) = (BookingState::Cancelled, None);
            }
        }
    }
}
