//! Pins each shard on its best replica, leader or not. Nothing is paused, so there is no one instant.

use std::time::Duration;

use futures::future::join_all;
use railstock_net::{Retry, ShardClient, transport};
use railstock_proto::internal as pb;
use railstock_proto::internal::backup_frame::Source;
use railstock_shard::{ShardId, Topology, Version};
use tokio::time::Instant;

use super::cut::{Cut, Pinned, begin_export};
use crate::failure::{Outcome, Reason};
use crate::services::cluster::nodes::{self, Node, best_replica};
use crate::services::cluster::topology::serving;

/// A replica first applies all of its log.
const PIN_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_TIMEOUT: Duration = Duration::from_secs(2);

/// `only` names the one shard that is wanted.
pub(super) async fn take(
    client: &ShardClient,
    known: &Topology,
    only: Option<&str>,
) -> Outcome<Cut> {
    let (nodes, latest) = (nodes::survey(client, &[]).await, client.topology());
    let topology = latest.as_deref().unwrap_or(known);
    let shards = match only {
        Some(name) => vec![serving(topology, name)?],
        None => topology.serving().collect(),
    };
    let pins = shards.iter().map(|shard| pin(client, topology, &nodes, shard));
    let (sources, pinned): (_, Vec<_>) = join_all(Vec::from_iter(pins)).await.into_iter().unzip();
    if pinned.iter().all(Option::is_none) {
        let whose = only.map_or("any shard".into(), |name| format!("shard {name}"));
        return Err(Reason::Unavailable.because(format_args!(
            "no backup was taken: no node that has the runs of {whose} answers"
        )));
    }
    let pinned = pinned.into_iter().flatten().collect();
    let mut cut = Cut::new(client.env.random_id(), topology.cluster_id, pinned);
    cut.head.sources = sources;
    cut.head.timetable.get_or_insert_with(|| client.catalog.get().timetable);
    // The first release would restore it as if it were whole.
    Ok(Cut { version: cut.version.max(Version::OF_PARTIAL_BACKUPS), ..cut })
}

async fn pin(
    client: &ShardClient,
    topology: &Topology,
    nodes: &[Node],
    shard: &pb::Shard,
) -> (Source, Option<Pinned>) {
    let nothing = Source { shard: shard.name.clone(), ..Default::default() };
    // A shard that is still being loaded would pass for one that has few runs.
    let best = best_replica(nodes, shard).filter(|_| shard.rescue() != pb::RescueStage::Loading);
    let Some(Node { member, condition, .. }) = best else { return (nothing, None) };
    let recipient = pb::Recipient { node_id: member.id, ..topology.recipient(ShardId(shard.id)) };
    let attempt = || async {
        let export = begin_export(client.node(&member.address)?, Some(recipient), 0);
        transport::within(PIN_TIMEOUT, export).await
    };
    match Retry::until(&client.env, Instant::now() + RETRY_TIMEOUT).run(attempt).await {
        Ok(pinned) => {
            let led = condition.leads && shard.rescue() == pb::RescueStage::Unspecified;
            let (node, clock) = (member.address.clone(), pinned.0.clock);
            (Source { node, led, clock, ..nothing }, Some(pinned))
        }
        Err(cause) => {
            tracing::warn!(node = member.address, %cause, "a replica could not be saved");
            (nothing, None)
        }
    }
}
