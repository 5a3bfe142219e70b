//! A GTFS feed and a fleet file, and the pieces in which they are sent.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::civil::Date;
use railstock_proto::api::ImportTimetableRequest;
use railstock_timetable::{Feed, ImportError, ImportOptions, Imported, Timetable, import};

use crate::demo;

const PIECE_BYTES: usize = 256 * 1024;

pub(crate) struct Files {
    /// Without one, the fleet file is for the trains that the cluster has.
    feed: Option<Feed>,
    fleet_name: String,
    fleet: Vec<u8>,
}

impl Files {
    pub(crate) fn read(gtfs: &Path, fleet: &Path) -> Result<Files> {
        Ok(Files { feed: Some(Feed::read(gtfs)?), ..Files::only_fleet(fleet)? })
    }

    pub(super) fn only_fleet(fleet: &Path) -> Result<Files> {
        let fleet_name = fleet.display().to_string();
        let fleet = fs::read(fleet).with_context(|| format!("cannot read {fleet_name}"))?;
        Ok(Files { feed: None, fleet_name, fleet })
    }

    pub(crate) fn demo(today: Date) -> Result<Files> {
        Ok(Files {
            feed: Some(demo::feed(today)?),
            fleet_name: "demo".into(),
            fleet: demo::FLEET.into(),
        })
    }

    /// Imports them into no timetable, on this machine. `None` if there is no feed.
    pub(super) fn check(&self, skip_bad_trips: bool) -> Option<Result<Imported, ImportError>> {
        let options = ImportOptions { skip_bad_trips, ..ImportOptions::default() };
        let fleet = (self.fleet_name.as_str(), self.fleet.as_slice());
        Some(import(self.feed.as_ref()?, fleet, &Timetable::default(), &options))
    }

    pub(super) fn requests(&self) -> Vec<ImportTimetableRequest> {
        let gtfs = self
            .feed
            .iter()
            .flat_map(Feed::files)
            .flat_map(|(name, data)| pieces(name, false, data));
        gtfs.chain(pieces(&self.fleet_name, true, &self.fleet)).collect()
    }
}

/// An empty file is one empty piece, so that the router does not think it missing.
fn pieces(name: &str, fleet: bool, data: &[u8]) -> Vec<ImportTimetableRequest> {
    let piece = |data: &[u8]| ImportTimetableRequest {
        file_name: name.to_owned(),
        fleet,
        data: data.into(),
        ..Default::default()
    };
    if data.is_empty() { vec![piece(data)] } else { data.chunks(PIECE_BYTES).map(piece).collect() }
}
