//! Makes a log for the replay test: some days in the life of a cluster of two shards.
//!
//! The recorder plays the routers and the leaders. It chooses at random from a seed, but it reads
//! the answers, so that most writes name a booking, a car or a stop that exists.

mod cluster;
mod fleet;
mod journeys;
mod operations;
mod passengers;
mod rescue;
mod sales;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pb::answer::Kind as Answer;
use pb::command::Kind as Command;
use pb::write::Kind as Write;
use pb::{Reason, ShardError};
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::convert::run_key;
use railstock_shard::{Slot, Version};
use xxhash_rust::xxh3::xxh3_64;

use super::replay::Step;
use super::replica::Replica;

const SECOND: i64 = 1_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The gap is long enough for slots to stop listing their deleted runs by name.
const DATES: [i32; 5] = [20_000, 20_001, 20_002, 20_050, 20_051];
const TRAINS: usize = 6;
const STEPS_PER_HASH: usize = 100;

type Action = fn(&mut Recorder);

/// Each action has a weight, which says how often it is chosen.
const ACTIONS: [(usize, Action); 22] = [
    (300, Recorder::book),
    (30, Recorder::book_a_batch),
    (190, Recorder::amend),
    (60, Recorder::retry),
    (10, Recorder::send_a_bad_write),
    (40, Recorder::book_a_journey),
    (30, Recorder::change_a_ticket),
    (40, Recorder::end_a_journey),
    (70, Recorder::deliver_a_decision),
    (50, Recorder::update_a_run),
    (4, Recorder::import),
    (40, Recorder::tick),
    (4, Recorder::clean_up),
    (3, Recorder::move_some_slots),
    (2, Recorder::back_up),
    (6, Recorder::edit_the_catalog),
    (30, Recorder::update_tickets),
    (20, Recorder::claim),
    (30, Recorder::join_a_wait),
    (10, Recorder::disrupt),
    (10, Recorder::make_a_job),
    (2, Recorder::set_clock),
];

/// A run, as the answers so far have shown it.
#[derive(Clone)]
struct Run {
    address: pb::RunAddress,
    day_start: i64,
    /// The plan that the timetable gives it.
    scheduled: pb::Plan,
    plan: pb::Plan,
    bookings: BTreeMap<u32, pb::Booking>,
}

impl Run {
    fn slot(&self) -> u32 {
        Slot::of(run_key(self.address.train, self.address.date).unwrap()).number().into()
    }
}

#[derive(Default)]
struct Recorder {
    version: Version,
    rng: Rng,
    now: i64,
    shards: BTreeMap<u32, Replica>,
    /// A shard that has been rescued has a new log, under another number.
    logs: BTreeMap<u32, u32>,
    steps: Vec<Step>,
    topology: pb::Topology,
    timetable_version: u64,
    /// Today's runs come last. Elsewhere a run is an index into this list.
    runs: Vec<Run>,
    sent: Vec<(usize, Write)>,
    last_id: u64,
    reasons: BTreeSet<Reason>,
}

pub(super) fn record(version: Version) -> Vec<Step> {
    let mut earlier = Recorder::founded(version, 1);
    earlier.begin_day(DATES[0] - 1);
    (0..200).for_each(|_| earlier.book());

    let mut recorder = Recorder::founded(version, 2);
    recorder.restore(earlier);
    for date in DATES {
        recorder.begin_day(date);
        while recorder.now < i64::from(date) * DAY + fleet::FIRST_DEPARTURE + 40 * MINUTE {
            let longest = if recorder.one_in(20) { 12 * MINUTE } else { 2 * SECOND };
            recorder.now += recorder.rng.i64(0..longest);
            recorder.act();
        }
        recorder.deliver_every_decision();
    }
    recorder.rescue_the_second_shard();
    recorder.drain_the_second_shard();
    recorder.finish()
}

impl Recorder {
    fn begin_day(&mut self, date: i32) {
        let day_start = i64::from(date) * DAY;
        self.now = day_start + fleet::FIRST_DEPARTURE - 6 * HOUR;
        for train in 1..=TRAINS as u32 {
            // The last two trains share their plan with an earlier run.
            let plan = match self.runs.len().checked_sub(4).filter(|_| train > 4) {
                Some(earlier) => self.runs[earlier].scheduled.clone(),
                None => fleet::plan(&mut self.rng, train),
            };
            let (address, scheduled) = (pb::RunAddress { train, date }, plan.clone());
            self.runs.push(Run { address, day_start, scheduled, plan, bookings: BTreeMap::new() });
        }
    }

    fn act(&mut self) {
        let actions = ACTIONS.iter().flat_map(|(weight, action)| vec![*action; *weight]);
        self.rng.choice(actions.collect::<Vec<_>>()).unwrap()(self);
    }

    /// Ends the log with each shard's hash, and checks that it has the refusals that it should.
    fn finish(mut self) -> Vec<Step> {
        for (id, shard) in &self.shards {
            let log = self.logs.get(id).unwrap_or(id);
            self.steps.iter_mut().rfind(|it| it.shard == *log).unwrap().state = Some(shard.hash());
        }
        // These need more bookings than a log can hold, or come only from routers.
        use Reason::{Overloaded, PartsOverlap, TooManyBookings, WaitlistFull};
        self.reasons.extend([TooManyBookings, Overloaded, WaitlistFull, PartsOverlap]);
        self.reasons.extend([
            Reason::PassengerElsewhere,
            Reason::PassengerHolds,
            Reason::PassengerTickets,
        ]);
        let reasons = (1..).map_while(|number| Reason::try_from(number).ok());
        let missing: Vec<_> = reasons.filter(|it| !self.reasons.contains(it)).collect();
        assert_eq!(missing, [], "no write was refused for these reasons");
        self.steps
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn todays_runs(&self) -> std::ops::Range<usize> {
        self.runs.len() - TRAINS..self.runs.len()
    }

    /// Now and then it is a run that has arrived, or has been deleted.
    fn some_run(&mut self) -> usize {
        let runs = if self.one_in(40) { 0..self.runs.len() } else { self.todays_runs() };
        self.rng.usize(runs)
    }

    fn owner(&self, run: usize) -> u32 {
        self.topology.owners[self.runs[run].slot() as usize]
    }

    fn commit(&mut self, shard: u32, command: Command) -> pb::Outcome {
        self.now += self.rng.i64(0..20);
        // A new leader's clock may be behind.
        let stamp = self.now - if self.one_in(50) { 2 * SECOND } else { 0 };
        let command = bytes::Bytes::from(pb::Command { kind: Some(command) }.encode_to_vec());
        let replica = self.shards.entry(shard).or_default();
        let outcome = replica.apply(stamp, command.clone());
        let state = self.steps.len().is_multiple_of(STEPS_PER_HASH).then(|| replica.hash());
        let hash = xxh3_64(&outcome.encode_to_vec());
        let shard = self.logs.get(&shard).copied().unwrap_or(shard);
        self.steps.push(Step { stamp, command, outcome: hash, state, shard });
        if let Some(topology) = &outcome.topology {
            self.topology = topology.clone();
        }
        outcome
    }

    /// Addresses a write to a run, with the plan that the run was last known to have.
    fn write(&self, run: usize, kind: Write) -> pb::Write {
        let Run { address: pb::RunAddress { train, date }, day_start, ref plan, .. } =
            self.runs[run];
        let plan_hash = xxh3_64(&plan.encode_to_vec());
        let run = Some(pb::RunRef { train, date, plan_hash, day_start, ..Default::default() });
        pb::Write { run, deadline: self.now + 10 * SECOND, kind: Some(kind), ..Default::default() }
    }

    fn commit_writes(&mut self, shard: u32, writes: &[(usize, pb::Write)]) -> Vec<Answer> {
        let batch = writes.iter().map(|(_, write)| write.encode_to_vec().into()).collect();
        let outcome = self.commit(shard, Command::Writes(pb::command::Writes { writes: batch }));
        let answers = outcome.answers.into_iter().map(|it| pb::Answer::decode(it).unwrap());
        writes.iter().zip(answers).map(|((run, _), answer)| self.learn(*run, answer)).collect()
    }

    fn learn(&mut self, run: usize, answer: pb::Answer) -> Answer {
        let run = &mut self.runs[run];
        if let Some(dated) = answer.plan {
            (run.plan, run.day_start) = (dated.plan.unwrap(), dated.day_start);
        }
        let answer = answer.kind.unwrap();
        match &answer {
            Answer::Booking(record) => {
                let booking = pb::Booking::decode(&**record).unwrap();
                run.bookings.insert(booking.number, booking);
            }
            Answer::Refusal(refusal) => drop(self.reasons.insert(refusal.reason())),
            Answer::Rejection(rejection) => drop(self.reasons.insert(rejection.reason())),
            _ => {}
        }
        answer
    }

    /// Sends a write to the run's owner, and sends it again with the plan if the shard asks.
    fn send_write(&mut self, run: usize, write: pb::Write) -> Answer {
        self.sent.push((run, write.kind.clone().unwrap()));
        let answer = self.commit_writes(self.owner(run), &[(run, write.clone())]).remove(0);
        if answer != Answer::Error(ShardError::NeedPlan.into()) {
            return answer;
        }
        let write = pb::Write { plan: Some(self.runs[run].plan.clone().into()), ..write };
        self.commit_writes(self.owner(run), &[(run, write)]).remove(0)
    }

    fn send(&mut self, run: usize, kind: Write) -> Answer {
        self.send_write(run, self.write(run, kind))
    }
}
