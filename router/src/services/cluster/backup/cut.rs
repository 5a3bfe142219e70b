//! One cut across the shards: all of them pause their writes, and then each pins its state and
//! resumes. The first shard pauses first and resumes last, so no slot moves in between.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use railstock_net::{CallError, NodeClient, Retry, ShardClient};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_proto::internal::export_response::{Head, Part};
use railstock_shard::convert::Malformed;
use railstock_shard::{SLOTS, ShardId, Topology, Version};
use tokio::time::Instant;
use tonic::{Response, Status, Streaming};

use crate::failure::{Failure, Outcome, Reason};
use crate::services::cluster::topology::{shard_name, topology_at};

/// Each attempt pauses sales, so they are counted and not timed.
const ATTEMPTS: usize = 3;
/// This is for a step during which sales may be paused.
const STEP_TIMEOUT: Duration = Duration::from_secs(2);
/// This is for a step during which they are not. It outlasts an election.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// It outlasts the pause of a backup whose router died, which a shard's leader ends by itself.
const ABANDONED_PAUSE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first shard's head has the timetable in it. Its sales do not wait for that to arrive.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type Pinned = (Head, Streaming<pb::ExportResponse>);

pub(super) struct Cut {
    /// The highest of the shards' versions.
    pub(super) version: Version,
    pub(super) head: pb::backup_frame::Head,
    /// What follows each shard's head.
    pub(super) exports: Vec<Streaming<pb::ExportResponse>>,
    /// For each slot, which of those it is taken from.
    pub(super) sources: BTreeMap<u32, usize>,
}

impl Cut {
    /// A slot that several shards have is taken from the one that it came to last.
    pub(super) fn new(backup: u64, cluster_id: u64, pinned: Vec<Pinned>) -> Cut {
        let (mut heads, exports): (Vec<_>, _) = pinned.into_iter().unzip();
        let mut claims = Vec::new();
        for (source, head) in heads.iter().enumerate() {
            let last_move = |at| head.last_moves.get(at).copied();
            claims.extend(
                head.slots.iter().enumerate().map(|(at, slot)| (last_move(at), *slot, source)),
            );
        }
        claims.sort_unstable();
        let sources =
            BTreeMap::from_iter(claims.into_iter().map(|(_, slot, source)| (slot, source)));

        let clock = heads.iter().map(|head| head.clock).max().unwrap_or_default();
        let leapt = heads.iter().filter(|head| head.leapt_millis > 0);
        let head = pb::backup_frame::Head {
            backup,
            cluster_id,
            clock,
            leapt_millis: leapt
                .map(|it| clock - it.clock + it.leapt_millis)
                .max()
                .unwrap_or_default(),
            timetable: heads.iter_mut().find_map(|head| head.timetable.take()),
            missing_slots: (0..SLOTS as u32).filter(|slot| !sources.contains_key(slot)).collect(),
            sources: Vec::new(),
        };
        let version =
            Version::from_wire(heads.iter().map(|it| it.version).max().unwrap_or_default());
        Cut { version, head, exports, sources }
    }
}

pub(super) async fn take(client: &ShardClient, known: Arc<Topology>) -> Outcome<Cut> {
    let mut attempts = 0;
    loop {
        // No sale should wait for a backup that a dead shard has doomed.
        let topology = client.topology().unwrap_or_else(|| known.clone());
        let probes: Vec<_> = topology.serving().map(|shard| probe(client, shard)).collect();
        try_join_all(probes).await?;

        let backup = client.env.random_id();
        let failure = match attempt(client, backup).await {
            Ok(cut) => return Ok(cut),
            Err(failure) => failure,
        };
        resume(client, &client.topology().unwrap_or(topology), backup).await;
        attempts += 1;
        if failure.reason != Reason::Unavailable || attempts == ATTEMPTS {
            return Err(failure);
        }
        tracing::info!(cause = failure.message, "a backup's cut failed; trying again");
    }
}

async fn attempt(client: &ShardClient, backup: u64) -> Outcome<Cut> {
    let topology = topology_at(client, pause(client, ShardId::FIRST, backup).await?)?;
    if topology.restoring().is_some()
        || topology.serving().any(|it| topology.is_being_rescued(ShardId(it.id)))
    {
        return Err(
            Reason::WrongState.because("no backup was taken: a restore or a rescue is unfinished")
        );
    }
    let mut others: Vec<_> = topology.serving().map(|shard| ShardId(shard.id)).collect();
    others.retain(|shard| *shard != ShardId::FIRST);
    try_join_all(others.iter().map(|shard| pause(client, *shard, backup))).await?;

    let pins = others.iter().map(|shard| pin(client, *shard, backup, STEP_TIMEOUT));
    let mut pinned = try_join_all(pins).await?;
    pinned.push(pin(client, ShardId::FIRST, backup, HEAD_TIMEOUT).await?);

    let mut slots: Vec<_> = pinned.iter().flat_map(|(head, _)| &head.slots).copied().collect();
    slots.sort_unstable();
    if !slots.into_iter().eq(0..SLOTS as u32) {
        return Err(Reason::Internal.because(
            "no backup was taken: some slot has two owners or none; run `railstock cluster check`",
        ));
    }
    Ok(Cut::new(backup, topology.cluster_id, pinned))
}

/// Finds the shard's leader, by a read of nothing.
async fn probe(client: &ShardClient, shard: &pb::Shard) -> Outcome<()> {
    let (id, deadline) = (ShardId(shard.id), Instant::now() + PROBE_TIMEOUT);
    let answer = client.on_leader(id, deadline, |mut node, recipient| async move {
        node.query(pb::QueryRequest { recipient, reads: Vec::new() }).await
    });
    answer.await.map(drop).map_err(|error| failed(client, id, error))
}

async fn pause(client: &ShardClient, shard: ShardId, backup: u64) -> Outcome<pb::Outcome> {
    let began = Instant::now();
    let mut retry = Retry::until(&client.env, began + ABANDONED_PAUSE_TIMEOUT);
    loop {
        let proposal =
            client.propose(shard, Kind::PauseWrites(backup), Instant::now() + STEP_TIMEOUT);
        let outcome = proposal.await.map_err(|error| failed(client, shard, error))?;
        match outcome.verdict() {
            pb::Verdict::Done => return Ok(outcome),
            pb::Verdict::Busy => {}
            _ => return Err(failed(client, shard, CallError::Refused(outcome.message))),
        }
        // Waiting for a move pauses sales. Waiting for another backup adds nothing to its pause.
        let is_moving = outcome.topology.is_some_and(|topology| !topology.moves.is_empty());
        if !retry.pause().await || (is_moving && began.elapsed() >= STEP_TIMEOUT) {
            break;
        }
    }
    Err(Reason::Overloaded.because(
        "no backup was taken: a move of slots, or another backup, did not end in time; \
         see `railstock cluster status`, and try again",
    ))
}

/// The head comes once the shard has pinned its state and resumed.
async fn pin(
    client: &ShardClient,
    shard: ShardId,
    backup: u64,
    timeout: Duration,
) -> Outcome<Pinned> {
    let call = client
        .on_leader(shard, Instant::now() + timeout, |node, to| begin_export(node, to, backup));
    call.await.map_err(|error| failed(client, shard, error))
}

pub(super) async fn begin_export(
    mut node: NodeClient,
    recipient: Option<pb::Recipient>,
    backup: u64,
) -> Result<Response<Pinned>, Status> {
    let request =
        pb::ExportRequest { recipient, backup, supported_version: Version::NEWEST.to_wire() };
    let mut export = node.export(request).await?.into_inner();
    match export.message().await?.and_then(|response| response.part) {
        Some(Part::Head(head)) => Ok(Response::new((head, export))),
        _ => Err(CallError::from(Malformed::new("an export without a head")).into()),
    }
}

/// A shard that this does not reach resumes by itself.
async fn resume(client: &ShardClient, topology: &Topology, backup: u64) {
    let deadline = Instant::now() + STEP_TIMEOUT;
    let resume =
        |shard: &pb::Shard| client.propose(ShardId(shard.id), Kind::ResumeWrites(backup), deadline);
    let resumes: Vec<_> = topology.serving().map(resume).collect();
    join_all(resumes).await;
}

fn failed(client: &ShardClient, shard: ShardId, error: CallError) -> Failure {
    if matches!(error, CallError::DiskFull(_)) {
        return error.into();
    }
    let name = client.topology().map(|topology| shard_name(&topology, shard.0));
    let name = name.unwrap_or_default();
    Reason::Unavailable
        .because(format_args!("no backup was taken: shard {name} is not available ({error}); a partial one saves what answers"))
}
