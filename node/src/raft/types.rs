//! The types that openraft is built with.

use std::fmt;

use bytes::Bytes;
use openraft::BasicNode;
use openraft::type_config::alias;
use railstock_proto::internal as pb;
use railstock_stock::Time;
use railstock_store::CheckpointWriter;

use crate::state::Image;

/// A snapshot's records.
pub(crate) enum Transfer {
    Outgoing(Image),
    /// The records went to the disk as they came.
    Arrived(Box<CheckpointWriter>),
}

/// An encoded command, with the leader's time.
#[derive(Clone, PartialEq)]
pub(crate) struct Stamped {
    pub(crate) time: Time,
    pub(crate) command: Bytes,
}

impl Stamped {
    /// It leaves the shard's time as it is.
    pub(crate) const NO_TIME: Time = Time(0);
}

impl fmt::Display for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.command.len())
    }
}

/// A command has passenger ids, which must not reach a log.
impl fmt::Debug for Stamped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

openraft::declare_raft_types!(pub(crate) Types: D = Stamped, R = pb::Outcome);

pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
pub(crate) type Membership = openraft::Membership<u64, BasicNode>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, Transfer>;

pub(crate) fn index(id: Option<LogId>) -> Option<u64> {
    id.map(|id| id.index)
}
