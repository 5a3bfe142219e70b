//! What one seed does: it founds a cluster, sells while faults strike, heals it, and checks.
//!
//! Each seed turns on only some kinds of fault. That finds more than turning on all, because one
//! kind often hides another (Groce and others, "Swarm Testing", 2012).

use std::time::Duration;

use railstock_shard::Version;
use rand::seq::IndexedRandom;
use rand::{random_bool, rng};

use super::cluster::Cluster;
use super::nemesis::{self, FAULTS, Fault};
use super::report::REPORT;
use super::world::Hosts;
use crate::harness::{Clients, Traffic};

const LAYOUTS: [&[(&str, u8)]; 4] =
    [&[("a", 3)], &[("a", 3), ("b", 1)], &[("a", 1), ("b", 3)], &[("a", 3), ("b", 3)]];
const ROUNDS: usize = 5;
const BUSY_RUNS: usize = 4;
/// A shard's time stands still until the right clocks have caught up with one that was ahead.
const CLOCKS_CATCH_UP: Duration = Duration::from_secs(4);

pub(super) async fn play(seed: u64, hosts: Hosts) {
    let only = std::env::var("SIM_ONLY").ok();
    let is_enabled = |fault: &Fault| match &only {
        Some(names) => names.split(',').any(|name| name == format!("{fault:?}")),
        None => random_bool(0.4),
    };
    let enabled: Vec<_> = FAULTS.into_iter().filter(is_enabled).collect();
    let layout = LAYOUTS.choose(&mut rng()).unwrap();
    println!("shards: {layout:?}; faults: {enabled:?}");

    let version = if enabled.contains(&Fault::Upgrade) { Version::FIRST } else { Version::NEWEST };
    let mut cluster = Cluster::selling(seed, hosts, layout, version).await;
    let brief_holds = !enabled.iter().any(|fault| matches!(fault, Fault::Skew | Fault::Jump));
    let traffic = Traffic { seed, busy_runs: BUSY_RUNS, brief_holds };
    let clients = Clients::beside(&cluster, traffic).await;
    for _ in 0..ROUNDS {
        nemesis::play_round(&mut cluster, &enabled).await;
    }

    cluster.settle().await;
    if !brief_holds {
        tokio::time::sleep(CLOCKS_CATCH_UP).await;
    }
    clients.load.progress().await;
    REPORT.with_borrow_mut(|report| report.operations = clients.load.operations());
    clients.assert_sound(&cluster).await;
}
