//! A read or a write on its way, and its reply.
//!
//! Both stay encoded while they wait. Decoded, a batch is thousands of small allocations that have
//! left the processor's cache by the time that they are used.

use std::num::NonZeroU64;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{self as pb, read, write};
use railstock_shard::convert::{FromWire, Malformed, ToWire};
use railstock_shard::{HashedPlan, NamedRun, ShardId};
use railstock_stock::{Booking, Name, Request, Time};
use railstock_timetable::RunKey;
use railstock_wire::{Fields, Record};

use crate::failure::{Failure, Outcome};
use crate::view::{Planned, View};

/// The field of a write that has a request, and about that request's size.
const BOOK_FIELD: u32 = 4;
const REQUEST_BYTES: usize = 96;

/// The answer about a run that nobody has written to, whose plan says all there is to know.
pub(crate) const UNTOUCHED: Kind = Kind::Error(pb::ShardError::Untouched as i32);

/// Each kind has a lane of its own, so that a rush of reads cannot hold up a sale, nor a rush of
/// sales or a slow import the confirmation of a paid hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    Reads,
    Sales,
    Amendments,
    /// Changes to runs' plans.
    Plans,
}

impl Traffic {
    pub(crate) const ALL: [Traffic; 4] =
        [Traffic::Reads, Traffic::Sales, Traffic::Amendments, Traffic::Plans];

    /// Its label in metrics.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Traffic::Reads => "reads",
            Traffic::Sales => "sales",
            Traffic::Amendments => "amendments",
            Traffic::Plans => "plans",
        }
    }
}

/// A read or a write that does not yet name its run.
pub(crate) trait Operation {
    fn encoded(self) -> (Traffic, Vec<u8>);

    /// Whether a node of the first release would drop a part of it.
    fn has_new_fields(&self) -> bool {
        false
    }

    /// About how many sales or counts its shard could do in the same time.
    fn weight(&self) -> usize {
        1
    }
}

impl Operation for read::Kind {
    fn encoded(self) -> (Traffic, Vec<u8>) {
        pb::Read { kind: Some(self), ..Default::default() }.encoded()
    }

    fn has_new_fields(&self) -> bool {
        matches!(self, read::Kind::Revisions(_) | read::Kind::Demand(_) | read::Kind::Find(_))
    }

    fn weight(&self) -> usize {
        match self {
            read::Kind::Bookings(page) if page.request_id.is_empty() => {
                1 + page.limit as usize / 10
            }
            read::Kind::Revisions(_) | read::Kind::Find(_) => 100,
            read::Kind::Demand(_) => 1_000,
            _ => 1,
        }
    }
}

impl Operation for pb::Read {
    fn encoded(self) -> (Traffic, Vec<u8>) {
        (Traffic::Reads, self.encode_to_vec())
    }

    /// No rule names a product before version 2, so a node that drops those counts alike for all.
    fn has_new_fields(&self) -> bool {
        !self.seller.is_empty() || self.kind.as_ref().is_some_and(Operation::has_new_fields)
    }

    fn weight(&self) -> usize {
        self.kind.as_ref().map_or(1, Operation::weight)
    }
}

impl Operation for Request {
    fn encoded(self) -> (Traffic, Vec<u8>) {
        let mut write = Fields::with_capacity(REQUEST_BYTES);
        write.field(BOOK_FIELD, &self);
        (if self.has_priority { Traffic::Amendments } else { Traffic::Sales }, write.0)
    }

    fn has_new_fields(&self) -> bool {
        Request::has_new_fields(self)
    }
}

impl Operation for write::Kind {
    fn encoded(self) -> (Traffic, Vec<u8>) {
        pb::Write { kind: Some(self), ..Default::default() }.encoded()
    }

    fn has_new_fields(&self) -> bool {
        use write::Kind::{CancelWait, Claim, DropClaim, MarkConnection, UpdateTickets};
        matches!(
            self,
            CancelWait(_) | UpdateTickets(_) | MarkConnection(_) | Claim(_) | DropClaim(_)
        )
    }
}

impl Operation for pb::Write {
    fn encoded(self) -> (Traffic, Vec<u8>) {
        let traffic = match self.kind {
            Some(write::Kind::Update(_) | write::Kind::Replan(_) | write::Kind::Replay(_)) => {
                Traffic::Plans
            }
            Some(write::Kind::Claim(_)) => Traffic::Sales,
            _ => Traffic::Amendments,
        };
        (traffic, self.encode_to_vec())
    }
}

pub(crate) struct Task {
    pub(super) run: RunKey,
    /// The plan that the router believes the run to have, if it knows of one. The task names that
    /// plan by its hash, and the plan itself is sent only if the shard asks for it.
    pub(super) on: Option<Planned>,
    pub(super) timetable_version: u64,
    pub(super) traffic: Traffic,
    pub(super) operation: Vec<u8>,
    /// The shard finds only its bookings, and counts for it. It is empty for a caller that is none.
    pub(super) seller: Name,
    /// If so, it is refused until the cluster has version 2.
    pub(super) has_new_fields: bool,
    pub(super) weight: usize,
}

impl Task {
    pub(crate) fn new(view: &View, run: RunKey, operation: impl Operation) -> Task {
        Task::on(view, run, view.run(run), operation)
    }

    pub(super) fn on(
        view: &View,
        run: RunKey,
        on: Option<Planned>,
        operation: impl Operation,
    ) -> Task {
        let (has_new_fields, weight) = (operation.has_new_fields(), operation.weight());
        let (traffic, operation) = operation.encoded();
        let (timetable_version, seller) = (view.file.version, Name::default());
        Task { run, on, timetable_version, traffic, operation, seller, has_new_fields, weight }
    }

    pub(crate) fn of_seller(self, seller: &Name) -> Task {
        Task {
            seller: seller.clone(),
            has_new_fields: self.has_new_fields || !seller.is_empty(),
            ..self
        }
    }

    /// The same by a later timetable.
    pub(super) fn by(self, view: &View) -> Task {
        Task { on: view.run(self.run), timetable_version: view.file.version, ..self }
    }

    pub(super) fn named(&self) -> pb::RunRef {
        let named = NamedRun::new(self.run, self.on.as_ref().map(Planned::plan_ref));
        NamedRun { timetable_version: NonZeroU64::new(self.timetable_version), ..named }.to_wire()
    }
}

/// An entry of a shard's log.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) shard: ShardId,
    pub(crate) index: u64,
}

pub(crate) struct Reply {
    pub(super) answer: Bytes,
    /// The shard did nothing, because the run is open with another plan than the task named.
    pub(super) has_other_plan: bool,
    /// The shard did nothing, because this later timetable is in force.
    pub(super) needs_timetable: Option<u64>,
    /// The shard's clock.
    pub(crate) now: Time,
    pub(super) position: Option<Position>,
}

/// A reply, decoded.
pub(crate) struct Answer {
    /// The run with its true plan. It is `None` if the run is neither open nor in the timetable.
    pub(crate) on: Option<Planned>,
    pub(crate) kind: Kind,
    pub(crate) now: Time,
    /// For a read, the last log entry that it reflects.
    pub(crate) position: Option<Position>,
}

impl Reply {
    /// For a caller that knows the run's plan.
    pub(crate) fn kind(&self) -> Outcome<Kind> {
        self.decode()?.kind.ok_or_else(Failure::unexpected_answer)
    }

    /// `on` is the run as the task named it, which stands unless the shard returned another plan.
    pub(crate) fn answer(&self, run: RunKey, mut on: Option<Planned>) -> Outcome<Answer> {
        let pb::Answer { plan, kind, .. } = self.decode()?;
        if let Some(pb::DatedPlan { plan, day_start }) = plan.map(|it| *it) {
            on = Some(Planned::new(run, HashedPlan::from_field(plan)?, Time(day_start)));
        }
        let kind = kind.ok_or_else(Failure::unexpected_answer)?;
        Ok(Answer { on, kind, now: self.now, position: self.position })
    }

    fn decode(&self) -> Result<pb::Answer, Malformed> {
        Ok(pb::Answer::decode(self.answer.clone())?)
    }
}

/// Reads a booking's record, from an answer or the feed.
pub(crate) fn read_booking(record: &[u8]) -> Result<Booking, Malformed> {
    Ok(Booking::read(record)?)
}
