//! What a node does unasked. Each duty is a loop that looks at how things stand and takes the next
//! step, so a crash or a change of leader needs no recovery of its own.

mod catalog;
mod greeting;
mod handover;
mod health;
mod membership;
mod memory;
mod outbox;
mod rebalancing;
mod retention;
mod timers;
mod trimming;
mod upgrade;

use std::convert::Infallible;
use std::io;
use std::time::{Duration, Instant};

use railstock_net::CallError;

use crate::replica::Replica;

/// How often a leader looks at each of its duties, if nothing prompts it sooner.
const PERIOD: Duration = Duration::from_millis(50);

/// Returns only if the disk fails.
pub(crate) async fn perform(replica: &Replica) -> io::Result<Infallible> {
    let never = tokio::select! {
        failure = catalog::keep(replica) => return failure,
        failure = memory::tend(replica) => return failure,
        failure = trimming::sweep(replica) => return failure,
        never = replica.cluster.follow_catalog() => never,
        never = catalog::publish(replica) => never,
        never = greeting::run(replica) => never,
        never = health::watch(replica) => never,
        never = trimming::run(replica) => never,
        never = lead(replica) => never,
    };
    Ok(never)
}

/// Performs a leader's duties whenever this node leads, and drops them when it stops.
async fn lead(replica: &Replica) -> Infallible {
    loop {
        until(|| replica.raft.is_leader()).await;
        let since = Instant::now();
        let mut pause = None;
        tokio::select! {
            () = until(|| !replica.raft.is_leader()) => {}
            () = repeat(replica, "timers", || timers::tick(replica)) => {}
            () = repeat(replica, "retention", || retention::step(replica)) => {}
            () = outbox::run(replica) => {}
            () = upgrade::run(replica) => {}
            () = repeat(replica, "fitness", || health::step_aside_if_unfit(replica)) => {}
            () = repeat(replica, "membership", || membership::reconcile(replica, since)) => {}
            () = repeat(replica, "report", || membership::report(replica)) => {}
            () = repeat(replica, "hand-over", || handover::step(replica)) => {}
            () = repeat(replica, "rebalancing", || rebalancing::step(replica)) => {}
            () = async { loop {
                timers::end_long_pause(replica, &mut pause).await.ok();
                tokio::time::sleep(PERIOD).await;
            } } => {}
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(PERIOD / 2).await;
    }
}

async fn repeat<F>(replica: &Replica, duty: &str, step: impl Fn() -> F)
where
    F: Future<Output = Result<(), CallError>>,
{
    let mut reshaped = replica.machine.watch_shape();
    loop {
        if let Err(status) = step().await {
            tracing::debug!(duty, cause = status.to_string(), "will try again");
            tokio::time::sleep(PERIOD).await;
        }
        // Not for what the step itself did, or one that cannot get on would spin.
        reshaped.mark_unchanged();
        tokio::time::timeout(PERIOD, reshaped.changed()).await.ok();
    }
}
