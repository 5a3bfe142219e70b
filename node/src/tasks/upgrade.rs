//! The first shard's leader raises the cluster's version: its own shard's once every node of every
//! shard supports a higher one, and then each other shard's to match.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use railstock_net::CallError;
use railstock_net::transport;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::{ShardId, Topology, Version};
use tokio::time::Instant;

use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn run(replica: &Replica) {
    let mut raised = BTreeMap::new();
    loop {
        let topology = replica.shard().catalog().topology.clone();
        if let Some(topology) = topology {
            if let Err(error) = raise_first(replica, &topology).await {
                tracing::debug!(cause = error.to_string(), "the version cannot rise yet");
            }
            raise_others(replica, &topology, &mut raised).await;
        }
        tokio::time::sleep(PERIOD).await;
    }
}

async fn raise_first(replica: &Replica, topology: &Topology) -> Result<(), CallError> {
    let current = replica.shard().version();
    if current == replica.supported_version() {
        return Ok(());
    }
    let members = topology.serving().flat_map(|shard| &shard.members);
    let asked: Vec<_> = members.map(|member| supported_by(replica, member)).collect();
    let version = try_join_all(asked).await?.into_iter().fold(Version::NEWEST, Version::min);
    if version > current {
        replica.propose(Kind::RaiseVersion(version.to_wire())).await?;
    }
    Ok(())
}

async fn supported_by(replica: &Replica, member: &pb::Member) -> Result<Version, CallError> {
    let mut node = replica.cluster.node(&member.address)?;
    let answer = transport::within(TIMEOUT, node.describe(pb::DescribeRequest {})).await?;
    if answer.member.is_none_or(|answering| answering.id != member.id) {
        return Err(CallError::unavailable("another node has taken a member's address"));
    }
    Ok(Version::from_wire(answer.condition.unwrap_or_default().supported_version))
}

/// `raised` has the version that each shard is known to have reached.
async fn raise_others(
    replica: &Replica,
    topology: &Topology,
    raised: &mut BTreeMap<ShardId, Version>,
) {
    let version = replica.shard().version();
    let shards = topology.serving().map(|shard| ShardId(shard.id));
    let behind = shards.filter(|id| {
        *id != ShardId::FIRST && raised.get(id).copied().unwrap_or_default() < version
    });
    let raise = |shard| async move {
        let command = Kind::RaiseVersion(version.to_wire());
        let outcome = replica.cluster.commit(shard, command, Instant::now() + TIMEOUT).await;
        outcome.ok().map(|_| (shard, version))
    };
    let raising: Vec<_> = behind.map(raise).collect();
    raised.extend(join_all(raising).await.into_iter().flatten());
}
