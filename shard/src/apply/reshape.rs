//! Giving a run a plan: its first, an operator's update, or a new timetable's.
//!
//! An update and a new timetable work on a copy of the run, which replaces it only if it is to be
//! kept. The copy shares the pages of bookings that it does not change.

use std::sync::Arc;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind as Answer, Replanned, Updated};
use railstock_stock::{BookingNumber, Plan, Reason, Rejection, Run, Update};

use crate::answer::{answer, error, overview, with_plan};
use crate::convert::{Malformed, ToWire, each_to_wire};
use crate::head::{Head, Schedule};
use crate::named_run::{NamedRun, PlanRef};
use crate::plan::{HashedPlan, PLAN_BYTES};
use crate::state::OwnedRun;

/// The plan that came with a write.
type Sent = Result<Option<HashedPlan>, Malformed>;

/// The plan that a write names: one that another run has, or else the one that came with it.
fn plan_named(
    run: &OwnedRun,
    named: &NamedRun,
    sent: Sent,
) -> Result<Option<(PlanRef, Arc<Plan>)>, Malformed> {
    let known = named.plan.and_then(|named| run.known_plan(named.hash));
    let plan = if known.is_some() { known } else { sent? };
    Ok(named.plan.zip(plan.map(|it| it.plan)))
}

/// A run as it is before its first write. `None` if the sender must be asked for its plan.
pub(super) fn untouched(
    run: &OwnedRun,
    named: &NamedRun,
    sent: Sent,
) -> Result<Option<(Head, Run)>, Malformed> {
    Ok(plan_named(run, named, sent)?.map(|(PlanRef { hash, day_start }, plan)| {
        let run = Run::new(plan, day_start);
        (Head::new(&run, hash, Schedule { plan_hash: Some(hash), version: 0 }), run)
    }))
}

pub(super) struct Reshaping<'a, 'b> {
    pub(super) run: &'a mut OwnedRun<'b>,
    pub(super) named: NamedRun,
    pub(super) validate_only: bool,
}

impl Reshaping<'_, '_> {
    pub(super) fn update(self, sent: Sent, update: Update) -> Result<pb::Answer, Malformed> {
        let (head, mut copy) = match self.run.get() {
            Some((head, run)) => (*head, run.clone()),
            // The timetable does not have the run either.
            None if self.named.plan.is_none() => return Ok(error(pb::ShardError::Untouched)),
            None if self.run.was_deleted() => {
                return Ok(reject(Reason::WrongState, "the run has arrived, and has been deleted"));
            }
            None => match untouched(self.run, &self.named, sent)? {
                Some(untouched) => untouched,
                None => return Ok(error(pb::ShardError::NeedPlan)),
            },
        };
        copy.set_version(self.run.version);
        let outcome = copy.update(update, self.run.now, self.run.may_remember_refusals());
        let outcome = outcome.map_or_else(rejected, |moved| {
            let bookings = |numbers: &[BookingNumber]| {
                each_to_wire(numbers.iter().filter_map(|number| copy.booking(*number)))
            };
            answer(Answer::Updated(Updated {
                overview: Some(overview(&head.recounted(&copy), copy.stock())),
                reseated: bookings(&moved.reseated),
                displaced: bookings(&moved.displaced),
            }))
        });
        Ok(self.keep(copy, head.schedule, outcome))
    }

    pub(super) fn replan(
        self,
        sent: Sent,
        replan: pb::write::Replan,
    ) -> Result<pb::Answer, Malformed> {
        // An untouched run has nothing to change, and a late message must not undo a later import.
        let version = replan.timetable_version;
        let Some((_, run)) = self.run.get().filter(|(it, _)| it.schedule.version <= version) else {
            return Ok(answer(Answer::Replanned(Replanned::default())));
        };
        let plan = match plan_named(self.run, &self.named, sent)? {
            _ if replan.withdraw => None,
            None => return Ok(error(pb::ShardError::NeedPlan)),
            plan => plan,
        };
        let schedule = Schedule { plan_hash: plan.as_ref().map(|(it, _)| it.hash), version };
        let (mut copy, plan) = (run.clone(), plan.map(|(it, plan)| (plan, it.day_start)));
        copy.set_version(self.run.version);
        let moved = match copy.replan(plan, replan.allow_displacement, self.run.now) {
            Ok(moved) => moved,
            Err(rejection) => return Ok(rejected(rejection)),
        };
        let (reseated, displaced) = (moved.reseated.len() as u32, moved.displaced.len() as u32);
        let outcome = answer(Answer::Replanned(Replanned { reseated, displaced }));
        // An import has no use for the plans of thousands of runs.
        Ok(pb::Answer { plan: None, ..self.keep(copy, schedule, outcome) })
    }

    /// Puts a reshaped copy in its run's place, unless it was only a trial.
    fn keep(self, copy: Run, schedule: Schedule, outcome: pb::Answer) -> pb::Answer {
        let plan = copy.stock().plan();
        if plan.to_wire().encoded_len() > PLAN_BYTES {
            let why = format!("the run's stops, cars and rules would be over {PLAN_BYTES} bytes");
            return reject(Reason::LimitExceeded, &why);
        }
        let head = Head::new(&copy, HashedPlan::new(plan.clone()).hash, schedule);
        let answer = with_plan(outcome, &head, copy.stock(), &self.named);
        if !self.validate_only {
            self.run.reshape(head, copy);
        }
        answer
    }
}

fn rejected(Rejection { reason, message, change }: Rejection) -> pb::Answer {
    let change = change.map(|position| position as u32);
    answer(Answer::Rejection(pb::answer::Rejection { reason: reason.to_wire(), message, change }))
}

fn reject(reason: Reason, message: &str) -> pb::Answer {
    rejected(Rejection { reason, message: message.to_owned(), change: None })
}
