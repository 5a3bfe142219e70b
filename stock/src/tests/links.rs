//! Journeys and changes of ticket on three runs, whose messages are lost, repeated and delayed.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::{
    Address, Booking, BookingNumber, BookingState, Cancellation, Errand, Follower, Followers,
    Refusal, Role, RunAddress, RunState, Stage, limits,
};

const RUNS: u32 = 3;
const ALL: Cancellation = Cancellation { tickets: None, unless_confirmed: false };

#[derive(Clone)]
enum Message {
    /// A router's three steps. `Gather` takes one follower, by its position.
    Prepare(RunAddress, Request),
    Gather(Address, Request, usize),
    Conclude(Address, Option<(u8, Refusal)>),
    /// A leader's.
    Errand(RunAddress, Errand),
    Told(Follower, u32),
}

struct World {
    runs: Vec<Run>,
    now: Time,
    under_way: Vec<Message>,
    requests: usize,
    random: Rng,
}

fn at(train: u32) -> RunAddress {
    RunAddress { train, date: 0 }
}

impl World {
    fn run(&mut self, address: RunAddress) -> &mut Run {
        &mut self.runs[address.train as usize]
    }

    fn booking(&self, address: Address) -> &Booking {
        self.runs[address.run.train as usize].booking(address.number).unwrap()
    }

    fn bookings(&self) -> Vec<(Address, &Booking)> {
        let each = self.runs.iter().zip(0..).flat_map(|(run, train)| {
            let bookings = run.bookings_from(BookingNumber(0));
            bookings.map(move |it| (Address { run: at(train), number: it.number, tag: it.tag }, it))
        });
        each.collect()
    }

    fn any_seen(&mut self) -> Option<Address> {
        let seen =
            self.bookings().into_iter().filter(|(_, it)| !it.is_hidden() && !it.state.has_ended());
        let seen: Vec<_> = seen.map(|(address, _)| address).collect();
        self.random.choice(seen)
    }

    fn order(&mut self, role: Option<Role>) -> Request {
        self.requests += 1;
        let (from, random) = (self.random.usize(0..3), &mut self.random);
        let mut order = request(self.requests, ride(from, random.usize(from + 1..4)));
        order.passengers[0].id = random.choice(["", "", "ann", "bo"]).unwrap().into();
        order.hold = random.choice([None, Some(60), Some(3_600)]).unwrap().map(Duration::from_secs);
        let is_journey = matches!(role, Some(Role::Primary(Followers::Parts(_))));
        order.wait_until =
            (!is_journey && random.bool()).then(|| self.now + Duration::from_secs(90));
        Request { role: role.map(Box::new), ..order }
    }

    fn step(&mut self) {
        let (run, now) = (at(self.random.u32(0..RUNS)), self.now);
        match (self.random.usize(0..100), self.any_seen()) {
            (0..6, _) => {
                let parts = self.random.usize(1..4);
                let parts = (0..parts).map(|_| at(self.random.u32(0..RUNS))).collect();
                let order = self.order(Some(Role::Primary(Followers::Parts(parts))));
                self.under_way.push(Message::Prepare(run, order));
            }
            (6..12, Some(booking)) => {
                let followers = Followers::Replaced { booking, on_same_run: booking.run == run };
                let order = self.order(Some(Role::Primary(followers)));
                self.under_way.push(Message::Prepare(run, order));
            }
            (12..14, _) => {
                let order = self.order(None);
                self.run(run).book(order, now, true).ok();
            }
            (14..24, Some(Address { run, number, .. })) => {
                let (choice, run) = (self.random.usize(0..6), self.run(run));
                let _ = match choice {
                    0 | 1 => run.confirm(number, now),
                    2 | 3 => run.confirm_journey(number, now),
                    4 => run.cancel(number, &ALL, now),
                    _ => run.cancel_journey(number, false, now),
                };
            }
            (24..27, _) => self.now = now + Duration::from_secs(self.random.u64(1..25)),
            (27, _) if self.random.u8(0..3) == 0 => {
                for state in [RunState::Cancelled, RunState::Running] {
                    self.requests += 1;
                    let change = update(self.requests, vec![Change::SetState(state)]);
                    self.run(run)
                        .update(Update { allow_displacement: true, ..change }, now, true)
                        .unwrap();
                }
            }
            (28..36, _) => self.send_errands(run),
            _ if !self.under_way.is_empty() => {
                let chosen = self.random.usize(0..self.under_way.len());
                let message = self.under_way.swap_remove(chosen);
                match self.random.usize(0..20) {
                    0 => return,
                    1..4 => self.under_way.push(message.clone()),
                    _ => {}
                }
                self.deliver(message);
            }
            _ => {}
        }
    }

    fn send_errands(&mut self, from: RunAddress) {
        let now = self.now;
        self.run(from).advance(now);
        let errands: Vec<_> = self.run(from).errands(from, now).collect();
        self.under_way.extend(errands.into_iter().map(|errand| Message::Errand(from, errand)));
    }

    fn deliver(&mut self, message: Message) {
        let now = self.now;
        let next = match message {
            Message::Prepare(run, order) => {
                let Ok(number) = self.run(run).book(order.clone(), now, true) else { return };
                Message::Gather(Address { run, number, tag: 0 }, order, 0)
            }
            Message::Gather(primary, order, position) => self.gather(primary, order, position),
            Message::Conclude(primary, refusal) => {
                return self.run(primary.run).conclude(primary.number, refusal, now).unwrap();
            }
            Message::Errand(_, Errand::Tell { to, follower, decision }) => {
                self.run(to).tell(&follower, decision, now).ok();
                Message::Told(follower, decision.step)
            }
            Message::Errand(from, Errand::Ask { follower, lost }) => {
                let Address { run, number, .. } = follower.primary;
                if lost {
                    self.run(run).lose_part(number, now).unwrap();
                }
                let decision = self.booking(follower.primary).primary().unwrap().decision;
                return self.run(from).tell(&follower, decision, now).map(drop).unwrap();
            }
            Message::Told(Follower { primary, index, .. }, step) => {
                return self.run(primary.run).told(primary.number, index, step).unwrap();
            }
        };
        self.under_way.push(next);
    }

    fn gather(&mut self, primary: Address, order: Request, position: usize) -> Message {
        let followers = self.booking(primary).primary().unwrap().each_follower(primary);
        let Some(&(run, follower)) = followers.get(position) else {
            return Message::Conclude(primary, None);
        };
        let (now, role) = (self.now, Some(Box::new(Role::Part(follower))));
        let gathered = match follower.replaced {
            Some(_) => self.run(run).lock(follower, now),
            None => self.run(run).book(Request { role, ..order.clone() }, now, true),
        };
        match gathered {
            Ok(_) => Message::Gather(primary, order, position + 1),
            Err(refusal) => Message::Conclude(primary, Some((follower.index, refusal))),
        }
    }

    /// Delivers every message, with time for every preparation to lapse.
    fn heal(&mut self) {
        while !self.under_way.is_empty() || self.runs.iter().any(Run::has_errands) {
            while let Some(message) = self.under_way.pop() {
                self.deliver(message);
            }
            self.now = self.now + limits::PREPARATION;
            (0..RUNS).for_each(|train| self.send_errands(at(train)));
            assert!(self.now < START + Duration::from_secs(20_000), "the errands never end");
        }
    }

    /// What holds whatever is under way.
    fn check_safety(&self) {
        let mut replaced = HashSet::new();
        for (address, booking) in self.bookings() {
            if booking.state == BookingState::Replaced {
                let successor = self.booking(booking.successor().unwrap().follower.primary);
                assert!(successor.confirmed.is_some(), "given up for nothing: {booking:?}");
            }
            let Some(primary) = booking.primary().filter(|_| !booking.is_hidden()) else {
                continue;
            };
            for (run, follower) in primary.each_follower(address) {
                let found =
                    self.runs[run.train as usize].follower(&follower).expect("a part is missing");
                match primary.decision.stage {
                    Stage::Held => assert!(found.confirmed.is_none() || !primary.is_journey()),
                    Stage::Confirmed if !primary.is_journey() => {
                        assert!(replaced.insert(follower.replaced), "replaced twice: {found:?}");
                    }
                    _ => {}
                }
            }
        }
        for run in &self.runs {
            let again = restored(run).unwrap();
            assert_same(run, &again);
            assert!(run.errands(at(0), self.now).eq(again.errands(at(0), self.now)));
        }
    }

    /// Returns how the primaries ended.
    fn check_whole(&self) -> Vec<(bool, Stage)> {
        let mut endings = Vec::new();
        for (address, booking) in self.bookings() {
            for tie in booking.part().into_iter().chain(booking.successor()) {
                let decided = self.booking(tie.follower.primary).primary().unwrap().decision;
                assert_eq!(tie.heard.stage, decided.stage, "{booking:?}");
            }
            assert!(!booking.is_hidden() || booking.state.has_ended(), "stranded: {booking:?}");
            let Some(primary) = booking.primary() else { continue };
            endings.push((primary.is_journey(), primary.decision.stage));
            for (run, follower) in primary.each_follower(address) {
                let Some(found) = self.runs[run.train as usize].follower(&follower) else {
                    continue;
                };
                let is_whole = match (primary.is_journey(), primary.decision.stage) {
                    (true, Stage::Held) => [found.state, booking.state] == [BookingState::Held; 2],
                    (true, Stage::Confirmed) => found.state != BookingState::Held,
                    (true, _) => {
                        (found.state.has_ended() || found.is_locked()) && booking.state.has_ended()
                    }
                    (false, Stage::Held) => found.is_locked() || found.state.has_ended(),
                    (false, Stage::Confirmed) => {
                        matches!(found.state, BookingState::Replaced | BookingState::Displaced)
                    }
                    (false, _) => found.successor().is_none_or(|tie| tie.follower != follower),
                };
                assert!(is_whole, "{booking:?} and {found:?}");
            }
        }
        endings
    }
}

#[test]
fn journeys_and_changes_are_whole_whatever_becomes_of_their_messages() {
    let mut endings = Vec::new();
    for seed in 0..60 {
        let mut world = World {
            runs: (0..RUNS).map(|_| Run::new(plan(4, 1, "ABC", 0), START)).collect(),
            now: START,
            under_way: Vec::new(),
            requests: 0,
            random: Rng::with_seed(seed),
        };
        for step in 0..400 {
            world.step();
            if step % 8 == 0 {
                world.check_safety();
            }
        }
        world.heal();
        world.check_safety();
        endings.extend(world.check_whole());
    }
    for stage in [Stage::Held, Stage::Confirmed, Stage::Cancelled, Stage::Expired, Stage::Aborted] {
        for is_journey in [true, false] {
            assert!(endings.contains(&(is_journey, stage)), "none ended {stage:?}");
        }
    }
}
