//! What a router keeps for one shard: a lane for each kind of traffic, and what their answers tell
//! of the shard's clock and health.

use std::time::Duration;

use parking_lot::Mutex;
use railstock_stock::Time;
use tokio::time::Instant;

use super::lane::{Answered, Batch, Lane};
use super::task::Traffic;
use crate::failure::{Failure, Outcome, Reason};

/// A shard that is silent for this long looks dead, since a failover takes less.
const DEAD_AFTER: Duration = Duration::from_secs(2);
/// A shard that looks dead is still tried briefly, since it may have come back.
const DEAD_SHARD_TIMEOUT: Duration = Duration::from_millis(100);
/// However busy it is, a shard that is up answers some call this often.
const ANSWERS_WITHIN: Duration = Duration::from_millis(250);

/// When to stop trying.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub(super) at: Instant,
    skips_dead_shards: bool,
}

impl From<Instant> for Deadline {
    fn from(at: Instant) -> Deadline {
        Deadline { at, skips_dead_shards: false }
    }
}

impl Deadline {
    /// For a step that waits for several shards, and must leave time for the next if one is down.
    pub(crate) fn halved(self) -> Deadline {
        self.best_effort(self.at.saturating_duration_since(Instant::now()) / 2)
    }

    /// For answers that the call can do without. It waits no longer than `timeout`, and hardly at
    /// all for a shard that looks dead.
    pub(crate) fn best_effort(self, timeout: Duration) -> Deadline {
        Deadline { at: self.at.min(Instant::now() + timeout), skips_dead_shards: true }
    }
}

struct Heard {
    /// The shard's clock at `at`.
    clock: Time,
    clock_epoch: u32,
    at: Instant,
    /// When the first call that has had no answer since was made.
    silent_since: Option<Instant>,
    /// Why a batch last had no answer since then.
    cause: Option<Failure>,
}

impl Heard {
    fn just_now(clock: Time, clock_epoch: u32) -> Heard {
        Heard { clock, clock_epoch, at: Instant::now(), silent_since: None, cause: None }
    }
}

pub(super) struct ShardLanes {
    /// In the order of [`Traffic`].
    lanes: [Lane; Traffic::ALL.len()],
    heard: Mutex<Heard>,
}

impl ShardLanes {
    pub(super) fn new(lanes: [Lane; Traffic::ALL.len()], clock: Time) -> ShardLanes {
        ShardLanes { lanes, heard: Mutex::new(Heard::just_now(clock, 0)) }
    }

    /// What the shard's clock will show then, and its epoch. If either is behind, the shard says
    /// that a write is late, and that answer corrects it.
    pub(super) fn time_at(&self, instant: Instant) -> (Time, u32) {
        let heard = self.heard.lock();
        (heard.clock + instant.saturating_duration_since(heard.at), heard.clock_epoch)
    }

    pub(super) fn waiting(&self, traffic: Traffic) -> usize {
        self.lanes[traffic as usize].room.taken()
    }

    /// How many operations wait for a shard that is answering, and how many of them are the seller's.
    /// One that is down is not overloaded.
    pub(super) fn backlog(&self, traffic: Traffic, seller: &str) -> (usize, usize) {
        let room = &self.lanes[traffic as usize].room;
        let is_answering = || self.heard.lock().at.elapsed() < ANSWERS_WITHIN;
        if room.taken() > 0 && is_answering() {
            (room.taken(), room.taken_by(seller))
        } else {
            (0, 0)
        }
    }

    /// Whether operations are waiting, and it has not answered for a while.
    pub(super) fn is_silent(&self) -> bool {
        self.heard.lock().at.elapsed() >= ANSWERS_WITHIN
            && self.lanes.iter().any(|lane| lane.room.taken() > 0)
    }

    pub(super) fn is_worth_waiting_for(&self, deadline: Deadline) -> bool {
        Instant::now() < deadline.at && !self.is_skipped(deadline)
    }

    fn is_skipped(&self, deadline: Deadline) -> bool {
        deadline.skips_dead_shards
            && self.heard.lock().silent_since.is_some_and(|since| since.elapsed() >= DEAD_AFTER)
    }

    /// A call may spend all its time in a queue, so it is told what other calls have met.
    pub(super) fn timed_out(&self) -> Failure {
        let cause = self.heard.lock().cause.clone();
        cause.unwrap_or_else(|| Failure::unknown_outcome("the shard did not answer in time"))
    }

    pub(super) async fn send(
        &self,
        traffic: Traffic,
        batch: Batch,
        deadline: Deadline,
    ) -> Outcome<Answered> {
        let sent = Instant::now();
        let deadline = match self.is_skipped(deadline) {
            true => deadline.at.min(sent + DEAD_SHARD_TIMEOUT),
            false => deadline.at,
        };
        let result = self.lanes[traffic as usize].send(batch, deadline).await;
        if let Err(failure @ Failure { reason: Reason::Unavailable, .. }) = &result {
            self.heard.lock().cause = Some(failure.clone());
        }
        let result = result.and_then(|answered| answered.ok_or_else(|| self.timed_out()));
        let mut heard = self.heard.lock();
        match &result {
            Ok(it) if it.clock_epoch >= heard.clock_epoch => {
                *heard = Heard::just_now(it.now, it.clock_epoch);
            }
            // Its time may be from before the clock was set back.
            Ok(_) => *heard = Heard::just_now(heard.clock + heard.at.elapsed(), heard.clock_epoch),
            Err(_) => heard.silent_since = heard.silent_since.or(Some(sent)),
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use railstock_net::{Env, ShardClient};
    use railstock_shard::ShardId;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_that_runs_out_of_time_is_told_what_others_have_met() {
        let leaderless = Arc::new(ShardClient::new(Env::default(), Vec::new(), Default::default()));
        let lane = |it| Lane::start(leaderless.clone(), ShardId::FIRST, it, Default::default());
        let lanes = ShardLanes::new(Traffic::ALL.map(lane), Time(0));
        let message = async |timeout| {
            let operations = vec![Default::default()];
            let batch = Batch { seller: Default::default(), operations, bytes: 0, weight: 1 };
            let sent = lanes.send(Traffic::Sales, batch, (Instant::now() + timeout).into()).await;
            sent.err().unwrap().message
        };
        assert!(message(Duration::ZERO).await.contains("did not answer in time"));
        assert!(message(Duration::from_mins(1)).await.contains("no leader"));
        assert!(message(Duration::ZERO).await.contains("no leader"));
    }
}
