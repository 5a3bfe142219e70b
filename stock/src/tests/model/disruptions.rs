//! The model's delays, skipped stops and cancelled legs. Its stations are numbered along the line.

use std::ops::Range;

use super::plans::ensure;
use super::rules::stretch;
use crate::{Disruption, Name, Plan, Reason, RunState, StationPair, Stop};

pub(super) fn delay(plan: &mut Plan, origin: Option<&Name>, seconds: u32) -> Result<(), Reason> {
    let first = origin.map_or(Ok(0), |station| call(plan, station))?;
    plan.stops[first..].iter_mut().for_each(|stop| stop.disruption.delay_seconds = seconds);
    ensure(plan.stops.is_sorted_by_key(Stop::expected_arrival_seconds), Reason::InvalidChange)
}

pub(super) fn skip(plan: &mut Plan, station: &Name) -> Result<(), Reason> {
    call(plan, station).map(|at| plan.stops[at].disruption.is_skipped = true)
}

pub(super) fn set_running(plan: &mut Plan, pair: &StationPair, runs: bool) -> Result<(), Reason> {
    if let Some(station) = pair.origin.as_ref().filter(|_| runs && pair.origin == pair.destination)
    {
        let stop = call(plan, station)?;
        plan.stops[stop].disruption.is_skipped = false;
        return Ok(());
    }
    let legs = stretch(plan, pair.origin.as_slice(), pair.destination.as_slice());
    for leg in legs.clone() {
        plan.stops[leg].disruption.is_leg_cancelled = !runs;
        plan.stops[leg..=leg + 1].iter_mut().for_each(|it| it.disruption.is_skipped &= !runs);
    }
    ensure(!legs.is_empty(), Reason::InvalidChange)
}

pub(super) fn is_cancelled(plan: &Plan, legs: &Range<usize>) -> bool {
    matches!(plan.amendments.state, RunState::Cancelled | RunState::Withdrawn)
        || [legs.start, legs.end].iter().any(|&end| plan.stops[end].disruption.is_skipped)
        || legs.clone().any(|leg| plan.stops[leg].disruption.is_leg_cancelled)
}

/// Each new stop and leg goes by the nearest stops that both routes have.
pub(super) fn carry_over(old: &Plan, new: &mut Plan) {
    let kept = Vec::from_iter(new.stops.iter().map(|stop| call(old, &stop.station.id).ok()));
    let (last_stop, mut left) = (old.stops.len() - 1, 0);
    for (at, stop) in new.stops.iter_mut().enumerate() {
        let before = kept[..=at].iter().flatten().last().copied().unwrap_or(0);
        let after = kept[at + 1..].iter().flatten().next().copied().unwrap_or(last_stop);
        let mut legs = before.min(last_stop - 1)..after.max(1);
        let was = old.stops[before].disruption;
        left = left.max(stop.arrival_seconds + was.delay_seconds);
        stop.disruption = Disruption {
            delay_seconds: left - stop.arrival_seconds,
            is_skipped: kept[at].is_some() && was.is_skipped,
            is_leg_cancelled: at + 1 < kept.len()
                && legs.any(|leg| old.stops[leg].disruption.is_leg_cancelled),
        };
    }
}

fn call(plan: &Plan, station: &Name) -> Result<usize, Reason> {
    plan.stops.iter().position(|stop| stop.station.id == *station).ok_or(Reason::InvalidChange)
}
