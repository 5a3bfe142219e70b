//! A follower stands for election early if its leader cannot be reached at all.
//!
//! Raft waits out the leader's lease, and then a random time. That second wait protects a leader
//! that is only slow. This asks for a pre-vote, which no node grants while the lease lasts.

use std::convert::Infallible;
use std::time::Duration;

use crate::liveness::Heard;
use crate::raft::TRIPS_PER_CALL;
use crate::replica::Replica;

const SHORTEST_PAUSE_MILLIS: u64 = 50;

pub(super) async fn hasten(replica: &Replica) -> Infallible {
    loop {
        let pause = SHORTEST_PAUSE_MILLIS + replica.env.random() % SHORTEST_PAUSE_MILLIS;
        let answers = TRIPS_PER_CALL * replica.config.round_trip;
        tokio::time::sleep(Duration::from_millis(pause) + answers).await;
        // Each request cancels the last, so after a while it leaves a slow election to Raft.
        let has_just_gone = |leader: &Heard| leader.is_unreachable && leader.is_live();
        if replica.metrics().current_leader.is_some_and(|id| replica.liveness.is(id, has_just_gone))
        {
            replica.raft.trigger().elect(true).await.ok();
        }
    }
}
