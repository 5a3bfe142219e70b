//! What callers, operators and timetables do at random.

use super::*;
use crate::tests::properties::random::{disruption, stop};
use crate::{
    BookingState, Participants, Places, Policy, Rides, Role, Rule, RuleKind, RunState, STANDING,
    Station, Stop, Ticket, TicketSet, TicketUpdate, TicketUpdates,
};

pub(super) const ROUTE: [u32; 5] = [0, 1, 2, 3, 4];
const NAMES: [&str; 8] = ["", "", "", "", "", "ann", "bo", "cy"];

/// A small train that calls at these stations, a minute apart.
pub(super) fn timetable(rng: &mut Rng, stations: &[u32]) -> Plan {
    let call = |(station, at): (&u32, u32)| {
        let id = station.to_string().into();
        let stop = stop(at, 0);
        Stop { station: Arc::new(Station { id, ..Station::clone(&stop.station) }), ..stop }
    };
    Plan {
        stops: stations.iter().zip(0..).map(call).collect(),
        rules: (0..rng.usize(..2)).map(|_| rule(rng)).collect(),
        policy: Policy { protects_waiters: rng.u8(..3) > 0, ..Policy::default() },
        ..hourly_plan(0, consist(rng))
    }
}

fn consist(rng: &mut Rng) -> Consist {
    let (count, standing) = (rng.choice([1, 2, 2, 2]).unwrap(), rng.choice([0, 1, 2, 2]).unwrap());
    let car = |_| vec![seats("second", 1, rng.choice(["AB", "AB", "ABC", "BC"]).unwrap())];
    Consist::new(cars((0..count).map(car)), standing).unwrap()
}

fn some_place(rng: &mut Rng) -> Place {
    place(rng.choice(["1", "2"]).unwrap(), rng.choice(["1A", "1B", "1C"]).unwrap())
}

fn rule(rng: &mut Rng) -> Rule {
    let places = Places { cars: Vec::new(), seats: vec![some_place(rng)] };
    let kind = match rng.bool() {
        true => RuleKind::Block { places, origin: None, destination: None },
        false => RuleKind::Quota {
            rides: Rides::default(),
            class: None,
            max: rng.u32(1..8),
            per_leg: rng.bool(),
        },
    };
    Rule {
        name: rng.choice(["a", "b"]).unwrap().into(),
        kind,
        buyers: Default::default(),
        applies_before_seconds: rng.choice([None, None, Some(700), Some(250)]).unwrap(),
        release_before_seconds: rng.choice([None, Some(1_700), Some(600), Some(200)]).unwrap(),
    }
}

impl World {
    pub(super) fn step(&mut self) {
        let run = self.some_run();
        match self.rng.usize(0..200) {
            0..4 => self.begin(run, Participants::Parts),
            4..9 => self.begin(run, Participants::Options),
            9..21 => self.change(),
            21..29 => self.book(run),
            29..49 => self.amend(),
            49..55 => self.update_tickets(),
            55..59 => self.operate(run),
            59..61 => self.import(run),
            61..66 => {
                let span = self.some_span();
                self.pass_time(span)
            }
            66 if self.rng.u8(..4) == 0 => {
                let span = self.some_span();
                self.set_clock_back(span)
            }
            67..80 => self.send_messages(run),
            80..86 => self.join_waitlist(run),
            86..94 => (0..10).for_each(|_| self.deliver_any()),
            _ => self.deliver_any(),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.rng.choice(choices).unwrap()
    }

    /// Most happens on the first, so that features meet there.
    fn some_run(&mut self) -> RunAddress {
        at(self.pick(&[0, 0, 0, 1, 2]))
    }

    fn some_span(&mut self) -> Duration {
        Duration::from_secs(self.pick(&[1, 2, 5, 10, 20, 40, 100]))
    }

    fn some_booking(&mut self, is_wanted: fn(&Booking) -> bool) -> Option<(Address, Booking)> {
        let wanted = Vec::from_iter(self.bookings().into_iter().filter(|(_, it)| is_wanted(it)));
        self.rng.choice(wanted)
    }

    fn some_ride(&mut self, run: RunAddress) -> Ride {
        let stops = self.run(run).stock().plan().stops.len();
        let from = self.rng.usize(..stops - 1);
        ride(from, self.rng.usize(from + 1..stops))
    }

    fn order(&mut self, run: RunAddress) -> Request {
        self.requests += 1;
        let (size, class) =
            (self.pick(&[1, 1, 2, 2, 3]), self.pick(&["second", "second", STANDING]));
        let passengers = (0..size).map(|_| Passenger {
            id: self.pick(&NAMES).into(),
            place: (class != STANDING && self.rng.u8(..12) == 0).then(|| some_place(&mut self.rng)),
            ..passenger(class)
        });
        let passengers = passengers.collect();
        let wait = self.pick(&[None, Some(90), Some(900)]).map(Duration::from_secs);
        let seller = self.pick(&["", "alpha"]);
        Request {
            passengers,
            seller: seller.into(),
            max_unpaid: (!seller.is_empty()).then_some(8),
            hold: self.pick(&[None, None, Some(60), Some(3_600)]).map(Duration::from_secs),
            wait_until: wait.map(|wait| self.now + wait),
            max_seat_changes: self.pick(&[0, 1, 2]),
            ..request(self.requests, self.some_ride(run))
        }
    }

    fn book(&mut self, run: RunAddress) {
        let order = self.order(run);
        match self.rng.u8(..6) {
            0 => self.prepare(run, Participants::Passengers, vec![order]),
            choice => {
                let wait_until = order.wait_until.filter(|_| choice > 1);
                let order = Request { has_priority: choice == 1, wait_until, ..order };
                self.write(run, |run, now| run.book(order.clone(), now, true)).ok();
            }
        }
    }

    fn join_waitlist(&mut self, run: RunAddress) {
        let mut order = self.order(run);
        order.passengers = vec![passenger("second"); self.rng.usize(2..5)].into();
        order.wait_until = Some(self.now + limits::HOLD);
        self.write(run, |run, now| run.book(order.clone(), now, true)).ok();
    }

    fn prepare(&mut self, run: RunAddress, participants: Participants, mut orders: Vec<Request>) {
        orders[0].role = Some(Box::new(Role::Coordinator(participants)));
        self.under_way.push(Message::Prepare(run, orders));
    }

    /// Begins a journey or a wait.
    fn begin(&mut self, run: RunAddress, kind: fn(Vec<RunAddress>) -> Participants) {
        let others = Vec::from_iter((0..self.rng.usize(1..4)).map(|_| self.some_run()));
        let participants = kind(others.clone());
        let is_wait = matches!(participants, Participants::Options(_));
        let wait_until = is_wait.then(|| self.now + 10 * self.some_span());
        let first = Request { wait_until, ..self.order(run) };
        let later = others.iter().map(|&it| Request { ride: self.some_ride(it), ..first.clone() });
        let orders = [first.clone()].into_iter().chain(later).collect();
        self.prepare(run, participants, orders);
    }

    /// Usually the same passengers change, on the same run.
    fn change(&mut self) {
        let may_change = |it: &Booking| {
            let is_sold = matches!(it.state, BookingState::Confirmed | BookingState::Displaced);
            !it.is_hidden() && (is_sold || it.part().is_some() && it.state.is_live())
        };
        let Some((booking, old)) = self.some_booking(may_change) else { return };
        let run = if self.rng.u8(..4) == 0 { self.some_run() } else { booking.run };
        let tickets = TicketSet::from_iter((0..old.tickets.len()).filter(|_| self.rng.bool()));
        let mut order = Request { seller: old.seller.clone(), ..self.order(run) };
        if self.rng.u8(..4) > 0 {
            let same = |it: &Ticket| Passenger { id: it.passenger.clone(), ..passenger(&it.class) };
            order.passengers = old.active_among(tickets.or_all()).map(same).collect();
        }
        let on_same_run = booking.run == run;
        self.prepare(run, Participants::Replaced { booking, on_same_run, tickets }, vec![order]);
    }

    fn amend(&mut self) {
        let is_open = |it: &Booking| !it.state.has_ended() || it.state == BookingState::Displaced;
        let Some((Address { run, number, .. }, booking)) = self.some_booking(is_open) else {
            return;
        };
        let one = Cancellation { tickets: Some(vec![self.rng.u32(1..3)]), ..ALL };
        let choice = self.rng.u8(..10);
        let amend = |run: &mut Run, now| match choice {
            0..4 if booking.is_hidden() => run.cancel_wait(number, now),
            _ if booking.is_hidden() => Ok(()),
            0..3 => run.confirm(number, now),
            3 | 4 => run.confirm_journey(number, now),
            5 => run.cancel_journey(number, false, now),
            6 | 7 => run.cancel(number, &one, now),
            _ => run.cancel(number, &ALL, now),
        };
        self.write(run, amend).ok();
    }

    fn update_tickets(&mut self) {
        let Some((address, old)) = self.some_booking(|it| !it.state.has_ended()) else { return };
        let updates = (0..self.rng.usize(1..3)).map(|_| TicketUpdate {
            number: self.rng.u32(1..=old.tickets.len() as u32),
            passenger: self.rng.bool().then(|| self.pick(&NAMES).into()),
            place: self.rng.bool().then(|| some_place(&mut self.rng)),
        });
        let updates = TicketUpdates { updates: updates.collect(), ..TicketUpdates::default() };
        let before = self.run(address.run).clone();
        match self.write(address.run, |run, now| run.update_tickets(old.number, &updates, now)) {
            Ok(()) => self.note("tickets updated", self.booking(address) != old),
            Err(_) => assert_same(&before, self.run(address.run)),
        }
    }

    fn operate(&mut self, run: RunAddress) {
        let plan = self.run(run).stock().plan().clone();
        let change = match self.rng.u8(..10) {
            _ if plan.amendments.state != RunState::Running => Change::SetState(RunState::Running),
            0 => Change::SetState(self.pick(&[RunState::Cancelled, RunState::Suspended])),
            1..4 => Change::ReplaceConsist(Arc::new(consist(&mut self.rng))),
            4 | 5 => Change::PutRule(rule(&mut self.rng)),
            _ => disruption(&mut self.rng, &plan),
        };
        self.requests += 1;
        let asked = Update { allow_displacement: true, ..update(self.requests, vec![change]) };
        self.note_plan_change(run);
        self.write(run, |run, now| run.update(asked.clone(), now, true)).ok();
    }

    /// The route may gain a stop, lose one, call at a station twice, or take two in the other order.
    fn import(&mut self, run: RunAddress) {
        let (mut stations, at) = (ROUTE.to_vec(), self.rng.usize(..ROUTE.len() - 1));
        match self.rng.u8(..6) {
            0 => stations.insert(at, self.rng.u32(..8)),
            1 => _ = stations.remove(at),
            2 => stations.swap(at, at + 1),
            3 => (stations[at], stations[at + 1]) = (stations[at + 1], 7),
            _ => {}
        }
        let plan = Arc::new(timetable(&mut self.rng, &stations));
        let import = |run: &mut Run, now| run.replan(Some((plan.clone(), START)), true, now);
        self.note_plan_change(run);
        self.write(run, import).unwrap();

        let mut again = self.run(run).clone();
        import(&mut again, self.now).unwrap();
        assert_same(&again, self.run(run));
        let stops = &again.stock().plan().stops;
        assert!(stops.is_sorted_by_key(Stop::expected_arrival_seconds), "{stops:?}");
    }

    fn note_plan_change(&mut self, run: RunAddress) {
        let bookings = Vec::from_iter(self.run(run).bookings_from(BookingNumber(0)));
        let borrows = |it: &Booking| it.state == BookingState::Held && it.lender().is_some();
        self.note("replanned during a loan", bookings.iter().any(borrows));
        self.note("replanned with places gathered", bookings.iter().any(checks::has_gathered));
        self.note("replanned with an option ready", bookings.iter().any(Booking::is_ready_option));
    }
}
