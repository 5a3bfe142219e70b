//! `railstock cluster set-replicas`: says how many voters shards should have, and waits until they do.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use railstock_proto::api::{
    GetStatusRequest, GetStatusResponse, Role, SetReplicasRequest, ShardState, ShardStatus,
};

use crate::client::Connection;
use crate::client::output::{self, counted, printable};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many of a shard's nodes have a vote
    #[arg(value_parser = PossibleValuesParser::new(["1", "3", "5"]).try_map(|n| n.parse::<u32>()))]
    replicas: u32,
    /// The shards' names [default: all]
    shards: Vec<String>,
    /// The nodes of one shard that keep their votes [default: those whose addresses sort first]
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "shards")]
    keep: Vec<String>,
    /// Leave alone a shard that has no more than that
    #[arg(long)]
    only_lower: bool,
    /// Return at once, while the shards go on changing
    #[arg(long, env = "RAILSTOCK_NO_WAIT", value_parser = BoolishValueParser::new())]
    no_wait: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let (client, replicas) = (connection.client().await?, args.replicas);
    let mut status = client.call(GetStatusRequest::default()).await?;
    let names = match args.shards.is_empty() {
        true => serving(&status).map(|shard| shard.name.clone()).collect(),
        false => args.shards,
    };
    let mut changing = Vec::new();
    for name in names {
        let known = serving(&status).find(|shard| shard.name == name);
        let (wanted, has) = known.map(size).unzip();
        if args.only_lower && wanted.max(has).is_some_and(|it| it <= replicas) {
            continue;
        }
        if wanted != Some(replicas) || !args.keep.is_empty() {
            ensure!(
                has != Some(replicas) || args.keep.is_empty(),
                "shard {name:?} has that many voters already, so --keep would change nothing"
            );
            client
                .call(SetReplicasRequest { shard: name.clone(), replicas, keep: args.keep.clone() })
                .await?;
        }
        changing.push(name);
    }

    let (bar, mut has_advised) = (output::progress_bar("{msg}", 0)?, false);
    loop {
        let asked = client.call(GetStatusRequest::default()).await;
        status = asked.context("the change goes on, but this command has lost sight of it")?;
        status.shards.retain(|shard| changing.contains(&shard.name));
        let Some(shard) = serving(&status).find(|it| !is_done(it, replicas) && !args.no_wait)
        else {
            break;
        };
        let up = shard.nodes.iter().filter(|node| node.role() != Role::Down).count() as u32;
        if up < replicas && !std::mem::replace(&mut has_advised, true) {
            let (name, more) = (&shard.name, counted(replicas - up, "more node", "more nodes"));
            bar.suspend(|| output::note(&format!("Waiting for {more} with --shard {name}.")));
        }
        bar.set_message(printable(&status.verdict));
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    bar.finish_and_clear();
    connection.show("GetStatusResponse", &status, |status| {
        let lines = Vec::from_iter(serving(status).map(|shard| printable(&text(shard, replicas))));
        Ok(if lines.is_empty() { "There is no shard to change.".into() } else { lines.join("\n") })
    })
}

fn serving(status: &GetStatusResponse) -> impl Iterator<Item = &ShardStatus> {
    status.shards.iter().filter(|shard| shard.state() != ShardState::Drained)
}

/// How many voters it should have, and how many it has. A router of the first release does not say.
fn size(shard: &ShardStatus) -> (u32, u32) {
    let counted = shard.nodes.iter().filter(|node| node.role() != Role::Learner).count() as u32;
    if shard.replicas == 0 { (counted, counted) } else { (shard.replicas, shard.voters) }
}

fn is_done(shard: &ShardStatus, replicas: u32) -> bool {
    size(shard) == (replicas, replicas)
        && shard.nodes.iter().any(|node| node.role() == Role::Leader)
}

fn text(shard: &ShardStatus, replicas: u32) -> String {
    let (name, voters) = (&shard.name, counted(replicas, "voter", "voters"));
    if !is_done(shard, replicas) {
        return format!("Shard {name} is to have {voters}. Keep its nodes running.");
    }
    let votes =
        shard.nodes.iter().filter(|node| matches!(node.role(), Role::Leader | Role::Follower));
    let addresses = Vec::from_iter(votes.map(|node| node.address.as_str())).join(", ");
    format!(
        "Shard {name} has {voters}: {addresses}. Any other node is a spare, and can be stopped."
    )
}
