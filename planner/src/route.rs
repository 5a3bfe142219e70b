//! A run's demand as the API gives it, checked so that the rest can index it freely.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use jiff::civil::Date;
use railstock_proto::api::get_demand_response::{Pair, Scope};
use railstock_proto::api::{Call, GetDemandResponse, Rule, Run};

use crate::error::Error;

/// Timetables round to the minute, and no leg should be worth nothing.
const LEAST_LEG_SECONDS: i64 = 30;

pub(crate) struct Route<'a> {
    pub(crate) demand: &'a GetDemandResponse,
    pub(crate) run: &'a Run,
    pub(crate) date: Date,
    /// Each departure, and the last arrival.
    pub(crate) stops: Vec<&'a Call>,
    /// How many seconds before a ride's departure each period ends.
    pub(crate) periods: Vec<f64>,
    /// The stops at each station, which may be several.
    calls: HashMap<&'a str, Vec<usize>>,
    /// Seconds of running up to each stop.
    running: Vec<i64>,
    now: i64,
}

fn seconds(call: &Call) -> i64 {
    call.time.map_or(0, |time| time.seconds)
}

impl<'a> Route<'a> {
    pub(crate) fn new(demand: &'a GetDemandResponse) -> Result<Route<'a>, Error> {
        let run = demand.run.as_ref().ok_or(Error::Incomplete("it has no run"))?;
        let date = run.id.as_ref().and_then(|id| id.service_date.parse().ok());
        let (mut stops, mut running, mut last) = (Vec::new(), vec![0], None);
        for leg in &run.legs {
            let ends = leg.origin.as_ref().zip(leg.destination.as_ref());
            let (from, to) = ends.ok_or(Error::Incomplete("a leg lacks a station"))?;
            running
                .push(running[stops.len()] + (seconds(to) - seconds(from)).max(LEAST_LEG_SECONDS));
            stops.push(from);
            last = Some(to);
        }
        stops.push(last.ok_or(Error::Incomplete("the run has no legs"))?);
        let is_on_route = |pair: &Pair| !legs(pair).is_empty() && legs(pair).end < stops.len();
        if !demand.pairs.iter().all(is_on_route) {
            return Err(Error::Incomplete("a ride is not on the route"));
        }
        if demand.scopes.len() != run.rules.len() {
            return Err(Error::Incomplete("it does not say what the rules cover"));
        }
        let mut calls = HashMap::<_, Vec<_>>::new();
        for (stop, call) in stops.iter().enumerate() {
            calls.entry(call.station_id.as_str()).or_default().push(stop);
        }
        Ok(Route {
            date: date.ok_or(Error::Incomplete("the run has no date"))?,
            periods: demand.periods.iter().map(|it| it.seconds as f64).collect(),
            now: demand.now.ok_or(Error::Incomplete("it has no time"))?.seconds,
            demand,
            run,
            stops,
            calls,
            running,
        })
    }

    pub(crate) fn station(&self, stop: usize) -> &'a str {
        &self.stops[stop].station_id
    }

    pub(crate) fn calls_at(&self, station: &str) -> &[usize] {
        self.calls.get(station).map_or(&[], Vec::as_slice)
    }

    /// For each stop, the same call at the same station on `other`.
    pub(crate) fn stops_on(&self, other: &Route) -> Vec<Option<usize>> {
        let same = |stop| {
            let station = self.station(stop);
            let nth = self.calls_at(station).partition_point(|it| *it < stop);
            other.calls_at(station).get(nth).copied()
        };
        (0..self.stops.len()).map(same).collect()
    }

    pub(crate) fn hours(&self, legs: Range<usize>) -> f64 {
        (self.running[legs.end] - self.running[legs.start]) as f64 / 3_600.0
    }

    /// Seconds until the train leaves `stop`.
    pub(crate) fn left(&self, stop: usize) -> f64 {
        (seconds(self.stops[stop]) - self.now) as f64
    }

    /// The share of a period that has passed for rides from `stop`, or `None` before it begins. The
    /// first period has no beginning, so none of it has passed until all has.
    pub(crate) fn elapsed(&self, stop: usize, period: usize) -> Option<f64> {
        let (left, end) = (self.left(stop), self.periods[period]);
        match period.checked_sub(1).map(|before| self.periods[before]) {
            _ if left <= end => Some(1.0),
            None => Some(0.0),
            Some(start) => (left <= start).then(|| (start - left) / (start - end)),
        }
    }

    pub(crate) fn classes(&self) -> BTreeSet<&'a str> {
        self.run.legs.iter().flat_map(|leg| leg.capacity.keys()).map(String::as_str).collect()
    }

    pub(crate) fn capacity(&self, class: &str, leg: usize) -> u32 {
        self.run.legs[leg].capacity.get(class).copied().unwrap_or(0)
    }

    pub(crate) fn taken(&self, class: &str, leg: usize) -> u32 {
        self.run.legs[leg].taken.get(class).copied().unwrap_or(0)
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (&'a Rule, &'a Scope)> + Clone + use<'a> {
        self.run.rules.iter().zip(&self.demand.scopes)
    }
}

pub(crate) fn legs(pair: &Pair) -> Range<usize> {
    pair.origin_stop_index as usize..pair.destination_stop_index as usize
}

pub(crate) fn total(counts: &[u32]) -> f64 {
    counts.iter().copied().map(f64::from).sum()
}

pub(crate) fn in_period(counts: &[u32], period: usize) -> f64 {
    counts.get(period).copied().map_or(0.0, f64::from)
}

/// Whether a rule is for the ride over `legs`.
pub(crate) fn matches(scope: &Scope, legs: Range<usize>) -> bool {
    scope.origin_stop_indexes.binary_search(&(legs.start as u32)).is_ok()
        && scope.destination_stop_indexes.binary_search(&(legs.end as u32)).is_ok()
}

/// The unsold places of a class that a rule has on a leg.
pub(crate) fn kept(scope: &Scope, class: &str, leg: usize) -> f64 {
    let kept = scope.kept.iter().find(|it| it.seat_class == class);
    kept.and_then(|it| it.places.get(leg)).copied().map_or(0.0, f64::from)
}

/// How many seconds before a ride's departure a rule applies.
pub(crate) fn in_force(rule: &Rule) -> Range<f64> {
    let seconds = |it: prost_types::Duration| it.seconds as f64;
    rule.release_before.map_or(0.0, seconds)..rule.applies_before.map_or(f64::INFINITY, seconds)
}
