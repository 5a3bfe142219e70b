//! The faults that take an operator to recover from. They strike between rounds.

use std::time::Duration;

use futures::future::join_all;
use railstock_proto::api::{BackupRequest, Health, RestoreRequest};
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};
use tokio::time::{sleep, timeout};

use super::agent::Agent;
use super::clock::Clock;
use super::cluster::Cluster;
use super::nemesis::{Fault, YEAR_MILLIS, note_fault};
use super::scenario::any_layout;
use crate::support::railway::Day;
use crate::support::{eventually, hold};

pub(super) async fn strike(cluster: &mut Cluster, agent: &mut Agent, fault: Fault) {
    cluster.settle().await;
    note_fault(fault, "between rounds");
    let backup = match fault {
        Fault::WrongClock => wrong_clock(cluster, agent).await,
        _ => Some(backup(cluster, BackupRequest::default()).await),
    };
    if let Some(backup) = backup {
        cluster.replace(any_layout()).await;
        let pieces = futures::stream::iter([RestoreRequest { data: backup, partial: false }]);
        cluster.service().restore(pieces).await.unwrap();
        agent.connect(cluster).await;
        // Time for whatever would delete the bookings.
        sleep(Duration::from_secs(1)).await;
    }
    cluster.settle().await;
    agent.audit_all().await;
}

/// Every clock of one shard, old or new, is hours or months ahead for some seconds. Returns a backup
/// from that time, if that is how the operator recovers.
async fn wrong_clock(cluster: &mut Cluster, agent: &mut Agent) -> Option<Vec<u8>> {
    agent.market.forget_refusals();
    let is_new = cluster.may_grow() && random_bool(0.4);
    if is_new {
        cluster.add_shard(1);
    }
    let shards = cluster.nodes_by_shard();
    let nodes = if is_new { shards.last() } else { shards.choose(&mut rng()) }.unwrap();
    let shift = *[0, 0, 8].choose(&mut rng()).unwrap();
    nodes.iter().for_each(|node| node.state().clock = Clock::off_by(YEAR_MILLIS >> shift));

    // Sales put the time in the log of every shard that will have it.
    let days = (0..8).map(|day| hold(&Day::from_today(200 + day).ride("G1", "NOR", "SEA")));
    let sales = join_all(days.map(|request| cluster.apis[0].book(request)));
    let wait = Duration::from_millis(random_range(2_000..4_000));
    drop(tokio::join!(timeout(wait, sales), sleep(wait)));
    let status = cluster.status().await.unwrap();
    // A lone shard cannot tell a day or two from having been switched off.
    if status.health() == Health::Healthy && (shards.len() > 1 || shift == 0) {
        agent.breach("the status shows a wrong clock", status);
    }
    let is_restored = shards.len() == 1 && random_bool(0.3);
    let backup =
        if is_restored { Some(backup(cluster, BackupRequest::default()).await) } else { None };
    nodes.iter().for_each(|node| node.state().clock = Clock::default());
    if !is_new && !is_restored {
        cluster.set_clocks().await;
    }
    backup
}

pub(super) async fn backup(cluster: &Cluster, request: BackupRequest) -> Vec<u8> {
    let take = async || {
        let mut pieces = cluster.service().backup(request.clone()).await.ok()?.into_inner();
        let mut file = Vec::new();
        while let Some(piece) = pieces.message().await.ok()? {
            file.extend(piece.data);
        }
        Some(file)
    };
    eventually("a backup is taken", take).await
}
