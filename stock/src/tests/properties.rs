//! Random operations on random trains, against the model. Every seed plays on every vector path.

use std::time::Duration;

use fastrand::Rng;

use super::model::Model;
use super::*;
use crate::internals::{VectorPath, choose_and_mark};
use crate::place_set::{PlaceIndex, blocks_for};
use crate::{BookingNumber, Cancellation, Name, Refusal, Stock};

#[test]
fn small_trains_sell_out_as_the_model_does() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (stops, cars) = (rng.usize(2..8), rng.usize(1..4));
        Trial::new(seed, stops, cars, 2).play(250);
    }
}

#[test]
fn long_routes_fit_as_the_model_does() {
    for (seed, stops) in (100..).zip([8, 9, 10, 16, 17, 18, 33, 71, 100, 256]) {
        Trial::new(seed, stops, 3, 4).play(200);
    }
}

#[test]
fn trains_of_every_compiled_size_agree_with_the_model() {
    let mut sizes = Vec::new();
    for (seed, cars) in (200..).zip([3, 7, 12, 17, 30, 48]) {
        let mut trial = Trial::new(seed, 18, cars, 36);
        sizes.push(blocks_for(trial.model.seats.len()));
        trial.play(60);
    }
    assert_eq!(sizes, [1, 2, 3, 4, 8, 16]);
}

/// Random trains are too crowded to try every length of gap, wherever stretches begin and end.
#[test]
fn best_fit_sees_a_ticket_at_any_distance() {
    const LEGS: usize = 35;
    let empty = Stock::new(plan(LEGS + 1, 1, "ABC", 0), START);
    let leg = |leg| ride(leg, leg + 1).legs;
    for path in VectorPath::available() {
        for (wanted, sold) in (0..LEGS).flat_map(|one| (0..LEGS).map(move |other| (one, other))) {
            let mut stock = empty.clone();
            path.force(&mut stock);
            // B is sold on one leg, and C on the next one further out, if there is one.
            let further = if sold > wanted { sold + 1 } else { sold.wrapping_sub(1) };
            stock.take(Some(PlaceIndex(1)), leg(sold));
            if further < LEGS {
                stock.take(Some(PlaceIndex(2)), leg(further));
            }
            let best = if sold != wanted {
                1
            } else if further < LEGS {
                2
            } else {
                0
            };
            assert_eq!(choose_and_mark(&mut stock, leg(wanted)), Some(best), "{wanted} {sold}");
        }
    }
}

struct Trial {
    rng: Rng,
    model: Model,
    /// A replica on each path.
    runs: Vec<(VectorPath, Run)>,
    /// Every request so far, to send again.
    requests: Vec<Request>,
    now: Time,
}

impl Trial {
    fn new(seed: u64, stops: usize, car_count: usize, most_rows: u16) -> Trial {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut section = || {
            let rows = rng.u16(most_rows / 2..=most_rows);
            match rng.u8(..6) {
                0 => seats("first", rows, "AC DF"),
                1 => berths("sleeper", rows, &["lower", "middle", "upper"]),
                2 => Section { places: Some(rows * 5 - 2), ..seats("second", rows, "ABC DF") },
                _ => seats("second", rows, "ABC DF"),
            }
        };
        let cars = cars((0..car_count).map(|_| vec![section()]));
        let plan = hourly_plan(stops, Consist::new(cars, rng.u16(..4)).unwrap());
        let run = Run::new(Arc::new(plan), START);
        let model = Model::new(run.stock());
        let runs = VectorPath::available().into_iter().map(|path| (path, run.clone())).collect();
        Trial { rng, model, runs, requests: Vec::new(), now: START }
    }

    fn play(&mut self, steps: usize) {
        for step in 0..steps {
            self.runs.iter_mut().for_each(|(path, run)| path.force(&mut run.stock));
            let before = self.run().clone();
            self.step();
            self.check_bookings(&before);
            self.check_counts();
            if step % 20 == 19 {
                self.rebuild_a_replica();
            }
        }
        self.check_that_the_count_is_what_sells();
    }

    fn run(&self) -> &Run {
        &self.runs[0].1
    }

    /// Applies an operation to every replica, which must all answer alike.
    fn apply<T>(&mut self, operation: impl Fn(&mut Run) -> Result<T, Refusal>) -> Result<T, Refusal>
    where
        T: PartialEq + std::fmt::Debug,
    {
        let answer = operation(&mut self.runs[0].1);
        for (path, run) in &mut self.runs[1..] {
            assert_eq!(operation(run), answer, "on {}", path.name);
        }
        answer
    }

    fn step(&mut self) {
        // Whole multiples of ten seconds often land exactly on a deadline.
        self.now = self.now + Duration::from_secs(10 * self.rng.u64(..3));
        self.model.advance(self.now);
        let now = self.now;
        let index = self.model.bookings.len().saturating_sub(self.rng.usize(..15));
        let number = BookingNumber(index as u32);
        let (real, expected) = match self.rng.u8(..10) {
            0 => (self.apply(|run| run.confirm(number, now)), self.model.confirm(index)),
            1 => {
                let until = now + Duration::from_secs(self.pick(&[0, 200, 900, 86_400]));
                let real = self.apply(|run| run.extend_hold(number, until, now));
                (real, self.model.extend_hold(index, until))
            }
            2 | 3 => {
                let tickets = self.rng.bool().then(|| vec![self.rng.u32(..4), self.rng.u32(1..3)]);
                let what = Cancellation { tickets, unless_confirmed: self.one_in(4) };
                (self.apply(|run| run.cancel(number, &what, now)), self.model.cancel(index, &what))
            }
            _ => return self.book(),
        };
        assert_eq!(real.map_err(|refusal| refusal.reason), expected);
    }

    fn book(&mut self) {
        let (request, now) = (self.some_request(), self.now);
        let real = self.apply(|run| run.book(request.clone(), now, true));
        let tickets = real.iter().flat_map(|&number| &self.run().booking(number).unwrap().tickets);
        let given: Vec<_> = tickets.map(|ticket| ticket.seatings[0].place.clone()).collect();
        let real = real.map(|number| number.0 as usize).map_err(|refusal| refusal.reason);
        assert_eq!(real, self.model.book(&request, &given), "{request:?}");
        self.requests.push(request);
    }

    fn check_bookings(&mut self, before: &Run) {
        let run = self.run();
        assert_eq!(run.booking_count(), self.model.bookings.len());
        assert_eq!(run.next_due(), self.model.next_due());
        let mut changed = Vec::new();
        for (booking, expected) in run.bookings_from(BookingNumber(0)).zip(&self.model.bookings) {
            assert_eq!(booking.state, expected.state);
            let cancelled = booking.tickets.iter().map(|it| it.cancelled);
            assert!(cancelled.eq(expected.tickets.iter().map(|it| it.cancelled)));
            let old = before.booking(booking.number);
            if old != Some(booking) {
                assert_eq!(booking.version, old.map_or(1, |old| old.version + 1));
                changed.push(booking.number);
            }
        }
        let refusals_changed = !run.refusals().eq(before.refusals());
        for (_, run) in &mut self.runs {
            assert_eq!(run.drain_changed().collect::<Vec<_>>(), changed);
            assert_eq!(run.take_refusals_changed(), refusals_changed);
        }
    }

    fn check_counts(&mut self) {
        let ride = self.some_ride();
        let count = |class: &Name| self.model.count(class, &ride.legs.range()) as u32;
        let expected: Vec<_> = self.run().stock().classes().iter().map(count).collect();
        for (path, run) in &self.runs {
            let counts = run.stock().availability(ride, self.now).unwrap().counts;
            assert_eq!(counts[..], expected, "on {}", path.name);
        }
    }

    /// The rebuilt replica plays on beside the others, so any difference in it shows later too.
    fn rebuild_a_replica(&mut self) {
        let (replica, ride) = (self.rng.usize(..self.runs.len()), self.some_ride());
        let mut rebuilt = restored(self.run()).unwrap();
        self.runs.iter().for_each(|(_, run)| assert_same(run, &rebuilt));
        if self.rng.bool() {
            let (plan, image) = (rebuilt.stock().plan().clone(), rebuilt.stock().image());
            rebuilt.stock = Stock::from_image(plan, START, image).unwrap();
        }
        let map = rebuilt.stock().seat_map(ride, self.now).unwrap();
        let expected = self.model.seats.iter().map(|seat| seat.is_free(&ride.legs.range()));
        assert!(map.iter().map(|seat| seat.free).eq(expected));
        self.runs[replica].1 = rebuilt;
    }

    fn check_that_the_count_is_what_sells(&mut self) {
        let (ride, mut run) = (self.some_ride(), self.run().clone());
        let counts = run.stock().availability(ride, self.now).unwrap().counts;
        for (class, count) in self.run().stock().classes().iter().zip(counts) {
            let sells = |attempt: &u32| {
                let (id, passengers) = (format!("{class} {attempt}"), [passenger(class)].into());
                run.book(Request { passengers, ..request(id, ride) }, self.now, true).is_ok()
            };
            assert_eq!((0..=count).take_while(sells).count(), count as usize);
        }
    }

    fn some_request(&mut self) -> Request {
        if !self.requests.is_empty() && self.one_in(6) {
            let again = self.requests[self.rng.usize(..self.requests.len())].clone();
            return Request { fingerprint: self.one_in(5).into(), ..again };
        }
        let size = self.pick(&[1, 1, 1, 1, 1, 2, 2, 3, 4, 7]);
        let class = self.some_class();
        Request {
            passengers: (0..size).map(|_| self.some_passenger(&class)).collect(),
            hold: self.pick(&[None, Some(60), Some(600)]).map(Duration::from_secs),
            ..request(self.requests.len(), self.some_ride())
        }
    }

    fn some_passenger(&mut self, usual_class: &str) -> Passenger {
        let mut passenger = passenger(usual_class);
        match self.rng.u8(..8) {
            0 => passenger.class = self.some_class(),
            1 => passenger.id = self.pick(&["li", "wang", "zhang", "liu"]).into(),
            2 => passenger.prefer = self.pick(&["A", "F", "window", "middle", "upper", "?"]).into(),
            3 => {
                let seat = &self.model.seats[self.rng.usize(..self.model.seats.len())].view;
                (passenger.class, passenger.place) = (seat.class.clone(), Some(seat.place.clone()));
            }
            _ => {}
        }
        passenger
    }

    fn some_class(&mut self) -> Name {
        self.rng.choice(self.runs[0].1.stock().classes()).unwrap().clone()
    }

    /// Short rides leave long gaps, and long ones fill the train.
    fn some_ride(&mut self) -> Ride {
        let stops = self.run().stock().plan().stops.len();
        let (from, longest) = (self.rng.usize(..stops - 1), self.pick(&[2, stops]));
        ride(from, self.rng.usize(from + 1..stops.min(from + longest + 1)))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }
}
