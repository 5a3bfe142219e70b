//! A router's link to one shard: a lane for each kind of traffic, and what their answers tell of the
//! shard's clock and health.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;
use railstock_cluster::{Cluster, ShardId};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, Writes};
use railstock_stock::Time;
use tokio::time::Instant;
use tonic::Status;

use super::Patience;
use super::lane::{Answered, Lane};
use crate::failure::{Failure, Outcome};

/// Longer than a failover takes.
const DEAD_AFTER: Duration = Duration::from_secs(2);
/// A shard that looks dead may have come back since it was last tried.
const DEAD_SHARD_PATIENCE: Duration = Duration::from_millis(100);

/// However busy it is, a shard that is up answers some call this often.
const ANSWERS_WITHIN: Duration = Duration::from_millis(250);

/// A read or a write.
pub(crate) trait Operation: Message + Clone + 'static {
    /// A copy to send.
    fn addressed(&self, deadline: Time, plan: Option<pb::Plan>) -> Self;

    fn lane<'a>(&self, link: &'a Link) -> &'a Lane<Self>;

    fn send_all(
        cluster: &Cluster,
        shard: ShardId,
        operations: Vec<Self>,
        deadline: Instant,
    ) -> impl Future<Output = Result<Answered, Status>> + Send;
}

impl Operation for pb::Write {
    fn addressed(&self, deadline: Time, plan: Option<pb::Plan>) -> pb::Write {
        pb::Write { plan, deadline: deadline.0, ..self.clone() }
    }

    fn lane<'a>(&self, link: &'a Link) -> &'a Lane<pb::Write> {
        if matches!(self.kind, Some(pb::write::Kind::Book(_))) {
            &link.sales
        } else {
            &link.amendments
        }
    }

    async fn send_all(
        cluster: &Cluster,
        shard: ShardId,
        writes: Vec<pb::Write>,
        deadline: Instant,
    ) -> Result<Answered, Status> {
        let outcome = cluster.propose(shard, Kind::Writes(Writes { writes }), deadline).await?;
        Ok((Time(outcome.now), outcome.answers))
    }
}

impl Operation for pb::Read {
    fn addressed(&self, _: Time, _: Option<pb::Plan>) -> pb::Read {
        self.clone()
    }

    fn lane<'a>(&self, link: &'a Link) -> &'a Lane<pb::Read> {
        &link.reads
    }

    async fn send_all(
        cluster: &Cluster,
        shard: ShardId,
        reads: Vec<pb::Read>,
        deadline: Instant,
    ) -> Result<Answered, Status> {
        let response = cluster.on_leader(shard, deadline, |mut node, recipient| {
            let reads = reads.clone();
            async move { node.query(pb::QueryRequest { recipient, reads }).await }
        });
        response.await.map(|response| (Time(response.now), response.answers))
    }
}

struct Heard {
    /// The shard's clock at `at`.
    clock: Time,
    at: Instant,
    /// When the first call that has had no answer since was made.
    silent_since: Option<Instant>,
}

/// The traffic that comes in floods.
#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Reads,
    Sales,
}

/// A rush of reads cannot hold up a sale, nor a rush of sales the confirmation of a paid hold.
pub(crate) struct Link {
    sales: Lane<pb::Write>,
    amendments: Lane<pb::Write>,
    reads: Lane<pb::Read>,
    heard: Mutex<Heard>,
}

impl Link {
    pub(super) fn new(cluster: &Arc<Cluster>, shard: ShardId) -> Arc<Link> {
        let clock = cluster.now().unwrap_or_default();
        Arc::new(Link {
            sales: Lane::start(cluster.clone(), shard),
            amendments: Lane::start(cluster.clone(), shard),
            reads: Lane::start(cluster.clone(), shard),
            heard: Mutex::new(Heard { clock, at: Instant::now(), silent_since: None }),
        })
    }

    /// What the shard's clock will show then. If this is too early, the shard says that a write
    /// is late, and that answer corrects it.
    pub(super) fn time_at(&self, instant: Instant) -> Time {
        let heard = self.heard.lock();
        heard.clock + instant.saturating_duration_since(heard.at)
    }

    /// How many operations wait for a shard that is answering. One that is down is not overloaded.
    pub(super) fn backlog(&self, traffic: Traffic) -> usize {
        let waiting = match traffic {
            Traffic::Reads => self.reads.waiting(),
            Traffic::Sales => self.sales.waiting(),
        };
        let is_answering = || self.heard.lock().at.elapsed() < ANSWERS_WITHIN;
        if waiting > 0 && is_answering() { waiting } else { 0 }
    }

    pub(super) fn is_skipped(&self, patience: Patience) -> bool {
        patience.skip_dead_shards
            && self.heard.lock().silent_since.is_some_and(|since| since.elapsed() >= DEAD_AFTER)
    }

    pub(super) async fn send<O: Operation>(
        &self,
        operations: Vec<O>,
        bytes: usize,
        patience: Patience,
    ) -> Outcome<Answered> {
        let sent = Instant::now();
        let deadline = match self.is_skipped(patience) {
            true => patience.deadline.min(sent + DEAD_SHARD_PATIENCE),
            false => patience.deadline,
        };
        let lane = operations.first().ok_or_else(Failure::unexpected_answer)?.lane(self);
        let result = lane.send(operations, bytes, deadline).await;
        let mut heard = self.heard.lock();
        match &result {
            Ok((clock, _)) => {
                *heard = Heard { clock: *clock, at: Instant::now(), silent_since: None }
            }
            Err(_) => heard.silent_since = heard.silent_since.or(Some(sent)),
        }
        result
    }
}
