//! `railstock cluster rescue`: the first step in bringing back a lost shard.

use anyhow::{Context, Result};
use jiff::Timestamp;
use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_proto::api::{BackupRequest, RescueShardRequest, RescueShardResponse};
use railstock_shard::check_shard_name;

use crate::backup::take::take;
use crate::backup::verify::verify;
use crate::backup::{self, Location};
use crate::client::Connection;
use crate::client::output::{self, counted, printable};
use crate::server::stop_on_signal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shard's name
    shard: String,
    /// Take its runs from this backup, or from the newest in this folder [default: from a surviving node]
    #[arg(long, value_name = "SRC", value_parser = Location::parser())]
    backup: Option<Location>,
    /// Where to save the surviving node's runs first [default: a new file in this folder]
    #[arg(long, value_name = "DEST", value_parser = Location::parser(), conflicts_with = "backup")]
    save: Option<Location>,
    /// The addresses of its new, empty nodes [default: any at its old addresses, or in the router's --join]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Do it, which cannot be undone. Otherwise it only says what would be lost
    #[arg(long)]
    yes: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Args { shard, nodes, yes, .. } = &args;
    check_shard_name(shard)?;
    let source = match &args.backup {
        Some(backup) => backup.clone(),
        None => save_survivor(&args, connection).await?,
    };
    let backup = verify(&source).await?;
    let mut service = ClusterServiceClient::new(connection.client().await?.channel());
    let request = |data| RescueShardRequest {
        data,
        shard: shard.clone(),
        nodes: nodes.clone(),
        validate_only: !yes,
    };
    let response = backup.upload(request, async |it| service.rescue_shard(it).await).await?;
    response.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    connection
        .show("RescueShardResponse", &response, |response| text(&args, &backup.location, response))
}

/// The survivor stops once the rescue begins, so one that is interrupted goes on from this file.
async fn save_survivor(
    Args { shard, save, .. }: &Args,
    connection: &Connection,
) -> Result<Location> {
    let name = format!("rescue-{shard}-{}.backup", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
    let location = save.clone().unwrap_or(Location::Disk(name.into()));
    let (request, stop) =
        (BackupRequest { shard: shard.clone(), partial: true }, stop_on_signal()?);
    let saved = take(connection, request, &location, &stop).await;
    let summary = saved.context("cannot save a surviving node (to use a backup, give --backup)")?;
    let node = summary.sources.first().map_or("", |source| &source.node);
    output::note(&format!("Saved {node} in {location}."));
    // The signals now have a handler, which would keep them from ending the command.
    tokio::spawn(async move {
        stop.cancelled().await;
        std::process::exit(130);
    });
    Ok(location)
}

fn text(args: &Args, source: &Location, response: &RescueShardResponse) -> Result<String> {
    let (shard, time) = (&args.shard, backup::instant(response.time)?);
    let (bookings, runs) =
        (counted(response.bookings, "booking", "bookings"), counted(response.runs, "run", "runs"));
    let mut lines = vec![
        format!("Kept:       {bookings} on {runs}, from {source}"),
        format!(
            "Lost:       whatever shard {shard} did that is not in it, as after {time}, unless that is replayed"
        ),
    ];
    if response.missing_slots > 0 {
        lines.push(format!(
            "Also lost:  all of {} of its {} slots",
            response.missing_slots, response.slots
        ));
    }
    lines.push(format!("New nodes:  {}", response.new_nodes.join(", ")));
    if !response.old_nodes.is_empty() {
        lines.push(format!(
            "Old nodes:  {} (their folders can never be used again)",
            response.old_nodes.join(", ")
        ));
    }
    lines.push(String::new());
    lines.push(match args.yes {
        true => format!("Shard {shard} is suspended. Next: `cluster replay {shard} FILE`, and then `cluster resume {shard}`."),
        false => "Nothing has changed. To go ahead, add --yes.".into(),
    });
    Ok(Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n"))
}
