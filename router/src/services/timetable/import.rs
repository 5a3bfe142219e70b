//! ImportTimetable: receives a GTFS feed and a fleet file, and puts their timetable in force.

use std::time::Duration;

use railstock_proto::api;
use railstock_timetable::{Feed, ImportError};
use tokio::time::timeout;
use tonic::Streaming;

use super::open_runs::Options;
use super::pipeline::{Pipeline, Publisher, Report};
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::{FLEET_BYTES, TEXT_BYTES};
use crate::request::fields::{self, invalid};

/// A caller that stalls would keep everyone else from importing.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub(super) async fn import(
    publisher: &Publisher,
    files: Streaming<api::ImportTimetableRequest>,
    progress: &(dyn Fn(&str) + Sync),
) -> Outcome<api::ImportTimetableResponse> {
    let busy = |_| Reason::Overloaded.because("another import is under way on this router");
    let _turn = publisher.turn.try_acquire().map_err(busy)?;
    let stalled = |_| Reason::LimitExceeded.because("the files took over ten minutes to arrive");
    let upload = timeout(UPLOAD_TIMEOUT, receive(files)).await.map_err(stalled)??;

    let Upload { feed, fleet_name, fleet, options } = upload;
    let fleet_name =
        fleet_name.ok_or_else(|| invalid("fleet", "must be set on the pieces of one file"))?;
    let pipeline = Pipeline { publisher, options, only: None, progress };
    let report = pipeline.run(move |previous| {
        railstock_timetable::import(&feed, &fleet_name, &fleet, previous).map_err(bad_input)
    });
    let Report { timetable, warnings, changes } = report.await?;
    Ok(api::ImportTimetableResponse { stage: "Done".into(), timetable, warnings, changes })
}

#[derive(Default)]
struct Upload {
    feed: Feed,
    fleet_name: Option<String>,
    fleet: Vec<u8>,
    options: Options,
}

fn bad_input(error: ImportError) -> Failure {
    Reason::InvalidField.about("data", error)
}

async fn receive(mut files: Streaming<api::ImportTimetableRequest>) -> Outcome<Upload> {
    let mut upload = Upload::default();
    let broken = |cause: &str| invalid("data", format_args!("did not arrive: {cause}"));
    while let Some(piece) = files.message().await.map_err(|error| broken(error.message()))? {
        upload.options.validate_only |= piece.dry_run;
        upload.options.allow_displacement |= piece.allow_displacement;
        if piece.file_name.is_empty() && piece.data.is_empty() {
            continue;
        }
        let name = fields::required("file_name", &piece.file_name, TEXT_BYTES)?;
        if piece.fleet {
            fields::at_most("fleet", upload.fleet.len() + piece.data.len(), FLEET_BYTES, "bytes")?;
            upload.fleet_name = Some(name.to_owned());
            upload.fleet.extend(piece.data);
        } else {
            upload.feed.append(name, &piece.data).map_err(bad_input)?;
        }
    }
    Ok(upload)
}
