//! The coordinator's side of the two-phase commit that [`crate::link`] describes.
//!
//! The coordinator ends its preparation once, and records each decision together with the
//! participants that have yet to acknowledge it. That record is the run's outbox.

use super::Run;
use super::book::begin;
use crate::{
    Booking, BookingNumber, BookingState, Cancellation, Coordinator, Decision, Findings,
    Participants, Reason, Refusal, Stage, Time,
};

pub(super) const EVERY_TICKET: Cancellation =
    Cancellation { tickets: None, unless_confirmed: false };

impl Run {
    /// Ends a preparation. It commits, or aborts with the refusal of the participant at an index.
    /// Only the first call counts. [`Reason::Overloaded`] abandons the transaction without
    /// remembering the refusal, so that a retry is decided afresh.
    pub fn decide(
        &mut self,
        number: BookingNumber,
        refusal: Option<(u8, Refusal)>,
        findings: Findings,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let (mut booking, mut coordinator) = match self.coordinator(number) {
            // One that had only passengers to ask is no longer a coordinator.
            Err(_) if self.version.looks_after_passengers() => return Ok(()),
            found => found?,
        };
        if coordinator.decision.stage != Stage::Preparing {
            return Ok(());
        }
        if refusal.is_some() {
            coordinator.refusal = refusal.filter(|(_, it)| it.reason != Reason::Overloaded);
            self.record_coordinator(&mut booking, coordinator);
            return self.cancel_tickets(booking, &EVERY_TICKET, now);
        }

        let Coordinator { hold, wait_until, .. } = coordinator;
        self.deadlines.remove(&(booking.expires.unwrap_or_default(), number));
        booking.created = now;
        if coordinator.is_wait() {
            return self.begin_wait(booking, wait_until, findings, now);
        }
        match coordinator.participants {
            Participants::Passengers => booking.links = None,
            _ if self.version.looks_after_passengers() => {
                booking.links.get_or_insert_default().journey = findings.journey
            }
            _ => {}
        }
        let waits = booking.state == BookingState::Waitlisted;
        if waits {
            let closes = self.stock.closes(booking.legs);
            booking.expires = Some(wait_until.unwrap_or(now).min(closes).max(now));
        } else {
            begin(&mut booking, hold, now);
            if booking.links.is_none() {
                booking.drop_needless_terms();
            }
        }
        self.deadlines.extend(booking.expires.map(|deadline| (deadline, number)));
        self.ledger.amend(&mut booking, now);
        let stage = if waits || hold.is_some() { Stage::Held } else { Stage::Confirmed };
        self.record_decision(&mut booking, stage, now);
        if waits {
            // Places may have come free while it was not yet in the queue.
            self.queue(&booking);
            self.expire_due(now);
            self.serve_waiters(now);
        }
        if coordinator.borrows && stage == Stage::Confirmed {
            self.replace_lender(number, now)?;
        }
        Ok(())
    }

    /// As [`Run::confirm`], for every part.
    pub fn confirm_journey(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        match self.journey(number)? {
            (booking, Stage::Held) => self.confirm_hold(booking, now),
            (_, Stage::Confirmed) => Ok(()),
            (_, Stage::Expired) => Err(Reason::HoldExpired.into()),
            _ => Err(Reason::WrongState.into()),
        }
    }

    /// As [`Run::cancel`], for every part that still stands.
    pub fn cancel_journey(
        &mut self,
        number: BookingNumber,
        unless_confirmed: bool,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        match self.journey(number)? {
            (booking, Stage::Held) => self.cancel_tickets(booking, &EVERY_TICKET, now),
            (_, Stage::Confirmed) if unless_confirmed => Err(Reason::WrongState.into()),
            (_, Stage::Confirmed) => {
                self.cancel(number, &EVERY_TICKET, now)?;
                self.record_decision(&mut self.journey(number)?.0, Stage::Cancelled, now);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A part has been displaced, so the journey ends unless it was confirmed first.
    pub fn lose_part(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        let (booking, coordinator) = self.coordinator(number)?;
        if !coordinator.decision.stage.is_undecided() {
            return Ok(());
        }
        self.cancel_tickets(booking, &EVERY_TICKET, now)
    }

    /// Records that the participant at `index` has applied the decision of that step.
    pub fn acknowledge(
        &mut self,
        number: BookingNumber,
        index: u8,
        step: u32,
    ) -> Result<(), Refusal> {
        let (mut booking, mut coordinator) = self.coordinator(number)?;
        let bit = 1u32.unbounded_shl(index.into());
        if coordinator.decision.step == step && coordinator.unacknowledged & bit != 0 {
            coordinator.unacknowledged &= !bit;
            self.record_coordinator(&mut booking, coordinator);
        }
        Ok(())
    }

    /// Must follow each change of a booking's state. For an undecided coordinator, that change is a
    /// decision.
    pub(super) fn pass_on(&mut self, mut booking: Booking) {
        let stage = match (booking.coordinator().map(|it| it.decision.stage), booking.state) {
            _ if booking.links.is_none() => return,
            (Some(Stage::Preparing), state) if state.has_ended() => Stage::Aborted,
            (Some(Stage::Held), BookingState::Confirmed) => Stage::Confirmed,
            (Some(Stage::Held), BookingState::Expired) => Stage::Expired,
            (Some(Stage::Held), state) if state.has_ended() => Stage::Cancelled,
            _ => return self.index_outbox(&booking),
        };
        let at = booking.updated;
        self.record_decision(&mut booking, stage, at);
    }

    pub(super) fn record_decision(&mut self, booking: &mut Booking, stage: Stage, at: Time) {
        let Some(mut coordinator) = booking.coordinator().cloned() else { return };
        let (step, Booking { expires, confirmed, .. }) = (coordinator.decision.step + 1, &*booking);
        coordinator.decision = Decision {
            stage,
            step,
            at,
            expires: *expires,
            confirmed: *confirmed,
            ..coordinator.decision
        };
        coordinator.unacknowledged = coordinator.participants.all();
        if coordinator.is_abandoned() {
            self.ledger.forget_request(booking);
        }
        self.record_coordinator(booking, coordinator);
    }

    pub(super) fn record_coordinator(&mut self, booking: &mut Booking, coordinator: Coordinator) {
        booking.links.get_or_insert_default().coordinator = Some(coordinator);
        self.ledger.annotate(booking);
        self.index_outbox(booking);
    }

    fn journey(&self, number: BookingNumber) -> Result<(Booking, Stage), Reason> {
        let (booking, coordinator) = self.coordinator(number)?;
        let is_journey = coordinator.is_journey() && !booking.is_hidden();
        is_journey.then_some((booking, coordinator.decision.stage)).ok_or(Reason::UnknownBooking)
    }

    pub(super) fn coordinator(
        &self,
        number: BookingNumber,
    ) -> Result<(Booking, Coordinator), Reason> {
        let booking = self.ledger.get(number).ok_or(Reason::UnknownBooking)?;
        let coordinator = booking.coordinator().cloned().ok_or(Reason::UnknownBooking)?;
        Ok((booking, coordinator))
    }
}
