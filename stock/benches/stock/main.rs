//! `cargo bench -p railstock-stock`: the stock against a plain scan, on one core.
//!
//! The rows of a table take turns, so that other work on the machine disturbs them alike, and each
//! shows its best round. A word after `--` runs only those tables: `sell`, `count`, `book`,
//! `rules`, `waitlist`, `refusals`, `simulation` or `limits`.

mod limits;
mod refusals;
mod rules;
mod simulation;
mod waitlist;

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use railstock_stock::internals::{VectorPath, choose_and_mark, hourly_plan};
use railstock_stock::{
    Cancellation, Car, Change, Consist, Legs, Passenger, Plan, Request, Ride, Row, Rule, Run,
    Section, Stock, Time, Update,
};

const NOW: Time = Time(0);
const EVERY_TICKET: Cancellation = Cancellation { tickets: None, unless_confirmed: false };
const TIME_PER_TABLE: Duration = Duration::from_secs(2);

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let tables = [
        ("sell", sell_out as fn()),
        ("count", count),
        ("book", book),
        ("rules", rules::compare),
        ("waitlist", waitlist::refund),
        ("refusals", refusals::time_a_rush),
        ("simulation", simulation::compare),
        ("limits", limits::time_calls),
    ];
    for (name, table) in tables {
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
        let rides = &rides;
        let mut table = Table::default();
        table.baseline(
            "first-fit scan, a mask per seat",
            tickets,
            || vec![0; SEATS],
            |seats| rides.iter().for_each(|&ride| assert!(first_fit_scan(seats, ride).is_some())),
        );
        for path in VectorPath::available() {
            let empty = on_path(path, Stock::new(plan.clone(), NOW));
            table.row(
                &format!("best fit and mark, {}", path.name),
                tickets,
                move || empty.clone(),
                |stock| rides.iter().for_each(|&it| assert!(choose_and_mark(stock, it).is_some())),
            );
        }
        let requests = rides.iter().enumerate().map(|(id, &it)| request(id, it, 1)).collect();
        table.bookings("full booking", Run::new(plan.clone(), NOW), requests, true);
        table.run(&format!("Every one-leg ticket on {STOPS} stops x {SEATS} seats, {order}"));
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
    let run = half_sold();
    let rides = &random_rides(2, 10_000);

    let mut seats = vec![0_u16; 1_200];
    let mask = |legs: Legs| (1_u16 << legs.range().end) - (1 << legs.range().start);
    for leg in 0..15 {
        let map =
            run.stock().seat_map(ride(legs(leg, leg + 1)), "", "", NOW).expect("a ride of the run");
        seats.iter_mut().zip(map).for_each(|(sold, seat)| *sold |= u16::from(!seat.free) << leg);
    }
    let count_by_scan = |&legs: &Legs| {
        let ride = mask(legs);
        black_box(seats.iter().map(|sold| u16::from(sold & ride == 0)).sum::<u16>());
    };

    let mut table = Table::default();
    let scan = |(): &mut ()| rides.iter().for_each(count_by_scan);
    table.baseline("scan, a mask per seat, one class", rides.len(), || (), scan);
    for path in VectorPath::available() {
        let stock = on_path(path, run.stock().clone());
        let name = format!("availability, {}", path.name);
        table.row(
            &name,
            rides.len(),
            || (),
            move |()| {
                for &legs in rides {
                    assert!(
                        black_box(&stock.availability(ride(legs), Default::default(), NOW)).is_ok()
                    );
                }
            },
        );
    }
    table.run("An exact count of three classes on 16 stops x 1200 seats, half sold, random rides");
}

fn book() {
    let mut run = half_sold();
    let requests = |size, hold| -> Vec<_> {
        let request = |(id, legs)| Request { hold, ..request(1_000_000 + id, legs, size) };
        random_rides(3, 200 / size).into_iter().enumerate().map(request).collect()
    };
    let hold = Some(Duration::from_secs(600));
    let mut table = Table::default();
    table.bookings("one passenger", run.clone(), requests(1, None), true);
    table.bookings("one passenger, held", run.clone(), requests(1, hold), true);
    table.bookings("a party of 2, held", run.clone(), requests(2, hold), true);
    table.bookings("a party of 5, held", run.clone(), requests(5, hold), true);

    for leg in 0..15 {
        while run.book(request(run.booking_count(), legs(leg, leg + 1), 1), NOW, false).is_ok() {}
    }
    run.drain_changed().count();
    table.bookings("sold out, and remembered", run, requests(1, None), false);
    table.run("A full booking on 16 stops x 1200 seats, half sold, random rides");
}

/// Plays a round, and gives the nanoseconds that each operation took.
type Round<'a> = Box<dyn Fn() -> f64 + 'a>;

#[derive(Default)]
struct Table<'a> {
    rows: Vec<(String, Round<'a>)>,
    baseline: Option<usize>,
}

impl<'a> Table<'a> {
    /// Making and dropping a round's input is not timed.
    fn row<T>(
        &mut self,
        name: &str,
        operations: usize,
        prepare: impl Fn() -> T + 'a,
        play: impl Fn(&mut T) + 'a,
    ) {
        let round = move || {
            let mut input = prepare();
            let start = Instant::now();
            play(black_box(&mut input));
            start.elapsed().as_secs_f64() * 1e9 / operations as f64
        };
        self.rows.push((name.into(), Box::new(round)));
    }

    /// The row that the others are compared with.
    fn baseline<T>(
        &mut self,
        name: &str,
        operations: usize,
        prepare: impl Fn() -> T + 'a,
        play: impl Fn(&mut T) + 'a,
    ) {
        self.baseline = Some(self.rows.len());
        self.row(name, operations, prepare, play);
    }

    /// Books as a node does, taking the changes after every request.
    fn bookings(&mut self, name: &str, run: Run, requests: Vec<Request>, sold: bool) {
        let book_all = move |(run, requests): &mut (Run, Vec<Request>)| {
            for request in requests.drain(..) {
                assert_eq!(run.book(request, NOW, true).is_ok(), sold);
                black_box(run.drain_changed().count());
            }
        };
        self.row(name, requests.len(), move || (run.clone(), requests.clone()), book_all);
    }

    /// Prints the table, and gives each row's nanoseconds. Under `cargo test` it only checks that
    /// every row plays.
    fn run(self, title: &str) -> Vec<f64> {
        println!("\n{title}");
        if !is_timed() {
            self.rows.iter().for_each(|(_, round)| _ = round());
            return Vec::new();
        }
        let mut best = vec![f64::INFINITY; self.rows.len()];
        let began = Instant::now();
        while began.elapsed() < TIME_PER_TABLE {
            for (nanos, (_, round)) in best.iter_mut().zip(&self.rows) {
                *nanos = nanos.min(round());
            }
        }
        for (nanos, (name, _)) in best.iter().zip(&self.rows) {
            let ratio = self.baseline.map(|row| format!("{:7.1}x the scan", best[row] / nanos));
            let (millions, ratio) = (1e3 / nanos, ratio.unwrap_or_default());
            println!("  {name:<34}{nanos:10.1} ns{millions:8.3} million/s{ratio}");
        }
        best
    }
}

/// Whether this is `cargo bench`, and not `cargo test`.
fn is_timed() -> bool {
    std::env::args().any(|argument| argument == "--bench")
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
        let sections = vec![Section {
            class: class.into(),
            rows: 20,
            row,
            places: None,
            fittings: Default::default(),
        }];
        Car {
            label: label.to_string().into(),
            kind: class.into(),
            sections,
            origin: None,
            destination: None,
        }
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

fn with_rules(mut run: Run, rules: impl IntoIterator<Item = Rule>) -> Run {
    let update = Update {
        id: "rules".into(),
        fingerprint: 0,
        changes: rules.into_iter().map(Change::PutRule).collect(),
        allow_displacement: false,
        expected_revision: None,
    };
    run.update(update, NOW, true).expect("valid rules");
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
        details: Default::default(),
        max_seat_changes: 0,
        wait_until: None,
        role: None,
        max_unpaid: None,
        has_priority: false,
        seller: Default::default(),
    }
}
