//! Importing a timetable. It is read and checked in full, and takes effect in one log entry.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::BoxStream;
use railstock_cluster::ShardId;
use railstock_cluster::convert::{FromWire, encode_timetable};
use railstock_proto::internal::command::{Kind, PutTimetable};
use railstock_proto::internal::list_open_runs_response::OpenRun;
use railstock_proto::{internal as pb, v1};
use railstock_timetable::{Feed, ImportError, RunKey};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tonic::{Status, Streaming};

use crate::failure::{Failure, Outcome, Reason};
use crate::fields::{self, invalid};
use crate::limits::{FLEET_BYTES, PATIENCE, TEXT_BYTES, TIMETABLE_BYTES};
use crate::router::Router;
use crate::shards::Task;
use crate::view::View;

/// A caller that stalls would keep everyone else from importing.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(10 * 60);
const RUNS_NAMED: usize = 5;

type Response = Result<v1::ImportTimetableResponse, Status>;

/// The import runs in a task of its own, so that a caller who goes away cannot stop it half-way.
pub(super) fn start(
    router: Arc<Router>,
    files: Streaming<v1::ImportTimetableRequest>,
) -> BoxStream<'static, Response> {
    let (responses, mut stream) = mpsc::channel(8);
    tokio::spawn(async move {
        let report = |stage: &str| {
            let stage = stage.to_owned();
            responses
                .try_send(Ok(v1::ImportTimetableResponse { stage, ..Default::default() }))
                .ok();
        };
        let result = import(&router, files, report).await;
        responses.send(result.map_err(Status::from)).await.ok();
    });
    Box::pin(futures::stream::poll_fn(move |context| stream.poll_recv(context)))
}

async fn import(
    router: &Router,
    files: Streaming<v1::ImportTimetableRequest>,
    report: impl Fn(&str),
) -> Outcome<v1::ImportTimetableResponse> {
    let busy = |_| Reason::Overloaded.because("another import is under way on this router");
    let _turn = router.importing.try_acquire().map_err(busy)?;
    let stalled = |_| Reason::LimitExceeded.because("the files took over ten minutes to arrive");
    let upload = timeout(UPLOAD_PATIENCE, receive(files)).await.map_err(stalled)??;

    report("Reading the timetable");
    let old = router.view().await?;
    let reading = tokio::task::spawn_blocking({
        let old = old.clone();
        move || upload.read(&old)
    });
    let (new, mut warnings) = reading.await.map_err(|error| Reason::Internal.because(error))??;

    if new.file.data != old.file.data {
        report("Checking the runs that are on sale");
        let altered = altered_runs(router, &new).await?;
        if let Some(booked) = name_booked(&altered) {
            return Err(Reason::WouldDisplace
                .because(format_args!("nothing was imported: it would alter or remove {booked}")));
        }
        report("Storing the timetable");
        let deadline = Instant::now() + PATIENCE;
        let parcel = router.cluster.stage(ShardId::FIRST, new.file.data.clone(), deadline).await?;
        let put = PutTimetable { replaces: old.file.version, timetable: Some(parcel), restored: 0 };
        router.cluster.commit(ShardId::FIRST, Kind::PutTimetable(put), deadline).await?;
        let unseen = |_| Failure::from(Status::unavailable("the catalog did not come back"));
        timeout(PATIENCE, router.view_from(new.file.version)).await.map_err(unseen)?;
        tracing::info!(version = new.file.version, "imported a timetable");
    }
    let view = router.view().await?;
    warnings.extend(replan_open_runs(router, &view).await?);
    let timetable = Some(super::summary(&view));
    Ok(v1::ImportTimetableResponse { stage: "Done".into(), timetable, warnings })
}

#[derive(Default)]
struct Upload {
    feed: Feed,
    fleet_name: String,
    fleet: Vec<u8>,
}

fn bad_input(error: ImportError) -> Failure {
    Reason::InvalidField.about("data", error)
}

async fn receive(mut files: Streaming<v1::ImportTimetableRequest>) -> Outcome<Upload> {
    let mut upload = Upload::default();
    let broken =
        |status: Status| invalid("data", format_args!("did not arrive: {}", status.message()));
    while let Some(piece) = files.message().await.map_err(broken)? {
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

impl Upload {
    /// The view that routers will have, and the warnings.
    fn read(self, old: &View) -> Outcome<(View, Vec<String>)> {
        let imported =
            railstock_timetable::import(&self.feed, &self.fleet_name, &self.fleet, &old.timetable);
        let imported = imported.map_err(bad_input)?;
        let data = encode_timetable(&imported.timetable);
        fields::at_most("data", data.len(), TIMETABLE_BYTES, "bytes once encoded")?;
        let file = pb::TimetableFile { version: old.file.version + 1, data };
        Ok((View::new(old.cluster_id, file)?, imported.warnings))
    }
}

/// The open runs, still to arrive, to which `view` gives another plan or none.
async fn altered_runs(router: &Router, view: &View) -> Outcome<Vec<(RunKey, OpenRun)>> {
    let deadline = Instant::now() + PATIENCE;
    let topology = router.cluster.topology();
    let lists = topology.iter().flat_map(|topology| topology.serving()).map(|shard| {
        router.cluster.on_leader(ShardId(shard.id), deadline, |mut node, recipient| async move {
            node.list_open_runs(pb::ListOpenRunsRequest { recipient }).await
        })
    });
    let lists: Vec<_> = lists.collect();
    let mut altered = Vec::new();
    for open in try_join_all(lists).await?.into_iter().flat_map(|list| list.runs) {
        let run = RunKey::from_field(open.run)?;
        if view.run(run).map(|planned| planned.run_ref()) != open.run {
            altered.push((run, open));
        }
    }
    altered.sort_by_key(|(run, _)| (run.date, run.train));
    Ok(altered)
}

fn name_booked(runs: &[(RunKey, OpenRun)]) -> Option<String> {
    let booked = || runs.iter().filter(|(_, open)| open.bookings > 0);
    let names =
        booked().take(RUNS_NAMED).map(|(run, open)| format!("{} on {}", open.train, run.date));
    let (names, count) = (names.collect::<Vec<_>>().join(", "), booked().count());
    let more = if count > RUNS_NAMED {
        format!(" and {} more", count - RUNS_NAMED)
    } else {
        String::new()
    };
    (count > 0).then(|| format!("runs that have bookings: {names}{more}"))
}

/// Gives the open runs their new plans. Returns a warning if some were booked meanwhile.
async fn replan_open_runs(router: &Router, view: &View) -> Outcome<Option<String>> {
    let altered = altered_runs(router, view).await?;
    let tasks: Vec<_> = altered
        .iter()
        .filter_map(|(run, _)| view.run(*run))
        .map(|planned| {
            let kind = Some(pb::write::Kind::Replan(pb::write::Replan {}));
            let operation = pb::Write { run: Some(planned.run_ref()), kind, ..Default::default() };
            Task { run: planned.run, plan: Some(planned.plan), operation }
        })
        .collect();
    for reply in router.shards.send(&tasks, (Instant::now() + PATIENCE).into()).await {
        reply?;
    }
    Ok(name_booked(&altered).map(|booked| format!("the old timetable still holds for {booked}")))
}
