//! What runs where and when: stations, trains and calendars, and their import from GTFS.
//!
//! [`import`] turns a [`Feed`] and a fleet file into a [`Timetable`]. That is an immutable value
//! which answers, without I/O, which run and which legs a passenger means.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod calendar;
mod changes;
mod contents;
mod directory;
mod former;
mod import;
mod kept;
mod limits;
mod listing;
mod merged;
mod numbers;
mod opening;
mod query;
mod rides;
mod rolling_stock;
#[cfg(test)]
mod tests;
mod text;
mod timetable;
mod transfers;
mod zone;

pub use calendar::{Calendar, Weekly};
pub use changes::{ChangeKind, TrainChange};
pub use contents::{Contents, Inconsistent, PlanIndex, Retired, StationEntry, TrainId, Trip};
pub use former::Former;
pub use import::{
    EditError, EditOptions, Feed, ImportError, ImportOptions, Imported, TrainDates, WrittenStop,
    import, import_fleet,
};
pub use kept::{EditKind, KeptEdit};
pub use listing::{Listing, MergedInto, Part, Route, Sharing};
pub use merged::MergedRun;
pub use opening::{Opening, Openings};
pub use query::{Departure, DepartureError, Found, LookupError, RideQuery, RunKey, Scheduled};
pub use rolling_stock::RollingStock;
pub use timetable::{Schedule, Summary, Timetable};
pub use transfers::{Change, Itinerary, TransferEnd, TransferError, TransferQuery, TransferRule};
