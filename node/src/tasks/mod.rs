//! What a node does unasked. Each task is a loop that looks at how things stand and takes the next
//! step, so a crash or a change of leader needs no recovery of its own.

mod catalog;
mod election;
mod fence;
mod health;
mod heartbeat;
mod indexing;
mod jobs;
mod membership;
mod memory;
mod moves;
mod outbox;
mod rebalancing;
mod retention;
mod timers;
mod trimming;
mod upgrade;

use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use railstock_net::CallError;
use tokio::time::Instant;

use crate::replica::Replica;

/// How often a leader looks at each of its tasks, if nothing prompts it sooner.
const PERIOD: Duration = Duration::from_millis(50);

/// Returns only if the disk fails, or the node must not run.
pub(crate) async fn run(replica: &Replica) -> io::Result<Infallible> {
    let never = tokio::select! {
        failure = catalog::keep(replica) => return failure,
        failure = memory::tend(replica) => return failure,
        failure = indexing::run(replica) => return failure,
        failure = trimming::sweep(replica) => return failure,
        failure = heartbeat::run(replica) => return failure,
        never = replica.cluster.follow_catalog() => never,
        never = catalog::publish(replica) => never,
        never = election::hasten(replica) => never,
        never = health::age_log(replica) => never,
        never = health::watch(replica) => never,
        never = trimming::run(replica) => never,
        never = lead(replica) => never,
    };
    Ok(never)
}

/// Runs a leader's tasks whenever this node leads, and drops them when it stops.
async fn lead(replica: &Replica) -> Infallible {
    loop {
        until(|| replica.raft.is_leader() && replica.eligibility.has_greeted.load(Relaxed)).await;
        let since = Instant::now();
        tokio::select! {
            () = until(|| !replica.raft.is_leader()) => {}
            () = jobs::run(replica) => {}
            () = outbox::run(replica) => {}
            () = upgrade::run(replica) => {}
            () = repeat(replica, "timers", || timers::tick(replica)) => {}
            () = repeat(replica, "pause", || timers::end_long_pause(replica)) => {}
            () = repeat(replica, "fence", || fence::step(replica)) => {}
            () = repeat(replica, "retention", || retention::step(replica)) => {}
            () = repeat(replica, "eligibility", || health::step_aside_if_ineligible(replica)) => {}
            () = repeat(replica, "membership", || membership::reconcile(replica, since)) => {}
            () = repeat(replica, "report", || membership::report(replica)) => {}
            () = repeat(replica, "move", || moves::step(replica)) => {}
            () = repeat(replica, "rebalancing", || rebalancing::step(replica)) => {}
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(PERIOD / 2).await;
    }
}

async fn repeat<F>(replica: &Replica, task: &str, step: impl Fn() -> F)
where
    F: Future<Output = Result<(), CallError>>,
{
    let mut commands = replica.machine.watch_commands();
    loop {
        if let Err(error) = step().await {
            tracing::debug!(task, cause = error.to_string(), "will try again");
            tokio::time::sleep(PERIOD).await;
        }
        // The step's own commands must not prompt it, or one that cannot get on would spin.
        commands.mark_unchanged();
        tokio::time::timeout(PERIOD, commands.changed()).await.ok();
    }
}
