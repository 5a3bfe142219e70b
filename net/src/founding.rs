//! Founding a cluster from a list of nodes.
//!
//! The founding topology depends only on who the nodes are, so two operators who found the same
//! nodes at once store the same thing, and a founding that was cut short can be run again.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use railstock_proto::internal as pb;
use railstock_shard::{REPLICAS, ShardId, Topology, Version, new_shard, ring_owners};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use crate::client::ShardClient;
use crate::env::Env;
use crate::error::CallError;
use crate::retry::Retry;
use crate::transport::{self, Peers};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const READY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum FoundingError {
    #[error(
        "the node at {address} did not answer ({cause}); every listed node must be running, and have the same --peer-ca as this command"
    )]
    Silent { address: String, cause: String },
    #[error("shard {name} would have {nodes} nodes; a shard has 1, 3 or 5")]
    ShardSize { name: String, nodes: usize },
    #[error("two nodes advertise {0}; give each its own --advertise")]
    SharedAddress(String),
    #[error("the nodes at {0} and {1} belong to different clusters")]
    TwoClusters(String, String),
    #[error("the cluster is founded, but shard {name} is not ready: {cause}")]
    NotReady { name: String, cause: String },
    #[error(transparent)]
    Refused(#[from] CallError),
}

pub struct Founded {
    pub topology: Topology,
    /// False if the cluster was there already.
    pub new: bool,
}

/// Founds a cluster of the nodes at `addresses`, and waits until every shard can sell. Nodes
/// that were started a moment ago may not be listening yet, so each has `timeout` to answer.
pub async fn found(
    env: Env,
    addresses: &[String],
    peers: Peers,
    timeout: Duration,
) -> Result<Founded, FoundingError> {
    let cluster = ShardClient::new(env, addresses.to_vec(), peers);
    let deadline = Instant::now() + timeout;
    let described = addresses.iter().map(|address| describe(&cluster, address, deadline));
    let nodes = try_join_all(described).await?;
    let existing = existing_topology(addresses, &nodes)?;
    let new = existing.is_none();
    let topology = existing.map_or_else(|| founding_topology(&nodes), Ok)?;
    let topology = Topology::try_from(topology).map_err(CallError::from)?;

    for address in addresses {
        let request = pb::FoundRequest { topology: Some(topology.to_wire()) };
        transport::within(ANSWER_TIMEOUT, cluster.node(address)?.found(request)).await?;
    }

    cluster.catalog.offer(topology.clone().into());
    // A cluster that has got further is not kept waiting for a shard that may be down.
    if topology.version == 1 {
        let supported = nodes.iter().filter_map(|node| node.condition.as_ref());
        let version = supported.map(|it| Version::from_wire(it.supported_version)).min();
        // Otherwise the list may lack some of the nodes.
        let version = version.filter(|_| new).unwrap_or_default();
        tokio::select! {
            ready = until_ready(&cluster, &topology, version) => ready?,
            never = cluster.follow_catalog() => match never {},
        }
    }
    Ok(Founded { topology, new })
}

async fn until_ready(
    cluster: &ShardClient,
    topology: &Topology,
    version: Version,
) -> Result<(), FoundingError> {
    let deadline = Instant::now() + READY_TIMEOUT;
    let command = match version {
        Version::FIRST => pb::command::Kind::Tick(pb::command::Tick::default()),
        _ => pb::command::Kind::RaiseVersion(version.to_wire()),
    };
    for shard in topology.serving() {
        cluster.commit(ShardId(shard.id), command.clone(), deadline).await.map_err(|error| {
            FoundingError::NotReady { name: shard.name.clone(), cause: error.to_string() }
        })?;
    }
    Ok(())
}

async fn describe(
    cluster: &ShardClient,
    address: &str,
    deadline: Instant,
) -> Result<pb::DescribeResponse, FoundingError> {
    let attempt = || async {
        let mut node = cluster.node(address)?;
        transport::within(ANSWER_TIMEOUT, node.describe(pb::DescribeRequest {})).await
    };
    let described = Retry::until(&cluster.env, deadline).run(attempt).await;
    described.map_err(|it| FoundingError::Silent { address: address.into(), cause: it.to_string() })
}

/// The newest topology that any of the nodes has.
fn existing_topology(
    addresses: &[String],
    nodes: &[pb::DescribeResponse],
) -> Result<Option<pb::Topology>, FoundingError> {
    let founded =
        || addresses.iter().zip(nodes).filter_map(|(a, n)| Some((a, n.topology.as_ref()?)));
    let Some((address, newest)) = founded().max_by_key(|(_, topology)| topology.version) else {
        return Ok(None);
    };
    match founded().find(|(_, topology)| topology.cluster_id != newest.cluster_id) {
        Some((other, _)) => Err(FoundingError::TwoClusters(other.clone(), address.clone())),
        None => Ok(Some(newest.clone())),
    }
}

/// The shard whose name sorts first becomes the first shard.
fn founding_topology(nodes: &[pb::DescribeResponse]) -> Result<pb::Topology, FoundingError> {
    let by_id: BTreeMap<_, _> = nodes
        .iter()
        .filter_map(|node| node.member.as_ref().map(|member| (member.id, (member, node))))
        .collect();
    let mut by_name = BTreeMap::<&str, Vec<pb::Member>>::new();
    for (member, node) in by_id.values() {
        if by_name.values().flatten().any(|other| other.address == member.address) {
            return Err(FoundingError::SharedAddress(member.address.clone()));
        }
        by_name.entry(&node.shard_name).or_default().push((*member).clone());
    }

    let mut shards = Vec::new();
    for (id, (name, members)) in (ShardId::FIRST.0..).zip(by_name) {
        if !REPLICAS.contains(&members.len()) {
            return Err(FoundingError::ShardSize { name: name.into(), nodes: members.len() });
        }
        shards.push(new_shard(ShardId(id), name, members));
    }
    let ids: Vec<u8> = by_id.keys().flat_map(|id| id.to_be_bytes()).collect();
    Ok(pb::Topology {
        cluster_id: xxh3_64(&ids).max(1),
        version: 1,
        owners: ring_owners(&shards).iter().map(|shard| shard.0).collect(),
        shards,
        ..Default::default()
    })
}
