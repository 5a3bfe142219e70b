//! How one timetable differs from another, run by run.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use railstock_stock::{Name, Plan, Stop};

use crate::text::{self, clock};
use crate::{Calendar, RunKey, Timetable, TrainId, Trip};

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Removed,
    Stops,
    Cars,
    /// Other times at the stops that it keeps.
    Retimed,
    Renumbered,
    /// Other sale rules, or another opening or closing time.
    Rules,
    Added,
}

/// The runs of one train that change in the same ways.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrainChange {
    pub train: TrainId,
    pub numbers: Name,
    /// In order, and never empty.
    pub kinds: Vec<ChangeKind>,
    pub runs: u64,
    pub first_date: Date,
    pub last_date: Date,
}

impl Timetable {
    /// By kind, then by printed number.
    pub fn changes_since(&self, old: &Timetable) -> Vec<TrainChange> {
        let trips = old.contents.trips.iter().chain(&self.contents.trips);
        let trains: BTreeSet<_> = trips.map(|trip| trip.train).collect();
        let mut changes: Vec<_> =
            trains.into_iter().flat_map(|train| self.changes_to(train, old)).collect();
        changes.sort_by(|a, b| (&a.kinds, &a.numbers).cmp(&(&b.kinds, &b.numbers)));
        changes
    }

    /// Why a booking that was made by `old` might lose its ride or its place on `run`.
    pub fn why_displaced(&self, old: &Timetable, run: RunKey) -> String {
        let [was, is] = [old, self]
            .map(|it| it.trip_on(run.train, run.date.into()).map(|trip| it.contents.plan_of(trip)));
        let Some(is) = is else {
            let doubt = was.and_then(|was| self.too_unlike(old, was, run.date));
            return doubt.unwrap_or_else(|| "the timetable no longer has it".into());
        };
        let serves = |stop: &Stop| {
            is.stops.iter().any(|it| {
                it.station.id == stop.station.id
                    && it.boarding >= stop.boarding
                    && it.alighting >= stop.alighting
            })
        };
        let lost = was.iter().flat_map(|was| &was.stops).filter(|stop| !serves(stop));
        match text::list(lost.map(|stop| stop.station.name.to_string())) {
            lost if !lost.is_empty() => format!("it no longer serves {lost}"),
            _ if was.is_some_and(|was| was.consist != is.consist) => {
                "its new cars have no place for everybody".into()
            }
            _ => "its new stops or cars do not fit every booking".into(),
        }
    }

    /// Describes the nearest new run that has the name of one that has gone.
    fn too_unlike(&self, old: &Timetable, was: &Plan, date: Date) -> Option<String> {
        let start = &was.stops[0];
        let is_new = |train| old.trip_on(train, date.into()).is_none();
        let namesakes = self.trips_called(&was.train).ok()?.filter(|trip| {
            self.contents.dates_of(trip).contains(date.into()) && is_new(trip.train)
        });
        let starts = namesakes.map(|trip| &self.contents.plan_of(trip).stops[0]);
        let other =
            starts.min_by_key(|it| it.departure_seconds.abs_diff(start.departure_seconds))?;
        let [was, is] = [start, other]
            .map(|it| format!("{} from {}", clock(it.departure_seconds), it.station.name));
        Some(format!("the {was} is gone, and the new {is} is too unlike it to be the same train"))
    }

    fn changes_to(&self, train: TrainId, old: &Timetable) -> impl Iterator<Item = TrainChange> {
        let mut found = BTreeMap::<_, Calendar>::new();
        let mut note = |plan: &Plan, kinds: Vec<ChangeKind>, dates: &Calendar| {
            if !kinds.is_empty() {
                found.entry((kinds, plan.train.clone())).or_default().add(dates);
            }
        };
        let mut unmatched = self.dates_by_terms(train);
        for (was, mut old_dates) in old.dates_by_terms(train) {
            for (is, new_dates) in &mut unmatched {
                let both = old_dates.intersection(new_dates);
                if !both.is_empty() {
                    note(self.contents.plan_of(is), differences((old, was), (self, is)), &both);
                    (old_dates, *new_dates) = (old_dates.without(&both), new_dates.without(&both));
                }
            }
            note(old.contents.plan_of(was), vec![ChangeKind::Removed], &old_dates);
        }
        for (is, dates) in unmatched {
            note(self.contents.plan_of(is), vec![ChangeKind::Added], &dates);
        }
        found.into_iter().filter_map(move |((kinds, numbers), dates)| {
            let (first_date, last_date) = (dates.first()?.date(), dates.last()?.date());
            Some(TrainChange { train, numbers, kinds, runs: dates.len(), first_date, last_date })
        })
    }

    /// One trip stands for those that have its plan and its openings.
    fn dates_by_terms(&self, train: TrainId) -> Vec<(&Trip, Calendar)> {
        let mut dates = BTreeMap::new();
        for trip in self.trips_of(train) {
            let like = dates.entry((trip.plan, &trip.openings));
            like.or_insert((trip, Calendar::default())).1.add(self.contents.dates_of(trip));
        }
        dates.into_values().collect()
    }
}

fn differences(before: (&Timetable, &Trip), after: (&Timetable, &Trip)) -> Vec<ChangeKind> {
    let [(old, old_trip), (new, new_trip)] = [before, after].map(|it| (&it.0.contents, it.1));
    let (was, is) = (old.plan_of(old_trip), new.plan_of(new_trip));
    let other_zone = old.zone != new.zone;
    let opens_otherwise = |(position, stop): (usize, &Stop)| {
        let opening = old.opening_at(old_trip, &stop.station.id);
        opening.is_some_and(|it| it != new.opening(new_trip, position))
    };
    let may_differ = old_trip.openings != new_trip.openings || old.presale_days != new.presale_days;
    let other_openings = may_differ && is.stops.iter().enumerate().any(opens_otherwise);
    let call = |stop: &Stop| (stop.station.clone(), stop.boarding, stop.alighting);
    [
        (ChangeKind::Stops, !was.stops.iter().map(call).eq(is.stops.iter().map(call))),
        (ChangeKind::Cars, was.consist != is.consist),
        (ChangeKind::Retimed, other_zone || is_retimed(&was.stops, &is.stops)),
        (ChangeKind::Renumbered, was.train != is.train),
        (
            ChangeKind::Rules,
            other_openings
                || was.rules != is.rules
                || was.close_before_seconds != is.close_before_seconds
                || was.policy != is.policy,
        ),
    ]
    .into_iter()
    .filter_map(|(kind, differs)| differs.then_some(kind))
    .collect()
}

/// Pairs each old stop with the next new one at its station.
fn is_retimed(was: &[Stop], mut is: &[Stop]) -> bool {
    let times = |stop: &Stop| (stop.arrival_seconds, stop.departure_seconds);
    was.iter().any(|old| {
        let Some(position) = is.iter().position(|new| new.station.id == old.station.id) else {
            return false;
        };
        let retimed = times(&is[position]) != times(old);
        is = &is[position + 1..];
        retimed
    })
}
