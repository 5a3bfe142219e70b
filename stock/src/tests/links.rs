//! Journeys, changes of ticket and waits on three runs, whose plans change and whose messages are
//! lost, repeated and delayed.

mod checks;
mod messages;
mod random;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use fastrand::Rng;

use self::messages::Message;
use super::*;
use crate::{Address, Booking, BookingNumber, Cancellation, RunAddress, Stage, limits};

const RUNS: u32 = 3;
const ALL: Cancellation = Cancellation { tickets: None, unless_confirmed: false };

struct World {
    /// They stay in memory, and are told the time whenever something is due.
    runs: Vec<Run>,
    /// The same runs, which are loaded for each write and learn the time only from it.
    evicted: Vec<Run>,
    now: Time,
    under_way: Vec<Message>,
    requests: usize,
    rng: Rng,
    /// How often each rare thing has happened.
    seen: BTreeMap<String, usize>,
}

fn at(train: u32) -> RunAddress {
    RunAddress { train, date: 0 }
}

impl World {
    fn new(seed: u64) -> World {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let run = |_| Run::new(Arc::new(random::timetable(&mut rng, &random::ROUTE)), START);
        let runs = Vec::from_iter((0..RUNS).map(run));
        World {
            evicted: runs.clone(),
            runs,
            now: START + Duration::from_secs(rng.choice([0, 1_000, 1_500]).unwrap()),
            under_way: Vec::new(),
            requests: 0,
            rng,
            seen: BTreeMap::new(),
        }
    }

    fn run(&self, address: RunAddress) -> &Run {
        &self.runs[address.train as usize]
    }

    fn booking(&self, address: Address) -> Booking {
        self.run(address.run).booking(address.number).unwrap()
    }

    fn bookings(&self) -> Vec<(Address, Booking)> {
        let each = self.runs.iter().zip(0..).flat_map(|(run, train)| {
            let bookings = run.bookings_from(BookingNumber(0));
            bookings.map(move |it| (Address { run: at(train), number: it.number, tag: it.tag }, it))
        });
        each.collect()
    }

    fn note(&mut self, event: impl ToString, has_happened: bool) {
        *self.seen.entry(event.to_string()).or_default() += usize::from(has_happened);
    }

    /// Applies a write to both copies of a run, which must answer and end up alike.
    fn write<T: PartialEq + Debug>(
        &mut self,
        address: RunAddress,
        write: impl Fn(&mut Run, Time) -> T,
    ) -> T {
        let (train, now) = (address.train as usize, self.now);
        let (run, mut loaded) = (&mut self.runs[train], restored(&self.evicted[train]).unwrap());
        let [answer, again] = [&mut *run, &mut loaded].map(|run| {
            run.advance(now);
            write(run, now)
        });
        assert_eq!(answer, again);
        assert_same(run, &loaded);
        self.evicted[train] = loaded;
        answer
    }

    fn pass_time(&mut self, span: Duration) {
        self.now = self.now + span;
        for run in &mut self.runs {
            while let Some(due) = next_timer(run).filter(|&due| due <= self.now) {
                run.advance(due);
                assert_ne!(next_timer(run), Some(due), "still due");
            }
        }
    }

    fn set_clock_back(&mut self, span: Duration) {
        for now in [self.now, self.now - span] {
            self.now = now;
            (0..RUNS).for_each(|train| self.write(at(train), |_, _| ()));
        }
    }

    /// Delivers every message, with time for every preparation to lapse.
    fn heal(&mut self) {
        for _ in 0..100 {
            while let Some(message) = self.under_way.pop() {
                self.deliver(message);
            }
            if !self.runs.iter().any(Run::has_messages) && !self.is_preparing() {
                return;
            }
            self.pass_time(limits::PREPARATION);
            (0..RUNS).for_each(|train| self.send_messages(at(train)));
        }
        panic!("the messages never end");
    }

    fn is_preparing(&self) -> bool {
        let stage = |booking: &Booking| booking.links.as_ref()?.stage();
        self.bookings().iter().any(|(_, it)| stage(it) == Some(Stage::Preparing))
    }

    /// Lets every hold and wait run out, and refunds the rest.
    fn end_everything(&mut self) {
        // An option that was ready at the end of the first round has a hold in the second.
        for _ in 0..2 {
            self.pass_time(limits::HOLD);
            self.heal();
        }
        for (Address { run, number, .. }, _) in
            self.bookings().into_iter().filter(|(_, it)| it.state.is_live() && !it.is_hidden())
        {
            self.write(run, |run, now| run.cancel(number, &ALL, now)).unwrap();
        }
    }
}

#[test]
fn journeys_changes_and_waits_are_whole_whatever_becomes_of_their_messages() {
    let mut seen = BTreeMap::<_, usize>::new();
    for seed in seeds(0..40) {
        let mut world = World::new(seed);
        for step in 0..500 {
            world.step();
            if step % 8 == 0 {
                world.check_safety();
            }
        }
        world.heal();
        world.check_safety();
        world.check_whole();
        world.end_everything();
        world.check_empty();
        world.seen.into_iter().for_each(|(event, times)| *seen.entry(event).or_default() += times);
    }
    assert!(seen.values().all(|&times| times > 0), "the trials are too tame: {seen:#?}");
}
