//! Streaming a cut to the caller as a file, no faster than the caller reads it.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{BoxStream, select_all};
use railstock_net::ShardClient;
use railstock_proto::api;
use railstock_proto::internal::backup_frame::Part;
use railstock_proto::internal::export_response::Part as Exported;
use railstock_shard::Topology;
use railstock_shard::convert::Malformed;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;
use tonic::Status;

use super::cut::{self, Cut};
use super::file::{BackupError, BackupWriter};
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::STREAM_PATIENCE;

const PIECE_BYTES: usize = 256 << 10;
const PIECES_QUEUED: usize = 4;

type Response = Result<api::BackupResponse, Status>;

/// The backup runs in a task of its own, so that a caller who goes away cannot leave sales paused.
pub(in crate::cluster) fn start(
    cluster: Arc<ShardClient>,
    topology: Arc<Topology>,
    turn: OwnedSemaphorePermit,
) -> BoxStream<'static, Response> {
    let (responses, mut stream) = mpsc::channel(PIECES_QUEUED + 1);
    tokio::spawn(async move {
        // The last word has its place kept, so it is said even to a caller who has stalled.
        let Ok(last) = responses.reserve().await else { return };
        let summary =
            async { export(cut::take(&cluster, topology).await?, &responses).await }.await;
        drop(turn);
        let response = |summary| api::BackupResponse { data: Vec::new(), summary: Some(summary) };
        last.send(summary.map(response).map_err(Status::from));
    });
    Box::pin(futures::stream::poll_fn(move |context| stream.poll_recv(context)))
}

async fn export(cut: Cut, responses: &mpsc::Sender<Response>) -> Outcome<api::BackupSummary> {
    let mut file = BackupWriter::new(cut.version);
    send(file.write(Part::Head(cut.head)).map_err(unsound)?, responses).await?;

    let mut exports = select_all(cut.exports);
    let silent = |_| broken("a node fell silent");
    while let Some(response) = timeout(STREAM_PATIENCE, exports.next()).await.map_err(silent)? {
        let part = match response.map_err(|status| broken(status.message()))?.part {
            Some(Exported::Plan(plan)) if file.has_plan(plan.hash) => continue,
            Some(Exported::Plan(plan)) => Part::Plan(plan),
            Some(Exported::Slot(slot)) => Part::Slot(slot),
            _ => return Err(Malformed::new("an unknown part of an export").into()),
        };
        send(file.write(part).map_err(unsound)?, responses).await?;
    }

    let (end, summary) = file.finish().map_err(unsound)?;
    send(end, responses).await?;
    tracing::info!(id = summary.id, bookings = summary.bookings, "took a backup");
    Ok(summary)
}

async fn send(data: Vec<u8>, responses: &mpsc::Sender<Response>) -> Outcome<()> {
    for piece in data.chunks(PIECE_BYTES) {
        let response = Ok(api::BackupResponse { data: piece.to_vec(), summary: None });
        let sent = responses.send_timeout(response, STREAM_PATIENCE).await;
        sent.map_err(|_| broken("the caller stopped reading"))?;
    }
    Ok(())
}

fn broken(cause: &str) -> Failure {
    Reason::Unavailable.because(format_args!("the backup broke off ({cause}); take another"))
}

fn unsound(error: BackupError) -> Failure {
    Reason::Internal.because(format_args!("the backup could not have been restored: {error}"))
}
