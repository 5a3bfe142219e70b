//! The fault harness: clients that retry, on a cluster that is being broken, and a check of
//! everything that they were told. `docs/testing.md` says how to run it and read its evidence.
//!
//! | Part | Files |
//! |---|---|
//! | Faults | `schedule` draws them from a seed, and `nemesis` plays them |
//! | Clients | `load` runs them, `workload` and `operator` pick operations, `client` retries, `calls` and `wire` speak gRPC |
//! | Checks | `verdict` puts each `history` through the `checker`, with its `model`, and the `audit` |
//! | What both checks know | A run's `setup`, and the `vacancy` that its bookings leave |
//! | Journeys and changes of ticket | `travel` has clients and an audit of its own |
//! | The feed | `feed` follows it over all runs |
//!
//! To add an operation, give it a variant in `history`, a call in `calls`, a rule in `model` and a
//! share in `workload`. The checker needs it to be idempotent.

mod audit;
mod calls;
mod checker;
mod client;
mod feed;
mod figures;
mod history;
mod links;
mod load;
mod model;
mod nemesis;
mod operator;
#[cfg(debug_assertions)]
mod planted;
mod schedule;
mod setup;
mod target;
mod tests;
mod travel;
mod vacancy;
mod verdict;
mod wire;
mod workload;

use std::env;
use std::time::{Duration, Instant};

use railstock_proto::v1::CheckClusterRequest;
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;

use self::feed::{Figures, Follower};
pub(crate) use self::load::{Load, Traffic};
use self::nemesis::Aftermath;
use self::schedule::{Change, FOUNDERS, REPLICAS, Schedule};
pub(crate) use self::target::Target;
use self::travel::{Demand, Travel};
use crate::support::{PATIENCE, Testbed};

/// A trial that has not met its goals by then has all but stopped selling.
const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);
const BREACHES_REPORTED: usize = 4;

#[tokio::test(flavor = "multi_thread")]
async fn short_trial() {
    // The same faults each time, so that a failure says something about the change.
    let seed = setting("HARNESS_SEED").unwrap_or(114_797_357);
    let demand = Demand { seed, busy_tours: 4, abandons_orders: false };
    trial(Traffic { seed, ..Traffic::LIGHT }, demand, 8, 2_000).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes, and wants a release build"]
async fn long_trial() {
    let busy_runs = setting("HARNESS_BUSY_RUNS").unwrap_or(128);
    let seed = setting("HARNESS_SEED").unwrap_or_else(|| rand::random::<u32>().into());
    let traffic = Traffic { seed, busy_runs, brief_holds: true };
    let demand = Demand { seed, busy_tours: busy_runs.div_ceil(8), abandons_orders: true };
    trial(traffic, demand, 200, 1_000_000).await;
}

/// Every kind of client at once: sales, journeys and the feed.
pub(crate) struct Clients {
    pub(crate) load: Load,
    travel: Travel,
    follower: Follower,
}

impl Clients {
    pub(crate) async fn light(bed: &Testbed) -> Clients {
        Clients::beside(bed, Traffic::LIGHT).await
    }

    /// This traffic, with journeys in proportion.
    pub(crate) async fn beside(bed: &impl Target, traffic: Traffic) -> Clients {
        let busy_tours = traffic.busy_runs.div_ceil(8);
        let demand = Demand { seed: traffic.seed, busy_tours, abandons_orders: false };
        Clients::start(bed, traffic, demand).await
    }

    /// Returns once they have had some answers.
    async fn start(bed: &impl Target, traffic: Traffic, demand: Demand) -> Clients {
        let follower = Follower::start(bed.apis(), bed.likeness()).await;
        let load = Load::start(bed, traffic);
        let travel = Travel::start(bed, demand, load.epoch());
        follower.cover(load.runs());
        follower.cover(travel.runs());
        load.progress().await;
        travel.await_calls(1).await;
        Clients { load, travel, follower }
    }

    /// Waits until there have been enough calls for some parts of journeys to have been changed.
    pub(crate) async fn change_tickets(&self) {
        self.travel.await_calls(400).await;
    }

    /// Stops them, and checks all that they were told by a cluster that has all its nodes.
    /// Returns the outcome of each operation.
    pub(crate) async fn assert_sound(self, bed: &impl Target) -> Vec<String> {
        let (tours, verdict) = tokio::join!(self.travel.stop(), self.load.finish(bed));
        verdict.assert_sound();
        assert_no_breach(&tours.breaches(bed, PATIENCE).await);
        assert_no_breach(&self.follower.breaches(PATIENCE).await);
        assert_eq!(self.follower.figures().expiries, 0, "a cursor expired");
        let mut cluster = ClusterServiceClient::new(bed.apis()[0].channel.clone());
        let checked = cluster.check_cluster(CheckClusterRequest {}).await.unwrap();
        assert_no_breach(&checked.into_inner().problems);
        verdict.events().map(|it| figures::outcome(it).to_owned()).chain(tours.outcomes()).collect()
    }
}

/// Plays rounds under load until there have been at least this many faults and operations.
async fn trial(traffic: Traffic, demand: Demand, faults: usize, operations: usize) {
    let faults = setting("HARNESS_FAULTS").unwrap_or(faults);
    let operations = setting("HARNESS_OPERATIONS").unwrap_or(operations);
    println!("seed: {}", traffic.seed);
    let began = Instant::now();
    let mut bed = Testbed::selling(&FOUNDERS.map(|shard| (shard, REPLICAS))).await;
    let Clients { load, travel, follower } = Clients::start(&bed, traffic, demand).await;

    let (mut played, mut backups, mut struck) = (Vec::new(), Vec::new(), 0);
    let mut next_sales = Vec::new();
    for round in Schedule::new(traffic.seed) {
        if struck >= faults && load.operations() >= operations {
            break;
        }
        assert!(began.elapsed() < TIME_LIMIT, "only {} operations", load.operations());
        if round.needs_calm() {
            nemesis::settle(&mut bed, &played).await;
        }
        let start = load.now();
        println!("{start:.1?}, {} operations: {round:?}", load.operations());
        let Aftermath { backup, next_sale } = nemesis::play(&mut bed, &round).await;
        next_sales.extend(next_sale.map(|it| it.as_millis()));
        backups.extend(backup.map(|file| (file, start..load.now())));
        struck += round.faults.len();
        played.push((round, start..load.now()));
    }

    nemesis::settle(&mut bed, &played).await;
    println!("{:.1?}: checking", load.now());
    let (tours, verdict) = tokio::join!(travel.stop(), load.finish(&bed));
    println!("seed: {}", traffic.seed);
    figures::print(&played, &verdict);
    println!("from each kill of a leader to a sale on every shard, ms: {next_sales:?}");
    println!("calls about journeys and changes: {}", figures::tally(tours.outcomes()));
    verdict.assert_sound();
    assert_no_breach(&tours.breaches(&bed, PATIENCE).await);
    assert_no_breach(&follower.breaches(PATIENCE).await);
    let Figures { events, resumptions, expiries } = follower.figures();
    println!("feed: {events} events, {resumptions} resumptions, {expiries} expired cursors");
    let drains = played.iter().filter(|(round, _)| matches!(round.change, Some(Change::Drain(_))));
    assert!(expiries <= drains.count(), "a cursor expired with no drain to explain it");
    drop(follower);
    bed.check();
    // This fails on a process that has panicked, or ended by itself.
    bed.kill(&bed.all_but(&[]));
    for (file, during) in &backups {
        assert_no_breach(&tours.breaches_in_backup(file, during).await);
    }
    println!("backups restored: {}", backups.len());
    println!("all checks passed, in {} s", began.elapsed().as_secs());
}

#[track_caller]
fn assert_no_breach(breaches: &[String]) {
    let shown = &breaches[..breaches.len().min(BREACHES_REPORTED)];
    assert!(shown.is_empty(), "a promise is broken\n{}", shown.join("\n"));
}

pub(crate) fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is not a whole number: {text:?}")))
}
