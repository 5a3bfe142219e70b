//! Merges concurrent calls to one shard into batches.
//!
//! Only a few batches are in flight. Calls that arrive meanwhile go together in the next, so an
//! idle router adds no delay and a busy one sends few, large messages.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use railstock_net::CallError;
use railstock_net::ShardClient;
use railstock_net::traces::{self, Traced};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, Writes};
use railstock_shard::{ENTRY_BYTES, ShardId};
use railstock_stock::Time;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use tracing::Instrument;

use super::Traffic;
use crate::failure::{Failure, Outcome};
use crate::limits::QUEUED_OPERATIONS;
use crate::metrics;

/// A batch of writes becomes one log entry.
pub(super) const BATCH_BYTES: usize = ENTRY_BYTES / 4;
/// Answers can be far larger than their questions.
const BATCH_OPERATIONS: usize = 1_000;
const BATCHES_IN_FLIGHT: usize = 2;

/// After this long its callers look again at where their runs are.
const BATCH_PATIENCE: Duration = Duration::from_secs(2);

/// The shard's clock, and an answer for each operation.
pub(super) type Answered = (Time, Vec<Bytes>);

/// One caller's operations. They stay together and in order.
struct Group {
    operations: Vec<Bytes>,
    bytes: usize,
    caller: oneshot::Sender<Outcome<Answered>>,
    traced: Option<Traced>,
    _room: OwnedSemaphorePermit,
}

pub(crate) struct Lane {
    queue: mpsc::Sender<Group>,
    room: Arc<Semaphore>,
}

impl Lane {
    pub(super) fn start(cluster: Arc<ShardClient>, shard: ShardId, traffic: Traffic) -> Lane {
        let (queue, waiting) = mpsc::channel(QUEUED_OPERATIONS);
        tokio::spawn(run(cluster, shard, traffic, waiting));
        Lane { queue, room: Arc::new(Semaphore::new(QUEUED_OPERATIONS)) }
    }

    pub(super) fn waiting(&self) -> usize {
        QUEUED_OPERATIONS - self.room.available_permits()
    }

    pub(super) async fn send(
        &self,
        operations: Vec<Bytes>,
        bytes: usize,
        deadline: Instant,
    ) -> Outcome<Answered> {
        let silent = || Failure::from(CallError::unavailable("the shard did not answer in time"));
        if Instant::now() >= deadline {
            return Err(silent());
        }
        // A large operation counts as several, so that the queue is bounded in bytes too.
        let weight = operations.len().max(bytes / 1_024) as u32;
        let _room =
            self.room.clone().try_acquire_many_owned(weight).map_err(|_| Failure::overloaded())?;
        let (caller, answered) = oneshot::channel();
        self.queue
            .try_send(Group { operations, bytes, caller, traced: Traced::here(), _room })
            .map_err(|_| Failure::overloaded())?;
        let answered = tokio::time::timeout_at(deadline, answered).await;
        answered.ok().and_then(Result::ok).unwrap_or_else(|| Err(silent()))
    }
}

async fn run(
    cluster: Arc<ShardClient>,
    shard: ShardId,
    traffic: Traffic,
    mut waiting: mpsc::Receiver<Group>,
) {
    let in_flight = Arc::new(Semaphore::new(BATCHES_IN_FLIGHT));
    let mut next = None;
    while let Ok(turn) = in_flight.clone().acquire_owned().await {
        if next.is_none() {
            let Some(first) = waiting.recv().await else { return };
            next = Some(first);
        }
        // Lets the calls that are ready to run join in. Otherwise the first would go alone.
        tokio::task::yield_now().await;
        let (mut groups, mut bytes, mut count) = (Vec::new(), 0, 0);
        while let Some(group) = next.take().or_else(|| waiting.try_recv().ok()) {
            let full = bytes + group.bytes > BATCH_BYTES || count >= BATCH_OPERATIONS;
            if full && !groups.is_empty() {
                next = Some(group);
                break;
            }
            if !group.caller.is_closed() {
                bytes += group.bytes;
                count += group.operations.len();
                groups.push(group);
            }
        }
        if !groups.is_empty() {
            let cluster = cluster.clone();
            tokio::spawn(async move {
                send_batch(&cluster, shard, traffic, groups).await;
                drop(turn);
            });
        }
    }
}

async fn send_batch(
    cluster: &ShardClient,
    shard: ShardId,
    traffic: Traffic,
    mut groups: Vec<Group>,
) {
    let sizes: Vec<_> = groups.iter().map(|group| group.operations.len()).collect();
    let operations: Vec<_> = groups.iter_mut().flat_map(|it| it.operations.drain(..)).collect();
    let count = operations.len();
    metrics::count_operations(traffic, count);
    let span = traces::batch(shard.0, count, groups.iter_mut().filter_map(|it| it.traced.take()));
    let mut result = match ask(cluster, shard, traffic, operations).instrument(span).await {
        Ok((now, answers)) if answers.len() == count => Ok((now, answers.into_iter())),
        Ok(_) => Err(Failure::unexpected_answer()),
        Err(status) => Err(status.into()),
    };
    for (group, size) in groups.into_iter().zip(sizes) {
        let share = match &mut result {
            Ok((now, answers)) => Ok((*now, answers.take(size).collect())),
            Err(failure) => Err(failure.clone()),
        };
        // A caller that has gone retries, or never wanted it.
        group.caller.send(share).ok();
    }
}

async fn ask(
    cluster: &ShardClient,
    shard: ShardId,
    traffic: Traffic,
    operations: Vec<Bytes>,
) -> Result<Answered, CallError> {
    let deadline = Instant::now() + BATCH_PATIENCE;
    if traffic != Traffic::Reads {
        let outcome =
            cluster.propose(shard, Kind::Writes(Writes { writes: operations }), deadline).await?;
        return Ok((Time(outcome.now), outcome.answers));
    }
    let response = cluster.on_leader(shard, deadline, |mut node, recipient| {
        let reads = operations.clone();
        async move { node.query(pb::QueryRequest { recipient, reads }).await }
    });
    response.await.map(|response| (Time(response.now), response.answers))
}
