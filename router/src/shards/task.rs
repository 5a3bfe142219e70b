//! A read or a write on its way, and its reply.
//!
//! Both stay encoded while they wait. Decoded, a batch is thousands of small allocations that have
//! left the processor's cache by the time that they are used.

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::ShardError;
use railstock_proto::internal::answer::Kind;
use railstock_shard::HashedPlan;
use railstock_shard::convert::Malformed;
use railstock_stock::Time;
use railstock_timetable::RunKey;

use crate::failure::Outcome;

/// Each has a lane of its own, so that a rush of reads cannot hold up a sale, nor a rush of sales
/// the confirmation of a paid hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    Reads,
    Sales,
    Amendments,
}

impl Traffic {
    pub(crate) const ALL: [Traffic; 3] = [Traffic::Reads, Traffic::Sales, Traffic::Amendments];
}

/// A read or a write.
pub(crate) trait Operation: Message {
    fn traffic(&self) -> Traffic;
}

impl Operation for pb::Read {
    fn traffic(&self) -> Traffic {
        Traffic::Reads
    }
}

impl Operation for pb::Write {
    fn traffic(&self) -> Traffic {
        match self.kind {
            Some(pb::write::Kind::Book(_)) => Traffic::Sales,
            _ => Traffic::Amendments,
        }
    }
}

pub(crate) struct Task {
    pub(super) run: RunKey,
    /// The plan to send if the shard does not have it.
    pub(super) plan: Option<HashedPlan>,
    pub(super) traffic: Traffic,
    pub(super) operation: Vec<u8>,
}

impl Task {
    pub(crate) fn new(run: RunKey, plan: Option<HashedPlan>, operation: &impl Operation) -> Task {
        Task { run, plan, traffic: operation.traffic(), operation: operation.encode_to_vec() }
    }
}

pub(crate) struct Reply {
    pub(super) answer: Bytes,
    pub(crate) error: ShardError,
    /// The shard's clock.
    pub(crate) now: Time,
}

impl Reply {
    pub(crate) fn answer(&self) -> Outcome<pb::Answer> {
        Ok(pb::Answer::decode(&*self.answer).map_err(Malformed::from)?)
    }
}

pub(crate) fn is_error(answer: &pb::Answer, error: ShardError) -> bool {
    answer.kind == Some(Kind::Error(error.into()))
}
