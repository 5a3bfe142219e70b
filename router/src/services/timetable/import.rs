//! ImportTimetable: receives a fleet file and perhaps a GTFS feed, and puts the timetable in force.

use std::sync::Arc;
use std::time::Duration;

use railstock_proto::{api, internal as pb};
use railstock_timetable::{Feed, ImportError, ImportOptions, import_fleet};
use tokio::time::timeout;
use tonic::Streaming;

use super::open_runs::Options;
use super::pipeline::{Pipeline, Publisher, Report};
use crate::failure::{Failure, MESSAGE_BYTES, Outcome, Reason};
use crate::limits::{FLEET_BYTES, ITEMS, REASON_BYTES, TEXT_BYTES};
use crate::request::fields::{self, invalid};

/// A caller that stalls would keep everyone else from importing.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub(super) async fn import(
    publisher: &Publisher,
    note: pb::Note,
    files: Streaming<api::ImportTimetableRequest>,
    tell: Arc<dyn Fn(api::ImportTimetableResponse) + Send + Sync>,
) -> Outcome<api::ImportTimetableResponse> {
    let busy = |_| Reason::Overloaded.because("another import is under way on this router");
    let _turn = publisher.turn.try_acquire().map_err(busy)?;
    let stalled = |_| Reason::LimitExceeded.because("the files took over ten minutes to arrive");
    let upload = timeout(UPLOAD_TIMEOUT, receive(files)).await.map_err(stalled)??;

    let Upload { feed, fleet_name, fleet, options, skip_bad_trips, reason } = upload;
    let note = pb::Note { reason, ..note };
    let fleet_name =
        fleet_name.ok_or_else(|| invalid("fleet", "must be set on the pieces of one file"))?;
    let teller = tell.clone();
    let progress = move |stage: &str| {
        teller(api::ImportTimetableResponse { stage: stage.into(), ..Default::default() })
    };
    let pipeline = Pipeline { publisher, options, note, only: None, progress: &progress };
    let report = pipeline.run(move |previous, surveyed| {
        let options = ImportOptions { skip_bad_trips, ..surveyed };
        let fleet = (fleet_name.as_str(), fleet.as_slice());
        let imported = match &feed {
            Some(feed) => railstock_timetable::import(feed, fleet, previous, &options),
            None => import_fleet(fleet, previous, &options),
        };
        imported.map_err(|error| {
            let (failure, rest) = bad_input(&error);
            let problems = Vec::from_iter(rest.iter().take(ITEMS).cloned());
            tell(api::ImportTimetableResponse { problems, ..Default::default() });
            failure
        })
    });
    let Report { timetable, warnings, changes } = report.await?;
    let stage = "Done".into();
    Ok(api::ImportTimetableResponse { stage, timetable, warnings, changes, problems: Vec::new() })
}

#[derive(Default)]
struct Upload {
    /// `None` if no piece was of any other file than the fleet file.
    feed: Option<Feed>,
    fleet_name: Option<String>,
    fleet: Vec<u8>,
    options: Options,
    skip_bad_trips: bool,
    reason: String,
}

/// A failure with as many of the problems as its message holds, and the rest of them.
fn bad_input(error: &ImportError) -> (Failure, &[String]) {
    let more = "and more problems, all of which `railstock import --check` lists";
    let mut bytes = more.len();
    let fitting = error.problems().iter().take_while(|problem| {
        bytes += problem.len() + 1;
        bytes < MESSAGE_BYTES
    });
    let (shown, rest) = error.problems().split_at(fitting.count().max(1));
    let lines = shown.iter().map(String::as_str).chain((!rest.is_empty()).then_some(more));
    (Reason::InvalidField.about("data", Vec::from_iter(lines).join("\n")), rest)
}

async fn receive(mut files: Streaming<api::ImportTimetableRequest>) -> Outcome<Upload> {
    let mut upload = Upload::default();
    let broken = |cause: &str| invalid("data", format_args!("did not arrive: {cause}"));
    while let Some(piece) = files.message().await.map_err(|error| broken(error.message()))? {
        upload.options.validate_only |= piece.dry_run;
        upload.options.allow_displacement |= piece.allow_displacement;
        upload.skip_bad_trips |= piece.skip_bad_trips;
        if !piece.reason.is_empty() {
            upload.reason = fields::optional("reason", &piece.reason, REASON_BYTES)?.into();
        }
        if piece.file_name.is_empty() && piece.data.is_empty() {
            continue;
        }
        let name = fields::required("file_name", &piece.file_name, TEXT_BYTES)?;
        if piece.fleet {
            fields::at_most("fleet", upload.fleet.len() + piece.data.len(), FLEET_BYTES, "bytes")?;
            upload.fleet_name = Some(name.to_owned());
            upload.fleet.extend(piece.data);
        } else {
            let feed = upload.feed.get_or_insert_default();
            feed.append(name, &piece.data).map_err(|error| bad_input(&error).0)?;
        }
    }
    Ok(upload)
}
