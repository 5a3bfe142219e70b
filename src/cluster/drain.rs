//! `railstock cluster drain`: starts to empty a shard, and watches its slots go.

use std::time::Duration;

use anyhow::{Context, Result};
use railstock_proto::v1::cluster_service_client::ClusterServiceClient;
use railstock_proto::v1::{
    DrainShardRequest, DrainShardResponse, GetStatusRequest, Health, ShardState,
};
use tonic::transport::Channel;

use crate::client::Connection;
use crate::client::failure::Answer;
use crate::client::output::{self, counted, printable};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shard's name
    shard: String,
    /// Return at once, while the slots go on moving
    #[arg(long, env = "RAILSTOCK_NO_WAIT", value_parser = clap::builder::BoolishValueParser::new())]
    no_wait: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let mut client = ClusterServiceClient::new(connection.channel().await?);
    let request = DrainShardRequest { shard: args.shard.clone() };
    let mut drain = client.drain_shard(request).await.answer()?;
    if !args.no_wait && drain.state() != ShardState::Drained {
        let watching = watch(&mut client, &args.shard, drain.slots).await;
        watching.context("the drain goes on, but this command has lost sight of it")?;
        drain = DrainShardResponse { state: ShardState::Drained.into(), slots: 0 };
    }
    connection.show("DrainShardResponse", &drain, |drain| {
        let (name, slots) = (printable(&args.shard), counted(drain.slots, "slot", "slots"));
        Ok(match drain.state() {
            ShardState::Drained => format!("Shard {name} is drained. Its nodes can be stopped."),
            _ => format!("Shard {name} is draining, with {slots} to go. Keep its nodes running."),
        })
    })
}

async fn watch(client: &mut ClusterServiceClient<Channel>, name: &str, slots: u32) -> Result<()> {
    let bar = output::progress_bar("{bar:30} {pos}/{len} slots {msg}", slots.into())?;
    loop {
        let status = client.get_status(GetStatusRequest {}).await.answer()?;
        let mut draining = status.shards.iter().filter(|it| it.state() == ShardState::Draining);
        // If the name is active again, it belongs to a new shard.
        let Some(shard) = draining.find(|shard| shard.name == name) else {
            return Ok(());
        };
        bar.set_position(slots.saturating_sub(shard.slots).into());
        let stuck = status.health() == Health::Unavailable;
        bar.set_message(if stuck { printable(&status.verdict) } else { String::new() });
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
