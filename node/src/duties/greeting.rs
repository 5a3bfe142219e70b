//! Greets the nodes that need to know of this one, and so learns of them.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use railstock_net::CallError;
use railstock_net::transport;
use railstock_proto::internal as pb;
use railstock_shard::ShardId;

use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn run(replica: &Replica) -> Infallible {
    let mut greetings = FuturesUnordered::new();
    let (mut rumoured, mut strangers) = (BTreeSet::new(), BTreeSet::new());
    let mut rounds = tokio::time::interval(PERIOD);
    rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut changes = replica.cluster.catalog.watch();
    changes.wait_for(|catalog| catalog.topology.is_some()).await.map(drop).ok();
    loop {
        tokio::select! {
            _ = rounds.tick() => {
                replica.roster.note(replica.presence());
                let addresses = audience(replica, std::mem::take(&mut rumoured));
                greetings.extend(addresses.into_iter().map(|address| async move {
                    (greet(replica, &address).await, address)
                }));
            }
            Some((answer, address)) = greetings.next() => match answer {
                Ok(fellows) => rumoured.extend(fellows),
                Err(status) if matches!(status, CallError::Refused(_)) => {
                    if strangers.insert(address) {
                        tracing::error!(
                            "refused: {}. Correct --join, or empty this node's data folder to \
                             join that cluster",
                            status.to_string()
                        );
                    }
                }
                Err(_) => {}
            }
        }
    }
}

/// The node's own shard, or the first shard while it has none; and its seeds, who can tell it where
/// the rest of its shard has gone.
fn audience(replica: &Replica, mut addresses: BTreeSet<String>) -> BTreeSet<String> {
    let shard = replica.identity.shard();
    addresses.extend(replica.cluster.catalog.addresses(shard.unwrap_or(ShardId::FIRST)));
    addresses.extend(replica.members().into_iter().map(|member| member.address));
    addresses.extend(replica.config.join.iter().cloned());
    addresses.remove(&replica.identity.address);
    addresses
}

async fn greet(replica: &Replica, address: &str) -> Result<Vec<String>, CallError> {
    let cluster_id = replica.cluster.catalog.get().cluster_id().unwrap_or_default();
    let request = pb::GreetRequest { cluster_id, presence: Some(replica.presence()) };
    let answer = transport::within(TIMEOUT, replica.cluster.node(address)?.greet(request)).await?;
    replica.heard(answer.presence.unwrap_or_default()).ok();
    Ok(answer.fellows)
}
