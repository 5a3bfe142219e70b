//! Dispatch takes reads and writes to the shards that own their runs, through every redirect,
//! failover and move, until the caller's deadline.
//!
//! A service encodes each operation as a [`Task`]. The [`Dispatcher`] groups a call's tasks by
//! shard and queues each group in a `lane`, which merges the groups of concurrent calls into
//! batches. `progress` decides from each answer whether to send the task again, and where. `rides`
//! and `overview` build on this, for operations that depend on a run's plan.

mod candidates;
mod fair_queue;
mod lane;
mod open_runs;
mod overview;
mod progress;
mod rides;
mod shard;
mod survey;
mod task;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::RwLock;
use prometheus_client::metrics::counter::Counter;
use railstock_net::{Retry, ShardClient};
use railstock_proto::internal::command::{Kind, Tick};
use railstock_shard::{ShardId, Slot};
use railstock_stock::Version;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use self::lane::{Answered, Lane};
pub(crate) use self::open_runs::{OpenRun, list_open_runs, list_withdrawn_runs};
pub(crate) use self::overview::Overview;
use self::progress::{Pending, Progress};
pub(crate) use self::rides::{RideDispatcher, with_replies};
pub(crate) use self::shard::Deadline;
use self::shard::ShardLanes;
pub(crate) use self::task::{
    Answer, Operation, Position, Reply, Task, Traffic, UNTOUCHED, read_booking,
};
use crate::failure::{Failure, Outcome, Reason, only};
use crate::limits::QUEUED_OPERATIONS;
use crate::metrics::Metrics;
use crate::room;
use crate::view::View;
use crate::views::Views;

pub(crate) struct Dispatcher {
    client: Arc<ShardClient>,
    views: Arc<Views>,
    shards: RwLock<HashMap<ShardId, Arc<ShardLanes>>>,
    /// The operations sent, for each kind of [`Traffic`].
    sent: [Counter; Traffic::ALL.len()],
    /// Whether some shard has been seen at a version that knows the new fields. Then every node does.
    knows_new_fields: AtomicBool,
}

/// One try at sending some of a call's tasks to a shard.
struct Attempt<'a> {
    shard: ShardId,
    pending: Vec<Pending>,
    retry: Retry<'a>,
    /// Whether another may follow if this one fails.
    may_repeat: bool,
}

impl Dispatcher {
    pub(crate) fn new(
        client: Arc<ShardClient>,
        views: Arc<Views>,
        metrics: &Metrics,
    ) -> Dispatcher {
        let sent = Traffic::ALL.map(|traffic| metrics.operations(traffic.name()));
        Dispatcher {
            client,
            views,
            shards: RwLock::default(),
            sent,
            knows_new_fields: false.into(),
        }
    }

    /// That of the shard that has `run`, or else of the first.
    pub(crate) async fn version(&self, run: Option<RunKey>, deadline: Instant) -> Outcome<Version> {
        let owner = run.zip(self.client.topology()).map(|(run, it)| it.owner(Slot::of(run)));
        let (shard, tick) = (owner.unwrap_or(ShardId::FIRST), Kind::Tick(Tick::default()));
        Ok(Version::from_wire(self.client.propose(shard, tick, deadline).await?.version))
    }

    /// Refuses `what` until the [version](Self::version) has risen.
    pub(crate) async fn check_version(
        &self,
        what: &str,
        run: Option<RunKey>,
        deadline: Instant,
    ) -> Outcome<()> {
        if !self.knows_new_fields.load(Relaxed) {
            let version = self.version(run, deadline).await?;
            if !version.knows_new_fields() {
                let cause = format_args!(
                    "{what} need version 2, and the cluster has {version}; upgrade every node"
                );
                return Err(Reason::UpgradePending.because(cause));
            }
            self.knows_new_fields.store(true, Relaxed);
        }
        Ok(())
    }

    /// Refuses a whole call before any work is spent on it, which leaves the router's time to the
    /// calls that it has taken.
    pub(crate) fn check_room(&self, traffic: Traffic, seller: &str, items: usize) -> Outcome<()> {
        let (mut all, mut own) = (0, 0);
        for (waiting, of_seller) in
            self.shards.read().values().map(|it| it.backlog(traffic, seller))
        {
            (all, own) = (all + waiting, own + of_seller);
        }
        room::admits(QUEUED_OPERATIONS, all, own, items)
            .then_some(())
            .ok_or_else(Failure::overloaded)
    }

    pub(crate) fn is_silent(&self, shard: ShardId) -> bool {
        self.shards.read().get(&shard).is_some_and(|lanes| lanes.is_silent())
    }

    pub(crate) fn waiting(&self, traffic: Traffic) -> usize {
        self.shards.read().values().map(|lanes| lanes.waiting(traffic)).sum()
    }

    pub(crate) async fn ask(&self, task: Task, deadline: Instant) -> Outcome<Answer> {
        only(self.ask_each(vec![task], deadline.into()).await)
    }

    pub(crate) async fn overview(
        &self,
        view: &View,
        run: RunKey,
        deadline: Instant,
    ) -> Outcome<Overview> {
        Overview::from_answer(view, self.ask(Overview::task(view, run, false), deadline).await?)
    }

    /// As [`Dispatcher::send`], with the replies decoded. The tasks must not depend on their runs'
    /// plans, since they are sent again as they are if the timetable has been replaced.
    pub(crate) async fn ask_each(
        &self,
        mut tasks: Vec<Task>,
        deadline: Deadline,
    ) -> Vec<Outcome<Answer>> {
        let mut answers: Vec<_> = tasks.iter().map(|_| None).collect();
        while !tasks.is_empty() {
            let sent =
                self.send(&tasks, deadline).await.into_iter().zip(std::mem::take(&mut tasks));
            for ((reply, task), answer) in sent.zip(answers.iter_mut().filter(|it| it.is_none())) {
                match reply.map(|reply| (self.newer_view(&reply), reply)) {
                    Ok((Some(view), _)) => tasks.push(task.by(&view)),
                    reply => *answer = Some(reply.and_then(|(_, it)| it.answer(task.run, task.on))),
                }
            }
        }
        answers.into_iter().flatten().collect()
    }

    /// The view to use instead, if the shard would not answer by the task's.
    fn newer_view(&self, reply: &Reply) -> Option<Arc<View>> {
        reply.needs_timetable.and_then(|_| self.views.get())
    }

    /// Returns a reply for each task. The tasks must all be of one kind of traffic, and one seller. Shards are
    /// worked on at once, and the tasks on one run stay in order. If a reply asks for a later
    /// timetable, the router has it by then.
    async fn send(&self, tasks: &[Task], deadline: Deadline) -> Vec<Outcome<Reply>> {
        let (mut progress, mut unrouted) = Progress::new(tasks);
        if !self.knows_new_fields.load(Relaxed)
            && let Some(task) = tasks.iter().find(|task| task.has_new_fields)
            && let Err(failure) =
                Box::pin(self.check_version("parts of this request", Some(task.run), deadline.at))
                    .await
        {
            unrouted = progress.without_new_fields(unrouted, &failure);
        }
        let first_try = Retry::until(&self.client.env, deadline.at);
        let (mut retry, mut attempts) = (first_try, FuturesUnordered::new());
        while let Some(topology) = self.client.topology() {
            for (shard, pending) in progress.route(&topology, unrouted) {
                let attempt = Attempt { shard, pending, retry, may_repeat: false };
                attempts.push(self.attempt(attempt, tasks, deadline));
            }
            let Some((attempt, result)) = attempts.next().await else { break };
            let (shard, first) = (attempt.shard, attempt.pending[0]);
            unrouted = match result {
                Ok(answered) => progress.answered(shard, attempt.pending, answered),
                Err(failure) => {
                    progress.failed(shard, attempt.pending, &failure, attempt.may_repeat)
                }
            };
            // The pauses grow only while the same task is held up.
            retry = if progress.has_reply(first) { first_try } else { attempt.retry };
        }
        let mut replies = progress.into_replies();
        for reply in &mut replies {
            if let Ok(Reply { needs_timetable: Some(version), .. }) = *reply
                && let Err(failure) = Box::pin(self.views.at_least(version, deadline.at)).await
            {
                *reply = Err(failure);
            }
        }
        replies
    }

    /// Sends as many of the tasks as fit in a batch, and at least one.
    async fn attempt<'a>(
        &self,
        mut attempt: Attempt<'a>,
        tasks: &[Task],
        deadline: Deadline,
    ) -> (Attempt<'a>, Outcome<Answered>) {
        let (first, lanes) = (attempt.pending[0], self.lanes(attempt.shard));
        if first.was_tried && !attempt.retry.pause().await {
            return (attempt, Err(lanes.timed_out()));
        }
        let batch = progress::batch(tasks, &attempt.pending, lanes.time_at(deadline.at));
        let result = lanes.send(tasks[first.index].traffic, batch, deadline).await;
        attempt.may_repeat = result.is_err() && lanes.is_worth_waiting_for(deadline);
        (attempt, result)
    }

    fn lanes(&self, shard: ShardId) -> Arc<ShardLanes> {
        if let Some(lanes) = self.shards.read().get(&shard) {
            return lanes.clone();
        }
        let lane = |traffic| {
            Lane::start(self.client.clone(), shard, traffic, self.sent[traffic as usize].clone())
        };
        let clock = self.client.catalog.now().unwrap_or_default();
        let start = || Arc::new(ShardLanes::new(Traffic::ALL.map(lane), clock));
        self.shards.write().entry(shard).or_insert_with(start).clone()
    }
}
