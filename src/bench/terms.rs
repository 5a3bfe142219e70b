//! Raft terms, which show whether a load cost a shard its leader. Only the nodes know them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use railstock_cluster::transport;
use railstock_proto::internal::DescribeRequest;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use railstock_proto::v1::GetStatusRequest;
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;
use serde::Serialize;

use super::wire::Client;
use crate::client::failure::Answer;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub(super) struct Terms {
    pub(super) before: u64,
    pub(super) after: u64,
}

/// The highest term of each shard's nodes, by its name.
pub(super) async fn read(client: &Client) -> Result<BTreeMap<String, u64>> {
    let mut cluster = ClusterServiceClient::new(client.channel());
    let mut terms = BTreeMap::new();
    for shard in cluster.get_status(GetStatusRequest {}).await.answer()?.shards {
        let mut highest = None;
        for node in &shard.nodes {
            let mut node = NodeServiceClient::new(transport::channel(&node.address)?);
            let answer = transport::within(PATIENCE, node.describe(DescribeRequest {})).await;
            highest = highest.max(answer.ok().and_then(|it| Some(it.condition?.term)));
        }
        if !shard.nodes.is_empty() {
            let unreachable = || format!("--raft-terms: no node of shard {} answers", shard.name);
            terms.insert(shard.name.clone(), highest.with_context(unreachable)?);
        }
    }
    Ok(terms)
}

pub(super) fn compare(
    before: &BTreeMap<String, u64>,
    after: &BTreeMap<String, u64>,
) -> BTreeMap<String, Terms> {
    let both = |(shard, &before): (&String, _)| {
        Some((shard.clone(), Terms { before, after: *after.get(shard)? }))
    };
    before.iter().filter_map(both).collect()
}
