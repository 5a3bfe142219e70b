//! The slowest single calls on a run at the stock's limits. A shard does nothing else meanwhile.
//!
//! Each call is timed once, since most take long to set up.

mod transfers;
mod waiters;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use railstock_stock::internals::hourly_plan;
use railstock_stock::{
    Car, Change, Consist, Legs, Name, Passenger, Place, Places, Request, Row, Rule, RuleKind, Run,
    Section, Update, limits,
};

use crate::{NOW, is_timed, legs, request};

const CAR_SEATS: usize = limits::PLACES / limits::CARS;

pub(crate) fn time_calls() {
    let largest = Size { stops: limits::STOPS, cars: limits::CARS, waiters: limits::WAITERS };
    let size = if is_timed() { largest } else { Size { stops: 20, cars: 16, waiters: 100 } };
    println!("\nOne call on {} stops x {} seats", size.stops, size.seats());
    transfers::time_calls(size);
    waiters::time_calls(size);
}

#[derive(Clone, Copy)]
struct Size {
    stops: usize,
    cars: usize,
    waiters: usize,
}

impl Size {
    fn seats(self) -> usize {
        self.cars * CAR_SEATS
    }

    fn route(self) -> Legs {
        legs(0, self.stops - 1)
    }

    fn empty_run(self) -> Run {
        Run::new(Arc::new(hourly_plan(self.stops, consist(0..self.cars))), NOW)
    }

    fn random_rides(self) -> impl Iterator<Item = Legs> {
        let mut rng = Rng::with_seed(5);
        let ride = move || Legs::between(rng.usize(..self.stops), rng.usize(..self.stops));
        std::iter::repeat_with(ride).flatten()
    }
}

fn time<T>(name: &str, call: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = call();
    println!("  {name:<72}{:10.3} ms", start.elapsed().as_secs_f64() * 1e3);
    outcome
}

fn time_restore(name: &str, run: &Run) {
    let (plan, pages) = (run.stock().plan().clone(), run.pages().to_vec());
    let restore = || Run::restore(plan, NOW, pages, Default::default(), run.history().clone());
    time(name, restore).expect("a sound run");
}

fn apply(run: &mut Run, changes: Vec<Change>) {
    let id = format!("update-{}", run.history().revision).into();
    let update =
        Update { id, fingerprint: 0, changes, allow_displacement: true, expected_revision: None };
    run.update(update, NOW, true).expect("a valid update");
}

/// Books with the next id, and says whether that succeeded.
fn book(run: &mut Run, request: Request) -> bool {
    let id = format!("order-{}", run.booking_count()).into();
    run.book(Request { id, ..request }, NOW, false).is_ok()
}

/// A party that names these seats, which count from the front of the train.
fn naming(legs: Legs, seats: impl IntoIterator<Item = usize>) -> Request {
    let passenger = |it| Passenger { place: Some(seat(it)), ..Passenger::default() };
    Request { passengers: seats.into_iter().map(passenger).collect(), ..request(0, legs, 0) }
}

/// As many rules as a run may have. Each blocks one of `seats`, and lapses at a time of its own.
fn timed_blocks(seats: Range<usize>) -> Vec<Change> {
    let block = |(number, blocked): (usize, usize)| {
        let places = Places { cars: Vec::new(), seats: vec![seat(blocked)] };
        Change::PutRule(Rule {
            name: label(number),
            kind: RuleKind::Block { places, origin: None, destination: None },
            release_before_seconds: Some(60 * (1 + number as u32)),
            applies_before_seconds: None,
            buyers: Default::default(),
        })
    };
    (0..limits::RULES).zip(seats.cycle()).map(block).collect()
}

fn consist(labels: Range<usize>) -> Consist {
    Consist::new(labels.map(car).collect(), 0).expect("a valid consist")
}

fn car(number: usize) -> Car {
    let (rows, row) = (CAR_SEATS as u16 / 4, Row::Seats("AB CD".into()));
    let sections = vec![Section {
        class: "second".into(),
        rows,
        row,
        places: None,
        fittings: Default::default(),
    }];
    Car { label: label(number), kind: "coach".into(), sections, origin: None, destination: None }
}

fn seat(number: usize) -> Place {
    let (row, letter) = (number % CAR_SEATS / 4 + 1, ["A", "B", "C", "D"][number % 4]);
    Place { car: label(number / CAR_SEATS), seat: format!("{row}{letter}").into() }
}

fn label(number: usize) -> Name {
    number.to_string().into()
}
