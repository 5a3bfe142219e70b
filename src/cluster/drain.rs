//! `railstock cluster drain`: starts to empty shards, and watches their slots go.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use railstock_client::Client;
use railstock_proto::api::{
    DrainShardRequest, DrainShardResponse, GetStatusRequest, Health, ShardState,
};

use crate::client::Connection;
use crate::client::output::{self, counted, printable};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shard's name
    #[arg(required_unless_present = "all_but")]
    shard: Option<String>,
    /// In place of a name: drain every shard but these
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "shard")]
    all_but: Vec<String>,
    /// Return at once, while the slots go on moving
    #[arg(long, env = "RAILSTOCK_NO_WAIT", value_parser = clap::builder::BoolishValueParser::new())]
    no_wait: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let names = match args.shard {
        Some(name) => vec![name],
        None => all_but(&client, &args.all_but).await?,
    };
    // All leave the ring first, so that no slot moves to a shard that is next to go.
    let mut drains = Vec::new();
    for name in &names {
        let request = DrainShardRequest { shard: name.clone() };
        drains.push(client.call(request).await?);
    }
    for (name, drain) in names.iter().zip(&mut drains) {
        if !args.no_wait && drain.state() != ShardState::Drained {
            let watching = watch(&client, name, drain.slots).await;
            watching.context("the drain goes on, but this command has lost sight of it")?;
            *drain = DrainShardResponse { state: ShardState::Drained.into(), slots: 0 };
        }
    }
    let is_done = drains.iter().all(|drain| drain.state() == ShardState::Drained);
    let state = if is_done { ShardState::Drained } else { ShardState::Draining };
    let total =
        DrainShardResponse { state: state.into(), slots: drains.iter().map(|it| it.slots).sum() };
    connection.show("DrainShardResponse", &total, |_| {
        let lines: Vec<_> =
            names.iter().zip(&drains).map(|(name, drain)| text(name, drain)).collect();
        Ok(if lines.is_empty() { "There is no shard to drain.".into() } else { lines.join("\n") })
    })
}

fn text(name: &str, drain: &DrainShardResponse) -> String {
    let (name, slots) = (printable(name), counted(drain.slots, "slot", "slots"));
    match drain.state() {
        ShardState::Drained => format!("Shard {name} is drained. Its nodes can be stopped."),
        _ => format!("Shard {name} is draining, with {slots} to go. Keep its nodes running."),
    }
}

async fn all_but(client: &Client, kept: &[String]) -> Result<Vec<String>> {
    let status = client.call(GetStatusRequest::default()).await?;
    let shards = status.shards;
    let first = &shards.first().context("the cluster has no shards")?.name;
    ensure!(
        kept.contains(first),
        "--all-but must name {first}, as the first shard cannot be drained"
    );
    // The caller goes on to stop all other nodes, and by then these could own slots.
    if let Some(node) = status.waiting.iter().find(|node| !kept.contains(&node.shard)) {
        bail!(
            "shard {:?} is about to join, and would then take slots; nothing was drained. Wait \
             until it has joined, or stop its nodes",
            node.shard
        );
    }
    // A drain cannot be undone, so a slip of the finger must not start one.
    let unknown = kept.iter().find(|name| shards.iter().all(|shard| shard.name != **name)).cloned();
    let serving = shards.into_iter().filter(|shard| shard.state() != ShardState::Drained);
    let others: Vec<_> = serving.map(|shard| shard.name).filter(|it| !kept.contains(it)).collect();
    match unknown.filter(|_| !others.is_empty()) {
        Some(name) => bail!("--all-but names {name:?}, which is no shard; nothing was drained"),
        None => Ok(others),
    }
}

async fn watch(client: &Client, name: &str, slots: u32) -> Result<()> {
    let bar = output::progress_bar("{bar:30} {pos}/{len} slots {msg}", slots.into())?;
    loop {
        let status = client.call(GetStatusRequest::default()).await?;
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
