//! openraft, set up for a shard. Its types stay in memory: `wire` turns them into ours.

mod network;
mod service;
pub(crate) mod wire;

use std::fmt;

use bytes::Bytes;
use openraft::type_config::alias;
use openraft::{BasicNode, Config, SnapshotPolicy};
use railstock_proto::internal as pb;

pub(crate) use self::network::Network;
pub(crate) use self::service::RaftService;
use crate::storage::{Machine, Transfer};

/// An encoded command, with the leader's time.
#[derive(Clone, PartialEq)]
pub(crate) struct Stamped {
    pub(crate) time: i64,
    pub(crate) command: Bytes,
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

pub(crate) type Raft = openraft::Raft<Types, Machine>;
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

pub(crate) fn config() -> Config {
    Config {
        heartbeat_interval: 100,
        // A follower waits the longer of these, then a random time between them: about a second.
        election_timeout_min: 300,
        election_timeout_max: 500,
        enable_pre_vote: Some(true),
        // The state is behind after a restart, so a node must be elected before it leads again.
        enable_leader_restore: Some(false),
        // openraft counts entries. We checkpoint and trim by bytes, in `duties`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        backoff: "50ms ..200ms".into(),
        ..Config::default()
    }
}
