//! The coordinator's side of the two-phase commit that [`crate::link`] describes.
//!
//! The coordinator ends its preparation once, and records each decision together with the
//! participants that have yet to acknowledge it. That record is the run's outbox.

use super::Run;
use super::book::begin;
use crate::{
    Booking, BookingNumber, BookingState, Cancellation, Coordinator, Decision, Reason, Refusal,
    Stage, Time,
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
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let (booking, coordinator) = self.coordinator(number)?;
        if coordinator.decision.stage != Stage::Preparing {
            return Ok(());
        }
        if refusal.is_some() {
            let lasts = |(_, refusal): &(u8, Refusal)| refusal.reason != Reason::Overloaded;
            self.coordinator_mut(number).refusal = refusal.filter(lasts);
            return self.cancel_tickets(number, &EVERY_TICKET, now);
        }

        let (hold, wait_until) = (coordinator.hold, coordinator.wait_until);
        self.deadlines.remove(&(booking.expires.unwrap_or_default(), number));
        let booking = self.ledger.amend(number, now);
        booking.created = now;
        let waits = booking.state == BookingState::Waitlisted;
        if waits {
            let closes = self.stock.closes(booking.legs);
            booking.expires = Some(wait_until.unwrap_or(now).min(closes).max(now));
        } else {
            begin(booking, hold, now);
        }
        self.deadlines.extend(booking.expires.map(|deadline| (deadline, number)));
        self.record_decision(
            number,
            if waits || hold.is_some() { Stage::Held } else { Stage::Confirmed },
        );
        if waits {
            // Places may have come free while it was not yet in the queue.
            self.queue(number);
            self.expire_due(now);
            self.serve_waiters(now);
        }
        Ok(())
    }

    /// As [`Run::confirm`], for every part.
    pub fn confirm_journey(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        match self.journey_stage(number)? {
            Stage::Held => self.confirm_hold(number, now),
            Stage::Confirmed => Ok(()),
            Stage::Expired => Err(Reason::HoldExpired.into()),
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
        match self.journey_stage(number)? {
            Stage::Held => self.cancel_tickets(number, &EVERY_TICKET, now),
            Stage::Confirmed if unless_confirmed => Err(Reason::WrongState.into()),
            Stage::Confirmed => {
                self.cancel(number, &EVERY_TICKET, now)?;
                self.record_decision_at(number, Stage::Cancelled, now);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A part has been displaced, so the journey ends unless it was confirmed first.
    pub fn lose_part(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        if !self.coordinator(number)?.1.decision.stage.is_undecided() {
            return Ok(());
        }
        self.cancel_tickets(number, &EVERY_TICKET, now)
    }

    /// Records that the participant at `index` has applied the decision of that step.
    pub fn acknowledge(
        &mut self,
        number: BookingNumber,
        index: u8,
        step: u32,
    ) -> Result<(), Refusal> {
        let (coordinator, bit) = (self.coordinator(number)?.1, 1u8.unbounded_shl(index.into()));
        if coordinator.decision.step == step && coordinator.unacknowledged & bit != 0 {
            self.coordinator_mut(number).unacknowledged &= !bit;
            self.index_outbox(number);
        }
        Ok(())
    }

    /// Must follow each change of a booking's state. For an undecided coordinator, that change is a
    /// decision.
    #[inline]
    pub(super) fn pass_on(&mut self, number: BookingNumber) {
        let Some(booking) = self.ledger.get(number).filter(|it| it.links.is_some()) else { return };
        let stage = match (booking.coordinator().map(|it| it.decision.stage), booking.state) {
            (Some(Stage::Preparing), state) if state.has_ended() => Stage::Aborted,
            (Some(Stage::Held), BookingState::Confirmed) => Stage::Confirmed,
            (Some(Stage::Held), BookingState::Expired) => Stage::Expired,
            (Some(Stage::Held), state) if state.has_ended() => Stage::Cancelled,
            _ => return self.index_outbox(number),
        };
        self.record_decision(number, stage);
    }

    fn record_decision(&mut self, number: BookingNumber, stage: Stage) {
        let at = self.ledger.get(number).map(|booking| booking.updated);
        self.record_decision_at(number, stage, at.unwrap_or_default());
    }

    fn record_decision_at(&mut self, number: BookingNumber, stage: Stage, at: Time) {
        let Some(&Booking { expires, confirmed, .. }) = self.ledger.get(number) else { return };
        let coordinator = self.coordinator_mut(number);
        let step = coordinator.decision.step + 1;
        coordinator.decision = Decision { stage, step, at, expires, confirmed };
        coordinator.unacknowledged = coordinator.participants.all();
        if coordinator.is_abandoned() {
            self.ledger.forget_request(number);
        }
        self.index_outbox(number);
    }

    fn journey_stage(&self, number: BookingNumber) -> Result<Stage, Reason> {
        let (booking, coordinator) = self.coordinator(number)?;
        let is_journey = coordinator.is_journey() && !booking.is_hidden();
        is_journey.then_some(coordinator.decision.stage).ok_or(Reason::UnknownBooking)
    }

    fn coordinator(&self, number: BookingNumber) -> Result<(&Booking, &Coordinator), Reason> {
        let booking = self.ledger.get(number);
        booking.and_then(|it| Some((it, it.coordinator()?))).ok_or(Reason::UnknownBooking)
    }

    fn coordinator_mut(&mut self, number: BookingNumber) -> &mut Coordinator {
        let links = self.ledger.annotate(number).links.as_mut();
        links
            .and_then(|links| links.coordinator.as_mut())
            .expect("the caller found it to be a coordinator")
    }
}
