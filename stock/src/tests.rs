//! The stock's tests, and the trains and requests that they share.

mod consist;
mod features;
mod limits;
mod links;
mod model;
mod properties;
mod refusals;
mod replay;
mod scenarios;
mod storage;
mod transfers;

use std::ops::Range;
use std::sync::Arc;

use crate::internals::hourly_plan;
use crate::{
    Audience, Car, Change, Consist, Damage, Endpoint, History, Legs, Passenger, Place, Plan,
    Request, Ride, Row, Run, Section, StoredRefusals, Time, Update,
};

/// When the day starts and sales open. Trains leave a day later.
pub(crate) const START: Time = Time(0);

fn seats(class: &str, rows: u16, letters: &str) -> Section {
    Section {
        class: class.into(),
        rows,
        row: Row::Seats(letters.into()),
        places: None,
        fittings: Default::default(),
    }
}

fn berths(class: &str, rows: u16, names: &[&str]) -> Section {
    let row = Row::Berths(names.iter().map(|&name| name.into()).collect());
    Section { class: class.into(), rows, row, places: None, fittings: Default::default() }
}

/// Labelled from 1.
fn cars(cars: impl IntoIterator<Item = Vec<Section>>) -> Vec<Car> {
    let car = |(sections, label): (_, u32)| Car {
        label: label.to_string().into(),
        kind: "coach".into(),
        sections,
        origin: None,
        destination: None,
    };
    cars.into_iter().zip(1..).map(car).collect()
}

/// A train of one car of second class.
pub(crate) fn plan(stops: usize, rows: u16, letters: &str, standing: u16) -> Arc<Plan> {
    let consist = Consist::new(cars([vec![seats("second", rows, letters)]]), standing).unwrap();
    Arc::new(hourly_plan(stops, consist))
}

fn place(car: &str, seat: &str) -> Place {
    Place { car: car.into(), seat: seat.into() }
}

/// A station or city with these station ids.
fn endpoint(stations: &[&str]) -> Endpoint {
    let label = stations.join("+").into();
    Endpoint { label, stations: stations.iter().map(|&id| id.into()).collect() }
}

fn update(id: impl ToString, changes: Vec<Change>) -> Update {
    let id = id.to_string().into();
    Update { id, fingerprint: 0, changes, allow_displacement: false, expected_revision: None }
}

pub(crate) fn ride(from: usize, to: usize) -> Ride {
    Ride { legs: Legs::between(from, to).unwrap(), opens: START }
}

fn passenger(class: &str) -> Passenger {
    Passenger { class: class.into(), ..Passenger::default() }
}

/// A sale to one passenger in second class.
fn request(id: impl ToString, ride: Ride) -> Request {
    Request {
        id: id.to_string().into(),
        fingerprint: 0,
        tag: 0,
        ride,
        passengers: [passenger("second")].into(),
        hold: None,
        details: Default::default(),
        max_seat_changes: 0,
        wait_until: None,
        role: None,
        max_unpaid: None,
        has_priority: false,
        seller: Default::default(),
    }
}

fn stored_refusals(run: &Run) -> StoredRefusals {
    run.refusals().stored()
}

/// When the run next has anything to do, forgetting included.
fn next_timer(run: &Run) -> Option<Time> {
    run.next_due().into_iter().chain(run.refusals().pages.next_due()).min()
}

fn restored(run: &Run) -> Result<Run, Damage> {
    let (plan, day_start) = (run.stock().plan().clone(), run.stock().day_start());
    Run::restore(plan, day_start, run.pages().to_vec(), stored_refusals(run), run.history().clone())
}

#[track_caller]
fn assert_same(run: &Run, other: &Run) {
    assert_eq!(run.pages(), other.pages());
    assert_eq!(run.stock().image(), other.stock().image());
    assert_eq!(stored_refusals(run), stored_refusals(other));
    assert_eq!(run.waitlist_work(), other.waitlist_work());
    assert_eq!(run.next_due(), other.next_due());
    assert_eq!(run.stock().plan(), other.stock().plan());
    assert_eq!(run.history(), other.history());
    assert_eq!(run.waitlisted(), other.waitlisted());
}

/// As many one-person bookings must succeed as the count says, and no more. Each class has its own
/// copy of the run, because classes can share a quota.
fn assert_counts_sell(run: &Run, ride: Ride, seller: &str, product: &str, now: Time) {
    let (stock, audience) = (run.stock(), Audience { seller, products: &[product.into()] });
    let counts = stock.availability(ride, audience, now).unwrap().counts;
    for (class, &count) in stock.classes().iter().zip(&counts[stock.classes().len()..]) {
        let mut run = run.clone();
        let sells = |attempt: &u32| {
            let passengers = [Passenger { product: product.into(), ..passenger(class) }].into();
            let request = request(format!("{class} {attempt}"), ride);
            run.book(Request { passengers, seller: seller.into(), ..request }, now, true).is_ok()
        };
        assert_eq!((0..=count).take_while(sells).count(), count as usize);
    }
}

/// The seeds of a test. `SEEDS=1000..2000` in the environment plays others instead.
fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(asked) = std::env::var("SEEDS") else { return usual };
    let (first, end) = asked.split_once("..").expect("SEEDS is a range");
    first.parse().unwrap()..end.parse().unwrap()
}
