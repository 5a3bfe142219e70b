//! Getting reads and writes to the shards that have their runs, through every redirect, failover
//! and hand-over, until the caller's deadline.

mod lane;
mod link;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use foldhash::{HashMap, HashSet};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::RwLock;
use prost::Message;
use railstock_net::CallError;
use railstock_net::ShardClient;
use railstock_proto::internal as pb;
use railstock_proto::internal::ShardError;
use railstock_shard::convert::{Malformed, ToWire, pack};
use railstock_shard::{ShardId, Slot};
use railstock_stock::Time;
use tokio::time::Instant;

use self::lane::BATCH_BYTES;
use self::link::Link;
pub(crate) use self::task::{Operation, Reply, Task, Traffic, is_error};
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::QUEUED_OPERATIONS;

/// How long to keep trying.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) deadline: Instant,
    /// Give up at once on a shard that has been down for longer than a failover takes.
    pub(crate) skip_dead_shards: bool,
}

impl From<Instant> for Patience {
    fn from(deadline: Instant) -> Patience {
        Patience { deadline, skip_dead_shards: false }
    }
}

/// A task that has no reply yet.
struct Pending {
    index: usize,
    /// Where a redirect sent it, which is newer than the slot table.
    redirected: Option<ShardId>,
    needs_plan: bool,
    /// An earlier attempt may yet take effect.
    in_doubt: bool,
    attempts: u32,
}

pub(crate) struct Shards {
    cluster: Arc<ShardClient>,
    links: RwLock<HashMap<ShardId, Arc<Link>>>,
}

impl Shards {
    pub(crate) fn new(cluster: Arc<ShardClient>) -> Shards {
        Shards { cluster, links: RwLock::default() }
    }

    /// Refuses a whole call before any work is spent on it, which leaves the router's time to the
    /// calls that it has taken.
    pub(crate) fn admit(&self, traffic: Traffic, items: usize) -> Outcome<()> {
        let backlog: usize = self.links.read().values().map(|link| link.backlog(traffic)).sum();
        if backlog + items > QUEUED_OPERATIONS { Err(Failure::overloaded()) } else { Ok(()) }
    }

    pub(crate) fn waiting(&self, traffic: Traffic) -> usize {
        self.links.read().values().map(|link| link.waiting(traffic)).sum()
    }

    pub(crate) async fn send_one(&self, task: Task, deadline: Instant) -> Outcome<Reply> {
        let reply = self.send(&[task], deadline.into()).await.pop();
        reply.unwrap_or_else(|| Err(Failure::unexpected_answer()))
    }

    /// One reply for each task, all of one kind of traffic. Shards are worked on at once; tasks on one run stay in order.
    pub(crate) async fn send(&self, tasks: &[Task], patience: Patience) -> Vec<Outcome<Reply>> {
        let mut replies: Vec<_> = tasks.iter().map(|_| None).collect();
        let mut unrouted: Vec<_> = (0..tasks.len())
            .map(|index| Pending {
                index,
                redirected: None,
                needs_plan: false,
                in_doubt: false,
                attempts: 0,
            })
            .collect();
        let mut attempts = FuturesUnordered::new();
        loop {
            for (shard, pending) in self.route(tasks, unrouted) {
                attempts.push(self.attempt(shard, tasks, pending, patience));
            }
            let Some((settled, rest)) = attempts.next().await else { break };
            for (index, reply) in settled {
                replies[index] = Some(reply);
            }
            unrouted = rest;
        }
        let lost = || Err(CallError::unavailable("this router has no slot table").into());
        replies.into_iter().map(|reply| reply.unwrap_or_else(lost)).collect()
    }

    fn route(&self, tasks: &[Task], pending: Vec<Pending>) -> BTreeMap<ShardId, Vec<Pending>> {
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        let Some(topology) = self.cluster.topology() else { return by_shard };
        // A redirect holds for every task in the slot, or they could overtake each other.
        let slot = |task: &Pending| Slot::of(tasks[task.index].run);
        let redirects: HashMap<_, _> =
            pending.iter().filter_map(|task| task.redirected.map(|to| (slot(task), to))).collect();
        for task in pending {
            let slot = slot(&task);
            let redirected = redirects.get(&slot).filter(|to| topology.shard(**to).is_some());
            let shard = redirected.copied().unwrap_or_else(|| topology.owner(slot));
            by_shard.entry(shard).or_default().push(task);
        }
        by_shard
    }

    /// Sends as many tasks as fit in a batch, of at least one. Returns those that are settled, and the rest in order.
    async fn attempt(
        &self,
        shard: ShardId,
        tasks: &[Task],
        mut pending: Vec<Pending>,
        patience: Patience,
    ) -> (Vec<(usize, Outcome<Reply>)>, Vec<Pending>) {
        if pending[0].attempts > 1 {
            tokio::time::sleep(std::time::Duration::from_millis(
                u64::from(pending[0].attempts.min(10)) * 4,
            ))
            .await;
        }
        let link = self.link(shard);
        let (operations, bytes) = batch(tasks, &pending, link.time_at(patience.deadline));
        let traffic = tasks[pending[0].index].traffic;
        let unsent = pending.split_off(operations.len());
        let (now, answers) = match link.send(traffic, operations, bytes, patience).await {
            Ok(answered) => answered,
            Err(failure) => {
                pending.extend(unsent);
                let may_wait = Instant::now() < patience.deadline && !link.is_skipped(patience);
                return after_failure(pending, &failure, may_wait);
            }
        };

        let (mut settled, mut rest) = (Vec::with_capacity(pending.len()), Vec::new());
        for (mut task, answer) in pending.into_iter().zip(answers) {
            let head = pb::AnswerHead::decode(&*answer);
            let (error, owner) =
                head.map_or((ShardError::Malformed, 0), |it| (it.error(), it.owner));
            match error {
                ShardError::NotOwned => task.redirected = Some(ShardId(owner)),
                ShardError::NeedPlan => task.needs_plan = true,
                ShardError::Busy | ShardError::Late => {}
                ShardError::Malformed => {
                    settled
                        .push((task.index, Err(Malformed::new("a request was malformed").into())));
                    continue;
                }
                ShardError::Unspecified | ShardError::OtherPlan | ShardError::Untouched => {
                    settled.push((task.index, Ok(Reply { answer, error, now })));
                    continue;
                }
            }
            task.attempts += 1;
            rest.push(task);
        }
        rest.extend(unsent);
        (settled, rest)
    }

    fn link(&self, shard: ShardId) -> Arc<Link> {
        if let Some(link) = self.links.read().get(&shard) {
            return link.clone();
        }
        self.links.write().entry(shard).or_insert_with(|| Link::new(&self.cluster, shard)).clone()
    }
}

/// The first tasks that fit in a batch, and their size. Each plan that is needed goes once, with
/// the first task that has it.
fn batch(tasks: &[Task], pending: &[Pending], deadline: Time) -> (Vec<Bytes>, usize) {
    let plan = |task: &Pending| tasks[task.index].plan.as_ref();
    let mut needed: HashSet<_> =
        pending.iter().filter(|task| task.needs_plan).filter_map(plan).map(|p| p.hash).collect();
    // Two encoded messages, end to end, are one with the fields of both.
    let deadline = pb::Write { deadline: deadline.0, ..Default::default() }.encode_to_vec();
    let sizes = pending.iter().map(|task| tasks[task.index].operation.len() + deadline.len());
    let mut buffer = BytesMut::with_capacity(sizes.sum::<usize>().min(BATCH_BYTES));
    let (mut operations, mut bytes) = (Vec::with_capacity(pending.len()), 0);
    for task in pending {
        let Task { traffic, operation, .. } = &tasks[task.index];
        buffer.extend_from_slice(operation);
        if *traffic != Traffic::Reads {
            buffer.extend_from_slice(&deadline);
        }
        let operation =
            match plan(task).filter(|plan| !needed.is_empty() && needed.remove(&plan.hash)) {
                Some(it) => pack(
                    &mut buffer,
                    &pb::Write { plan: Some(it.plan.to_wire()), ..Default::default() },
                ),
                None => buffer.split().freeze(),
            };
        if bytes + operation.len() > BATCH_BYTES && !operations.is_empty() {
            break;
        }
        bytes += operation.len();
        operations.push(operation);
    }
    (operations, bytes)
}

fn after_failure(
    mut pending: Vec<Pending>,
    failure: &Failure,
    may_wait: bool,
) -> (Vec<(usize, Outcome<Reply>)>, Vec<Pending>) {
    let unknown = failure.reason == Reason::Unavailable;
    if unknown && may_wait {
        for task in &mut pending {
            *task =
                Pending { redirected: None, in_doubt: true, attempts: task.attempts + 1, ..*task };
        }
        return (Vec::new(), pending);
    }
    // A refusal says that nothing was done, which is not so sure if an attempt is in doubt.
    let settle = |task: Pending| match task.in_doubt && !unknown {
        true => (task.index, Err(CallError::unavailable(&failure.message).into())),
        false => (task.index, Err(failure.clone())),
    };
    (pending.into_iter().map(settle).collect(), Vec::new())
}
