//! `railstock cluster init`: founds a cluster.

use anyhow::Result;
use railstock_cluster::Founded;

use crate::client::output::{self, Table};
use crate::server::address;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Every founding node. They are grouped into shards by their own --shard
    #[arg(long, env = "RAILSTOCK_JOIN", value_name = "A,B,C", required = true)]
    #[arg(value_delimiter = ',', value_parser = address)]
    join: Vec<String>,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let Founded { topology, new } = railstock_cluster::found(&args.join).await?;
    let mut table = Table::new(["SHARD", "SLOTS", "NODES"]).align_right([1]);
    for shard in topology.serving() {
        let slots = topology.owners.iter().filter(|owner| **owner == shard.id).count();
        let nodes: Vec<_> = shard.members.iter().map(|member| member.address.as_str()).collect();
        table.row([shard.name.clone(), slots.to_string(), nodes.join(", ")]);
    }
    let verdict = if new { "is founded" } else { "was already founded" };
    output::print(&format!("Cluster {:016x} {verdict}.\n\n{table}", topology.cluster_id))
}
