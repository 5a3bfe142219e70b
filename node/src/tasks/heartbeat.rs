//! Sends heartbeats to the nodes that need to know of this one, and learns of them from the answers.
//!
//! These are not Raft's. They carry a node's address, clock, disk and version, and they also reach
//! nodes that are not members yet. Their RPC is `Greet`.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use railstock_net::CallError;
use railstock_net::transport;
use railstock_proto::internal as pb;
use railstock_shard::{ShardId, Topology};

use crate::condition;
use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(1);

/// Returns only if another process has this node's id, or its shard has been rescued without it.
pub(super) async fn run(replica: &Replica) -> io::Result<Infallible> {
    let mut changes = replica.cluster.catalog.watch();
    changes.wait_for(|catalog| catalog.topology.is_some()).await.map(drop).ok();
    let mut news = News::default();
    for (answer, address) in join_all(round(replica, &mut news)).await {
        news.take(replica, answer, address)?;
    }
    replica.eligibility.has_greeted.store(true, Relaxed);

    let mut under_way = FuturesUnordered::new();
    let mut rounds = tokio::time::interval(PERIOD);
    rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut timetables = replica.identity.stored_timetable.subscribe();
    loop {
        tokio::select! {
            _ = rounds.tick() => under_way.extend(round(replica, &mut news)),
            // An import waits for the leader to hear of this.
            _ = timetables.changed() => rounds.reset_immediately(),
            Some((answer, address)) = under_way.next() => news.take(replica, answer, address)?,
        }
    }
}

type Answer = Result<pb::GreetResponse, CallError>;

#[derive(Default)]
struct News {
    /// Where others have heard from this node's shard since the last round.
    rumoured: BTreeSet<String>,
    /// The addresses that have refused this node.
    strangers: BTreeSet<String>,
}

impl News {
    fn take(&mut self, replica: &Replica, answer: Answer, address: String) -> io::Result<()> {
        match answer {
            Ok(pb::GreetResponse { presence, fellows, topology }) => {
                if let Some(Ok(topology)) = topology.map(Topology::try_from) {
                    replica.cluster.catalog.offer(topology.into());
                }
                replica.check_not_superseded()?;
                let presence = presence.unwrap_or_default();
                check_is_original(replica, &presence)?;
                replica.heard(presence).ok();
                self.rumoured.extend(fellows);
            }
            Err(CallError::Unreachable(_)) => replica.liveness.note_unreachable(&address),
            Err(CallError::Refused(why)) if self.strangers.insert(address) => {
                tracing::error!("refused: {why}");
            }
            Err(_) => {}
        }
        Ok(())
    }
}

/// Two processes with one id could vote twice, or both sell. The one that started later stops.
fn check_is_original(replica: &Replica, other: &pb::Presence) -> io::Result<()> {
    let (own, uptime) = (&replica.identity, other.uptime_millis.map(Duration::from_millis));
    match other.member.as_ref().filter(|it| it.id == own.node_id && it.address != own.address) {
        Some(twin) if uptime.is_none_or(|theirs| theirs >= own.started.elapsed()) => {
            Err(io::Error::other(format!(
                "its data folder is a copy of that of the node at {}, which is running. \
                 Start this one with an empty folder",
                twin.address
            )))
        }
        _ => Ok(()),
    }
}

/// Heartbeats go to the node's own shard, and to the first, so that clocks are compared across
/// shards. They also go to its seeds, who can tell it where the rest of its shard has gone.
fn round<'a>(
    replica: &'a Replica,
    news: &mut News,
) -> Vec<impl Future<Output = (Answer, String)> + use<'a>> {
    let presence = condition::presence(replica);
    replica.liveness.note(presence.clone());
    let mut addresses = std::mem::take(&mut news.rumoured);
    let shards = replica.identity.shard().into_iter().chain([ShardId::FIRST]);
    addresses.extend(shards.flat_map(|shard| replica.cluster.catalog.addresses(shard)));
    // A clock that is new or in doubt is compared with those of all shards.
    let eligibility = &replica.eligibility;
    if !eligibility.has_greeted.load(Relaxed) || eligibility.clock_is_astray() {
        let topology = replica.cluster.topology();
        let members = topology.iter().flat_map(|it| it.members());
        addresses.extend(members.map(|member| member.address.clone()));
    }
    addresses.extend(replica.members().into_iter().map(|member| member.address));
    addresses.extend(replica.config.join.iter().cloned());
    // A node from before a rescue may come back, and know of no other that is running.
    if let Some((topology, shard)) = replica.cluster.topology().zip(replica.identity.shard()) {
        addresses
            .extend(topology.shard(shard).into_iter().flat_map(|it| it.former_addresses.clone()));
    }
    addresses.remove(&replica.identity.address);

    let cluster_id = replica.cluster.catalog.cluster_id().unwrap_or_default();
    let request = pb::GreetRequest { cluster_id, presence: Some(presence) };
    let greet = |address: String| {
        let request = request.clone();
        async move { (send(replica, &address, request).await, address) }
    };
    addresses.into_iter().map(greet).collect()
}

async fn send(replica: &Replica, address: &str, request: pb::GreetRequest) -> Answer {
    transport::within(TIMEOUT, replica.cluster.node(address)?.greet(request)).await
}
