//! Giving a run a plan: its first, an operator's update, or a new timetable's.
//!
//! An update and a new timetable work on a copy of the run, which replaces it only if it is to be
//! kept. The copy shares the pages of bookings that it does not change.

use std::sync::Arc;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind as Answer, Replanned, Updated};
use railstock_stock::{BookingNumber, Change, Plan, Reason, Rejection, Run, Update};

use super::revision;
use crate::answer::{answer, error, overview, record, with_plan};
use crate::command::Reshape;
use crate::convert::{Malformed, ToWire};
use crate::head::{Head, Schedule};
use crate::named_run::{NamedRun, PlanRef};
use crate::plan::{HashedPlan, PLAN_BYTES};
use crate::state::{OwnedRun, RunTable};

/// A run with more history than this takes no update but of its state, or of a disruption.
const HISTORY_BYTES: usize = 16 << 20;

/// The plan that came with a write.
type Sent = Result<Option<HashedPlan>, Malformed>;
type NamedPlan = (PlanRef, Arc<Plan>);
/// The answer, and the run as it would then be, if it is to be replaced.
type Reshaped = (pb::Answer, Option<(Head, Run)>);

/// The plan that a write names: one that another run has, or else the one that came with it.
/// `None` if the sender must be asked for it.
pub(super) fn plan_named(
    table: &RunTable,
    named: &NamedRun,
    sent: Sent,
) -> Result<Option<NamedPlan>, Malformed> {
    let known = named.plan.and_then(|named| table.plans.get(named.hash));
    let plan = if known.is_some() { known } else { sent? };
    Ok(named.plan.zip(plan.map(|it| it.plan)))
}

/// A run as it is before its first write.
pub(super) fn untouched((PlanRef { hash, day_start }, plan): NamedPlan) -> (Head, Run) {
    let run = Run::new(plan, day_start);
    (Head::new(&run, hash, Schedule { plan_hash: Some(hash), version: 0 }), run)
}

pub(super) struct Reshaping<'a, 'b> {
    pub(super) run: &'a OwnedRun<'b>,
    pub(super) named: NamedRun,
    pub(super) plan: Result<Option<NamedPlan>, Malformed>,
    pub(super) validate_only: bool,
}

impl Reshaping<'_, '_> {
    pub(super) fn apply(self, change: Reshape) -> Result<Reshaped, Malformed> {
        let mut open = self.run.get().map(|(head, run)| (*head, run.clone()));
        open.iter_mut().for_each(|(_, copy)| copy.keep_versions(self.run.is_suspended));
        let (answer, mut kept) = match change {
            Reshape::Update(update, note) => self.update(open, *update, note),
            Reshape::Replan(replan) => self.replan(open, replan),
        }?;
        kept.iter_mut().for_each(|(_, copy)| copy.keep_versions(false));
        Ok((answer, kept))
    }

    fn update(
        self,
        open: Option<(Head, Run)>,
        update: Update,
        note: Option<pb::Note>,
    ) -> Result<Reshaped, Malformed> {
        let (table, version) = (self.run.table(), self.run.version);
        let (head, mut copy) = match (open, table.fence_error(&self.named)) {
            (Some(open), _) => open,
            (None, Some(error)) => return Ok((error, None)),
            // The timetable does not have the run either.
            _ if self.named.plan.is_none() => return Ok((error(pb::ShardError::Untouched), None)),
            _ if table.deleted.has(self.named.key) => {
                return Ok(reject(Reason::WrongState, "the run has arrived, and has been deleted"));
            }
            _ => match self.plan.clone()? {
                Some(plan) => untouched(plan),
                None => return Ok((error(pb::ShardError::NeedPlan), None)),
            },
        };
        copy.set_version(version);
        let (old, is_full) =
            (copy.stock().clone(), copy.history().revisions.bytes() > HISTORY_BYTES);
        // Whatever its history, a run can be stopped.
        let is_urgent =
            update.changes.iter().all(|it| matches!(it, Change::SetState(_)) || it.is_disruption());
        let outcome = copy.update(update, self.run.now, table.may_remember_refused_update(version));
        if let Ok(moved) = &outcome
            && copy.history().revision != head.revision
        {
            if is_full && !is_urgent {
                let why = format!("the run's history is over its limit of {HISTORY_BYTES} bytes");
                return Ok(reject(Reason::LimitExceeded, &why));
            }
            let revision = pb::Revision { note, ..revision::between(&old, copy.stock(), moved) };
            self.record(&mut copy, revision);
        }
        let outcome = outcome.map_or_else(rejected, |moved| {
            let bookings = |numbers: &[BookingNumber]| {
                numbers.iter().filter_map(|number| record(&copy, *number)).collect()
            };
            answer(Answer::Updated(Box::new(Updated {
                overview: Some(overview(&head.recounted(&copy), copy.stock())),
                reseated: bookings(&moved.reseated),
                displaced: bookings(&moved.displaced),
            })))
        });
        Ok(self.keep(copy, head.schedule, outcome))
    }

    fn replan(
        self,
        open: Option<(Head, Run)>,
        replan: pb::write::Replan,
    ) -> Result<Reshaped, Malformed> {
        // An untouched run has nothing to change, and a late message must not undo a later import.
        let (version, fence) = (replan.timetable_version, self.run.table().timetable_fence);
        let overtaken = version < fence;
        // The fence is the better judge, since a restore by the first release began the versions
        // again. But that release's routers do not raise it.
        let is_in_force =
            self.run.version.fences_timetables() && (version == fence || self.validate_only);
        let is_current = |(head, _): &(Head, Run)| {
            !overtaken && (is_in_force || head.schedule.version <= version)
        };
        let Some((head, mut copy)) = open.filter(is_current) else {
            let nothing = Replanned { overtaken, ..Replanned::default() };
            return Ok((answer(Answer::Replanned(nothing)), None));
        };
        let plan = match self.plan.clone()? {
            _ if replan.withdraw => None,
            None => return Ok((error(pb::ShardError::NeedPlan), None)),
            plan => plan,
        };
        let schedule = Schedule { plan_hash: plan.as_ref().map(|(it, _)| it.hash), version };
        let plan = plan.map(|(it, plan)| (plan, it.day_start));
        copy.set_version(self.run.version);
        let old = copy.stock().clone();
        let moved = match copy.replan(plan, replan.allow_displacement, self.run.now) {
            Ok(moved) => moved,
            Err(rejection) => return Ok((rejected(rejection), None)),
        };
        if copy.history().revision != head.revision {
            let revision = revision::between(&old, copy.stock(), &moved);
            self.record(
                &mut copy,
                pb::Revision { note: replan.note, by_timetable: true, ..revision },
            );
        }
        let (reseated, displaced) = (moved.reseated.len() as u32, moved.displaced.len() as u32);
        let outcome = answer(Answer::Replanned(Replanned { reseated, displaced, overtaken }));
        let (answer, kept) = self.keep(copy, schedule, outcome);
        // An import has no use for the plans of thousands of runs.
        Ok((pb::Answer { plan: None, ..answer }, kept))
    }

    fn record(&self, copy: &mut Run, revision: pb::Revision) {
        if self.run.version.keeps_history() {
            let (number, time) = (copy.history().revision, self.run.now.0);
            copy.record_revision(pb::Revision { number, time, ..revision }.encode_to_vec().into());
        }
    }

    fn keep(&self, copy: Run, schedule: Schedule, outcome: pb::Answer) -> Reshaped {
        let plan = copy.stock().plan();
        if plan.to_wire().encoded_len() > PLAN_BYTES {
            let why = format!("the run's stops, cars and rules would be over {PLAN_BYTES} bytes");
            return reject(Reason::LimitExceeded, &why);
        }
        let head = Head::new(&copy, HashedPlan::new(plan.clone()).hash, schedule);
        (with_plan(outcome, &head, copy.stock(), &self.named), Some((head, copy)))
    }
}

fn rejected(Rejection { reason, message, change }: Rejection) -> pb::Answer {
    let change = change.map(|position| position as u32);
    answer(Answer::Rejection(pb::answer::Rejection { reason: reason.to_wire(), message, change }))
}

fn reject(reason: Reason, message: &str) -> Reshaped {
    (rejected(Rejection { reason, message: message.to_owned(), change: None }), None)
}
