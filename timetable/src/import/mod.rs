//! Reads GTFS and the fleet file.

mod feed;
mod report;

pub use self::feed::Feed;
pub use self::report::ImportError;
use crate::Timetable;

#[derive(Debug)]
pub struct Imported {
    pub timetable: Timetable,
    pub warnings: Vec<String>,
}

pub fn import(_: &Feed, fleet_name: &str, _: &[u8], _: &Timetable) -> Result<Imported, ImportError> {
    Err(ImportError::in_file(fleet_name, "this build cannot import"))
}
