//! The entry that a change of plan adds to its run's history.
//!
//! It is the difference between the two plans, so it reads alike for an update and a new timetable,
//! and has the seats that an allotment was given.

use railstock_proto::internal as pb;
use railstock_stock::{Car, Change, Moved, Plan, Stock, Stop};

use crate::convert::each_to_wire;

pub(super) fn between(old: &Stock, new: &Stock, moved: &Moved) -> pb::Revision {
    let (before, after) = (old.plan(), new.plan());
    let stops = |plan: &Plan| {
        Vec::from_iter(plan.stops.iter().map(|it| (it.station.clone(), it.boarding, it.alighting)))
    };
    let times = |stock: &Stock, stop: &Stop| {
        let seconds = [stop.arrival_seconds, stop.departure_seconds];
        seconds.map(|it| stock.day_start().0 + 1_000 * i64::from(it))
    };
    let is_retimed = |stop: &Stop| {
        let mut calls =
            before.stops.iter().filter(|it| it.station.id == stop.station.id).peekable();
        calls.peek().is_some() && calls.all(|it| times(old, it) != times(new, stop))
    };
    let standing = after.consist.standing();
    pb::Revision {
        changes: each_to_wire(&changes(before, after)),
        renumbered: before.train != after.train,
        stops_changed: stops(before) != stops(after),
        retimed: after.stops.iter().any(is_retimed),
        closing_time_changed: before.close_before_seconds != after.close_before_seconds,
        standing: (standing != before.consist.standing()).then_some(standing.into()),
        reseated: moved.reseated.len() as u32,
        displaced: moved.displaced.len() as u32,
        ..Default::default()
    }
}

fn changes(before: &Plan, after: &Plan) -> Vec<Change> {
    let (old_cars, new_cars) = (before.consist.cars(), after.consist.cars());
    let removed = old_cars.iter().filter(|car| !new_cars.contains(car));
    let added = new_cars.iter().filter(|car| !old_cars.contains(car));
    let deleted =
        before.rules.iter().filter(|old| after.rules.iter().all(|it| it.name != old.name));
    let put = after.rules.iter().filter(|rule| !before.rules.contains(rule));
    let state = Some(after.amendments.state).filter(|state| *state != before.amendments.state);

    let mut changes = Vec::from_iter(removed.map(|car| Change::RemoveCar(car.label.clone())));
    changes.extend(added.map(|car| Change::AddCar(Car { sections: Vec::new(), ..car.clone() })));
    changes.extend(deleted.map(|rule| Change::DeleteRule(rule.name.clone())));
    changes.extend(put.cloned().map(Change::PutRule));
    changes.extend(state.map(Change::SetState));
    changes
}
