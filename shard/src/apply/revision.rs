//! The entry that a change of plan adds to its run's history.
//!
//! It is the difference between the two plans, so it reads alike for an update and a new timetable,
//! and has the seats that an allotment was given.

use std::ops::Range;

use railstock_proto::internal as pb;
use railstock_stock::{Car, Change, Moved, Plan, StationPair, Stock, Stop};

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
    if before.stops.len() == after.stops.len() {
        changes.extend(disruptions(&before.stops, &after.stops));
    }
    changes
}

/// The changes that would give the stops `before` the disruptions of those `after`.
fn disruptions(before: &[Stop], after: &[Stop]) -> Vec<Change> {
    let station = |at: usize| after[at].station.id.clone();
    let pair = |legs: Range<usize>| StationPair {
        origin: Some(station(legs.start)),
        destination: Some(station(legs.end)),
    };
    let mut stops = Vec::from_iter(before.iter().map(|stop| stop.disruption));
    let mut changes = Vec::new();

    let is_lifted = |at: usize| {
        let (was, is) = (before[at].disruption, after[at].disruption);
        (was.is_skipped && !is.is_skipped) || (was.is_leg_cancelled && !is.is_leg_cancelled)
    };
    let last_leg = after.len() - 2;
    for legs in spans(last_leg, |leg| is_lifted(leg) || (leg == last_leg && is_lifted(leg + 1))) {
        stops[legs.clone()].iter_mut().for_each(|it| it.is_leg_cancelled = false);
        stops[legs.start..=legs.end].iter_mut().for_each(|it| it.is_skipped = false);
        changes.push(Change::Reinstate(pair(legs)));
    }
    let is_cancelled =
        |leg: usize| after[leg].disruption.is_leg_cancelled && !stops[leg].is_leg_cancelled;
    changes.extend(spans(last_leg, is_cancelled).into_iter().map(pair).map(Change::CancelBetween));

    let mut delay = None;
    for (at, Stop { disruption: is, .. }) in after.iter().enumerate() {
        if is.is_skipped && !stops[at].is_skipped {
            changes.push(Change::SkipStop(station(at)));
        }
        if delay.unwrap_or(stops[at].delay_seconds) != is.delay_seconds {
            delay = Some(is.delay_seconds);
            changes.push(Change::Delay { origin: Some(station(at)), seconds: is.delay_seconds });
        }
    }
    changes
}

/// The longest ranges of legs that all pass a test.
fn spans(last_leg: usize, test: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let legs = Vec::from_iter((0..=last_leg).filter(|leg| test(*leg)));
    legs.chunk_by(|leg, next| leg + 1 == *next).map(|it| it[0]..it[0] + it.len()).collect()
}
