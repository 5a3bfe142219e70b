//! Reads GTFS and the fleet file into a timetable, all or nothing.
//!
//! `stations`, `services` and `routes` come first, and then `trips`. Those become real `trains`, the
//! `fleet` gives each its consists and rules, and `identity` its train ids from the previous timetable.

mod assemble;
mod edit;
mod feed;
mod fleet;
mod former_ids;
mod identity;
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

use self::assemble::{Assembly, Draft};
pub use self::edit::{EditError, TrainDates, WrittenStop};
pub use self::feed::Feed;
use self::fleet::Fleet;
use self::identity::{Matcher, Previous};
pub use self::report::ImportError;
use self::report::{Report, Topic};
use self::stations::Stations;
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
    /// The previous timetable's runs that have bookings, and have yet to arrive.
    pub booked: BTreeSet<RunKey>,
    /// Those that an operator has suspended or cancelled.
    pub stopped: BTreeSet<RunKey>,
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
    let contents = contents(feed, fleet, previous, options, &report);
    let warnings = report.finish()?;
    let timetable = Timetable::new(contents.unwrap_or_default());
    Ok(Imported { timetable: timetable.map_err(|it| ImportError::in_file("GTFS", it))?, warnings })
}

/// `None` if there are problems. It goes as far as it can, to find them all.
fn contents(
    feed: &Feed,
    fleet: Fleet,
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
    let mut planner = fleet.planner(&Directory::of_feed(&stations.entries), report);

    let sources = trips::Sources {
        stations: &stations,
        services: &services?,
        routes: routes.as_ref(),
        fleet: &fleet,
    };
    let trips = report.ok(trips::read(feed, &sources, report))?;
    let transfers = Transfers::read(feed, &stations, report);
    let departures = report.ok(trains::form(trips, &transfers, &stations, report))?;
    let drafts = report.ok(planner.plan_all(&departures, report))?;
    if report.has_problems() {
        return None;
    }

    let previous = Previous { timetable: previous, successors: &stations.successors, options };
    let trains = report.ok(trains(&drafts, &stations.entries, previous))?;
    Some(Contents {
        zone: agencies.zone,
        presale_days: fleet.presale_days,
        stations: stations.entries,
        transfer_rules: transfers.rules.into_iter().collect(),
        fleet_file: fleet.text().into(),
        rolling_stock: fleet.rolling_stock,
        ..trains
    })
}

/// The part of the contents that says which trains run when, and to what plans.
fn trains(
    drafts: &[Draft],
    stations: &[StationEntry],
    previous: Previous,
) -> Result<Contents, ImportError> {
    let directory = Directory::new(stations);
    let mut matcher = Matcher::new(drafts, &directory, previous);
    matcher.claim_current_runs()?;
    let mut assembly = Assembly::default();
    for (draft, assigned) in drafts.iter().zip(matcher.assign_the_rest()?) {
        assigned.into_iter().for_each(|(train, dates)| assembly.add(train, draft, dates));
    }
    let next_train = matcher.next;
    let retired =
        matcher.merge_or_retire(&mut assembly, &directory, previous.options.previous_version);
    former_ids::keep(&mut assembly, stations, previous);
    let contents = assembly.finish(retired).map_err(|it| ImportError::in_file("trips.txt", it))?;
    Ok(Contents { next_train, ..contents })
}
