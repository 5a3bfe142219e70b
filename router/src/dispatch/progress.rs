//! Where each task of one call stands, and what to do after each attempt: settle the task, or send
//! it again, perhaps to another shard or with its plan. Nothing here waits or touches the network.

use std::collections::BTreeMap;

use foldhash::HashSet;
use prost::Message;
use railstock_net::Redirects;
use railstock_proto::internal::{self as pb, ShardError};
use railstock_shard::convert::{Malformed, ToWire};
use railstock_shard::{ShardId, Slot, Topology};
use railstock_stock::Time;
use railstock_wire::Messages;

use super::lane::{Answered, BATCH_BYTES, Batch};
use super::task::{Position, Reply, Task, Traffic};
use crate::failure::{Failure, Outcome, Reason};

/// About the size of a sale for one.
const USUAL_BYTES: usize = 128;
/// The fields in which both a read and a write name their run, and their seller.
const RUN_FIELD: u32 = 1;
const SELLER_FIELD: u32 = 19;

/// A task that has no reply yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Pending {
    pub(super) index: usize,
    pub(super) was_tried: bool,
    needs_plan: bool,
    /// An earlier attempt may yet take effect.
    in_doubt: bool,
}

pub(super) struct Progress<'a> {
    tasks: &'a [Task],
    replies: Vec<Option<Outcome<Reply>>>,
    /// A redirect holds for every task in its slot, or they could overtake each other.
    redirects: Redirects,
}

impl Progress<'_> {
    pub(super) fn new(tasks: &[Task]) -> (Progress<'_>, Vec<Pending>) {
        let replies = tasks.iter().map(|_| None).collect();
        let pending = (0..tasks.len()).map(|index| Pending { index, ..Pending::default() });
        (Progress { tasks, replies, redirects: Redirects::default() }, pending.collect())
    }

    pub(super) fn route(
        &self,
        topology: &Topology,
        pending: Vec<Pending>,
    ) -> BTreeMap<ShardId, Vec<Pending>> {
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        for task in pending {
            let owner = self.redirects.owner(topology, Slot::of(self.tasks[task.index].run));
            by_shard.entry(owner).or_default().push(task);
        }
        by_shard
    }

    /// Takes a shard's answers to the first few of `pending`. Returns what is left to send, in
    /// order.
    pub(super) fn answered(
        &mut self,
        shard: ShardId,
        mut pending: Vec<Pending>,
        Answered { now, index, answers, .. }: Answered,
    ) -> Vec<Pending> {
        let position = index.map(|index| Position { shard, index });
        let mut answers = answers.into_iter();
        pending.retain_mut(|task| {
            let Some(answer) = answers.next() else { return true };
            let reply = &mut self.replies[task.index];
            let head = head(&answer);
            let (error, owner) = (head.error(), ShardId::from_wire(head.owner));
            match (error, owner) {
                (ShardError::NotOwned, Some(owner)) => {
                    self.redirects.learn(Slot::of(self.tasks[task.index].run), owner);
                }
                (ShardError::NotOwned, None) => self.redirects.forget(shard),
                (ShardError::NeedPlan, _) => task.needs_plan = true,
                // The leader may have made a job of a write.
                (ShardError::Busy, _) => {
                    task.in_doubt |= self.tasks[task.index].traffic != Traffic::Reads;
                }
                (ShardError::Late, _) => {}
                // What a caller is refused now may yet be replayed, so this promises nothing.
                (ShardError::Suspended, _) => {
                    let cause =
                        "the run is suspended while its shard is rescued; send it again later";
                    *reply = Some(Err(Reason::Unavailable.because(cause)));
                }
                (ShardError::Malformed, _) => {
                    *reply = Some(Err(Malformed::new("a request was malformed").into()));
                }
                _ => {
                    let has_other_plan = error == ShardError::OtherPlan;
                    let needs_timetable =
                        (error == ShardError::OldTimetable).then_some(head.timetable_version);
                    *reply =
                        Some(Ok(Reply { answer, has_other_plan, needs_timetable, now, position }));
                }
            }
            task.was_tried = true;
            reply.is_none()
        });
        pending
    }

    /// Takes a failure to get any answer from a shard. Returns what is left to send.
    pub(super) fn failed(
        &mut self,
        shard: ShardId,
        pending: Vec<Pending>,
        failure: &Failure,
        may_repeat: bool,
    ) -> Vec<Pending> {
        let is_unknown = failure.reason == Reason::Unavailable;
        if is_unknown && may_repeat {
            self.redirects.forget(shard);
            let doubted = |task| Pending { was_tried: true, in_doubt: true, ..task };
            return pending.into_iter().map(doubted).collect();
        }
        for task in pending {
            // A refusal says that nothing was done, which an earlier attempt may belie.
            self.replies[task.index] = Some(Err(match task.in_doubt && !is_unknown {
                true => Failure::unknown_outcome(&failure.message),
                false => failure.clone(),
            }));
        }
        Vec::new()
    }

    /// Fails the tasks that need a shard of version 2. Returns the others.
    pub(super) fn without_new_fields(
        &mut self,
        mut pending: Vec<Pending>,
        failure: &Failure,
    ) -> Vec<Pending> {
        for task in pending.extract_if(.., |task| self.tasks[task.index].has_new_fields) {
            self.replies[task.index] = Some(Err(failure.clone()));
        }
        pending
    }

    pub(super) fn has_reply(&self, task: Pending) -> bool {
        self.replies[task.index].is_some()
    }

    pub(super) fn into_replies(self) -> Vec<Outcome<Reply>> {
        let unrouted = || Err(Failure::unknown_outcome("this router has no slot table"));
        self.replies.into_iter().map(|reply| reply.unwrap_or_else(unrouted)).collect()
    }
}

/// Reads only what says whether to send the task again.
fn head(answer: &[u8]) -> pb::AnswerHead {
    let malformed = pb::AnswerHead { error: ShardError::Malformed.into(), ..Default::default() };
    pb::AnswerHead::decode(answer).unwrap_or(malformed)
}

/// Encodes the first tasks that fit in a batch. Each plan that is needed goes once, with the first
/// task that has it. `deadline` is by the shard's clock, in its epoch.
pub(super) fn batch(tasks: &[Task], pending: &[Pending], (deadline, epoch): (Time, u32)) -> Batch {
    let plan = |task: &Pending| tasks[task.index].on.as_ref().map(|on| &on.plan);
    let mut needed: HashSet<_> =
        pending.iter().filter(|task| task.needs_plan).filter_map(plan).map(|p| p.hash).collect();
    let deadline =
        pb::Write { deadline: deadline.0, clock_epoch: Some(epoch), ..Default::default() }
            .encode_to_vec();
    let (mut operations, mut bytes) = (Messages::with_capacity(pending.len(), USUAL_BYTES), 0);
    let mut count = 0;
    for task in pending {
        let Task { traffic, operation, seller, .. } = &tasks[task.index];
        let plan = plan(task).filter(|plan| !needed.is_empty() && needed.remove(&plan.hash));
        operations.push(|fields| {
            fields.field(RUN_FIELD, &tasks[task.index].named());
            fields.0.extend_from_slice(operation);
            if *traffic != Traffic::Reads {
                fields.0.extend_from_slice(&deadline);
            }
            // A sale has its seller in its request.
            if *traffic != Traffic::Sales {
                fields.text(SELLER_FIELD, seller);
            }
            if let Some(plan) = plan {
                let plan = Some(plan.plan.to_wire().into());
                fields.merge(&pb::Write { plan, ..Default::default() });
            }
        });
        if operations.bytes() > BATCH_BYTES && count > 0 {
            break;
        }
        (bytes, count) = (operations.bytes(), count + 1);
    }
    let mut operations = operations.finish();
    operations.truncate(count);
    let weight = pending[..count].iter().map(|task| tasks[task.index].weight).sum();
    Batch { seller: tasks[pending[0].index].seller.clone(), operations, bytes, weight }
}

#[cfg(test)]
mod tests {
    use ShardError::{Busy, Late, NeedPlan, NotOwned, OtherPlan, Unspecified, Untouched};
    use railstock_shard::SLOTS;
    use railstock_stock::Request;

    use super::*;
    use crate::samples;

    const A: ShardId = ShardId(1);
    const B: ShardId = ShardId(2);

    /// Bookings on one run, with ids of these sizes.
    fn tasks(sizes: &[usize]) -> Vec<Task> {
        let view = samples::view();
        let run = view.timetable.runs_on(jiff::civil::date(2030, 3, 1)).next().unwrap().run;
        let book = |size: &usize| {
            Task::new(&view, run, Request { id: "x".repeat(*size).into(), ..Default::default() })
        };
        sizes.iter().map(book).collect()
    }

    fn answers(errors: &[ShardError], owner: Option<ShardId>) -> Answered {
        let owner = owner.map_or(0, |shard| shard.0);
        let answer =
            |it: &ShardError| pb::AnswerHead { error: (*it).into(), owner, ..Default::default() };
        let answers = errors.iter().map(|it| answer(it).encode_to_vec().into()).collect();
        Answered { now: Time(5), clock_epoch: 0, index: None, answers }
    }

    /// Where the tasks go next, by a slot table that gives everything to `A`.
    fn routes(progress: &Progress, pending: &[Pending]) -> Vec<(ShardId, Vec<usize>)> {
        let shards = [A, B].map(|shard| pb::Shard { id: shard.0, ..Default::default() }).into();
        let owners = vec![A.0; SLOTS];
        let table = pb::Topology { cluster_id: 1, shards, owners, ..Default::default() };
        let routes = progress.route(&table.try_into().unwrap(), pending.to_vec()).into_iter();
        routes.map(|(shard, tasks)| (shard, tasks.iter().map(|it| it.index).collect())).collect()
    }

    fn reasons(progress: Progress) -> Vec<Option<Reason>> {
        progress.into_replies().into_iter().map(|it| it.err().map(|it| it.reason)).collect()
    }

    #[test]
    fn only_a_task_that_the_shard_put_off_or_did_not_get_is_sent_again() {
        let tasks = tasks(&[0; 7]);
        let (mut progress, pending) = Progress::new(&tasks);
        let errors = [Unspecified, Busy, OtherPlan, Late, Untouched, ShardError::Malformed];
        let rest = progress.answered(A, pending, answers(&errors, None));
        assert_eq!(routes(&progress, &rest), [(A, vec![1, 3, 6])]);
        assert_eq!(Vec::from_iter(rest.iter().map(|it| it.was_tried)), [true, true, false]);
        assert!(progress.answered(A, rest, answers(&[Unspecified; 3], None)).is_empty());

        let replies = progress.into_replies();
        let other_plans = replies.iter().map(|it| it.as_ref().ok().map(|it| it.has_other_plan));
        let (yes, no) = (Some(true), Some(false));
        assert_eq!(Vec::from_iter(other_plans), [no, no, yes, no, no, None, no]);
    }

    #[test]
    fn a_redirect_takes_its_whole_slot_along_until_it_leads_nowhere() {
        let tasks = tasks(&[0; 2]);
        let (mut progress, mut rest) = Progress::new(&tasks);
        for is_silent in [true, false] {
            rest = progress.answered(A, rest, answers(&[NotOwned], Some(B)));
            assert_eq!(routes(&progress, &rest), [(B, vec![0, 1])]);
            rest = match is_silent {
                true => progress.failed(B, rest, &Failure::unknown_outcome("silence"), true),
                false => progress.answered(B, rest, answers(&[NotOwned], None)),
            };
            assert_eq!(routes(&progress, &rest), [(A, vec![0, 1])]);
        }
    }

    #[test]
    fn a_plan_is_sent_only_when_it_is_needed_and_then_once() {
        let tasks = tasks(&[0; 2]);
        let (mut progress, pending) = Progress::new(&tasks);
        let sent = |pending: &[Pending]| {
            let writes = batch(&tasks, pending, (Time(9), 0)).operations.into_iter();
            let writes = writes.map(|write| pb::Write::decode(write).unwrap());
            Vec::from_iter(writes.map(|write| (write.deadline, write.plan.is_some())))
        };
        assert_eq!(sent(&pending), [(9, false), (9, false)]);
        let rest = progress.answered(A, pending, answers(&[NeedPlan; 2], None));
        assert_eq!(sent(&rest), [(9, true), (9, false)]);
    }

    #[test]
    fn a_batch_has_what_fits_and_at_least_one_task() {
        let third = BATCH_BYTES / 3;
        for (sizes, expected) in [([third; 3], 2), ([2 * BATCH_BYTES, 0, 0], 1), ([0; 3], 3)] {
            let tasks = tasks(&sizes);
            let (_, pending) = Progress::new(&tasks);
            assert_eq!(batch(&tasks, &pending, (Time(9), 0)).operations.len(), expected);
        }
    }

    #[test]
    fn a_refusal_stands_only_if_no_attempt_is_in_doubt() {
        let tasks = tasks(&[0]);
        for refusal in [Failure::overloaded(), Reason::DiskFull.because("full")] {
            let cases = [
                (false, Late, refusal.reason),
                (true, Late, Reason::Unavailable),
                (false, Busy, Reason::Unavailable),
            ];
            for (is_doubted, answer, expected) in cases {
                let (mut progress, mut rest) = Progress::new(&tasks);
                if is_doubted {
                    rest = progress.failed(A, rest, &Failure::unknown_outcome("silence"), true);
                }
                rest = progress.answered(A, rest, answers(&[answer], None));
                assert!(progress.failed(A, rest, &refusal, true).is_empty());
                assert_eq!(reasons(progress), [Some(expected)]);
            }
        }
    }

    #[test]
    fn silence_ends_the_call_once_there_is_no_time_for_another_attempt() {
        let tasks = tasks(&[0]);
        let (mut progress, pending) = Progress::new(&tasks);
        assert!(
            progress.failed(A, pending, &Failure::unknown_outcome("silence"), false).is_empty()
        );
        assert_eq!(reasons(progress), [Some(Reason::Unavailable)]);
    }
}
