//! What one seed does: it founds a cluster, uses it while faults strike, heals it, and checks.
//!
//! Each seed turns on only some kinds of fault and of step. That finds more than turning on all,
//! because one kind often hides another (Groce and others, "Swarm Testing", 2012).

use std::cell::Cell;
use std::time::Duration;

use railstock_shard::Version;
use rand::seq::IndexedRandom;
use rand::{random_bool, rng};

use super::agent::Agent;
use super::cluster::Cluster;
use super::nemesis::{self, FAULTS, Fault};
use super::report::note_operation;
use super::world::Hosts;
use super::{libc_shims, rescue, snares, upheaval};
use crate::harness::{Clients, Traffic, setting};
use crate::support::railway::Files;

/// The replicas of each shard.
const LAYOUTS: [&[u8]; 6] = [&[1], &[1, 1], &[3], &[3, 1], &[1, 3], &[3, 3]];
const RETENTIONS: [Duration; 2] = [Duration::from_mins(10), Duration::from_hours(90 * 24)];
const ROUNDS: usize = 4;
/// The agent takes at least this many steps in a round, and goes on until the faults are healed.
const STEPS: usize = 25;
/// A shard's time stands still until the right clocks have caught up with one that was ahead.
const CLOCKS_CATCH_UP: Duration = Duration::from_secs(4);

/// The variable that chooses a fixed scenario, which few seeds would reach by chance.
pub(super) const STOPS_SPARES: &str = "SIM_STOPS_SPARES";

pub(super) fn any_layout() -> &'static [u8] {
    LAYOUTS.choose(&mut rng()).unwrap()
}

/// None of these seeds is crowded, or favours the market.
pub(super) fn has_commuters(seed: u64) -> bool {
    seed % 6 == 1
}

pub(super) fn loses_a_quorum(seed: u64) -> bool {
    seed % 12 == 9
}

/// The harness's clients crowd the runs of every eighth seed. In the rest the agent is alone, and so
/// days can pass, whole shards can have a wrong clock, and the cluster can be restored.
pub(super) async fn play(seed: u64, hosts: Hosts) {
    if loses_a_quorum(seed) {
        return rescue::play(seed, hosts).await;
    }
    if std::env::var_os(STOPS_SPARES).is_some() {
        return stop_spares_and_step_the_clocks(seed, hosts).await;
    }
    let is_crowded = seed.is_multiple_of(8);
    let only = std::env::var("SIM_ONLY").ok();
    let is_enabled = |fault: &Fault| match &only {
        Some(names) => names.split(',').any(|name| name == format!("{fault:?}")),
        None if has_commuters(seed) && *fault == Fault::Traps => true,
        // The commuters would rest for half of the rounds.
        None if has_commuters(seed) && *fault == Fault::Upgrade => false,
        None => random_bool(0.4) && !(is_crowded && fault.is_upheaval()),
    };
    let faults: Vec<_> = FAULTS.into_iter().filter(is_enabled).collect();
    let is_fit = |layout: &&[u8]| layout.len() > 1 || !has_commuters(seed);
    let layout = std::iter::repeat_with(any_layout).find(is_fit).unwrap();
    let retention = *RETENTIONS.choose(&mut rng()).unwrap();
    println!("shards: {layout:?}; retention: {retention:?}; faults: {faults:?}");

    let version = if faults.contains(&Fault::Upgrade) { Version::FIRST } else { Version::NEWEST };
    let mut cluster = Cluster::found(seed, hosts, layout, version, retention, Duration::ZERO).await;
    let files = if is_crowded { Files::new().with_shuttles() } else { Files::new() };
    let mut agent = Agent::new(files, retention, !is_crowded);
    if seed % 3 == 2 {
        agent.favour_market();
    } else if has_commuters(seed) {
        agent.leave_to_commuters();
    }
    agent.routers = cluster.apis.clone();
    agent.import_all().await;
    for api in &cluster.apis {
        api.has_timetable().await;
    }
    agent.connect(&cluster).await;

    let brief_holds = !faults.iter().any(|fault| matches!(fault, Fault::Skew | Fault::Jump));
    let traffic = Traffic { seed, busy_runs: setting("SIM_BUSY_RUNS").unwrap_or(2), brief_holds };
    let clients = if is_crowded { Some(Clients::beside(&cluster, traffic).await) } else { None };
    for round in 1..=ROUNDS {
        let must_upgrade = round == 2 && cluster.max_version < Version::NEWEST;
        let faults = if must_upgrade { &[Fault::Upgrade] } else { &faults[..] };
        let has_snares = has_commuters(seed) && faults.contains(&Fault::Traps);
        play_round(&mut cluster, &mut agent, faults, has_snares).await;
    }

    cluster.settle().await;
    if !brief_holds {
        tokio::time::sleep(CLOCKS_CATCH_UP).await;
    }
    agent.audit_all().await;
    if let Some(commuters) = &mut agent.commuters {
        commuters.end_day().await;
    }
    if let Some(clients) = clients {
        clients.load.progress().await;
        let outcomes = clients.assert_sound(&cluster).await;
        outcomes.iter().for_each(|outcome| note_operation(outcome));
    } else {
        cluster.check().await;
    }
}

/// The spares are last heard with the old time, and outnumber the nodes that have the new.
async fn stop_spares_and_step_the_clocks(seed: u64, hosts: Hosts) {
    let layout: &[u8] = if seed.is_multiple_of(2) { &[1, 3] } else { &[3] };
    let mut cluster =
        Cluster::found(seed, hosts, layout, Version::NEWEST, RETENTIONS[0], Duration::ZERO).await;
    let last = cluster.shards().last().unwrap().to_owned();
    cluster.set_replicas(&last, 1).await;
    cluster.stop_spares().await;
    libc_shims::skip(Duration::from_hours(1));
    cluster.settle().await;
}

async fn play_round(cluster: &mut Cluster, agent: &mut Agent, faults: &[Fault], has_snares: bool) {
    let (upheavals, faults): (Vec<Fault>, Vec<_>) = faults.iter().partition(|it| it.is_upheaval());
    // Version 1 has the faults that the agent looks for.
    let (works, is_over) = (cluster.max_version == Version::NEWEST, Cell::new(false));
    agent.routers = cluster.apis.clone();
    agent.shards = if faults.iter().any(|it| matches!(it, Fault::Drain | Fault::Resize)) {
        Vec::new()
    } else {
        cluster.nodes_by_shard()
    };
    let (hosts, has_worked) = (cluster.hosts(), Cell::new(false));
    let striking = async {
        nemesis::play_round(cluster, &faults).await;
        is_over.set(true);
    };
    let working = async {
        for _ in (0..).take_while(|taken| works && (*taken < STEPS || !is_over.get())) {
            agent.take_step().await;
        }
        has_worked.set(true);
    };
    let snaring = async {
        while has_snares && !has_worked.get() {
            snares::set_one(&hosts).await;
        }
    };
    tokio::join!(striking, working, snaring);

    // Days that pass in a leap count towards retention only once an operator has accepted them.
    if works && agent.makes_time_pass() && random_bool(0.7) {
        cluster.settle().await;
        cluster.set_clocks().await;
    }
    let upheaval = upheavals.choose(&mut rng());
    if let Some(upheaval) = upheaval.filter(|_| works && random_bool(0.4)) {
        upheaval::strike(cluster, agent, *upheaval).await;
    }
}
