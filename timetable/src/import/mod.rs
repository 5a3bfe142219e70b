//! Reads GTFS and the fleet file into a timetable, all or nothing.
//!
//! Stations and services come first. Trips become departures, each departure gets its train ids
//! from the previous timetable and its consists and rules from the fleet, and what is equal is
//! shared.

mod assemble;
mod departures;
mod edit;
mod feed;
mod fleet;
mod identity;
mod report;
mod services;
mod stations;
mod stop_times;
mod table;

use self::assemble::Assembly;
use self::departures::Departure;
pub use self::edit::{EditError, TrainDates, WrittenStop};
pub use self::feed::Feed;
use self::fleet::{Fleet, Planner, Route};
use self::identity::New;
pub use self::report::ImportError;
use self::report::Warnings;
use self::stations::Stations;
use crate::directory::Directory;
use crate::{Calendar, Contents, Timetable};

#[derive(Debug)]
pub struct Imported {
    pub timetable: Timetable,
    /// What was passed over or guessed.
    pub warnings: Vec<String>,
}

/// Builds the timetable that succeeds `previous`, whose train ids it keeps.
/// `fleet_name` is only used in messages.
pub fn import(
    feed: &Feed,
    fleet_name: &str,
    fleet: &[u8],
    previous: &Timetable,
) -> Result<Imported, ImportError> {
    let mut warnings = Warnings::default();
    for (name, _) in feed.files().filter(|(_, data)| data.trim_ascii().is_empty()) {
        warnings.add(name, "the file is empty, and is taken as missing");
    }
    let fleet = Fleet::read(fleet_name, fleet)?;
    let mut stations = Stations::read(feed, previous)?;
    fleet.place_in_cities(&mut stations.entries, &mut warnings)?;
    let mut planner = fleet.planner(&Directory::new(&stations.entries))?;
    let services = services::read(feed, &mut warnings)?;
    let departures = departures::read(feed, &stations, &services, &mut warnings)?;
    let trains = trains(&departures, previous, &mut planner)?;
    planner.warn_of_unused(&mut warnings);
    planner.warn_of_missing(&mut warnings);
    let contents = Contents {
        zone: stations.zone,
        presale_days: fleet.presale_days,
        stations: stations.entries,
        fleet_file: fleet.text().into(),
        rolling_stock: fleet.rolling_stock,
        ..trains
    };
    let timetable =
        Timetable::new(contents).map_err(|fault| ImportError::in_file("GTFS", fault))?;
    Ok(Imported { timetable, warnings: warnings.finish() })
}

/// The part of the contents that says which trains run when, and to what plans.
fn trains(
    departures: &[Departure],
    previous: &Timetable,
    planner: &mut Planner,
) -> Result<Contents, ImportError> {
    let new = (departures.iter()).map(|Departure { trip, stops }| {
        New::departure(&trip.id, &trip.numbers, stops, trip.dates.clone())
    });
    let trains = identity::assign(new.collect(), previous.contents())?;
    let mut assembly = Assembly::default();
    for (Departure { trip, stops }, assigned) in departures.iter().zip(trains.assigned) {
        let route = Route { trip_id: &trip.id, numbers: &trip.numbers, stops, consist: None };
        for (train, dates) in assigned {
            let add = |plan, dates: &Calendar| assembly.add(train, &trip.id, plan, dates);
            planner.plan(route, dates, add).map_err(|cause| trip.line.error(cause))?;
        }
    }
    Ok(Contents { next_train: trains.next, ..assembly.finish(trains.retired) })
}
