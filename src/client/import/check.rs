//! `railstock import --check`: every problem in a feed and a fleet file, without a cluster.

use anyhow::{Context, Result, bail};
use railstock_proto::api::{ImportTimetableResponse, TimetableSummary};
use railstock_timetable::{Imported, Summary};

use super::{Files, text};
use crate::client::failure::Shown;
use crate::client::{Connection, output};

const REFUSED: &str = "these files would be refused";

pub(super) fn run(files: &Files, skip_bad_trips: bool, connection: &Connection) -> Result<()> {
    let no_feed = "--check needs the feed; --dry-run tries a fleet file alone on a cluster";
    let response = match files.check(skip_bad_trips).context(no_feed)? {
        Ok(imported) => response(imported),
        Err(error) => {
            ImportTimetableResponse { problems: error.problems().into(), ..Default::default() }
        }
    };
    text::note_each(&response);
    match &response.timetable {
        None if connection.json => {
            connection.show("ImportTimetableResponse", &response, |_| Ok(String::new()))?;
            bail!(Shown(REFUSED.into()))
        }
        None => bail!(REFUSED),
        Some(timetable) => connection.show("ImportTimetableResponse", &response, |_| {
            Ok(output::printable(&format!(
                "These files have no problems: {}.",
                text::size(timetable)
            )))
        }),
    }
}

fn response(Imported { timetable, warnings }: Imported) -> ImportTimetableResponse {
    let Summary { stations, cities, trains, runs, dates } = timetable.summary();
    let (first, last) = dates.unzip();
    let [first_date, last_date] =
        [first, last].map(|it| it.map(|it| it.to_string()).unwrap_or_default());
    let [stations, cities, trains] = [stations, cities, trains].map(|count| count as u32);
    let time_zone = timetable.contents().zone.to_string();
    let summary = TimetableSummary {
        stations,
        cities,
        trains,
        runs,
        first_date,
        last_date,
        time_zone,
        version: 0,
    };
    ImportTimetableResponse { timetable: Some(summary), warnings, ..Default::default() }
}
