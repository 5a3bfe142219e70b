//! Reads GTFS and the fleet file into a timetable, all or nothing.
//!
//! `stations`, `services` and `routes` come first, and then `trips`. Those become real `trains`, the
//! `fleet` gives each its consists and rules, and `identity` its train ids from the previous timetable.
//! Trains that are `kept` come from that timetable, and so do all in a `fleet_only` import.

mod assemble;
mod edit;
mod feed;
mod fleet;
mod fleet_only;
mod former_ids;
mod identity;
mod kept;
mod marks;
mod overlap;
mod report;
mod routes;
mod services;
mod stations;
mod stop_times;
mod table;
mod trains;
mod transfers;
mod trips;

use std::collections::BTreeSet;

use railstock_stock::Time;

use self::assemble::{Assembly, Draft};
pub use self::edit::{EditError, EditOptions, TrainDates, WrittenStop};
pub use self::feed::Feed;
use self::fleet::{Fleet, Planner};
use self::identity::{Matcher, Previous};
use self::marks::Marks;
pub use self::report::ImportError;
use self::report::{Report, Topic};
use self::stations::Stations;
use self::trains::{Departure, Origin};
use self::transfers::Transfers;
use crate::directory::Directory;
use crate::{Contents, RunKey, StationEntry, Timetable};

#[derive(Debug)]
pub struct Imported {
    pub timetable: Timetable,
    /// What was merged, joined, left out or guessed.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub struct ImportOptions {
    /// A trip with a problem is left out with a warning.
    pub skip_bad_trips: bool,
    pub previous_version: u64,
    /// By which the marks of kept edits lapse.
    pub now: Time,
    /// The previous timetable's runs that have bookings, and have yet to arrive.
    pub booked: BTreeSet<RunKey>,
    /// Those that an operator has suspended or cancelled.
    pub stopped: BTreeSet<RunKey>,
    /// Those that an operator has changed in any way.
    pub amended: BTreeSet<RunKey>,
}

/// Builds the timetable that succeeds `previous`, whose train and station ids it keeps.
/// `fleet_name` is only used in messages.
pub fn import(
    feed: &Feed,
    (fleet_name, fleet): (&str, &[u8]),
    previous: &Timetable,
    options: &ImportOptions,
) -> Result<Imported, ImportError> {
    let report = Report::new(options.skip_bad_trips);
    for (name, _) in feed.files().filter(|(_, data)| data.trim_ascii().is_empty()) {
        report.warn(Topic::Other, name, "the file is empty, and is taken as missing");
    }
    let fleet = Fleet::read(fleet_name, fleet, &report);
    let contents = contents(feed, &fleet, previous, options, &report);
    finish(contents, report)
}

/// Builds the timetable that the feed of `previous` would give with another fleet file, and with
/// every edit that has been made since.
pub fn import_fleet(
    (fleet_name, fleet): (&str, &[u8]),
    previous: &Timetable,
    options: &ImportOptions,
) -> Result<Imported, ImportError> {
    if previous.stations().is_empty() {
        let cause = "there is no timetable yet to apply it to; import a GTFS feed with it";
        return Err(ImportError::in_file(fleet_name, cause));
    }
    let report = Report::default();
    let fleet = Fleet::read(fleet_name, fleet, &report);
    let contents = contents_without_feed(&fleet, previous, options, &report);
    finish(contents, report)
}

fn finish(contents: Option<Contents>, report: Report) -> Result<Imported, ImportError> {
    let warnings = report.finish()?;
    let timetable = Timetable::new(contents.unwrap_or_default());
    Ok(Imported { timetable: timetable.map_err(|it| ImportError::in_file("GTFS", it))?, warnings })
}

/// `None` if there are problems. It goes as far as it can, to find them all.
fn contents(
    feed: &Feed,
    fleet: &Fleet,
    previous: &Timetable,
    options: &ImportOptions,
    report: &Report,
) -> Option<Contents> {
    let agencies = report.ok(routes::read_agencies(feed, report)).unwrap_or_default();
    let number_column = fleet.number_column.as_ref().map(|(name, _)| name.as_str());
    let routes = report.ok(routes::read(feed, &agencies, number_column, report)).flatten();
    let services = report.ok(services::read(feed, report));
    let mut stations = report.ok(Stations::read(feed, &agencies.zone, previous, report))?;
    fleet.place_in_cities(&mut stations.entries, report);
    let planner = fleet.planner(&Directory::of_feed(&stations.entries), report);

    let sources = trips::Sources {
        stations: &stations,
        services: &services?,
        routes: routes.as_ref(),
        fleet,
    };
    let trips = report.ok(trips::read(feed, &sources, report))?;
    let transfers = Transfers::read(feed, &stations, report);
    let departures = report.ok(trains::form(trips, &transfers, &stations, report))?;

    let previous = Previous { timetable: previous, successors: &stations.successors, options };
    let trains = trains(departures, (fleet, planner), stations.entries, previous, report)?;
    let transfer_rules = transfers.rules.into_iter().collect();
    Some(Contents { zone: agencies.zone, transfer_rules, ..trains })
}

fn contents_without_feed(
    fleet: &Fleet,
    timetable: &Timetable,
    options: &ImportOptions,
    report: &Report,
) -> Option<Contents> {
    let own = &timetable.contents;
    let old = Fleet::read("the fleet file", own.fleet_file.as_bytes(), &Report::default());
    fleet.check_reads_feed_like(&old, report);
    let without_city = |entry: &StationEntry| StationEntry { city: None, ..entry.clone() };
    let mut stations = Vec::from_iter(own.stations.iter().map(without_city));
    fleet.place_in_cities(&mut stations, report);
    let planner = fleet.planner(&Directory::of_feed(&stations), report);
    // The first release stored no routes.
    let mut parts = own.trips.iter().flat_map(|trip| &trip.listing.parts);
    if let Some(line) = planner.line_by_route()
        && parts.all(|part| part.route.id.is_empty())
    {
        let cause = "this goes by routes, and the timetable in force has none; import the feed too";
        report.problem(line.error(cause));
        return None;
    }

    let previous = Previous { timetable, successors: &timetable.own_successors(), options };
    let marks = Marks::in_force(timetable, options.now);
    let departures = fleet_only::departures(&marks, previous, (&stations, fleet), &old, report);
    let trains = trains(departures, (fleet, planner), stations, previous, report)?;
    Some(Contents { zone: own.zone.clone(), transfer_rules: own.transfer_rules.clone(), ..trains })
}

/// Plans `departures` and the kept edits, and gives them their train ids. That makes all of the
/// contents but the zone and the rules for transfers.
fn trains(
    mut departures: Vec<Departure>,
    (fleet, mut planner): (&Fleet, Planner),
    stations: Vec<StationEntry>,
    previous: Previous,
    report: &Report,
) -> Option<Contents> {
    let mut marks = Marks::in_force(previous.timetable, previous.options.now);
    departures.extend(kept::departures(&mut marks, previous, (&stations, fleet), report));
    let planned = report.ok(planner.plan_all(&departures, report))?;
    if report.has_problems() {
        return None;
    }
    let (mut assembly, mut drafts, mut own_trains) = (Assembly::default(), Vec::new(), Vec::new());
    let mut sell = |assembly: &mut Assembly, train, draft: &Draft, dates| {
        let parts = planner.keeping_seats(draft, dates, previous.timetable, train);
        let parts = parts.map_err(|cause| ImportError::in_file("trips.txt", cause));
        report.ok(parts)?.iter().for_each(|it| assembly.add(train, it, it.dates.clone()));
        Some(())
    };
    for (Departure { origin, .. }, own) in departures.into_iter().zip(planned) {
        for draft in own {
            match origin {
                Origin::Kept(train) => sell(&mut assembly, train, &draft, draft.dates.clone())?,
                Origin::SetAside(train) => assembly.set_aside(train, &draft, draft.dates.clone()),
                Origin::Feed | Origin::Run(_) => {
                    drafts.push(draft);
                    own_trains.push(if let Origin::Run(train) = origin {
                        Some(train)
                    } else {
                        None
                    });
                }
            }
        }
    }

    let directory = Directory::new(&stations);
    let mut matcher = Matcher::new(&drafts, &directory, previous, &marks);
    matcher.claim_own_runs(&own_trains);
    report.ok(matcher.claim_current_runs())?;
    for (draft, assigned) in drafts.iter().zip(report.ok(matcher.assign_the_rest())?) {
        for (train, dates) in assigned {
            let marked = marks.dates(train);
            assembly.set_aside(train, draft, dates.intersection(&marked));
            sell(&mut assembly, train, draft, dates.without(&marked))?;
        }
    }
    planner.report_flaws(report);
    // Without a feed, what is set aside may be only an earlier edit.
    if own_trains.iter().all(Option::is_none) {
        report.ok(matcher.report_conflicts(previous, report))?;
        kept::describe(&marks, &assembly, report);
    }
    let (next_train, before) = (matcher.next, &previous.timetable.contents);
    let mut retired =
        matcher.merge_or_retire(&mut assembly, &directory, previous.options.previous_version);
    // The runs that stay removed stay retired.
    for old in &before.retired {
        let dates = before.calendars[old.calendar as usize].intersection(&marks.dates(old.train));
        retired.add(old.train, old.into(), &dates);
    }
    former_ids::keep(&mut assembly, &stations, previous);
    let contents =
        marks.finish().and_then(|kept| Ok(Contents { kept, ..assembly.finish(retired)? }));
    Some(Contents {
        presale_days: fleet.presale_days,
        stations,
        next_train,
        fleet_file: fleet.text().into(),
        rolling_stock: fleet.rolling_stock.clone(),
        ..report.ok(contents.map_err(|cause| ImportError::in_file("trips.txt", cause)))?
    })
}
