//! A router's link to one shard: a lane for each kind of traffic, and what their answers tell of the
//! shard's clock and health.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use railstock_net::ShardClient;
use railstock_shard::ShardId;
use railstock_stock::Time;
use tokio::time::Instant;

use super::lane::{Answered, Lane};
use super::{Patience, Traffic};
use crate::failure::Outcome;

/// Longer than a failover takes.
const DEAD_AFTER: Duration = Duration::from_secs(2);
/// A shard that looks dead may have come back since it was last tried.
const DEAD_SHARD_PATIENCE: Duration = Duration::from_millis(100);

/// However busy it is, a shard that is up answers some call this often.
const ANSWERS_WITHIN: Duration = Duration::from_millis(250);

struct Heard {
    /// The shard's clock at `at`.
    clock: Time,
    at: Instant,
    /// When the first call that has had no answer since was made.
    silent_since: Option<Instant>,
}

pub(crate) struct Link {
    /// In the order of [`Traffic`].
    lanes: [Lane; 3],
    heard: Mutex<Heard>,
}

impl Link {
    pub(super) fn new(cluster: &Arc<ShardClient>, shard: ShardId) -> Arc<Link> {
        let clock = cluster.catalog.now().unwrap_or_default();
        Arc::new(Link {
            lanes: Traffic::ALL.map(|traffic| Lane::start(cluster.clone(), shard, traffic)),
            heard: Mutex::new(Heard { clock, at: Instant::now(), silent_since: None }),
        })
    }

    /// What the shard's clock will show then. If this is too early, the shard says that a write
    /// is late, and that answer corrects it.
    pub(super) fn time_at(&self, instant: Instant) -> Time {
        let heard = self.heard.lock();
        heard.clock + instant.saturating_duration_since(heard.at)
    }

    pub(super) fn waiting(&self, traffic: Traffic) -> usize {
        self.lanes[traffic as usize].waiting()
    }

    /// How many operations wait for a shard that is answering. One that is down is not overloaded.
    pub(super) fn backlog(&self, traffic: Traffic) -> usize {
        let waiting = self.waiting(traffic);
        let is_answering = || self.heard.lock().at.elapsed() < ANSWERS_WITHIN;
        if waiting > 0 && is_answering() { waiting } else { 0 }
    }

    pub(super) fn is_skipped(&self, patience: Patience) -> bool {
        patience.skip_dead_shards
            && self.heard.lock().silent_since.is_some_and(|since| since.elapsed() >= DEAD_AFTER)
    }

    pub(super) async fn send(
        &self,
        traffic: Traffic,
        operations: Vec<Bytes>,
        bytes: usize,
        patience: Patience,
    ) -> Outcome<Answered> {
        let sent = Instant::now();
        let deadline = match self.is_skipped(patience) {
            true => patience.deadline.min(sent + DEAD_SHARD_PATIENCE),
            false => patience.deadline,
        };
        let result = self.lanes[traffic as usize].send(operations, bytes, deadline).await;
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
