//! Asks every node that the router knows of what it is, members or not. It needs no leader.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use railstock_net::{ShardClient, transport};
use railstock_proto::internal as pb;
use railstock_shard::Topology;
use railstock_stock::Time;
use tokio::time::Instant;

/// A node that is passed over here may be a shard's only copy, so this is generous.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Node {
    pub(super) member: pb::Member,
    pub(super) shard_name: String,
    pub(super) condition: pb::Condition,
    /// What its clock showed when the survey began.
    pub(super) clock: Option<Time>,
}

impl Node {
    /// Whether it has some of that shard's present log.
    pub(super) fn is_replica_of(&self, shard: &pb::Shard) -> bool {
        let pb::Condition { shard: id, incarnation, last_log_id, .. } = self.condition;
        (id, incarnation) == (shard.id, shard.incarnation) && last_log_id.is_some()
    }
}

/// Returns those of this cluster, or of none yet, that answer, by id. The router's topology is then
/// the newest that any of them has.
pub(super) async fn survey(client: &ShardClient, also: &[String]) -> Vec<Node> {
    let addresses =
        BTreeSet::from_iter(client.catalog.sources(0).concat().into_iter().chain(also.to_vec()));
    let began = Instant::now();
    let describe = |address: String| async move {
        let mut node = client.node(&address).ok()?;
        let answer = transport::within(ANSWER_TIMEOUT, node.describe(pb::DescribeRequest {}));
        let pb::DescribeResponse { member, shard_name, topology, condition, clock } =
            answer.await.ok()?;
        if let Some(topology) = topology {
            client.catalog.offer(Topology::try_from(topology).ok()?.into()).then_some(())?;
        }
        let clock = clock.map(|clock| Time(clock) - began.elapsed());
        Some(Node { member: member?, shard_name, condition: condition?, clock })
    };
    let nodes = join_all(addresses.into_iter().map(describe)).await.into_iter().flatten();
    BTreeMap::from_iter(nodes.map(|node| (node.member.id, node))).into_values().collect()
}

/// The replica that has most of a shard's log, by Raft's own order.
pub(super) fn best_replica<'a>(nodes: &'a [Node], shard: &pb::Shard) -> Option<&'a Node> {
    let rank = |node: &&Node| {
        (node.condition.leads, node.condition.last_log_id.map(|id| (id.term, id.index)))
    };
    nodes.iter().filter(|node| node.is_replica_of(shard)).max_by_key(rank)
}
