//! `cargo bench -p railstock-stock`: the stock against a plain scan, on one core.
//!
//! Each figure is the best of many rounds, which is the least disturbed by other work. A word after
//! `--` runs only the tables that it names: `sell`, `count` or `book`.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use railstock_stock::internals::{VectorPath, choose_and_mark, hourly_plan};
use railstock_stock::{
    Car, Consist, Legs, Passenger, Plan, Request, Ride, Row, Run, Section, Stock, Time,
};

const NOW: Time = Time(0);
const TIME_PER_FIGURE: Duration = Duration::from_millis(400);

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, table) in [("sell", sell_out as fn()), ("count", count), ("book", book)] {
        if only.as_deref().is_none_or(|only| only == name) {
            table();
        }
    }
}

/// Sells all 198,000 one-leg tickets. The order decides how far best fit has to look, and how well
/// the processor predicts it, so there are three.
fn sell_out() {
    const STOPS: usize = 100;
    const SEATS: usize = 2_000;
    let plan = plan(STOPS, &[("second", SEATS / 100)]);
    let tickets = (STOPS - 1) * SEATS;
    let leg = |leg: usize| legs(leg, leg + 1);
    let leg_by_leg: Vec<_> = (0..tickets).map(|ticket| leg(ticket / SEATS)).collect();
    let in_turn: Vec<_> = (0..tickets).map(|ticket| leg(ticket % (STOPS - 1))).collect();
    let mut shuffled = in_turn.clone();
    Rng::with_seed(1).shuffle(&mut shuffled);

    for (order, rides) in [("leg by leg", leg_by_leg), ("in turn", in_turn), ("shuffled", shuffled)]
    {
        println!("\nEvery one-leg ticket on {STOPS} stops x {SEATS} seats, {order}");
        let scan = nanos_each(
            tickets,
            || vec![0; SEATS],
            |seats| rides.iter().for_each(|&ride| assert!(first_fit_scan(seats, ride).is_some())),
        );
        report("first-fit scan, a mask per seat", scan, None);

        for path in VectorPath::available() {
            let nanos = nanos_each(
                tickets,
                || on_path(path, Stock::new(plan.clone(), NOW)),
                |stock| rides.iter().for_each(|&it| assert!(choose_and_mark(stock, it).is_some())),
            );
            report(&format!("best fit and mark, {}", path.name), nanos, Some(scan));
        }

        let requests: Vec<_> =
            rides.iter().enumerate().map(|(id, &it)| request(id, it, 1)).collect();
        let nanos = nanos_to_book(&Run::new(plan.clone(), NOW), &requests, true);
        report("full booking", nanos, Some(scan));
    }
}

/// The baseline: each seat has a bit for every leg on which it is sold.
fn first_fit_scan(seats: &mut [u128], legs: Legs) -> Option<usize> {
    let ride = (1 << legs.range().end) - (1 << legs.range().start);
    let seat = seats.iter().position(|sold| sold & ride == 0)?;
    seats[seat] |= ride;
    Some(seat)
}

fn count() {
    println!("\nAn exact count of three classes on 16 stops x 1200 seats, half sold, random rides");
    let run = half_sold();
    let rides = random_rides(2, 10_000);

    let mut seats = vec![0_u16; 1_200];
    let mask = |legs: Legs| (1_u16 << legs.range().end) - (1 << legs.range().start);
    for leg in 0..15 {
        let map = run.stock().seat_map(ride(legs(leg, leg + 1)), NOW).expect("a ride of the run");
        seats.iter_mut().zip(map).for_each(|(sold, seat)| *sold |= u16::from(!seat.free) << leg);
    }
    let count_by_scan = |&legs: &Legs| {
        let ride = mask(legs);
        black_box(seats.iter().map(|sold| u16::from(sold & ride == 0)).sum::<u16>());
    };
    let scan = nanos_each(rides.len(), || (), |()| rides.iter().for_each(count_by_scan));
    report("scan, a mask per seat, one class", scan, None);

    for path in VectorPath::available() {
        let stock = on_path(path, run.stock().clone());
        let count = |&legs: &Legs| assert!(black_box(&stock.availability(ride(legs), NOW)).is_ok());
        let nanos = nanos_each(rides.len(), || (), |()| rides.iter().for_each(count));
        report(&format!("availability, {}", path.name), nanos, Some(scan));
    }
}

fn book() {
    println!("\nA full booking on the same train, random rides");
    let mut run = half_sold();
    let requests = |size, hold| -> Vec<_> {
        let request = |(id, legs)| Request { hold, ..request(1_000_000 + id, legs, size) };
        random_rides(3, 200 / size).into_iter().enumerate().map(request).collect()
    };
    let hold = Some(Duration::from_secs(600));
    report("one passenger", nanos_to_book(&run, &requests(1, None), true), None);
    report("one passenger, held", nanos_to_book(&run, &requests(1, hold), true), None);
    for size in [2, 5] {
        let nanos = nanos_to_book(&run, &requests(size, hold), true);
        report(&format!("a party of {size}, held"), nanos, None);
    }

    for leg in 0..15 {
        while run.book(request(run.booking_count(), legs(leg, leg + 1), 1), NOW, false).is_ok() {}
    }
    report("sold out, and remembered", nanos_to_book(&run, &requests(1, None), false), None);
}

/// Books as a node does, taking the changes after every request.
fn nanos_to_book(run: &Run, requests: &[Request], sold: bool) -> f64 {
    nanos_each(
        requests.len(),
        || (run.clone(), requests.to_vec()),
        |(run, requests)| {
            for request in requests.drain(..) {
                assert_eq!(run.book(request, NOW, true).is_ok(), sold);
                black_box(run.drain_changed().count());
            }
        },
    )
}

/// The best time for one of the `operations` in a round. Making and dropping its input is not timed.
fn nanos_each<T>(operations: usize, prepare: impl Fn() -> T, round: impl Fn(&mut T)) -> f64 {
    let began = Instant::now();
    let mut best = Duration::MAX;
    while began.elapsed() < TIME_PER_FIGURE {
        let mut input = black_box(prepare());
        let start = Instant::now();
        round(&mut input);
        best = best.min(start.elapsed());
        black_box(input);
    }
    best.as_secs_f64() * 1e9 / operations as f64
}

fn report(what: &str, nanos: f64, scan_nanos: Option<f64>) {
    let ratio =
        scan_nanos.map(|scan| format!("{:7.1}x the scan", scan / nanos)).unwrap_or_default();
    println!("  {what:<34}{nanos:8.1} ns{:8.2} million/s{ratio}", 1e3 / nanos);
}

fn on_path(path: VectorPath, mut stock: Stock) -> Stock {
    path.force(&mut stock);
    stock
}

/// A train with so many cars of 100 seats in each class.
fn plan(stops: usize, cars: &[(&str, usize)]) -> Arc<Plan> {
    let classes = cars.iter().flat_map(|&(class, cars)| std::iter::repeat_n(class, cars));
    let car = |(class, label): (&str, u32)| {
        let row = Row::Seats("ABC DF".into());
        let sections = vec![Section { class: class.into(), rows: 20, row, places: None }];
        Car { label: label.to_string().into(), kind: class.into(), sections }
    };
    let consist = Consist::new(classes.zip(1..).map(car).collect(), 0).expect("a valid consist");
    Arc::new(hourly_plan(stops, consist))
}

/// Half of second class is sold on the busiest leg.
fn half_sold() -> Run {
    let mut run = Run::new(plan(16, &[("business", 1), ("first", 1), ("second", 10)]), NOW);
    for (id, legs) in random_rides(1, 940).into_iter().enumerate() {
        run.book(request(id, legs, 1), NOW, true).expect("room on the train");
    }
    run.drain_changed().count();
    run
}

fn random_rides(seed: u64, count: usize) -> Vec<Legs> {
    let mut rng = Rng::with_seed(seed);
    let attempts = std::iter::repeat_with(|| Legs::between(rng.usize(..16), rng.usize(..16)));
    attempts.flatten().take(count).collect()
}

fn legs(from: usize, to: usize) -> Legs {
    Legs::between(from, to).expect("stops in order")
}

fn ride(legs: Legs) -> Ride {
    Ride { legs, opens: NOW }
}

fn request(id: usize, legs: Legs, size: usize) -> Request {
    let passenger = Passenger { class: "second".into(), ..Passenger::default() };
    Request {
        id: format!("order-{id}").into(),
        fingerprint: 0,
        tag: 0,
        ride: ride(legs),
        passengers: std::iter::repeat_n(passenger, size).collect(),
        hold: None,
        reference: "".into(),
    }
}
