//! A read or a write on its way, and its reply.
//!
//! Both stay encoded while they wait. Decoded, a batch is thousands of small allocations that have
//! left the processor's cache by the time that they are used.

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{self as pb, read, write};
use railstock_shard::convert::{FromWire, Malformed, ToWire};
use railstock_shard::{HashedPlan, NamedRun};
use railstock_stock::Time;
use railstock_timetable::RunKey;

use crate::failure::{Failure, Outcome};
use crate::view::Planned;

/// The answer about a run that nobody has written to, whose plan says all there is to know.
pub(crate) const UNTOUCHED: Kind = Kind::Error(pb::ShardError::Untouched as i32);

/// Each kind has a lane of its own, so that a rush of reads cannot hold up a sale, nor a rush of
/// sales the confirmation of a paid hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    Reads,
    Sales,
    Amendments,
}

impl Traffic {
    pub(crate) const ALL: [Traffic; 3] = [Traffic::Reads, Traffic::Sales, Traffic::Amendments];

    /// Its label in metrics.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Traffic::Reads => "reads",
            Traffic::Sales => "sales",
            Traffic::Amendments => "amendments",
        }
    }
}

/// A read or a write that does not yet name its run.
pub(crate) trait Operation {
    fn encode_for(self, run: pb::RunRef) -> (Traffic, Vec<u8>);
}

impl Operation for read::Kind {
    fn encode_for(self, run: pb::RunRef) -> (Traffic, Vec<u8>) {
        (Traffic::Reads, pb::Read { run: Some(run), kind: Some(self) }.encode_to_vec())
    }
}

impl Operation for write::Kind {
    fn encode_for(self, run: pb::RunRef) -> (Traffic, Vec<u8>) {
        pb::Write { kind: Some(self), ..Default::default() }.encode_for(run)
    }
}

impl Operation for pb::Write {
    fn encode_for(mut self, run: pb::RunRef) -> (Traffic, Vec<u8>) {
        self.run = Some(run);
        let is_sale = matches!(self.kind, Some(write::Kind::Book(_)));
        (if is_sale { Traffic::Sales } else { Traffic::Amendments }, self.encode_to_vec())
    }
}

pub(crate) struct Task {
    pub(super) run: RunKey,
    pub(super) on: Option<Planned>,
    pub(super) traffic: Traffic,
    pub(super) operation: Vec<u8>,
}

impl Task {
    /// `on` has the plan that the router believes the run to have, if it knows of one. The task
    /// names that plan by its hash, and the plan itself is sent only if the shard asks for it.
    pub(crate) fn new(run: RunKey, on: Option<Planned>, operation: impl Operation) -> Task {
        let named = NamedRun::new(run, on.as_ref().map(Planned::plan_ref));
        let (traffic, operation) = operation.encode_for(named.to_wire());
        Task { run, on, traffic, operation }
    }
}

pub(crate) struct Reply {
    pub(super) answer: Bytes,
    /// The shard did nothing, because the run is open with another plan than the task named.
    pub(super) has_other_plan: bool,
    /// The shard's clock.
    pub(crate) now: Time,
}

/// A reply, decoded.
pub(crate) struct Answer {
    /// The run with its true plan. It is `None` if the run is neither open nor in the timetable.
    pub(crate) on: Option<Planned>,
    pub(crate) kind: Kind,
    pub(crate) now: Time,
}

impl Reply {
    /// For a caller that knows the run's plan.
    pub(crate) fn kind(&self) -> Outcome<Kind> {
        self.decode()?.kind.ok_or_else(Failure::unexpected_answer)
    }

    /// `on` is the run as the task named it, which stands unless the shard returned another plan.
    pub(crate) fn answer(&self, run: RunKey, mut on: Option<Planned>) -> Outcome<Answer> {
        let pb::Answer { plan, kind, .. } = self.decode()?;
        if let Some(pb::DatedPlan { plan, day_start }) = plan {
            let (plan, day_start) = (HashedPlan::from_field(plan)?, Time(day_start));
            on = Some(Planned { run, plan, day_start });
        }
        Ok(Answer { on, kind: kind.ok_or_else(Failure::unexpected_answer)?, now: self.now })
    }

    fn decode(&self) -> Result<pb::Answer, Malformed> {
        Ok(pb::Answer::decode(&*self.answer)?)
    }
}
