//! `railstock cluster check`: audits every replica, and fails if anything is amiss.

use anyhow::{Result, ensure};
use railstock_proto::api::{CheckClusterRequest, CheckClusterResponse};

use crate::client::Connection;
use crate::client::failure::Shown;
use crate::client::output::{self, Table, counted, printable};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let spinner = output::progress_bar("recounting", 0)?;
    let check = client.call(CheckClusterRequest::default()).await?;
    drop(spinner);

    connection.show("CheckClusterResponse", &check, |check| Ok(text(check)))?;
    let problems = counted(check.problems.len() as u64, "problem", "problems");
    ensure!(check.problems.is_empty(), Shown(format!("the check found {problems}")));
    Ok(())
}

fn text(check: &CheckClusterResponse) -> String {
    let mut table = Table::new(["SHARD", "CHECKED", "SLOTS", "RUNS", "BOOKINGS"]).align_right(1..5);
    for shard in &check.shards {
        let count = |count: u64| match shard.nodes_checked {
            0 => "?".to_owned(),
            _ => count.to_string(),
        };
        table.row([
            shard.name.clone(),
            format!("{} of {}", shard.nodes_checked, shard.nodes),
            count(shard.slots.into()),
            count(shard.runs),
            count(shard.bookings),
        ]);
    }
    let mut lines: Vec<_> = check.problems.iter().map(|problem| printable(problem)).collect();
    if lines.is_empty() {
        lines.push(
            "Sound: stock matches bookings, replicas agree, every slot has one owner.".into(),
        );
    }
    if check.moving_slots > 0 {
        let slots = counted(check.moving_slots, "slot was", "slots were");
        lines.push(format!("{slots} moving, so the columns may not add up."));
    }
    format!("{table}\n\n{}", lines.join("\n"))
}
