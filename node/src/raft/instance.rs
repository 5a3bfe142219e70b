//! A running Raft, and its settings.

use openraft::async_runtime::WatchReceiver;
use openraft::{Config, ConfigError, SnapshotPolicy};

use super::machine::Machine;
use super::types::Types;

pub(crate) type Raft = openraft::Raft<Types, Machine>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;

/// Gives a copy, since holding openraft's guard can deadlock it.
pub(crate) fn metrics(raft: &Raft) -> Metrics {
    raft.metrics().borrow_watched().clone()
}

pub(crate) fn config() -> Result<Config, ConfigError> {
    Config {
        heartbeat_interval: 100,
        // A follower waits the longer of these, then a random time between them: about a second.
        // If the leader's process is gone, `tasks::election` spares it the second wait.
        election_timeout_min: 300,
        election_timeout_max: 500,
        enable_pre_vote: Some(true),
        // A follower may be started from an old copy of its folder, and must then be sent the rest.
        allow_log_reversion: Some(true),
        // The state is behind after a restart, so a node must be elected before it leads again.
        enable_leader_restore: Some(false),
        // openraft counts entries. We checkpoint and trim by bytes, in `tasks`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        backoff: "50ms ..200ms".into(),
        ..Config::default()
    }
    .validate()
}
