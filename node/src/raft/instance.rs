//! A running Raft, and its settings.

use std::time::Duration;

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

/// A call on a new connection takes this many round trips, with TCP's and TLS's handshakes.
pub(crate) const TRIPS_PER_CALL: u32 = 4;

pub(crate) fn config(round_trip: Duration) -> Result<Config, ConfigError> {
    // openraft times a heartbeat out at its interval, and ReadIndex rides on heartbeats.
    let heartbeat_interval = 100 + round_trip.as_millis() as u64 * 3 / 2;
    Config {
        heartbeat_interval,
        // A follower waits the longer of these, then a random time between them. If the leader's
        // process is gone, `tasks::election` spares it the second wait.
        election_timeout_min: 3 * heartbeat_interval,
        election_timeout_max: 5 * heartbeat_interval,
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
