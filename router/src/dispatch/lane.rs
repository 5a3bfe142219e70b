//! A lane merges concurrent calls to one shard into batches.
//!
//! Only a few batches are in flight. Calls that arrive meanwhile go together in the next, so an
//! idle router adds no delay and a busy one sends few, large messages. Sellers take turns in filling them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prometheus_client::metrics::counter::Counter;
use railstock_net::traces::{self, Traced};
use railstock_net::{CallError, Retry, ShardClient};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, Writes};
use railstock_shard::{ENTRY_BYTES, ShardId};
use railstock_stock::{Name, Time};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use tracing::Instrument;

use super::fair_queue::FairQueue;
use super::task::Traffic;
use crate::failure::{Failure, Outcome};
use crate::limits::QUEUED_OPERATIONS;
use crate::room::{Room, Share};

/// A batch of writes becomes one log entry.
pub(super) const BATCH_BYTES: usize = ENTRY_BYTES / 4;
/// By weight. Answers can be far larger than their questions.
const BATCH_OPERATIONS: usize = 1_000;
/// One is on its way, one is being synced, and one is being applied.
const BATCHES_IN_FLIGHT: usize = 3;
/// If a shard fails a batch for this long, its callers look again at where their runs are.
const RETRY_TIMEOUT: Duration = Duration::from_secs(2);

/// Encoded operations, which stay together and in order.
pub(super) struct Batch {
    pub(super) seller: Name,
    pub(super) operations: Vec<Bytes>,
    pub(super) bytes: usize,
    /// The sum of their [weights](super::Operation::weight).
    pub(super) weight: usize,
}

/// The shard's clock, and an answer for each operation.
pub(super) struct Answered {
    pub(super) now: Time,
    /// How often that has been set back. An answer to reads says 0.
    pub(super) clock_epoch: u32,
    /// Of the last log entry that the answers to reads reflect.
    pub(super) index: Option<u64>,
    pub(super) answers: Vec<Bytes>,
}

/// One caller's share of the queue.
struct Group {
    batch: Batch,
    deadline: Instant,
    caller: oneshot::Sender<Outcome<Answered>>,
    traced: Option<Traced>,
    _room: Share,
}

pub(super) struct Lane {
    queue: mpsc::Sender<Group>,
    pub(super) room: Arc<Room>,
}

impl Lane {
    /// It counts the operations that it sends in `sent`.
    pub(super) fn start(
        client: Arc<ShardClient>,
        shard: ShardId,
        traffic: Traffic,
        sent: Counter,
    ) -> Lane {
        let (queue, waiting) = mpsc::channel(QUEUED_OPERATIONS);
        tokio::spawn(Arc::new(Batcher { client, shard, traffic, sent }).run(waiting));
        Lane { queue, room: Room::new(QUEUED_OPERATIONS) }
    }

    /// Gives `None` if the deadline comes first.
    pub(super) async fn send(&self, batch: Batch, deadline: Instant) -> Outcome<Option<Answered>> {
        if Instant::now() >= deadline {
            return Ok(None);
        }
        // A large operation counts as several, so that the queue is bounded in bytes too.
        let weight = batch.operations.len().max(batch.bytes / 1_024);
        let room = self.room.take(&batch.seller, weight).ok_or_else(Failure::overloaded)?;
        let (caller, answered) = oneshot::channel();
        let group = Group { batch, deadline, caller, traced: Traced::here(), _room: room };
        self.queue.try_send(group).map_err(|_| Failure::overloaded())?;
        let answered = tokio::time::timeout_at(deadline, answered).await;
        answered.ok().and_then(Result::ok).transpose()
    }
}

/// The task that empties a lane's queue.
struct Batcher {
    client: Arc<ShardClient>,
    shard: ShardId,
    traffic: Traffic,
    sent: Counter,
}

impl Batcher {
    async fn run(self: Arc<Self>, mut waiting: mpsc::Receiver<Group>) {
        let in_flight = Arc::new(Semaphore::new(BATCHES_IN_FLIGHT));
        let (mut queue, mut arrived) = (FairQueue::new(), Vec::new());
        while let Ok(turn) = in_flight.clone().acquire_owned().await {
            if queue.is_empty() && waiting.recv_many(&mut arrived, QUEUED_OPERATIONS).await == 0 {
                return;
            }
            // This lets the calls that are ready to run join in. Otherwise the first would go
            // alone.
            tokio::task::yield_now().await;
            for group in arrived.drain(..).chain(std::iter::from_fn(|| waiting.try_recv().ok())) {
                queue.push(group.batch.seller.clone(), group.batch.weight, group);
            }
            let (mut groups, mut bytes, mut count) = (Vec::new(), 0, 0);
            while let Some(group) = queue.pop_if(|next| {
                groups.is_empty()
                    || (bytes + next.batch.bytes <= BATCH_BYTES && count < BATCH_OPERATIONS)
            }) {
                if !group.caller.is_closed() {
                    bytes += group.batch.bytes;
                    count += group.batch.weight;
                    groups.push(group);
                }
            }
            if !groups.is_empty() {
                tokio::spawn(self.clone().send(groups, turn));
            }
        }
    }

    async fn send(self: Arc<Self>, mut groups: Vec<Group>, _turn: OwnedSemaphorePermit) {
        let sizes: Vec<_> = groups.iter().map(|group| group.batch.operations.len()).collect();
        let operations = groups.iter_mut().flat_map(|group| group.batch.operations.drain(..));
        let operations: Vec<_> = operations.collect();
        let count = operations.len();
        self.sent.inc_by(count as u64);
        let calls = groups.iter_mut().filter_map(|group| group.traced.take());
        let span = traces::batch(self.shard.0, count, calls);
        let deadline = groups.iter().map(|group| group.deadline).fold(Instant::now(), Instant::max);
        let mut result = match self.call(operations, deadline).instrument(span).await {
            Ok(mut it) if it.answers.len() == count => {
                Ok((std::mem::take(&mut it.answers).into_iter(), it))
            }
            Ok(_) => Err(Failure::unexpected_answer()),
            Err(error) => Err(error.into()),
        };
        for (group, size) in groups.into_iter().zip(sizes) {
            let share = match &mut result {
                Ok((rest, all)) => Ok(Answered { answers: rest.take(size).collect(), ..*all }),
                Err(failure) => Err(failure.clone()),
            };
            // A caller that has gone retries, or never wanted it.
            group.caller.send(share).ok();
        }
    }

    /// A leader that is working on the batch has until `deadline`.
    async fn call(&self, operations: Vec<Bytes>, deadline: Instant) -> Result<Answered, CallError> {
        // Past the deadline every attempt would fail, while the batch kept others out of the lane.
        let retry = Retry::until(&self.client.env, deadline.min(Instant::now() + RETRY_TIMEOUT));
        if self.traffic != Traffic::Reads {
            let writes = Kind::Writes(Writes { writes: operations });
            let outcome =
                retry.run(|| self.client.propose_once(self.shard, &writes, deadline)).await?;
            return Ok(Answered {
                now: Time(outcome.now),
                clock_epoch: outcome.clock_epoch,
                index: None,
                answers: outcome.answers,
            });
        }
        let query = || self.client.query_once(self.shard, operations.clone(), deadline);
        let pb::QueryResponse { now, answers, index } = retry.run(query).await?;
        Ok(Answered { now: Time(now), clock_epoch: 0, index, answers })
    }
}

#[cfg(test)]
mod tests {
    use railstock_net::Env;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_batch_leaves_the_lane_when_its_callers_have_given_up() {
        let leaderless = ShardClient::new(Env::default(), Vec::new(), Default::default());
        let lane =
            Lane::start(leaderless.into(), ShardId::FIRST, Traffic::Sales, Counter::default());
        let batch =
            Batch { seller: Name::default(), operations: vec![Bytes::new()], bytes: 0, weight: 1 };
        let sent = lane.send(batch, Instant::now() + RETRY_TIMEOUT / 10).await;
        assert!(!matches!(sent, Ok(Some(_))));
        tokio::time::sleep(RETRY_TIMEOUT / 10).await;
        assert_eq!(lane.room.taken(), 0);
    }
}
