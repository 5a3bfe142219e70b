//! The rules of `docs/api.md`, tried on every pair of rides. It shares no code with the search.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use railstock_stock::Stop;

use crate::{RunKey, Timetable, TransferQuery};

const HOUR: i64 = 3_600;

/// A run, from one stop to a later one.
pub(super) struct Ride<'a> {
    pub(super) run: RunKey,
    pub(super) legs: Range<usize>,
    pub(super) departure: i64,
    pub(super) arrival: i64,
    pub(super) from: &'a Stop,
    pub(super) to: &'a Stop,
    passed: &'a [Stop],
    beyond: &'a [Stop],
}

/// Every ride that can be booked on those service dates.
pub(super) fn rides(timetable: &Timetable, dates: impl Iterator<Item = Date>) -> Vec<Ride<'_>> {
    let mut rides = Vec::new();
    for scheduled in dates.flat_map(|date| timetable.runs_on(date)) {
        let stops = &timetable.plans()[scheduled.plan.0 as usize].stops;
        let at = |seconds: u32| scheduled.day_start.0 / 1_000 + i64::from(seconds);
        for (start, from) in stops.iter().enumerate() {
            for (end, to) in stops.iter().enumerate().skip(start + 1) {
                let passed = &stops[start + 1..end];
                let sooner = passed.iter().any(|stop| stop.alighting && stop.station == to.station);
                if from.boarding && to.alighting && !sooner {
                    let (departure, arrival) = (at(from.departure_seconds), at(to.arrival_seconds));
                    let (run, legs, beyond) = (scheduled.run, start..end, &stops[end + 1..]);
                    rides.push(Ride { run, legs, departure, arrival, from, to, passed, beyond });
                }
            }
        }
    }
    rides
}

pub(super) fn itineraries<'a>(
    timetable: &Timetable,
    rides: &'a [Ride<'a>],
    query: &TransferQuery,
) -> Vec<[&'a Ride<'a>; 2]> {
    // A station in no city is a city to itself.
    let city = |name: &str| {
        let entry = timetable.stations().iter().find(|entry| entry.station.id == name);
        entry.and_then(|entry| entry.city.as_deref()).unwrap_or(name).to_owned()
    };
    let is_at = |stop: &Stop, name: &str| stop.station.id == name || city(&stop.station.id) == name;
    let starts = |stop: &Stop| stop.boarding && is_at(stop, query.origin);
    let finishes = |stop: &Stop| stop.alighting && is_at(stop, query.destination);
    let date = |ride: &Ride| {
        let zone = TimeZone::get(&ride.from.station.zone).unwrap();
        zone.to_datetime(Timestamp::from_second(ride.departure).unwrap()).date()
    };
    let ends = [city(query.origin), city(query.destination)];

    let seconds = Vec::from_iter(rides.iter().filter(|ride| finishes(ride.to)));
    let mut all = Vec::new();
    for first in rides.iter().filter(|ride| starts(ride.from) && date(ride) == query.date) {
        for &second in &seconds {
            let (off, on) = (&first.to.station.id, &second.from.station.id);
            let needed =
                query.min_connection.unwrap().as_secs() as i64 + if off == on { 0 } else { HOUR };
            let wait = second.departure - first.arrival;
            let stays_aboard = first.beyond.iter().any(finishes);
            if (needed..needed + 24 * HOUR).contains(&wait)
                && city(off) == city(on)
                && !ends.contains(&city(off))
                && ends[0] != ends[1]
                && first.run != second.run
                && !(first.run.train == second.run.train && stays_aboard)
                && !first.passed.iter().chain(second.passed).any(finishes)
                && !second.passed.iter().any(starts)
            {
                all.push([first, second]);
            }
        }
    }

    all.sort_by_key(|[first, second]| {
        let order =
            (second.arrival - first.departure, first.departure, first.run, second.run.train);
        let change = (first.to.station != second.from.station, first.arrival - second.departure);
        (order, change, first.legs.end, Reverse((first.legs.start, second.legs.start)))
    });
    let mut listed = HashSet::new();
    all.retain(|[first, second]| listed.insert((first.run, second.run.train)));
    all.truncate(query.limit);
    all
}
