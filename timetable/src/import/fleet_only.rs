//! Stands the timetable in force in for the feed that it was made from, to take a new fleet file.
//!
//! A timetable has all that the fleet file's entries go by. It lacks only the trips that were left
//! out, and the feed's other columns.

use foldhash::HashMap;
use railstock_stock::{Consist, Name};

use super::fleet::Fleet;
use super::identity::Previous;
use super::marks::Marks;
use super::report::{Line, Report};
use super::trains::{Departure, Origin};
use crate::{Calendar, Sharing, StationEntry, Timetable, Trip, text};

const SOURCE: Line = Line::whole("the timetable in force");

/// Every run as the feed or an edit has it, apart from those that kept edits have put. `old` is the
/// fleet file in force.
pub(super) fn departures(
    marks: &Marks,
    previous: Previous,
    (stations, fleet): (&[StationEntry], &Fleet),
    old: &Fleet,
    report: &Report,
) -> Vec<Departure> {
    let (timetable, contents) = (previous.timetable, &previous.timetable.contents);
    let selling = contents.trips.iter().filter(|trip| !trip.listing.is_merged());
    let unmarked =
        selling.map(|it| (it, false, contents.dates_of(it).without(&marks.dates(it.train))));
    let aside = contents.set_aside.iter().map(|it| (it, true, contents.dates_of(it).clone()));

    // The old file may have divided a departure among many trips, which would count against limits.
    let (mut wholes, mut positions) = (Vec::new(), HashMap::default());
    for (trip, is_aside, dates) in unmarked.chain(aside) {
        let plan = contents.plan_of(trip);
        // Cars that no `[[assign]]` gave were named by whoever put the train.
        let assigned = old.dates_with(&trip.listing, &plan.consist, &dates);
        let by_hand = dates.without(&assigned);
        let name = (!by_hand.is_empty()).then(|| {
            let names = consist_names(timetable, trip);
            let is_to_come = by_hand.overlaps(&timetable.to_come(trip.train, previous.options.now));
            if !is_aside && is_to_come && is_in_doubt(&names, &plan.consist, fleet) {
                report.problem(SOURCE.error(format!(
                    "train {} was put with one of the equal consists {}, which now differ; put it \
                     again with keep, which records the name",
                    plan.train,
                    text::list(names.iter().map(|name| format!("{name:?}")))
                )));
            }
            names.into_iter().min_by_key(|name| fleet.consist(name).is_err()).unwrap_or_default()
        });
        for (name, dates) in [(None, assigned), (name, by_hand)] {
            if dates.is_empty() {
                continue;
            }
            let key = (trip.train, is_aside, &trip.listing, &plan.train, &plan.stops, name.clone());
            let position = *positions.entry(key).or_insert_with(|| {
                wholes.push((trip, is_aside, name, Calendar::default()));
                wholes.len() - 1
            });
            wholes[position].3.add(&dates);
        }
    }

    let departures = wholes.into_iter().filter_map(|(trip, is_aside, name, dates)| {
        let origin = if is_aside { Origin::SetAside(trip.train) } else { Origin::Run(trip.train) };
        let consist = name.map(|name| fleet.consist(&name)).transpose();
        let again = consist.and_then(|consist| {
            Ok(Departure { dates, consist, origin, ..previous.departure(trip, stations, SOURCE)? })
        });
        let numbers = &contents.plan_of(trip).train;
        let advice = "put it again without that, or import the feed too, which undoes the edit";
        report.ok(again.map_err(|it| SOURCE.error(format!("train {numbers} {it}; {advice}"))))
    });
    with_branches(departures.collect())
}

/// A plan has only the cars, and equal consists may have several names.
fn consist_names(timetable: &Timetable, trip: &Trip) -> Vec<Name> {
    let own = &timetable.contents.plan_of(trip).consist;
    let equal = timetable.contents.rolling_stock.consists.iter().filter(|it| it.1 == own);
    equal.map(|(name, _)| name.clone()).collect()
}

/// Whether it matters which of `names` was meant. One that `fleet` has dropped still means `old`.
fn is_in_doubt(names: &[Name], old: &Consist, fleet: &Fleet) -> bool {
    let now = Vec::from_iter(names.iter().map(|name| fleet.consist(name).ok()));
    now.windows(2).any(|it| it[0].as_deref().unwrap_or(old) != it[1].as_deref().unwrap_or(old))
}

/// Tells each later branch of a train which is the first, by the trip that they share.
fn with_branches(mut departures: Vec<Departure>) -> Vec<Departure> {
    let shared = |departure: &Departure, sharing| {
        let parts = departure.listing.parts.iter().filter(|part| part.sharing == sharing);
        Vec::from_iter(parts.map(|part| part.trip_id.clone()))
    };
    departures.sort_by_cached_key(|it| !shared(it, Sharing::Later).is_empty());
    let mut firsts = HashMap::default();
    for (position, departure) in departures.iter_mut().enumerate() {
        let later = shared(departure, Sharing::Later);
        departure.other_branch = later.iter().find_map(|id| firsts.get(id).copied());
        firsts.extend(shared(departure, Sharing::First).into_iter().map(|id| (id, position)));
    }
    departures
}
