//! Sales, refunds and expiries beside a full waitlist.

use std::sync::Arc;
use std::time::Duration;

use railstock_stock::{BookingNumber, Change, Legs, Request, Run, limits};

use super::{Size, apply, book, consist, label, naming, time, time_restore, timed_blocks};
use crate::{EVERY_TICKET, NOW, legs, request};

pub(super) fn time_calls(size: Size) {
    named_seats(size);
    let one_would_change = |turn| if turn == 0 { 2 } else { 0 };
    timed_rules(size, "one would change seat", one_would_change);
    timed_rules(size, "all would change seat", |_| limits::SEAT_CHANGES);
    more_cars(size);
    large_parties(size, 256, 2 + size.stops / 16);
    large_parties(size, 128, 2 + size.stops / 5);
}

/// Each waiter names a seat that is then sold, so none of the expiries serves anybody.
fn named_seats(size: Size) {
    let (mut run, holds) = (size.empty_run(), 600.min(size.seats() / 2));
    for turn in 1..size.seats() {
        let hold = (turn <= holds).then(|| Duration::from_millis(turn as u64));
        assert!(book(&mut run, Request { hold, ..naming(size.route(), [turn]) }));
    }
    for ride in size.random_rides().take(size.waiters) {
        let mut pair = naming(ride, [0]);
        pair.passengers.extend(request(0, ride, 1).passengers);
        assert!(wait(&mut run, pair));
    }
    assert!(book(&mut run, naming(size.route(), [0])));
    let name = format!("waiters name a taken seat: {holds} holds expire 1 ms apart");
    time(&name, || run.advance(NOW + Duration::from_secs(1)));
    assert_eq!(run.waitlisted(), size.waiters);
}

/// Only blocked seats are free on the waiters' rides, so each waiter fits after some lapse.
fn timed_rules(size: Size, variant: &str, max_seat_changes: impl Fn(usize) -> u8) {
    let mut run = size.empty_run();
    apply(&mut run, timed_blocks(0..limits::RULES));
    while book(&mut run, request(0, legs(1, size.stops - 1), 1)) {}
    let rides = size.random_rides().filter(|ride: &Legs| ride.range().start > 0);
    for (turn, ride) in rides.take(size.waiters).enumerate() {
        let max_seat_changes = max_seat_changes(turn);
        let party = request(0, ride, 2 + turn % 4);
        assert!(wait(&mut run, Request { max_seat_changes, ..party }));
    }
    let name = |call| format!("waiters and 256 timed rules, {variant}: {call}");
    assert!(time(&name("a sale"), || book(&mut run, request(0, legs(0, 1), 1))));
    time(&name("a refund"), || run.cancel(BookingNumber(0), &EVERY_TICKET, NOW))
        .expect("a booking");
    time_restore(&name("restore"), &run);
    let due = run.next_due().expect("a lapse");
    let mut lapsing = run.clone();
    time(&name("a lapse"), || lapsing.advance(due));
    let deletions = (1..limits::RULES).map(|rule| Change::DeleteRule(label(rule))).collect();
    time(&name("rules are deleted"), || apply(&mut run, deletions));
}

/// One update serves thousands of parties.
fn more_cars(size: Size) {
    let mut run = Size { cars: 1, ..size }.empty_run();
    while book(&mut run, request(0, size.route(), 1)) {}
    for (turn, ride) in size.random_rides().take(size.waiters).enumerate() {
        assert!(wait(&mut run, request(0, ride, 1 + turn % 4)));
    }
    let longer = Change::ReplaceConsist(Arc::new(consist(0..size.cars)));
    time("waiters in parties of 1 to 4: cars are added", || apply(&mut run, vec![longer]));
}

/// Every leg has room for each party, so only a search shows that it needs too many changes. Each
/// of the `broken` seats is sold on one leg in `span`.
fn large_parties(size: Size, broken: usize, span: usize) {
    let mut run = size.empty_run();
    for seat in broken..size.seats() {
        assert!(book(&mut run, naming(size.route(), [seat])));
    }
    for seat in 0..broken {
        for leg in (seat % span..size.stops - 1).step_by(span) {
            assert!(book(&mut run, naming(legs(leg, leg + 1), [seat])));
        }
    }
    let max_seat_changes = ((size.stops / span) as u8 - 1).min(limits::SEAT_CHANGES);
    for turn in 0..size.waiters {
        let party = request(0, legs(turn / 20 % 8, size.stops - 1), limits::PASSENGERS - turn % 20);
        assert!(wait(&mut run, Request { max_seat_changes, ..party }));
    }
    let (parties, work) = (run.waitlisted(), run.waitlist_work().as_millis());
    let name =
        format!("{parties} parties of about 100 would change seat (at most {work} ms): a refund");
    time(&name, || run.cancel(BookingNumber(0), &EVERY_TICKET, NOW)).expect("a booking");
}

/// Says whether the request was taken.
fn wait(run: &mut Run, request: Request) -> bool {
    let until = NOW + Duration::from_secs(30 * 24 * 60 * 60);
    book(run, Request { wait_until: Some(until), ..request })
}
