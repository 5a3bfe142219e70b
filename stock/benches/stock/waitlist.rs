//! What one refund costs on a sold-out train whose waitlist is full.

use std::hint::black_box;

use fastrand::Rng;
use railstock_stock::{BookingNumber, Legs, Places, Request, Rule, RuleKind, Run, limits};

use crate::rules::twenty_rules;
use crate::{EVERY_TICKET, NOW, Table, legs, plan, request, with_rules};

const SEATS: usize = 1_200;

pub(crate) fn refund() {
    let (plain, long) = (sold_out(16), sold_out(71));
    let ruled = with_rules(plain.clone(), twenty_rules());
    let mut table = Table::default();
    let mut row = |name, sold_out: &Run, served, waiter: &dyn Fn(usize, Legs) -> Request| {
        let run = with_waiters(sold_out.clone(), waiter);
        let refund = move |run: &mut Run| {
            run.cancel(BookingNumber(0), &EVERY_TICKET, NOW).expect("a booking");
            black_box(run.drain_changed().count());
            assert_eq!(run.waitlisted() < limits::WAITERS, served);
        };
        table.row(name, 1, move || run.clone(), refund);
    };
    let party = |id, legs| request(id, legs, 2 + id % 4);
    let changing = |id, legs| Request { max_seat_changes: 2, ..party(id, legs) };
    let last = SEATS + limits::WAITERS - 1;
    row("the oldest fits", &plain, true, &|id, legs| request(id, legs, 1));
    row("only the newest fits", &plain, true, &|id, legs| {
        request(id, legs, 1 + usize::from(id < last))
    });
    row("none fits", &plain, false, &party);
    row("none fits, all would change seat", &plain, false, &changing);
    row("the same with 20 rules", &ruled, false, &changing);
    row("the same with a car blocked too", &blocked(plain.clone()), false, &changing);
    row("the same on 71 stops", &long, false, &changing);
    table.run(
        "A refund of a through ticket, with 10,000 waiters for random rides, 16 stops x 1200 seats",
    );
}

/// Every seat is sold from end to end, so a refund frees something on every waiter's ride.
fn sold_out(stops: usize) -> Run {
    let mut run = Run::new(plan(stops, &[("second", SEATS / 100)]), NOW);
    for id in 0..SEATS {
        run.book(request(id, legs(0, stops - 1), 1), NOW, true).expect("a seat");
    }
    run
}

/// Every leg has free seats that nobody may have, so no waiter can be ruled out at a glance.
fn blocked(run: Run) -> Run {
    let places = Places { cars: vec!["12".into()], seats: Vec::new() };
    let kind = RuleKind::Block { places, origin: None, destination: None };
    let rule = Rule {
        name: "repair".into(),
        kind,
        release_before_seconds: None,
        applies_before_seconds: None,
        buyers: Default::default(),
    };
    let mut run = with_rules(run, twenty_rules().skip(1).chain([rule]));
    for number in SEATS as u32 - 100..SEATS as u32 {
        run.cancel(BookingNumber(number), &EVERY_TICKET, NOW).expect("a booking");
    }
    run
}

fn with_waiters(mut run: Run, waiter: &dyn Fn(usize, Legs) -> Request) -> Run {
    let stops = run.stock().plan().stops.len();
    let mut rng = Rng::with_seed(4);
    let rides = std::iter::repeat_with(|| Legs::between(rng.usize(..stops), rng.usize(..stops)));
    for (id, legs) in (SEATS..).zip(rides.flatten().take(limits::WAITERS)) {
        let request = Request { wait_until: Some(NOW + limits::HOLD), ..waiter(id, legs) };
        run.book(request, NOW, true).expect("room on the waitlist");
    }
    run.drain_changed().count();
    run
}
