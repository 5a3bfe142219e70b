//! A primary's side of a journey or a change of ticket: it decides, and owes each follower the news.

use super::Run;
use super::book::begin;
use crate::{
    Booking, BookingNumber, BookingState, Cancellation, Decision, Primary, Reason, Refusal, Stage,
    Time,
};

pub(super) const EVERY_TICKET: Cancellation =
    Cancellation { tickets: None, unless_confirmed: false };

impl Run {
    /// Ends a preparation: well, or with the refusal of the follower at an index. The first wins.
    /// [`Reason::Overloaded`] only abandons it, so that a retry is decided afresh.
    pub fn conclude(
        &mut self,
        number: BookingNumber,
        refusal: Option<(u8, Refusal)>,
        now: Time,
    ) -> Result<(), Refusal> {
        self.advance(now);
        let (booking, primary) = self.primary(number)?;
        if primary.decision.stage != Stage::Preparing {
            return Ok(());
        }
        if refusal.is_some() {
            let lasts = |(_, refusal): &(u8, Refusal)| refusal.reason != Reason::Overloaded;
            self.primary_mut(number).refusal = refusal.filter(lasts);
            return self.cancel_tickets(number, &EVERY_TICKET, now);
        }

        let (hold, wait_until) = (primary.hold, primary.wait_until);
        let closes = self.stock.closes(booking.legs);
        self.deadlines.remove(&(booking.expires.unwrap_or_default(), number));
        let booking = self.ledger.amend(number, now);
        booking.created = now;
        let waits = booking.state == BookingState::Waitlisted;
        if waits {
            booking.expires = Some(wait_until.unwrap_or(now).min(closes).max(now));
        } else {
            begin(booking, hold, now);
        }
        self.deadlines.extend(booking.expires.map(|deadline| (deadline, number)));
        self.decide(number, if waits || hold.is_some() { Stage::Held } else { Stage::Confirmed });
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
                self.decide_at(number, Stage::Cancelled, now);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A part has been displaced, so the journey ends unless it was confirmed first.
    pub fn lose_part(&mut self, number: BookingNumber, now: Time) -> Result<(), Refusal> {
        self.advance(now);
        if !self.primary(number)?.1.decision.stage.is_undecided() {
            return Ok(());
        }
        self.cancel_tickets(number, &EVERY_TICKET, now)
    }

    /// The follower at `index` has heard the decision of that step.
    pub fn told(&mut self, number: BookingNumber, index: u8, step: u32) -> Result<(), Refusal> {
        let (primary, bit) = (self.primary(number)?.1, 1u8.unbounded_shl(index.into()));
        if primary.decision.step == step && primary.untold & bit != 0 {
            self.primary_mut(number).untold &= !bit;
            self.note_errands(number);
        }
        Ok(())
    }

    /// Follows a change of a booking's state, which is a decision if it is an undecided primary.
    #[inline]
    pub(super) fn pass_on(&mut self, number: BookingNumber) {
        let Some(booking) = self.ledger.get(number).filter(|it| it.links.is_some()) else { return };
        let stage = match (booking.primary().map(|it| it.decision.stage), booking.state) {
            (Some(Stage::Preparing), state) if state.has_ended() => Stage::Aborted,
            (Some(Stage::Held), BookingState::Confirmed) => Stage::Confirmed,
            (Some(Stage::Held), BookingState::Expired) => Stage::Expired,
            (Some(Stage::Held), state) if state.has_ended() => Stage::Cancelled,
            _ => return self.note_errands(number),
        };
        self.decide(number, stage);
    }

    fn decide(&mut self, number: BookingNumber, stage: Stage) {
        let at = self.ledger.get(number).map(|booking| booking.updated);
        self.decide_at(number, stage, at.unwrap_or_default());
    }

    fn decide_at(&mut self, number: BookingNumber, stage: Stage, at: Time) {
        let Some(&Booking { expires, confirmed, .. }) = self.ledger.get(number) else { return };
        let primary = self.primary_mut(number);
        let step = primary.decision.step + 1;
        primary.decision = Decision { stage, step, at, expires, confirmed };
        primary.untold = primary.followers.all();
        if primary.is_abandoned() {
            self.ledger.forget_request(number);
        }
        self.note_errands(number);
    }

    fn journey_stage(&self, number: BookingNumber) -> Result<Stage, Reason> {
        let (booking, primary) = self.primary(number)?;
        let is_journey = primary.is_journey() && !booking.is_hidden();
        is_journey.then_some(primary.decision.stage).ok_or(Reason::UnknownBooking)
    }

    fn primary(&self, number: BookingNumber) -> Result<(&Booking, &Primary), Reason> {
        let booking = self.ledger.get(number);
        booking.and_then(|it| Some((it, it.primary()?))).ok_or(Reason::UnknownBooking)
    }

    fn primary_mut(&mut self, number: BookingNumber) -> &mut Primary {
        let links = self.ledger.annotate(number).links.as_mut();
        links.and_then(|links| links.primary.as_mut()).expect("the caller found it to be a primary")
    }
}
