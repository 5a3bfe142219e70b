//! `railstock cluster status`: a table of the shards and their nodes, and a verdict.

use anyhow::Result;
use indicatif::HumanBytes;
use railstock_proto::api::{
    GetStatusRequest, GetStatusResponse, NodeStatus, RescueStage, Role, ShardState, ShardStatus,
};

use crate::client::Connection;
use crate::client::output::{Table, counted, printable};

const SHARD_COLUMNS: [&str; 5] = ["SHARD", "STATE", "SLOTS", "RUNS", "BOOKINGS"];
const NODE_COLUMNS: [&str; 6] = ["NODE", "ROLE", "LAG", "DISK", "FREE", ""];

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let status = client.call(GetStatusRequest::default()).await?;
    connection.show("GetStatusResponse", &status, |status| Ok(text(status)))
}

fn text(status: &GetStatusResponse) -> String {
    let header = SHARD_COLUMNS.into_iter().chain(NODE_COLUMNS);
    let mut table = Table::new(header).align_right([2, 3, 4, 7, 8, 9]);
    for shard in &status.shards {
        // Only a shard's first row has its own cells.
        let mut cells = shard_cells(shard);
        if shard.nodes.is_empty() {
            table.row(&cells[..2]);
        }
        for node in &shard.nodes {
            table.row(std::mem::take(&mut cells).into_iter().chain(node_cells(node)));
        }
    }

    let mut lines = Vec::new();
    for moving in &status.moves {
        let slots = counted(moving.slots, "slot", "slots");
        lines.push(format!("Moving {slots} from {} to {}.", moving.source, moving.target));
    }
    for nodes in status.waiting.chunk_by(|a, b| a.shard == b.shard) {
        let addresses: Vec<_> = nodes.iter().map(|node| node.address.as_str()).collect();
        lines.push(format!(
            "New shard {} has {} of its {} nodes: {}.",
            nodes[0].shard,
            nodes.len(),
            nodes[0].replicas,
            addresses.join(", "),
        ));
    }
    lines.extend(versions(status));
    lines.push(status.verdict.clone());
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    format!("{table}\n\n{}", lines.join("\n"))
}

/// The cluster's version, and what keeps it from rising. It is the highest of the shards', because
/// the way back is closed once any has risen.
fn versions(status: &GetStatusResponse) -> Option<String> {
    let known = status.shards.iter().map(|shard| shard.version).filter(|version| *version > 0);
    let nodes = || status.shards.iter().flat_map(|shard| &shard.nodes);
    let (current, highest) = (known.max()?, nodes().map(|node| node.version).max()?);
    let behind = nodes().filter(|node| node.version < highest).map(|node| node.address.as_str());
    Some(match behind.collect::<Vec<_>>().join(", ") {
        _ if current >= highest => format!("Version {current}."),
        none if none.is_empty() => format!("Version {current}, rising to {highest}."),
        behind => format!("Version {current}. Version {highest} waits for {behind}."),
    })
}

fn shard_cells(shard: &ShardStatus) -> [String; 5] {
    let state = match shard.state() {
        _ if shard.rescue() == RescueStage::Loading => "loading",
        _ if shard.rescue() == RescueStage::Suspended => "suspended",
        ShardState::Unspecified => "?",
        ShardState::Active => "active",
        ShardState::Draining => "draining",
        ShardState::Drained => "drained",
    };
    let slots = match (shard.slots, shard.wanted_slots) {
        (slots, wanted) if slots == wanted => slots.to_string(),
        (slots, wanted) => format!("{slots} → {wanted}"),
    };
    let answered = shard.nodes.iter().any(|node| node.role() != Role::Down);
    let count = |count: u64| if answered { count.to_string() } else { "?".to_owned() };
    [shard.name.clone(), state.into(), slots, count(shard.runs), count(shard.bookings)]
}

fn node_cells(node: &NodeStatus) -> Vec<String> {
    let role = match node.role() {
        Role::Unspecified => "?",
        Role::Leader => "leader",
        Role::Follower => "follower",
        Role::Learner => "learner",
        Role::Down => return vec![node.address.clone(), "down".into()],
    };
    let notes = [
        (node.disk_full, "disk full"),
        (node.clock_astray, "wrong clock"),
        (node.behind, "behind"),
    ];
    let notes: Vec<_> = notes.into_iter().filter_map(|(so, note)| so.then_some(note)).collect();
    vec![
        node.address.clone(),
        role.into(),
        node.lag.to_string(),
        HumanBytes(node.disk_used_bytes).to_string(),
        HumanBytes(node.disk_free_bytes).to_string(),
        notes.join(", "),
    ]
}
