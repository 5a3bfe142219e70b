//! A shard loses its quorum while `buyers` are at work, and an operator rescues it.
//!
//! The seed decides which shard, what is left of it, whether slots are moving, how far the reader of
//! the feed has fallen behind, and at which steps of the rescue the router dies.

mod audit;
mod buyers;

use std::cell::Cell;
use std::time::Duration;

use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_proto::api::resume_shard_response::Unsettled;
use railstock_proto::api::{
    BackupRequest, ReplayBookingsRequest, RescueShardRequest, ResumeShardRequest,
};
use railstock_shard::Version;
use railstock_store::MemoryStore;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{random_bool, random_range, rng};
use tokio::time::sleep;
use tonic::Status;
use tonic::transport::Channel;

use self::buyers::Buyers;
use super::agent::calls::{ask, breach, must_retry};
use super::cluster::{Cluster, MOMENT};
use super::nemesis::{self, Fault, note_fault};
use super::report::note_outcome;
use super::upheaval::backup;
use super::world::Hosts;
use crate::support::railway::Files;

/// A planted bug, for `SIM_BUG`.
pub(super) const NO_REPLAY: &str = "no-replay";

const LAYOUTS: [&[u8]; 5] = [&[3], &[1, 1], &[3, 1], &[1, 3], &[3, 3]];
const STEPS: [&str; 3] = ["rescue-founded", "rescue-loaded", "rescue-resumed"];
const EARLIER_FAULTS: [Fault; 4] = [Fault::Kill, Fault::PowerLoss, Fault::Partition, Fault::Delay];

pub(super) async fn play(seed: u64, hosts: Hosts) {
    let layout = *LAYOUTS.choose(&mut rng()).unwrap();
    let round_trip = Duration::from_millis(if random_bool(0.15) { 150 } else { 0 });
    println!("shards: {layout:?}; round trip: {round_trip:?}");
    let retention = Duration::from_hours(90 * 24);
    let mut cluster =
        Cluster::found(seed, hosts, layout, Version::NEWEST, retention, round_trip).await;
    ask(&cluster.apis, async |api| api.import(&Files::new()).await).await.unwrap();
    for api in &cluster.apis {
        api.has_timetable().await;
    }
    // A rescued shard can be lost again.
    let (buyers, mut listed) = (Buyers::new(&cluster.apis), Vec::new());
    for _ in 0..random_range(1..=2) {
        listed.extend(lose_and_rescue(&mut cluster, &buyers).await);
        audit::journeys_are_whole(&buyers, &listed).await;
    }
    buyers.sell_out().await;
    audit::no_place_is_sold_twice(&buyers).await;
    cluster.check().await;
}

/// Returns what the resume has listed.
async fn lose_and_rescue(cluster: &mut Cluster, buyers: &Buyers) -> Vec<Unsettled> {
    let (mut feed, is_read) = (buyers.begin_round().await, Cell::new(true));
    let pause = || sleep(Duration::from_millis(random_range(200..1_500)));
    let day = async {
        pause().await;
        let saved = backup(cluster, BackupRequest::default()).await;
        if random_bool(0.5) {
            nemesis::play_round(cluster, &EARLIER_FAULTS).await;
        }
        pause().await;
        is_read.set(random_bool(0.5));
        pause().await;
        let lost = lose_a_shard(cluster).await;
        pause().await;
        (saved, lost)
    };
    let (saved, (shard, has_survivor)) = tokio::select! {
        biased;
        outcome = day => outcome,
        never = buyers.follow(&mut feed, &is_read) => match never {},
        never = buyers.shop() => match never {},
    };

    let is_from_survivor = has_survivor && random_bool(0.6);
    note_outcome(if is_from_survivor { "RESCUED_FROM_SURVIVOR" } else { "RESCUED_FROM_BACKUP" });
    let data = match is_from_survivor {
        true => {
            backup(cluster, BackupRequest { shard: shard.clone(), partial: random_bool(0.5) }).await
        }
        false => saved,
    };
    let status = cluster.status().await.unwrap();
    note_outcome(if status.shards[0].name == shard {
        "FIRST_SHARD_RESCUED"
    } else {
        "OTHER_SHARD_RESCUED"
    });
    if status.moves.iter().any(|it| it.source == shard || it.target == shard) {
        note_outcome("RESCUED_IN_A_MOVE");
    }
    let nodes = cluster.nodes_of(&shard);
    let empty = nodes.iter().filter(|it| it.is_on() && it.state().was_wiped);
    let empty = Vec::from_iter(empty.map(|it| super::host::address(&it.name)));
    let request =
        RescueShardRequest { data, shard: shard.clone(), nodes: empty, validate_only: false };
    cluster.hosts().iter().for_each(|it| {
        it.state().snare = STEPS.choose(&mut rng()).copied().filter(|_| random_bool(0.5))
    });
    let rescuing = operate(cluster, async |mut service| {
        service.rescue_shard(futures::stream::iter([request.clone()])).await
    });
    tokio::select! { biased; _ = rescuing => {}, never = buyers.shop() => match never {} }

    // Old nodes come back, and the other shards go on selling.
    nodes.iter().for_each(|node| node.state().is_off = false);
    let request = ReplayBookingsRequest { shard: shard.clone(), bookings: buyers.seen() };
    let replaying = async {
        if std::env::var("SIM_BUG").is_ok_and(|bug| bug == NO_REPLAY) {
            return;
        }
        let replayed =
            operate(cluster, async |mut it| it.replay_bookings(request.clone()).await).await;

        if !replayed.conflicts.is_empty() {
            breach("what the feed has can be replayed", replayed.conflicts);
        }
        (0..replayed.replayed).for_each(|_| note_outcome("REPLAYED"));
    };
    tokio::select! { biased; () = replaying => {}, never = buyers.shop() => match never {} }
    let inspector = cluster.inspector_as_it_is().await;
    let request = ResumeShardRequest { shard: shard.clone() };
    let mut listed = Vec::new();
    loop {
        let resumed = operate(cluster, async |mut it| it.resume_shard(request.clone()).await).await;
        listed.extend(resumed.unsettled);
        if resumed.warnings.is_empty() {
            break;
        }
    }
    listed.iter().for_each(|_| note_outcome("UNSETTLED_LISTED"));

    for node in nodes.iter().filter(|node| !std::mem::take(&mut node.state().was_wiped)) {
        sleep(Duration::from_secs(3)).await;
        if node.is_on() {
            breach("an old node stops", &node.name);
        }
        let mut state = node.state();
        (state.store, state.is_off) = (MemoryStore::default(), false);
    }
    cluster.hosts().iter().for_each(|host| host.state().snare = None);
    cluster.settle().await;
    audit::nothing_is_lost(buyers, |run| inspector.shard_of(run) == shard).await;
    listed
}

/// Returns its name, and whether a node of it is still running. Some others may be only switched off.
async fn lose_a_shard(cluster: &mut Cluster) -> (String, bool) {
    let mut shards = Vec::from_iter(cluster.shards().map(String::from));
    if random_bool(0.5) {
        match shards.len() > 1 && random_bool(0.5) {
            true => cluster.drain(&shards[1]).await,
            false => drop(cluster.may_grow().then(|| cluster.add_shard(1))),
        }
        let is_moving = async || cluster.status().await.is_ok_and(|it| !it.moves.is_empty());
        for _ in 0..100 {
            if is_moving().await {
                break;
            }
            sleep(MOMENT).await;
        }
        sleep(Duration::from_millis(random_range(0..100))).await;
        shards = Vec::from_iter(
            cluster
                .status()
                .await
                .unwrap()
                .shards
                .into_iter()
                .filter(|it| it.slots > 256)
                .map(|it| it.name),
        );
    }
    let shard = shards.choose(&mut rng()).unwrap().clone();
    let mut nodes = cluster.nodes_of(&shard);
    nodes.shuffle(&mut rng());
    note_fault(Fault::LostQuorum, &shard);
    let has_survivor = nodes.len() > 1 && random_bool(0.7);
    nodes.iter().skip(has_survivor.into()).for_each(|node| node.cut_power());
    sleep(MOMENT).await;
    for (node, at) in nodes.iter().skip(has_survivor.into()).zip(0..) {
        if at == 0 || random_bool(0.5) {
            let mut state = node.state();
            (state.store, state.was_wiped, state.is_off) = (MemoryStore::default(), true, false);
        }
    }
    (shard, has_survivor)
}

/// Makes a call until it succeeds, and restarts a router that dies on the way.
async fn operate<T>(
    cluster: &Cluster,
    call: impl AsyncFn(ClusterServiceClient<Channel>) -> Result<tonic::Response<T>, Status>,
) -> T {
    let attempt = async |api: &crate::support::Api| {
        let routers = cluster.hosts().into_iter().filter(|host| host.node.is_none());
        routers.for_each(|router| router.state().is_off = false);
        let answer = call(ClusterServiceClient::new(api.channel.clone())).await;
        answer.inspect_err(|status| assert!(must_retry(status), "{status}"))
    };
    ask(&cluster.apis, attempt).await.unwrap().into_inner()
}
