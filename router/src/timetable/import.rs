//! ImportTimetable: receiving the files, and reporting progress.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use railstock_proto::api;
use railstock_timetable::{Feed, ImportError};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tonic::{Status, Streaming};

use super::open_runs::Options;
use super::pipeline::{Pipeline, Report};
use crate::failure::{Failure, Outcome, Reason};
use crate::fields::{self, invalid};
use crate::limits::{FLEET_BYTES, TEXT_BYTES};
use crate::router::Router;

/// A caller that stalls would keep everyone else from importing.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(10 * 60);

type Response = Result<api::ImportTimetableResponse, Status>;

/// The import runs in a task of its own, so that a caller who goes away cannot stop it half-way.
pub(super) fn start(
    router: Arc<Router>,
    files: Streaming<api::ImportTimetableRequest>,
) -> BoxStream<'static, Response> {
    let (responses, mut stream) = mpsc::channel(8);
    tokio::spawn(async move {
        let progress = |stage: &str| {
            let stage = stage.to_owned();
            responses
                .try_send(Ok(api::ImportTimetableResponse { stage, ..Default::default() }))
                .ok();
        };
        let result = import(&router, files, &progress).await;
        responses.send(result.map_err(Status::from)).await.ok();
    });
    Box::pin(futures::stream::poll_fn(move |context| stream.poll_recv(context)))
}

async fn import(
    router: &Router,
    files: Streaming<api::ImportTimetableRequest>,
    progress: &(dyn Fn(&str) + Sync),
) -> Outcome<api::ImportTimetableResponse> {
    let busy = |_| Reason::Overloaded.because("another import is under way on this router");
    let _turn = router.importing.try_acquire().map_err(busy)?;
    let stalled = |_| Reason::LimitExceeded.because("the files took over ten minutes to arrive");
    let upload = timeout(UPLOAD_PATIENCE, receive(files)).await.map_err(stalled)??;

    let Upload { feed, fleet_name, fleet, options } = upload;
    let pipeline = Pipeline { router, options, only: None, progress };
    let report = pipeline.run(move |previous| {
        railstock_timetable::import(&feed, &fleet_name, &fleet, previous).map_err(bad_input)
    });
    let Report { timetable, warnings, changes } = report.await?;
    Ok(api::ImportTimetableResponse { stage: "Done".into(), timetable, warnings, changes })
}

#[derive(Default)]
struct Upload {
    feed: Feed,
    fleet_name: String,
    fleet: Vec<u8>,
    options: Options,
}

fn bad_input(error: ImportError) -> Failure {
    Reason::InvalidField.about("data", error)
}

async fn receive(mut files: Streaming<api::ImportTimetableRequest>) -> Outcome<Upload> {
    let mut upload = Upload::default();
    let broken =
        |status: Status| invalid("data", format_args!("did not arrive: {}", status.message()));
    while let Some(piece) = files.message().await.map_err(broken)? {
        upload.options.validate_only |= piece.dry_run;
        upload.options.allow_displacement |= piece.allow_displacement;
        if piece.file_name.is_empty() && piece.data.is_empty() {
            continue;
        }
        let name = fields::required("file_name", &piece.file_name, TEXT_BYTES)?;
        if piece.fleet {
            fields::at_most("fleet", upload.fleet.len() + piece.data.len(), FLEET_BYTES, "bytes")?;
            upload.fleet_name = name.to_owned();
            upload.fleet.extend(piece.data);
        } else {
            upload.feed.append(name, &piece.data).map_err(bad_input)?;
        }
    }
    if upload.fleet_name.is_empty() {
        return Err(invalid("fleet", "must be set on the pieces of one file"));
    }
    Ok(upload)
}
