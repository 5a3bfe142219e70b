//! Applying one write to one run.

use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind as Answer;
use railstock_proto::internal::write::Kind;
use railstock_shard::convert::{FromWire, Malformed, ToWire};
use railstock_shard::{HashedPlan, Slot};
use railstock_stock::{
    Booking, BookingNumber, Cancellation, Reason, Refusal, Request, Run, Stock, Time, Update,
};
use railstock_timetable::RunKey;

use super::State;
use super::open_run::OpenRun;

pub(super) fn answer(kind: Answer) -> pb::Answer {
    pb::Answer { kind: Some(kind), ..Default::default() }
}

pub(super) fn error(error: pb::ShardError) -> pb::Answer {
    answer(Answer::Error(error.into()))
}

/// As the `day_start` of a run that a sender names.
pub(crate) const NO_USE_FOR_PLAN: i64 = i64::MIN;

/// Adds the run's plan, if the router named another.
pub(super) fn with_plan(answer: pb::Answer, open: &OpenRun, named: &pb::RunRef) -> pb::Answer {
    with_plan_of(answer, open.run.stock(), open.matches(named), named)
}

pub(super) fn with_plan_of(
    answer: pb::Answer,
    stock: &Stock,
    matches: bool,
    named: &pb::RunRef,
) -> pb::Answer {
    let plan = (!matches && named.day_start != NO_USE_FOR_PLAN).then(|| pb::DatedPlan {
        plan: Some(stock.plan().to_wire()),
        day_start: stock.day_start().0,
    });
    pb::Answer { plan, ..answer }
}

pub(super) const UNKNOWN_BOOKING: Refusal = Refusal { reason: Reason::UnknownBooking, subject: 0 };

pub(super) fn find(run: &Run, wanted: pb::BookingRef) -> Result<&Booking, Refusal> {
    let booking = run.booking(BookingNumber(wanted.number));
    booking.filter(|booking| booking.tag == wanted.tag).ok_or(UNKNOWN_BOOKING)
}

pub(super) fn booking_or_refusal(result: Result<&Booking, Refusal>) -> pb::Answer {
    answer(match result {
        Ok(booking) => Answer::Booking(booking.to_wire()),
        Err(refusal) => Answer::Refusal(refusal.to_wire()),
    })
}

impl State {
    /// Fails only for a write that this release does not know.
    pub(super) fn write(&mut self, mut write: pb::Write) -> Result<pb::Answer, Malformed> {
        let kind = write.kind.take().ok_or_else(|| Malformed::new("an unknown write"))?;
        match self.try_write(write, kind) {
            Err(_) if self.version.skips_malformed_writes() => Ok(error(pb::ShardError::Malformed)),
            answer => answer,
        }
    }

    fn try_write(&mut self, write: pb::Write, kind: Kind) -> Result<pb::Answer, Malformed> {
        let named = write.run.unwrap_or_default();
        let key = RunKey::from_wire(named)?;
        // Checked now and not when it was proposed: the slot may have been frozen in between.
        if let Some(error) = self.slots.error(Slot::of(key)) {
            return Ok(error);
        }
        if self.paused_for.is_some() {
            return Ok(error(pb::ShardError::Busy));
        }
        let now = self.clock;
        if now > Time(write.deadline) {
            return Ok(error(pb::ShardError::Late));
        }
        let answer = match kind {
            Kind::Book(request) => {
                self.book(key, &named, write.plan, Request::from_wire(request)?)?
            }
            Kind::Replan(replan) => return self.replan(key, write, replan),
            Kind::Update(update) => return self.update(key, write, Update::from_wire(update)?),
            Kind::Confirm(booking) => {
                self.amend(key, Some(booking), |run, number| run.confirm(number, now))
            }
            Kind::ExtendHold(pb::write::ExtendHold { booking, until }) => {
                self.amend(key, booking, |run, number| run.extend_hold(number, Time(until), now))
            }
            Kind::Cancel(pb::write::Cancel { booking, tickets, unless_confirmed }) => {
                let tickets = Some(tickets).filter(|tickets| !tickets.is_empty());
                let cancellation = Cancellation { tickets, unless_confirmed };
                self.amend(key, booking, |run, number| run.cancel(number, &cancellation, now))
            }
            Kind::Decide(step) => self.decide(key, step)?,
            Kind::ConfirmJourney(coordinator) => {
                self.amend(key, Some(coordinator), |run, number| run.confirm_journey(number, now))
            }
            Kind::CancelJourney(step) => self.cancel_journey(key, step),
            Kind::Acknowledge(step) => self.acknowledge(key, step),
            Kind::Query(step) => self.query(key, step),
            Kind::Lock(step) => self.lock(key, step)?,
            Kind::Notify(step) => self.notify(key, step)?,
        };
        Ok(match self.runs.get(key) {
            Some(open) => with_plan(answer, open, &named),
            None => answer,
        })
    }

    fn book(
        &mut self,
        key: RunKey,
        named: &pb::RunRef,
        plan: Option<pb::Plan>,
        request: Request,
    ) -> Result<pb::Answer, Malformed> {
        match self.runs.get(key) {
            Some(open) if open.matches(named) => {}
            Some(_) => return Ok(error(pb::ShardError::OtherPlan)),
            None if self.runs.was_deleted(key) => {
                return Ok(booking_or_refusal(Err(Reason::SaleClosed.into())));
            }
            None => {
                let Some(plan) = self.plan_named(named, plan)? else {
                    return Ok(error(pb::ShardError::NeedPlan));
                };
                self.runs.insert(key, OpenRun::new(plan, Time(named.day_start)));
            }
        }
        let (now, may_remember) = (self.clock, self.runs.may_remember_refusals());
        Ok(self.change_booking(key, |run| run.book(request, now, may_remember)))
    }

    pub(super) fn amend(
        &mut self,
        key: RunKey,
        booking: Option<pb::BookingRef>,
        change: impl FnOnce(&mut Run, BookingNumber) -> Result<(), Refusal>,
    ) -> pb::Answer {
        self.change_booking(key, |run| {
            let number = find(run, booking.unwrap_or_default())?.number;
            change(run, number).map(|()| number)
        })
    }

    pub(super) fn change_booking(
        &mut self,
        key: RunKey,
        change: impl FnOnce(&mut Run) -> Result<BookingNumber, Refusal>,
    ) -> pb::Answer {
        let answer = self.runs.change(key, self.clock, |run| {
            let changed = change(run);
            booking_or_refusal(changed.and_then(|n| run.booking(n).ok_or(UNKNOWN_BOOKING)))
        });
        answer.unwrap_or_else(|| booking_or_refusal(Err(UNKNOWN_BOOKING)))
    }

    /// The plan that a write names: one that another run has, or else the one that came with it.
    pub(super) fn plan_named(
        &self,
        named: &pb::RunRef,
        sent: Option<pb::Plan>,
    ) -> Result<Option<HashedPlan>, Malformed> {
        if let Some(known) = self.runs.plan(named.plan_hash) {
            return Ok(Some(known));
        }
        let sent = sent.map(HashedPlan::from_wire).transpose()?;
        if sent.as_ref().is_some_and(|plan| plan.hash != named.plan_hash) {
            return Err(Malformed::new("the plan is not the one named"));
        }
        Ok(sent)
    }
}
