//! The faults. A round strikes with up to four of them, lets them last a while, and heals them.

use std::sync::Arc;
use std::time::Duration;

use railstock_net::CRASH_POINTS;
use railstock_shard::Version;
use railstock_store::MemoryStore;
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};
use tokio::time::sleep;

use super::clock::Clock;
use super::cluster::{Cluster, MOMENT};
use super::disk::Condition;
use super::host::{Host, address};
use super::report::{REPORT, count};

pub(super) const YEAR_MILLIS: i64 = 365 * 24 * 60 * 60 * 1_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Kill,
    PowerLoss,
    /// Every host loses power at once.
    Blackout,
    /// Hosts lose power at some of the crash points.
    Traps,
    /// A node of three loses its disk.
    Wipe,
    SlowDisk,
    FailingDisk,
    /// A host's messages are held back, and arrive late.
    Delay,
    /// A host's messages are lost.
    Partition,
    /// A node is killed, and meanwhile its name leads to another.
    StaleName,
    /// A router's messages to the nodes are held back again and again.
    Stalls,
    /// Every clock drifts, and keeps jumping by about a second.
    Skew,
    /// The clock of a node of three jumps by up to a year.
    Jump,
    AddShard,
    Drain,
    /// A shard gets another number of replicas.
    Resize,
    /// Nodes that were held at version 1 restart, and the version rises.
    Upgrade,
    /// All the clocks of a shard are far ahead, until an operator corrects them.
    WrongClock,
    /// The cluster is lost, and a new one goes on from its backup.
    Restore,
    /// A shard loses most of its disks. It has a scenario of its own.
    LostQuorum,
}

use Fault::*;

pub(super) const FAULTS: [Fault; 19] = [
    Kill,
    PowerLoss,
    Blackout,
    Traps,
    Wipe,
    SlowDisk,
    FailingDisk,
    Delay,
    Partition,
    StaleName,
    Stalls,
    Skew,
    Jump,
    AddShard,
    Drain,
    Resize,
    Upgrade,
    WrongClock,
    Restore,
];

impl Fault {
    pub(super) fn is_upheaval(self) -> bool {
        matches!(self, WrongClock | Restore)
    }

    /// Two of these at once could leave a shard without a majority that is sound.
    fn spoils_a_replica(self) -> bool {
        matches!(self, Wipe | Jump | Resize)
    }

    /// The cluster settles after it, so that the next one finds every shard whole.
    fn changes_members(self) -> bool {
        matches!(self, Wipe | AddShard | Drain | Resize | Upgrade)
    }
}

pub(super) fn note_fault(fault: Fault, victim: &str) {
    println!("{:.3?}: {fault:?} {victim}", turmoil::elapsed());
    REPORT.with_borrow_mut(|report| count(&mut report.faults, format!("{fault:?}"), 1));
}

pub(super) async fn play_round(cluster: &mut Cluster, enabled: &[Fault]) {
    let how_many = random_range(1..=4);
    let mut faults: Vec<_> = enabled.choose_multiple(&mut rng(), how_many).copied().collect();
    let mut has_spoiled = false;
    faults.retain(|fault| !fault.spoils_a_replica() || !std::mem::replace(&mut has_spoiled, true));
    // These are calls to a router, which another fault could keep from being answered.
    faults.sort_by_key(|fault| (*fault != Drain, *fault != Resize));
    for fault in &faults {
        if let Some(victim) = strike(cluster, *fault).await {
            note_fault(*fault, &victim);
        }
        sleep(Duration::from_millis(random_range(0..300))).await;
    }
    sleep(Duration::from_millis(random_range(100..2_500))).await;
    heal(cluster).await;
    if faults.contains(&Resize) {
        cluster.stop_spares().await;
    }
    if faults.iter().any(|fault| fault.changes_members()) {
        cluster.settle().await;
    }
    sleep(Duration::from_millis(random_range(0..1_500))).await;
}

/// Returns whom it struck, if the cluster has a victim for it.
async fn strike(cluster: &mut Cluster, fault: Fault) -> Option<String> {
    let hosts = cluster.hosts();
    let pick = |least_replicas: usize| {
        let shard = |host: &Host| host.node.as_ref().map(|it| it.shard.clone());
        let replicas = |own| hosts.iter().filter(|it| shard(it).as_ref() == Some(&own)).count();
        let is_fit = |it: &&Arc<Host>| shard(it).map_or(0, replicas) >= least_replicas;
        Vec::from_iter(hosts.iter().filter(is_fit)).choose(&mut rng()).map(|host| Arc::clone(host))
    };
    let victim = match fault {
        Kill | Delay | Partition => pick(0)?,
        Stalls => hosts.iter().find(|host| host.node.is_none())?.clone(),
        PowerLoss | SlowDisk | FailingDisk | StaleName => pick(1)?,
        // An empty node that is its own only seed cannot find the cluster. Three empty nodes under a
        // drained shard's name would rightly become a new shard.
        Wipe => pick(3).filter(|it| it.join != [address(&it.name)]).filter(|it| {
            cluster.nodes_by_shard().concat().iter().any(|node| node.name == it.name)
                || !it.name.ends_with("-1")
        })?,
        Jump => pick(3)?,
        _ => return strike_cluster(cluster, fault).await,
    };
    let sign = if random_bool(0.5) { 1 } else { -1 };
    let others = hosts.iter().filter(|other| other.name != victim.name);
    // A partial cut lets two nodes disagree about who is there.
    let others = others.filter(|_| random_bool(0.85)).map(|other| other.name.as_str());
    match fault {
        Kill => victim.kill(),
        PowerLoss => victim.cut_power(),
        Wipe => {
            victim.kill();
            victim.state().store = MemoryStore::default();
        }
        SlowDisk => *victim.disk.lock().unwrap() = Condition::Slow,
        FailingDisk => *victim.disk.lock().unwrap() = Condition::Failing,
        Delay => others.for_each(|other| turmoil::hold(victim.name.as_str(), other)),
        Partition => others.for_each(|other| turmoil::partition(victim.name.as_str(), other)),
        StaleName => {
            let stale = (address(&victim.name), address(&pick(1)?.name));
            hosts.iter().for_each(|host| host.state().stale_name = Some(stale.clone()));
            victim.kill();
        }
        Stalls => stall(&victim.name, &hosts).await,
        _ => victim.state().clock = Clock::off_by(sign * (YEAR_MILLIS >> random_range(0..23))),
    }
    Some(victim.name.clone())
}

/// The router gets a few messages through at a time, so it stops between any two steps of a call.
async fn stall(router: &str, hosts: &[Arc<Host>]) {
    let nodes = || hosts.iter().filter(|host| host.node.is_some()).map(|host| host.name.as_str());
    for _ in 0..6 {
        nodes().for_each(|node| turmoil::hold(router, node));
        sleep(Duration::from_millis(random_range(100..900))).await;
        nodes().for_each(|node| turmoil::release(router, node));
        sleep(Duration::from_millis(random_range(5..100))).await;
    }
}

async fn strike_cluster(cluster: &mut Cluster, fault: Fault) -> Option<String> {
    let (hosts, shards) = (cluster.hosts(), cluster.shards().count());
    match fault {
        Blackout => hosts.iter().for_each(|host| host.cut_power()),
        Traps => {
            for host in hosts {
                host.state().traps =
                    CRASH_POINTS.iter().copied().filter(|_| random_bool(0.3)).collect();
            }
        }
        Skew => hosts.iter().for_each(|host| host.state().clock = Clock::unsteady()),
        AddShard if cluster.may_grow() => {
            let shard = cluster.add_shard(if random_bool(0.5) { 1 } else { 3 });
            sleep(MOMENT).await;
            return Some(shard);
        }
        Drain if shards > 1 => {
            let shard = cluster.shards().nth(random_range(1..shards))?.to_owned();
            cluster.drain(&shard).await;
            return Some(shard);
        }
        Resize if cluster.max_version == Version::NEWEST => {
            let shard = cluster.shards().nth(random_range(0..shards))?.to_owned();
            let replicas = *[1, 3, 3, 5].choose(&mut rng())?;
            cluster.set_replicas(&shard, replicas).await;
            sleep(MOMENT).await;
            return Some(format!("{shard} to {replicas}"));
        }
        Upgrade if cluster.max_version < Version::NEWEST => {
            cluster.max_version = Version::NEWEST;
            for host in hosts {
                host.kill();
                sleep(MOMENT).await;
                let mut state = host.state();
                (state.max_version, state.is_off) = (Version::NEWEST, false);
            }
        }
        _ => return None,
    }
    Some("everywhere".into())
}

async fn heal(cluster: &Cluster) {
    let hosts = cluster.hosts();
    for (index, host) in hosts.iter().enumerate() {
        for other in &hosts[..index] {
            turmoil::release(host.name.as_str(), other.name.as_str());
            turmoil::repair(host.name.as_str(), other.name.as_str());
        }
        // A disk that has failed stays so until its node has stopped.
        if std::mem::take(&mut *host.disk.lock().unwrap()) == Condition::Failing {
            host.cut_power();
        }
        let mut state = host.state();
        (state.clock, state.traps, state.stale_name) = Default::default();
    }
    sleep(MOMENT).await;
    hosts.iter().for_each(|host| host.state().is_off = false);
}
