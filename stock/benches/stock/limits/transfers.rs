//! Updates and new timetables on a full train.

use std::sync::Arc;

use railstock_stock::{Change, Places, Plan, Request, Rule, RuleKind, Run, RunState, limits};

use super::{Size, apply, book, car, consist, label, naming, time, time_restore, timed_blocks};
use crate::{NOW, legs, request};

pub(super) fn time_calls(size: Size) {
    let Size { cars, .. } = size;
    let swap = |name, run: &Run, labels| {
        let (mut run, change) = (run.clone(), Change::ReplaceConsist(Arc::new(consist(labels))));
        time(name, || apply(&mut run, vec![change]));
    };
    // No car of this consist has an old label, so everybody moves.
    let shorter = || cars..2 * cars - cars / 8;

    let through = |party| {
        let mut run = size.empty_run();
        while book(&mut run, request(0, size.route(), party)) {}
        run
    };
    swap("new, shorter consist: through tickets", &through(1), shorter());
    swap("new, shorter consist: parties of 100", &through(limits::PASSENGERS), shorter());

    let mut split = size.empty_run();
    for seat in 0..size.seats() / 2 {
        assert!(book(&mut split, naming(size.route(), [seat, seat + size.seats() / 2])));
    }
    swap("half the cars go: each pair loses one seat", &split, 0..cars / 2);
    let places = Places { cars: (0..cars / 2).map(label).collect(), seats: Vec::new() };
    let kind = RuleKind::Block { places, origin: None, destination: None };
    let block = Rule {
        name: "repair".into(),
        kind,
        release_before_seconds: None,
        applies_before_seconds: None,
        buyers: Default::default(),
    };
    apply(&mut split, vec![Change::PutRule(block)]);
    swap("half the cars go: the same, and the rest are blocked", &split, 0..cars / 2);

    let random = |largest: usize, max_seat_changes| {
        let mut run = size.empty_run();
        for (turn, ride) in size.random_rides().take(4 * size.seats() / largest).enumerate() {
            book(&mut run, Request { max_seat_changes, ..request(0, ride, 1 + turn % largest) });
        }
        run
    };
    swap("new, shorter consist: random rides", &random(1, 0), shorter());
    let mut parties = random(4, limits::SEAT_CHANGES);
    swap("new, shorter consist: parties of 1 to 4 that would change seat", &parties, shorter());
    swap("an eighth of the cars go: the same parties", &parties, cars / 8..cars);
    apply(&mut parties, timed_blocks(size.seats() - limits::RULES..size.seats()));
    swap("an eighth of the cars go: the same with 256 rules", &parties, cars / 8..cars);

    let recouple = [Change::RemoveCar(label(1)), Change::AddCar(car(1))];
    let changes = recouple.into_iter().cycle().zip(timed_blocks(0..1).into_iter().cycle());
    let changes = changes.flat_map(<[_; 2]>::from).take(limits::CHANGES).collect();
    let mut empty = size.empty_run();
    time("1,000 changes, to cars and to rules in turn", || apply(&mut empty, changes));

    one_leg_tickets(size);
}

/// The most bookings that a run can have.
fn one_leg_tickets(size: Size) {
    let mut run = size.empty_run();
    for leg in 0..size.stops - 1 {
        while book(&mut run, request(0, legs(leg, leg + 1), 1)) {}
        run.drain_changed().count();
    }
    let name = |call| format!("{} one-leg tickets: {call}", run.booking_count());
    let [restore, suspend, remove, retime] =
        ["restore", "suspend sales", "remove a car", "retime every stop"].map(name);
    time_restore(&restore, &run);
    time(&suspend, || apply(&mut run, vec![Change::SetState(RunState::Suspended)]));
    time(&remove, || apply(&mut run, vec![Change::RemoveCar(label(0))]));
    let mut later = Plan::clone(run.stock().plan());
    for stop in &mut later.stops {
        stop.arrival_seconds += 60;
        stop.departure_seconds += 60;
    }
    time(&retime, || run.replan(Some((Arc::new(later), NOW)), false, NOW)).expect("a valid plan");
}
