//! Deciding writes to one run apart from the shard, on a copy of the run.
//!
//! A leader does this for a dry run, and for work so slow that it would hold up other runs. A job
//! is decided from its [`Basis`] and its run alone. So the leader's result is the one that every
//! other replica reaches when it applies the job, as long as neither of those has changed.

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{Run, Time, Version};
use railstock_timetable::RunKey;

use super::budget::Budget;
use super::writes;
use crate::command::Write;
use crate::convert::{Malformed, ToWire, run_address};
use crate::head::Head;
use crate::named_run::NamedRun;
use crate::plan::HashedPlan;
use crate::state::{RunTable, Runs, Shard};

/// Other runs' refusals are counted in steps of this size, so that few of them change a basis.
const REFUSALS_STEP: u64 = 1_000_000;

/// A run's timers that are due, and then any writes to it.
pub struct Job {
    run: RunKey,
    encoded: Vec<Bytes>,
    writes: Vec<Write>,
}

/// All that a job takes from its shard.
#[derive(PartialEq)]
struct Basis {
    obstacle: Option<pb::Answer>,
    is_suspended: bool,
    version: Version,
    clock_epoch: u32,
    head: Option<Head>,
    was_deleted: bool,
    timetable_fence: u64,
    other_refusals: u64,
    /// The run's own, and those that the writes name, where the shard has them.
    plans: Vec<HashedPlan>,
}

/// A job that has its basis, and needs only a copy of its run.
pub struct Draft {
    job: Job,
    time: Time,
    basis: Basis,
}

pub struct Decided {
    /// The log entry that has this result.
    pub entry: pb::command::Job,
    pub answers: Vec<Bytes>,
    key: RunKey,
    named: Vec<NamedRun>,
    is_dry_run: bool,
    basis: Basis,
    table: RunTable,
    copy: Option<Run>,
}

impl Job {
    pub fn new(run: RunKey, encoded: Vec<Bytes>) -> Result<Job, Malformed> {
        let writes = encoded.iter().map(|it| Write::decode(it)?).collect::<Result<_, _>>()?;
        Ok(Job { run, encoded, writes })
    }

    pub fn run(&self) -> RunKey {
        self.run
    }

    pub fn draft(self, shard: &Shard, time: Time) -> Draft {
        let time = shard.runs_time(time);
        Draft { basis: Basis::of(shard, self.run, &self.named()), job: self, time }
    }

    fn named(&self) -> Vec<NamedRun> {
        self.writes.iter().map(|write| write.run).collect()
    }
}

impl Basis {
    fn of(shard: &Shard, key: RunKey, named: &[NamedRun]) -> Basis {
        let (table, head) = (&shard.table, shard.head(key).copied());
        let plans = head.map(|it| it.plan).into_iter().chain(named.iter().filter_map(|it| it.plan));
        let other_refusals = table.index.refusals - head.map_or(0, |head| head.refusals.count());
        Basis {
            obstacle: writes::obstacle(shard, key),
            is_suspended: shard.is_suspended(),
            version: shard.version,
            clock_epoch: shard.clock.epoch,
            head,
            was_deleted: table.deleted.has(key),
            timetable_fence: table.timetable_fence,
            other_refusals: other_refusals / REFUSALS_STEP * REFUSALS_STEP,
            plans: plans.filter_map(|it| table.plans.get(it.hash)).collect(),
        }
    }

    /// A table that has just this run.
    fn table(&self, key: RunKey, now: Time) -> RunTable {
        let mut table = RunTable::default();
        table.timetable_fence = self.timetable_fence;
        table.index.refusals = self.other_refusals;
        table.index.set(key, self.head);
        self.plans.iter().for_each(|it| table.plans.acquire(it.hash, &it.plan));
        if self.was_deleted {
            table.deleted.add(key, now);
        }
        table
    }
}

impl Draft {
    /// Whether [`Draft::decide`] needs a copy of the run.
    pub fn needs_run(&self) -> bool {
        self.basis.head.is_some() && self.basis.obstacle.is_none()
    }

    /// The copy must be of the run as it was when the draft was made.
    pub fn decide(self, mut copy: Option<Run>) -> Result<Decided, Malformed> {
        let Draft { job, time, basis } = self;
        let (key, named, mut table) = (job.run, job.named(), basis.table(job.run, time));
        let is_dry_run = job.writes.iter().any(Write::is_dry_run);
        let budget = &mut Budget::new(basis.version);
        let run = &mut table.run(key, &mut copy, time, basis.version, basis.is_suspended);
        if basis.obstacle.is_none() && job.writes.is_empty() {
            writes::run_timers(run, budget);
        }
        let mut answers = Vec::new();
        for write in job.writes {
            let obstacle = basis.obstacle.clone();
            let answer = match obstacle.or_else(|| writes::out_of_turn(basis.is_suspended, &write))
            {
                Some(obstacle) => obstacle,
                None => writes::apply_to(run, basis.clock_epoch, write, budget)?,
            };
            answers.push(answer.encode_to_vec().into());
        }
        let run = Some(run_address(key).to_wire());
        let entry = pb::command::Job { run, time: time.0, writes: job.encoded };
        Ok(Decided { entry, answers, key, named, is_dry_run, basis, table, copy })
    }
}

impl Decided {
    /// If not, it need not be logged.
    pub fn changes_run(&self) -> bool {
        !self.is_dry_run && !self.table.changed.is_empty()
    }

    /// Whether the job would be decided alike now, if its run is still the same.
    pub fn holds_for(&self, shard: &Shard) -> bool {
        Basis::of(shard, self.key, &self.named) == self.basis
    }

    pub(crate) fn is_of(&self, job: &Job, time: Time) -> bool {
        (self.key, self.entry.time, &self.entry.writes) == (job.run, time.0, &job.encoded)
    }

    /// Puts the copy in the run's place, which need not be loaded, and returns the answers.
    pub(super) fn adopt(self, shard: &mut Shard, runs: &mut dyn Runs) -> Vec<Bytes> {
        if self.changes_run()
            && let Some(copy) = self.copy
        {
            shard.owned_run(self.key, runs).adopt(self.table, copy);
        }
        self.answers
    }
}

/// The one run of a job.
impl Runs for Option<Run> {
    fn get(&self, _: RunKey) -> Option<&Run> {
        self.as_ref()
    }

    fn get_mut(&mut self, _: RunKey) -> Option<&mut Run> {
        self.as_mut()
    }

    fn note_change(&mut self, _: RunKey) {}

    fn insert(&mut self, _: RunKey, run: Run) {
        *self = Some(run);
    }

    fn remove(&mut self, _: RunKey) {
        *self = None;
    }
}
