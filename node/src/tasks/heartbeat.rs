//! Sends heartbeats to the nodes that need to know of this one, and learns of them from the answers.
//!
//! These are not Raft's. They carry a node's address, clock, disk and version, and they also reach
//! nodes that are not members yet. Their RPC is `Greet`.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use railstock_net::CallError;
use railstock_net::transport;
use railstock_proto::internal as pb;
use railstock_shard::ShardId;

use crate::condition;
use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn run(replica: &Replica) -> Infallible {
    let mut under_way = FuturesUnordered::new();
    let (mut rumoured, mut strangers) = (BTreeSet::new(), BTreeSet::new());
    let mut rounds = tokio::time::interval(PERIOD);
    rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut changes = replica.cluster.catalog.watch();
    changes.wait_for(|catalog| catalog.topology.is_some()).await.map(drop).ok();
    loop {
        tokio::select! {
            _ = rounds.tick() => {
                replica.liveness.note(condition::presence(replica));
                let addresses = audience(replica, std::mem::take(&mut rumoured));
                under_way.extend(addresses.into_iter().map(|address| async move {
                    (send(replica, &address).await, address)
                }));
            }
            Some((answer, address)) = under_way.next() => match answer {
                Ok(fellows) => rumoured.extend(fellows),
                Err(CallError::Refused(why)) if strangers.insert(address.clone()) => {
                    tracing::error!("refused: {why}");
                }
                Err(_) => {}
            }
        }
    }
}

/// Heartbeats go to the node's own shard, or to the first shard while it has none. They also go to
/// its seeds, who can tell it where the rest of its shard has gone.
fn audience(replica: &Replica, mut addresses: BTreeSet<String>) -> BTreeSet<String> {
    let shard = replica.identity.shard();
    addresses.extend(replica.cluster.catalog.addresses(shard.unwrap_or(ShardId::FIRST)));
    addresses.extend(replica.members().into_iter().map(|member| member.address));
    addresses.extend(replica.config.join.iter().cloned());
    addresses.remove(&replica.identity.address);
    addresses
}

async fn send(replica: &Replica, address: &str) -> Result<Vec<String>, CallError> {
    let cluster_id = replica.cluster.catalog.cluster_id().unwrap_or_default();
    let request = pb::GreetRequest { cluster_id, presence: Some(condition::presence(replica)) };
    let answer = transport::within(TIMEOUT, replica.cluster.node(address)?.greet(request)).await?;
    replica.heard(answer.presence.unwrap_or_default()).ok();
    Ok(answer.fellows)
}
