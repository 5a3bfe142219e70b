//! Lays delays, skipped stops and cancelled legs over a plan's stops.

use std::slice;
use std::time::Duration;

use super::draft::invalid;
use crate::remap::StopMap;
use crate::{Disruption, Legs, Name, Plan, Rejection, StationPair, limits};

pub(super) fn delay(plan: &mut Plan, origin: Option<Name>, seconds: u32) -> Result<(), Rejection> {
    if Duration::from_secs(seconds.into()) > limits::DELAY {
        return Err(Rejection::over_limit(
            "a delay",
            limits::DELAY.as_secs() as usize / 3_600,
            "hours",
        ));
    }
    let first = origin.map_or(Ok(0), |station| first_call(plan, &station))?;
    plan.stops[first..].iter_mut().for_each(|stop| stop.disruption.delay_seconds = seconds);
    if let [.., before, stop] = &plan.stops[..=first]
        && stop.expected_arrival_seconds() < before.expected_departure_seconds()
    {
        let (there, here) = (&stop.station.name, &before.station.name);
        return Err(invalid(format!("the train would reach {there} before it leaves {here}")));
    }
    Ok(())
}

pub(super) fn skip(plan: &mut Plan, station: &Name) -> Result<(), Rejection> {
    first_call(plan, station)?;
    let calls = plan.stops.iter_mut().filter(|stop| stop.station.id == *station);
    calls.for_each(|stop| stop.disruption.is_skipped = true);
    Ok(())
}

pub(super) fn cancel(plan: &mut Plan, stretch: &StationPair) -> Result<(), Rejection> {
    let legs = legs(plan, stretch)?.range();
    plan.stops[legs].iter_mut().for_each(|stop| stop.disruption.is_leg_cancelled = true);
    Ok(())
}

pub(super) fn reinstate(plan: &mut Plan, stretch: &StationPair) -> Result<(), Rejection> {
    let legs = match (legs(plan, stretch), &stretch.origin) {
        // Unless the train comes back there, that is the one stop.
        (Err(_), Some(station)) if stretch.origin == stretch.destination => {
            first_call(plan, station).map(|stop| stop..stop)?
        }
        (legs, _) => legs?.range(),
    };
    for stop in &mut plan.stops[legs.clone()] {
        (stop.disruption.is_skipped, stop.disruption.is_leg_cancelled) = (false, false);
    }
    plan.stops[legs.end].disruption.is_skipped = false;
    Ok(())
}

/// Gives a new timetable's stops what the `old` ones had. A new stop is as late as the one before it,
/// and is skipped if another call at its station was.
pub(super) fn carry_over(old: &Plan, new: &mut Plan) {
    let (sources, calls) = (StopMap::new(new, old), new.stops.len());
    let (mut last, mut left) = (0, 0_u32);
    for (at, stop) in new.stops.iter_mut().enumerate() {
        let own = sources.position(at);
        last = own.unwrap_or(last);
        let next = (at + 1..calls).find_map(|later| sources.position(later));
        let mut visits = old.stops.iter().filter(|it| it.station.id == stop.station.id);
        let was = old.stops[last].disruption;
        stop.disruption = Disruption {
            // The new times may leave less to make up, and no train arrives before it has left.
            delay_seconds: was.delay_seconds.max(left.saturating_sub(stop.arrival_seconds)),
            is_skipped: match own {
                Some(_) => was.is_skipped,
                None => visits.any(|it| it.disruption.is_skipped),
            },
            is_leg_cancelled: at + 1 < calls && is_cut(old, last, next),
        };
        left = stop.expected_departure_seconds();
    }
    note(new);
}

/// Whether any leg between two stops is cancelled, in either order. `None` is the last stop. A leg
/// beyond an end of the route goes by the one next to it.
fn is_cut(plan: &Plan, one: usize, other: Option<usize>) -> bool {
    let legs = &plan.stops[..plan.stops.len() - 1];
    let other = other.unwrap_or(legs.len());
    let first = one.min(other).min(legs.len() - 1);
    legs[first..one.max(other).max(first + 1)].iter().any(|it| it.disruption.is_leg_cancelled)
}

/// Must follow the changes above.
pub(super) fn note(plan: &mut Plan) {
    plan.amendments.stops = plan.stops.iter().any(|it| it.disruption != Disruption::default());
}

fn first_call(plan: &Plan, station: &Name) -> Result<usize, Rejection> {
    let call = plan.stops.iter().position(|stop| stop.station.id == *station);
    call.ok_or_else(|| invalid(format!("the run does not call at {station:?}")))
}

fn legs(plan: &Plan, StationPair { origin, destination }: &StationPair) -> Result<Legs, Rejection> {
    origin.iter().chain(destination).try_for_each(|it| first_call(plan, it).map(drop))?;
    let [origin, destination] = [origin, destination].map(|it| it.as_ref().map(slice::from_ref));
    let legs = plan.legs_between(origin, destination);
    legs.ok_or_else(|| {
        invalid("the origin must come before the destination, which by default is the last stop")
    })
}
