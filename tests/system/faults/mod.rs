//! Faults aimed at one moment each, which the harness's random schedule would rarely hit.

mod backups;
mod clocks;
mod founding;
#[cfg(debug_assertions)]
mod handover;
mod intake;
#[cfg(debug_assertions)]
mod jobs;
#[cfg(debug_assertions)]
mod journeys;
mod leaders;
mod members;
mod overload;
mod rescue;
mod stale_counts;
mod storage;
mod streams;

use std::time::Duration;

use railstock_proto::v1::Ride;
use tonic::{Code, Status};

use crate::harness::Load;
use crate::support::railway::Day;
use crate::support::*;

/// Long enough for a sound shard to answer, on a busy machine.
const BRIEF: Duration = Duration::from_secs(1);

const GREETING_PERIOD: Duration = Duration::from_millis(300);

/// G1 on enough days that every shard has some.
fn rides() -> Vec<Ride> {
    (2..26).map(|day| Day::from_today(day).ride("G1", "NOR", "SEA")).collect()
}

/// A request with a short deadline, for a call that is expected to get no answer.
fn briefly<T>(message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.set_timeout(BRIEF);
    request
}

#[track_caller]
fn assert_unanswered<T: std::fmt::Debug>(outcome: Result<T, Status>) {
    let code = outcome.unwrap_err().code();
    assert!([Code::Unavailable, Code::Cancelled].contains(&code), "{code:?}");
}

/// Restarts some nodes with a setting.
fn restart_with(bed: &mut Testbed, nodes: &[Id], name: &str, value: &str) {
    bed.kill(nodes);
    bed.set_env(nodes, name, value);
    bed.start_all();
}

/// Stops the leader while `node` is the only one that it can hand over to. For shards of three.
async fn make_leader(bed: &mut Testbed, shard: &str, node: Id) {
    loop {
        bed.recover().await;
        let leader = bed.leader(shard).await;
        if leader == node {
            return;
        }
        let third: Vec<_> =
            bed.replicas(shard).into_iter().filter(|id| ![node, leader].contains(id)).collect();
        bed.kill(&third);
        tokio::time::sleep(GREETING_PERIOD).await;
        bed.terminate(leader);
        bed.start(leader);
        bed.start(third[0]);
    }
}

async fn follower(bed: &Testbed, shard: &str) -> Id {
    let leader = bed.leader(shard).await;
    bed.replicas(shard).into_iter().find(|node| *node != leader).unwrap()
}

/// Waits until the verdict of `cluster status` has these words, and returns that status.
async fn status_saying(bed: &Testbed, words: &str) -> serde_json::Value {
    eventually(&format!("the status says {words:?}"), async || {
        let status = bed.command(&["cluster", "status", "--json"]).json();
        status["verdict"].as_str()?.contains(words).then_some(status)
    })
    .await
}

/// Waits for calm, and checks everything that the load was told.
async fn judge(bed: &Testbed, load: Load) {
    bed.settle().await;
    load.finish(bed).await.assert_sound();
    bed.check();
}

/// Waits for a node to reach the crash point that it was given, and takes the fault away.
#[cfg(debug_assertions)]
fn await_crash(bed: &mut Testbed, node: Id) {
    assert_eq!(bed.await_exit(node).code(), Some(137), "{}", bed.name(node));
    bed.set_env(&[node], "RAILSTOCK_FAULT", "");
}

/// Gives the shard a leader that crashes at `step`.
#[cfg(debug_assertions)]
async fn arm_leader(bed: &mut Testbed, shard: &str, step: &str) -> Id {
    let node = follower(bed, shard).await;
    restart_with(bed, &[node], "RAILSTOCK_FAULT", step);
    make_leader(bed, shard, node).await;
    node
}
