//! Raft terms, which show whether a load cost a shard its leader.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use railstock_client::Client;
use railstock_proto::api::GetStatusRequest;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Terms {
    pub(super) before: u64,
    pub(super) after: u64,
}

/// Each shard's, by its name.
pub(super) async fn read(client: &Client) -> Result<BTreeMap<String, u64>> {
    let shards = client.call(GetStatusRequest::default()).await?.shards.into_iter();
    let terms = shards.filter(|shard| !shard.nodes.is_empty()).map(|shard| {
        ensure!(shard.term > 0, "--raft-terms: no node of shard {} answers", shard.name);
        Ok((shard.name, shard.term))
    });
    terms.collect()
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
