//! `railstock cluster init`: founds a cluster.

use std::time::Duration;

use anyhow::Result;
use railstock_net::Founded;

use crate::client::output::{self, Table};
use crate::security::peers::PeerFlags;
use crate::server::{address, period};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Every founding node. They are grouped into shards by their own --shard
    #[arg(long, env = "RAILSTOCK_JOIN", value_name = "A,B,C", required = true)]
    #[arg(value_delimiter = ',', value_parser = address)]
    join: Vec<String>,
    /// How long to keep trying a node that does not answer
    #[arg(long, env = "RAILSTOCK_PATIENCE", value_name = "DURATION")]
    #[arg(default_value = "5s", value_parser = period)]
    patience: Duration,
    #[command(flatten)]
    peers: PeerFlags,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let Founded { topology, new } =
        railstock_net::found(Default::default(), &args.join, args.peers.read()?, args.patience)
            .await?;
    let mut table = Table::new(["SHARD", "SLOTS", "NODES"]).align_right([1]);
    for shard in topology.serving() {
        let slots = topology.slots_of(shard);
        let nodes: Vec<_> = shard.members.iter().map(|member| member.address.as_str()).collect();
        table.row([shard.name.clone(), slots.to_string(), nodes.join(", ")]);
    }
    let verdict = if new { "is founded" } else { "was already founded" };
    output::print(&format!("Cluster {:016x} {verdict}.\n\n{table}", topology.cluster_id))
}
