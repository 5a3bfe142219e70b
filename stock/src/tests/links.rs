//! Journeys and changes of ticket on three runs, whose messages are lost, repeated and delayed.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::{
    Address, Booking, BookingNumber, BookingState, Cancellation, OutboxMessage, Participant,
    Participants, Refusal, Role, RunAddress, RunState, Stage, limits,
};

const RUNS: u32 = 3;
const ALL: Cancellation = Cancellation { tickets: None, unless_confirmed: false };

#[derive(Clone)]
enum Message {
    /// A router's three steps. `PrepareParticipant` takes one participant, by its position.
    Prepare(RunAddress, Request),
    PrepareParticipant(Address, Request, usize),
    Decide(Address, Option<(u8, Refusal)>),
    /// The two steps by which a leader delivers an outbox message.
    Outbox(RunAddress, OutboxMessage),
    Acknowledge(Participant, u32),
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

    fn booking(&self, address: Address) -> Booking {
        self.runs[address.run.train as usize].booking(address.number).unwrap()
    }

    fn bookings(&self) -> Vec<(Address, Booking)> {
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
        let is_journey = matches!(role, Some(Role::Coordinator(Participants::Parts(_))));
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
                let order = self.order(Some(Role::Coordinator(Participants::Parts(parts))));
                self.under_way.push(Message::Prepare(run, order));
            }
            (6..12, Some(booking)) => {
                let participants =
                    Participants::Replaced { booking, on_same_run: booking.run == run };
                let order = self.order(Some(Role::Coordinator(participants)));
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
            (28..36, _) => self.send_messages(run),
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

    fn send_messages(&mut self, from: RunAddress) {
        let now = self.now;
        self.run(from).advance(now);
        let messages: Vec<_> = self.run(from).outbox(from, now).collect();
        self.under_way.extend(messages.into_iter().map(|message| Message::Outbox(from, message)));
    }

    fn deliver(&mut self, message: Message) {
        let now = self.now;
        let next = match message {
            Message::Prepare(run, order) => {
                let Ok(number) = self.run(run).book(order.clone(), now, true) else { return };
                Message::PrepareParticipant(Address { run, number, tag: 0 }, order, 0)
            }
            Message::PrepareParticipant(coordinator, order, position) => {
                self.prepare_participants(coordinator, order, position)
            }
            Message::Decide(coordinator, refusal) => {
                return self.run(coordinator.run).decide(coordinator.number, refusal, now).unwrap();
            }
            Message::Outbox(_, OutboxMessage::Notify { to, participant, decision }) => {
                self.run(to).notify(&participant, decision, now).ok();
                Message::Acknowledge(participant, decision.step)
            }
            Message::Outbox(from, OutboxMessage::Query { participant, lost }) => {
                let Address { run, number, .. } = participant.coordinator;
                if lost {
                    self.run(run).lose_part(number, now).unwrap();
                }
                let decision =
                    self.booking(participant.coordinator).coordinator().unwrap().decision;
                return self.run(from).notify(&participant, decision, now).map(drop).unwrap();
            }
            Message::Acknowledge(Participant { coordinator, index, .. }, step) => {
                return self
                    .run(coordinator.run)
                    .acknowledge(coordinator.number, index, step)
                    .unwrap();
            }
        };
        self.under_way.push(next);
    }

    fn prepare_participants(
        &mut self,
        coordinator: Address,
        order: Request,
        position: usize,
    ) -> Message {
        let participants =
            self.booking(coordinator).coordinator().unwrap().each_participant(coordinator);
        let Some(&(run, participant)) = participants.get(position) else {
            return Message::Decide(coordinator, None);
        };
        let (now, role) = (self.now, Some(Box::new(Role::Part(participant))));
        let votes = match participant.replaced {
            Some(_) => self.run(run).lock(participant, now),
            None => self.run(run).book(Request { role, ..order.clone() }, now, true),
        };
        match votes {
            Ok(_) => Message::PrepareParticipant(coordinator, order, position + 1),
            Err(refusal) => Message::Decide(coordinator, Some((participant.index, refusal))),
        }
    }

    /// Delivers every message, with time for every preparation to lapse.
    fn heal(&mut self) {
        while !self.under_way.is_empty() || self.runs.iter().any(Run::has_messages) {
            while let Some(message) = self.under_way.pop() {
                self.deliver(message);
            }
            self.now = self.now + limits::PREPARATION;
            (0..RUNS).for_each(|train| self.send_messages(at(train)));
            assert!(self.now < START + Duration::from_secs(20_000), "the messages never end");
        }
    }

    /// What holds whatever is under way.
    fn check_safety(&self) {
        let mut replaced = HashSet::new();
        for (address, booking) in self.bookings() {
            if booking.state == BookingState::Replaced {
                let successor = self.booking(booking.successor().unwrap().participant.coordinator);
                assert!(successor.confirmed.is_some(), "given up for nothing: {booking:?}");
            }
            let Some(coordinator) = booking.coordinator().filter(|_| !booking.is_hidden()) else {
                continue;
            };
            for (run, participant) in coordinator.each_participant(address) {
                let found = self.runs[run.train as usize]
                    .participant(&participant)
                    .expect("a part is missing");
                match coordinator.decision.stage {
                    Stage::Held => assert!(found.confirmed.is_none() || !coordinator.is_journey()),
                    Stage::Confirmed if !coordinator.is_journey() => {
                        assert!(replaced.insert(participant.replaced), "replaced twice: {found:?}");
                    }
                    _ => {}
                }
            }
        }
        for run in &self.runs {
            let again = restored(run).unwrap();
            assert_same(run, &again);
            assert!(run.outbox(at(0), self.now).eq(again.outbox(at(0), self.now)));
        }
    }

    /// Returns how the coordinators ended.
    fn check_whole(&self) -> Vec<(bool, Stage)> {
        let mut endings = Vec::new();
        for (address, booking) in self.bookings() {
            for participation in booking.part().into_iter().chain(booking.successor()) {
                let decided = self
                    .booking(participation.participant.coordinator)
                    .coordinator()
                    .unwrap()
                    .decision;
                assert_eq!(participation.heard.stage, decided.stage, "{booking:?}");
            }
            assert!(!booking.is_hidden() || booking.state.has_ended(), "stranded: {booking:?}");
            let Some(coordinator) = booking.coordinator() else { continue };
            endings.push((coordinator.is_journey(), coordinator.decision.stage));
            for (run, participant) in coordinator.each_participant(address) {
                let Some(found) = self.runs[run.train as usize].participant(&participant) else {
                    continue;
                };
                let is_whole = match (coordinator.is_journey(), coordinator.decision.stage) {
                    (true, Stage::Held) => [found.state, booking.state] == [BookingState::Held; 2],
                    (true, Stage::Confirmed) => found.state != BookingState::Held,
                    (true, _) => {
                        (found.state.has_ended() || found.is_locked()) && booking.state.has_ended()
                    }
                    (false, Stage::Held) => found.is_locked() || found.state.has_ended(),
                    (false, Stage::Confirmed) => found.state == BookingState::Replaced,
                    (false, _) => found
                        .successor()
                        .is_none_or(|participation| participation.participant != participant),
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
