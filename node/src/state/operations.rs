//! Reshaping a run: an operator's update, or a new timetable's plan.
//!
//! Both work on a copy of the run, which replaces it only if it is to be kept. The copy shares the
//! pages of bookings that it does not change.

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind as Answer, Replanned, Updated};
use railstock_shard::convert::{Malformed, ToWire, each_to_wire};
use railstock_shard::{HashedPlan, PLAN_BYTES};
use railstock_stock::{BookingNumber, Reason, Rejection, Time, Update};
use railstock_timetable::RunKey;

use super::State;
use super::open_run::OpenRun;
use super::reads::overview;
use super::writes::{answer, error, with_plan};

fn rejected(Rejection { reason, message, change }: Rejection) -> Answer {
    let change = change.map(|position| position as u32);
    Answer::Rejection(pb::answer::Rejection { reason: reason.to_wire(), message, change })
}

fn too_large() -> pb::Answer {
    let message = format!("the run's stops, cars and rules would be over {PLAN_BYTES} bytes");
    answer(rejected(Rejection { reason: Reason::LimitExceeded, message, change: None }))
}

fn deleted() -> pb::Answer {
    let message = "the run has arrived, and has been deleted".into();
    answer(rejected(Rejection { reason: Reason::WrongState, message, change: None }))
}

impl State {
    pub(super) fn update(
        &mut self,
        key: RunKey,
        write: pb::Write,
        update: Update,
    ) -> Result<pb::Answer, Malformed> {
        let named = write.run.unwrap_or_default();
        let mut open = match self.runs.get(key) {
            Some(open) => open.clone(),
            // The timetable does not have the run either.
            None if named.plan_hash == 0 => return Ok(error(pb::ShardError::Untouched)),
            None if self.runs.was_deleted(key) => return Ok(deleted()),
            None => match self.plan_named(&named, write.plan)? {
                Some(plan) => OpenRun::new(plan, Time(named.day_start)),
                None => return Ok(error(pb::ShardError::NeedPlan)),
            },
        };
        let outcome = open.run.update(update, self.clock, self.runs.may_remember_refusals());
        let outcome = outcome.map_or_else(rejected, |moved| {
            let bookings = |numbers: &[BookingNumber]| {
                each_to_wire(numbers.iter().filter_map(|number| open.run.booking(*number)))
            };
            Answer::Updated(Updated {
                overview: Some(overview(open.run.stock(), &open.head())),
                reseated: bookings(&moved.reseated),
                displaced: bookings(&moved.displaced),
            })
        });
        Ok(self.keep(key, open, &named, outcome, write.validate_only))
    }

    pub(super) fn replan(
        &mut self,
        key: RunKey,
        write: pb::Write,
        replan: pb::write::Replan,
    ) -> Result<pb::Answer, Malformed> {
        let named = write.run.unwrap_or_default();
        // An untouched run has nothing to change, and a late message must not undo a later import.
        let open =
            self.runs.get(key).filter(|open| open.timetable_version <= replan.timetable_version);
        let Some(open) = open else { return Ok(answer(Answer::Replanned(Replanned::default()))) };
        let plan = match self.plan_named(&named, write.plan)? {
            _ if replan.withdraw => None,
            None => return Ok(error(pb::ShardError::NeedPlan)),
            plan => plan,
        };
        let mut open = OpenRun {
            scheduled_hash: plan.as_ref().map_or(0, |plan| plan.hash),
            timetable_version: replan.timetable_version,
            ..open.clone()
        };
        let scheduled = plan.map(|plan| (plan.plan, Time(named.day_start)));
        let moved = match open.run.replan(scheduled, replan.allow_displacement, self.clock) {
            Ok(moved) => moved,
            Err(rejection) => return Ok(answer(rejected(rejection))),
        };
        let (reseated, displaced) = (moved.reseated.len() as u32, moved.displaced.len() as u32);
        let outcome = Answer::Replanned(Replanned { reseated, displaced });
        // An import has no use for the plans of thousands of runs.
        Ok(pb::Answer { plan: None, ..self.keep(key, open, &named, outcome, write.validate_only) })
    }

    /// Puts a reshaped copy in its run's place, unless it was only a trial.
    fn keep(
        &mut self,
        key: RunKey,
        mut open: OpenRun,
        named: &pb::RunRef,
        outcome: Answer,
        validate_only: bool,
    ) -> pb::Answer {
        let plan = open.run.stock().plan();
        if plan.to_wire().encoded_len() > PLAN_BYTES {
            return too_large();
        }
        open.plan_hash = HashedPlan::new(plan.clone()).hash;
        let answer = with_plan(answer(outcome), &open, named);
        if !validate_only {
            self.runs.reshape(key, open, self.clock);
        }
        answer
    }
}
