//! The leader's jobs: work on one run that is too slow to do while a log entry is applied.
//!
//! A slow write is answered as busy, and waits in its run's `queue`. So it holds up nothing else in
//! its batch, and its sender collects the answer by sending it again. While a run has a queue,
//! no other write or tick is proposed for it. `tasks::jobs` does the work.

mod queue;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{Malformed, ToWire, run_address};
use railstock_shard::{Purpose, Screened, Slot, Slow};
use railstock_stock::Time;
use railstock_timetable::RunKey;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::queue::{Queue, busy};
use crate::raft::{Machine, Summary};

/// How many runs may have a queue. Past this, a slow write is only answered as busy.
const RUNS: usize = 256;
/// The time of a tick is not known until it is applied, but is within this of its proposal.
const TICK_MARGIN: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Jobs {
    list: Mutex<List>,
    changed: Notify,
}

#[derive(Default)]
struct List {
    by_run: BTreeMap<RunKey, Queue>,
    /// The runs whose next job waits for a worker, oldest first.
    ready: VecDeque<RunKey>,
}

/// After a long stop every run may be due, and a tick takes far fewer than this.
fn due(machine: &Machine, by: Time) -> Vec<RunKey> {
    machine.shard().timers(by).take(10_000).collect()
}

impl Jobs {
    /// Takes out of a command what must not be in the log, and what is left to jobs.
    pub(crate) fn screen(
        &self,
        machine: &Machine,
        mut command: Kind,
        now: Time,
    ) -> Result<(Kind, Screened), Malformed> {
        let Summary { version, slow_runs, .. } = machine.summary();
        if !version.budgets_work() || self.has_nothing_to_do(&slow_runs) {
            return Screened::new(command, version, |_, _, _| None);
        }
        if let Kind::Tick(tick) = &mut command {
            let mut skipped = due(machine, now + TICK_MARGIN);
            skipped.retain(|run| slow_runs.get(run) == Some(&Slow::Everything));
            skipped.extend(self.list.lock().by_run.keys());
            tick.skipped = skipped.into_iter().map(|run| run_address(run).to_wire()).collect();
        }
        // Holding the list for the whole batch keeps the writes to one run in order.
        self.change(|list, instant| {
            if let Kind::Freeze(pb::Move { slots, .. }) = &command {
                // These runs may soon change on another shard.
                let is_moving = |run| slots.contains(&Slot::of(run).number().into());
                let moving = list.by_run.iter_mut().filter(|(run, _)| is_moving(**run));
                moving.for_each(|(_, queue)| queue.forget_answers());
            }
            Screened::new(command, version, |run, purpose, write| {
                let slow = slow_runs.get(&run);
                let is_slow =
                    slow.is_some_and(|it| *it == Slow::Everything || purpose == Purpose::Reshaping);
                let queue = list.queue(run, is_slow);
                (is_slow || queue.is_some()).then(|| {
                    queue
                        .and_then(|it| it.receive(write, purpose, is_slow, instant))
                        .unwrap_or_else(busy)
                })
            })
        })
    }

    /// For the runs that ticks skip.
    pub(crate) fn start_for_timers(&self, machine: &Machine, now: Time) {
        let Summary { version, slow_runs, .. } = machine.summary();
        if version.budgets_work() && !self.has_nothing_to_do(&slow_runs) {
            let due = due(machine, now);
            self.change(|list, _| {
                for run in due {
                    list.queue(run, slow_runs.get(&run) == Some(&Slow::Everything))
                        .map(Queue::note_timers);
                }
            });
        }
    }

    /// Waits for a run that is ready for a job. [`Jobs::finish`] must follow.
    pub(crate) async fn next(&self) -> RunKey {
        loop {
            let changed = self.changed.notified();
            if let Some(run) = self.list.lock().ready.pop_front() {
                return run;
            }
            changed.await;
        }
    }

    pub(crate) fn take_writes(&self, run: RunKey) -> Vec<Bytes> {
        self.list.lock().by_run.get_mut(&run).map(Queue::take_writes).unwrap_or_default()
    }

    /// A job that has failed has no answers.
    pub(crate) fn finish(&self, run: RunKey, answers: Vec<Bytes>) {
        self.change(|list, now| list.queue(run, false).map(|queue| queue.finish(answers, now)));
    }

    /// Returns the runs that had a queue.
    pub(crate) fn clear(&self) -> Vec<RunKey> {
        std::mem::take(&mut *self.list.lock()).by_run.into_keys().collect()
    }

    fn has_nothing_to_do(&self, slow_runs: &BTreeMap<RunKey, Slow>) -> bool {
        slow_runs.is_empty() && self.list.lock().by_run.is_empty()
    }

    /// Afterwards it starts the jobs that are due, and ends the queues that are empty.
    fn change<T>(&self, change: impl FnOnce(&mut List, Instant) -> T) -> T {
        let (list, now) = (&mut *self.list.lock(), Instant::now());
        let result = change(list, now);
        list.by_run.retain(|run, queue| {
            list.ready.extend(queue.start_job(now).then_some(*run));
            !queue.is_empty()
        });
        if !list.ready.is_empty() {
            self.changed.notify_waiters();
        }
        result
    }
}

impl List {
    fn queue(&mut self, run: RunKey, may_begin: bool) -> Option<&mut Queue> {
        match may_begin && self.by_run.len() < RUNS {
            true => Some(self.by_run.entry(run).or_default()),
            false => self.by_run.get_mut(&run),
        }
    }
}
