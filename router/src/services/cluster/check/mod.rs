//! Checks a live cluster. An entry in each shard's log makes every replica set its state aside
//! and recount it. `replicas` compares what they found, and `slots` compares the shards.

mod replicas;
mod slots;

use std::time::Duration;

use futures::future::join_all;
use railstock_net::CallError;
use railstock_net::{ShardClient, transport};
use railstock_proto::internal::command::{Kind, Tick};
use railstock_proto::{api, internal as pb};
use railstock_shard::{ShardId, Topology};
use tokio::time::Instant;

use self::replicas::Comparison;
use super::topology::topology_at;

/// This is long enough for an election.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(3);
/// A large shard takes a while to recount. A dead node is found sooner, by pings.
const RECOUNT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const PROBLEMS_LISTED: usize = 100;

type Called<T> = Result<T, CallError>;

pub(super) async fn check(client: &ShardClient, known: &Topology) -> api::CheckClusterResponse {
    // Any table from before the audits will do, but a fresh one leaves fewer slots in doubt.
    let fresh = fresh_table(client).await;
    let table = fresh.as_ref().unwrap_or(known);
    let audits: Vec<_> = table.serving().map(|shard| audit(client, table, shard)).collect();
    let audits = join_all(audits).await;

    let mut response = api::CheckClusterResponse::default();
    let mut ownerships = Vec::new();
    for (shard, Comparison { nodes, checked, problems, report }) in table.serving().zip(audits) {
        let owned = report.slots.iter().filter(|slot| slot.ownership() == pb::Ownership::Owned);
        response.shards.push(api::ShardCheck {
            name: shard.name.clone(),
            nodes: nodes as u32,
            nodes_checked: checked as u32,
            slots: owned.count() as u32,
            runs: report.runs,
            bookings: report.bookings,
        });
        response.problems.extend(problems.iter().map(|it| format!("shard {}: {it}", shard.name)));
        ownerships.push((shard.id, report.slots));
    }
    let later = if fresh.is_some() { fresh_table(client).await } else { None };
    let moves_began = later.is_none_or(|later| later.last_move > table.last_move);
    let coverage = slots::compare(table, moves_began, &ownerships);
    response.moving_slots = coverage.moving;
    response.problems.extend(coverage.problems);

    if response.problems.len() > PROBLEMS_LISTED {
        let more = response.problems.split_off(PROBLEMS_LISTED - 1).len();
        response.problems.push(format!("and {more} more problems"));
    }
    response
}

/// Returns `None` while the first shard is down, which its audit will say.
async fn fresh_table(client: &ShardClient) -> Option<Topology> {
    let outcome = commit(client, ShardId::FIRST, Kind::Tick(Tick::default())).await.ok()?;
    topology_at(client, outcome).ok()
}

async fn commit(client: &ShardClient, shard: ShardId, command: Kind) -> Called<pb::Outcome> {
    client.commit(shard, command, Instant::now() + COMMIT_TIMEOUT).await
}

async fn audit(client: &ShardClient, table: &Topology, shard: &pb::Shard) -> Comparison {
    let mut comparison = Comparison::default();
    // A sound replica misses an audit if a snapshot takes it past the entry, or it is replaced.
    for _ in 0..2 {
        let id = client.env.random_id();
        let committed = commit(client, ShardId(shard.id), Kind::Audit(id)).await;
        let latest = client.topology();
        let shard = latest.as_ref().and_then(|it| it.shard(ShardId(shard.id))).unwrap_or(shard);
        if let Err(error) = committed {
            return Comparison::impossible(shard.members.len(), &error.to_string());
        }
        let reports = shard.members.iter().map(|member| async move {
            let any = table.recipient(ShardId(shard.id));
            let recipient = Some(pb::Recipient { node_id: member.id, ..any });
            let request = pb::GetAuditRequest { recipient, audit: id };
            (member.address.clone(), recount(client, &member.address, request).await)
        });
        comparison = replicas::compare(join_all(reports).await);
        if comparison.is_conclusive() {
            break;
        }
    }
    comparison
}

async fn recount(
    client: &ShardClient,
    address: &str,
    request: pb::GetAuditRequest,
) -> Called<pb::GetAuditResponse> {
    let report = transport::within(RECOUNT_TIMEOUT, client.node(address)?.get_audit(request)).await;
    report.map_err(|error| match error {
        CallError::Unreachable(_) => CallError::unavailable("it does not answer"),
        error => error,
    })
}
