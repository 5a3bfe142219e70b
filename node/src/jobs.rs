//! The leader's list of jobs: work on one run that is too slow to do while a log entry is applied.
//!
//! The write that starts a job is answered as busy, like every other to that run until the job is
//! over. So it holds up nothing else in its batch, and its sender collects the answer by sending it
//! again. The run stays as it is until then, so that the answer is still true. `tasks::jobs` does
//! the work.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{Malformed, ToWire, run_address};
use railstock_shard::{ENTRY_BYTES, Purpose, Screened, Slow};
use railstock_stock::Time;
use railstock_timetable::RunKey;
use tokio::sync::Notify;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

use crate::raft::{Machine, Summary};

/// Past this, a slow write is only answered as busy.
const JOBS: usize = 1_000;
/// A sender that is still there comes back well within this.
const ANSWERS_KEPT_FOR: Duration = Duration::from_secs(1);
/// The time of a tick is not known until it is applied, but is within this of its proposal.
const TICK_MARGIN: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Jobs {
    list: Mutex<List>,
    added: Notify,
}

#[derive(Default)]
pub(crate) struct List {
    by_run: BTreeMap<RunKey, Stage>,
    /// The jobs that no worker has taken, oldest first.
    queue: VecDeque<RunKey>,
}

enum Stage {
    /// Only sales share a job, or acknowledgements. Another write could outdate an earlier answer.
    Gathering {
        writes: Vec<(Identity, Bytes)>,
        purpose: Purpose,
    },
    /// With the writes whose answers will be collected.
    Running(Vec<Identity>),
    Done {
        answers: BTreeMap<Identity, Bytes>,
        until: Instant,
    },
}

/// What stays the same when a write is sent again.
type Identity = u128;

fn identity(write: &Bytes) -> Identity {
    let write = pb::Write::decode(write.clone()).unwrap_or_default();
    xxh3_128(&pb::Write { plan: None, deadline: 0, clock_epoch: None, ..write }.encode_to_vec())
}

fn busy() -> Bytes {
    let kind = Some(pb::answer::Kind::Error(pb::ShardError::Busy.into()));
    pb::Answer { kind, ..Default::default() }.encode_to_vec().into()
}

/// The runs whose timers are slow to run, and are due by this time.
fn slow_timers(machine: &Machine, by: Time) -> Vec<RunKey> {
    let Summary { version, slow_runs, .. } = machine.summary();
    if slow_runs.is_empty() || !version.budgets_work() {
        return Vec::new();
    }
    let is_slow = |run: &RunKey| slow_runs.get(run) == Some(&Slow::Everything);
    machine.read().shard.timers(by).filter(is_slow).take(JOBS).collect()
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
        if !version.budgets_work() || (slow_runs.is_empty() && self.list().by_run.is_empty()) {
            return Screened::new(command, version, |_, _, _| None);
        }
        match &mut command {
            Kind::Tick(tick) => {
                let mut skipped = slow_timers(machine, now + TICK_MARGIN);
                skipped.extend(self.list().runs());
                tick.skipped = skipped.into_iter().map(|run| run_address(run).to_wire()).collect();
            }
            // Their runs may soon change on another shard.
            Kind::Freeze(_) => self.list().by_run.retain(|_, it| !matches!(it, Stage::Done { .. })),
            _ => {}
        }
        // Holding the list for the whole batch keeps the writes to one run in order.
        let mut list = self.list();
        let screened = Screened::new(command, version, |run, purpose, write| {
            list.divert(run, slow_runs.get(&run).copied(), purpose, write)
        });
        self.added.notify_waiters();
        screened
    }

    pub(crate) fn start_for_timers(&self, machine: &Machine, now: Time) {
        for run in slow_timers(machine, now) {
            self.list().start(run);
            self.added.notify_waiters();
        }
    }

    pub(crate) fn list(&self) -> MutexGuard<'_, List> {
        let mut list = self.list.lock();
        let is_over =
            |it: &Stage| matches!(it, Stage::Done { until, .. } if *until < Instant::now());
        list.by_run.retain(|_, stage| !is_over(stage));
        list
    }

    /// Waits for a job that no worker has taken.
    pub(crate) async fn next(&self) -> RunKey {
        loop {
            let added = self.added.notified();
            if let Some(run) = self.list().queue.pop_front() {
                return run;
            }
            added.await;
        }
    }
}

impl List {
    pub(crate) fn runs(&self) -> impl Iterator<Item = RunKey> {
        self.by_run.keys().copied()
    }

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
        if is_slow {
            self.start(run);
        }
        match self.by_run.get_mut(&run) {
            None if !is_slow => return None,
            Some(Stage::Gathering { writes, purpose: shared }) if is_slow => {
                let bytes: usize = writes.iter().map(|(_, it)| it.len()).sum();
                let fits = purpose == *shared
                    && matches!(purpose, Purpose::Sale | Purpose::Acknowledgement)
                    && bytes + write.len() <= ENTRY_BYTES / 2;
                let identity = identity(write);
                if writes.is_empty() || (fits && writes.iter().all(|(it, _)| *it != identity)) {
                    writes.push((identity, write.clone()));
                    *shared = purpose;
                } else if !fits {
                    // A later sale must not overtake this write.
                    *shared = Purpose::Other;
                }
            }
            Some(Stage::Done { answers, .. }) => {
                let answer = answers.remove(&identity(write));
                if answers.is_empty() {
                    self.by_run.remove(&run);
                }
                return Some(answer.unwrap_or_else(busy));
            }
            _ => {}
        }
        Some(busy())
    }

    /// Starts a job, which so far has only the run's timers, unless the run has one.
    fn start(&mut self, run: RunKey) {
        if self.by_run.len() < JOBS && !self.by_run.contains_key(&run) {
            self.by_run
                .insert(run, Stage::Gathering { writes: Vec::new(), purpose: Purpose::Other });
            self.queue.push_back(run);
        }
    }

    /// The job then takes no more.
    pub(crate) fn take_writes(&mut self, run: RunKey) -> Vec<Bytes> {
        let Some(Stage::Gathering { writes, purpose }) = self.by_run.remove(&run) else {
            return Vec::new();
        };
        let (identities, writes) = writes.into_iter().unzip();
        let awaited = if purpose == Purpose::Acknowledgement { Vec::new() } else { identities };
        self.by_run.insert(run, Stage::Running(awaited));
        writes
    }

    /// A job that has failed has no answers, and its writes start another when they come again.
    pub(crate) fn finish(&mut self, run: RunKey, answers: Vec<Bytes>) {
        let Some(Stage::Running(identities)) = self.by_run.remove(&run) else { return };
        let (answered, busy) = (identities.into_iter().zip(answers), busy());
        let answers = BTreeMap::from_iter(answered.filter(|(_, answer)| *answer != busy));
        if !answers.is_empty() {
            let until = Instant::now() + ANSWERS_KEPT_FOR;
            self.by_run.insert(run, Stage::Done { answers, until });
        }
    }
}

#[cfg(test)]
mod tests {
    use railstock_timetable::TrainId;

    use super::*;

    const RUN: RunKey = RunKey { train: TrainId(1), date: jiff::civil::date(2030, 1, 1) };

    fn send(list: &mut List, purpose: Purpose, number: u32, deadline: i64) -> Option<Bytes> {
        let kind = Some(pb::write::Kind::Confirm(pb::BookingRef { number, tag: 0 }));
        let write = pb::Write { deadline, kind, ..Default::default() }.encode_to_vec();
        list.divert(RUN, Some(Slow::Everything), purpose, &write.into())
    }

    #[test]
    fn a_run_does_not_wait_for_a_sender_that_will_not_come_back() {
        let mut list = List::default();
        (1..=2).for_each(|number| drop(send(&mut list, Purpose::Acknowledgement, number, 5)));
        assert_eq!(list.take_writes(RUN).len(), 2);
        list.finish(RUN, vec!["first".into(), "second".into()]);
        assert_eq!(list.runs().count(), 0);
    }

    #[test]
    fn a_run_takes_no_other_write_until_its_answers_are_collected() {
        let mut list = List::default();
        for (purpose, number) in [(Purpose::Sale, 1), (Purpose::Sale, 1), (Purpose::Sale, 2)] {
            assert_eq!(send(&mut list, purpose, number, 5), Some(busy()));
        }
        send(&mut list, Purpose::Other, 3, 5);
        send(&mut list, Purpose::Sale, 4, 5);
        assert_eq!(list.take_writes(RUN).len(), 2);
        list.finish(RUN, vec!["first".into(), busy()]);

        assert_eq!(list.divert(RUN, None, Purpose::Sale, &Bytes::new()), Some(busy()));
        assert_eq!(send(&mut list, Purpose::Sale, 2, 6), Some(busy()));
        assert_eq!(send(&mut list, Purpose::Sale, 1, 6), Some("first".into()));
        assert_eq!(list.divert(RUN, Some(Slow::Reshaping), Purpose::Sale, &Bytes::new()), None);
    }
}
