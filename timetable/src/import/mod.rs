//! Reads GTFS and the fleet file into a timetable, all or nothing.
//!
//! Stations and services come first. Trips become departures, each departure gets its train ids
//! from the previous timetable and its consists from the fleet, and what is equal is shared.

mod assemble;
mod departures;
mod feed;
mod fleet;
mod identity;
mod report;
mod services;
mod stations;
mod stop_times;
mod table;

pub use self::feed::Feed;
use self::fleet::Fleet;
pub use self::report::ImportError;
use self::report::Warnings;
use self::stations::Stations;
use crate::Timetable;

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
    let services = services::read(feed, &mut warnings)?;
    let departures = departures::read(feed, &stations, &services, &mut warnings)?;
    let trains = identity::assign(&departures, previous.contents())?;
    let contents = assemble::contents(stations, &departures, trains, &fleet, &mut warnings)?;
    let timetable =
        Timetable::new(contents).map_err(|fault| ImportError::in_file("GTFS", fault))?;
    Ok(Imported { timetable, warnings: warnings.finish() })
}
