//! The leader's jobs: work on one run that is too slow to do while a log entry is applied.
//!
//! A slow write is answered as busy, and waits in its run's `queue`. So it holds up nothing else in
//! its batch, and its sender collects the answer by sending it again. While a run has a queue,
//! nothing but its jobs changes it. `tasks::jobs` does the work.

mod queue;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{Malformed, ToWire, run_address};
use railstock_shard::{Purpose, Screened, Slow};
use railstock_stock::Time;
use railstock_timetable::RunKey;
use tokio::sync::Notify;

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

/// The runs whose timers are slow to run, and are due by this time.
fn slow_timers(machine: &Machine, by: Time) -> Vec<RunKey> {
    let Summary { version, slow_runs, .. } = machine.summary();
    if slow_runs.is_empty() || !version.budgets_work() {
        return Vec::new();
    }
    let is_slow = |run: &RunKey| slow_runs.get(run) == Some(&Slow::Everything);
    machine.read().shard.timers(by).filter(is_slow).collect()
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
        if !version.budgets_work() || (slow_runs.is_empty() && self.list.lock().by_run.is_empty()) {
            return Screened::new(command, version, |_, _, _| None);
        }
        let is_tick = matches!(command, Kind::Tick(_));
        let slow_timers = is_tick.then(|| slow_timers(machine, now + TICK_MARGIN));
        // Holding the list for the whole batch keeps the writes to one run in order.
        self.change(|list| {
            match &mut command {
                Kind::Tick(tick) => {
                    let skipped = slow_timers.iter().flatten().chain(list.by_run.keys());
                    tick.skipped = skipped.map(|run| run_address(*run).to_wire()).collect();
                }
                // Their runs may soon change on another shard.
                Kind::Freeze(_) => list.by_run.values_mut().for_each(Queue::forget_answers),
                _ => {}
            }
            Screened::new(command, version, |run, purpose, write| {
                list.divert(run, slow_runs.get(&run).copied(), purpose, write)
            })
        })
    }

    pub(crate) fn start_for_timers(&self, machine: &Machine, now: Time) {
        let due = slow_timers(machine, now);
        self.change(|list| {
            for run in due {
                list.queue(run).map(Queue::note_timers);
            }
        });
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
        self.change(|list| list.by_run.get_mut(&run).map(|queue| queue.finish(answers)));
    }

    /// Returns the runs that had a queue.
    pub(crate) fn clear(&self) -> Vec<RunKey> {
        std::mem::take(&mut *self.list.lock()).by_run.into_keys().collect()
    }

    fn change<T>(&self, change: impl FnOnce(&mut List) -> T) -> T {
        let mut list = self.list.lock();
        list.settle();
        let result = change(&mut list);
        list.settle();
        if !list.ready.is_empty() {
            self.changed.notify_waiters();
        }
        result
    }
}

impl List {
    /// The answer to a write, or `None` if it goes into the log as usual.
    fn divert(
        &mut self,
        run: RunKey,
        slow: Option<Slow>,
        purpose: Purpose,
        write: &Bytes,
    ) -> Option<Bytes> {
        let is_slow =
            slow.is_some_and(|it| it == Slow::Everything || purpose == Purpose::Reshaping);
        (is_slow || self.by_run.contains_key(&run)).then(|| {
            self.queue(run).and_then(|it| it.receive(write, purpose, is_slow)).unwrap_or_else(busy)
        })
    }

    fn queue(&mut self, run: RunKey) -> Option<&mut Queue> {
        let has_room = self.by_run.len() < RUNS || self.by_run.contains_key(&run);
        has_room.then(|| self.by_run.entry(run).or_default())
    }

    fn settle(&mut self) {
        self.by_run.retain(|run, queue| {
            self.ready.extend(queue.start_job().then_some(*run));
            !queue.is_empty()
        });
    }
}
