//! Takes a cut, and streams it to the caller as a file, no faster than the caller reads it.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::select_all;
use railstock_net::ShardClient;
use railstock_proto::api;
use railstock_proto::internal::backup_frame::Part;
use railstock_proto::internal::export_response::Part as Exported;
use railstock_shard::Topology;
use railstock_shard::convert::Malformed;
use tokio::time::timeout;

use super::file::{BackupError, BackupWriter};
use super::{cut, partial};
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::STREAM_TIMEOUT;
use crate::request::fields::given;
use crate::services::rpc::Responder;

const PIECE_BYTES: usize = 256 << 10;

pub(crate) async fn export(
    client: &ShardClient,
    topology: Arc<Topology>,
    request: api::BackupRequest,
    responses: &Responder<api::BackupResponse>,
) -> Outcome<api::BackupSummary> {
    let cut = match given(&request.shard) {
        Some(name) => partial::take(client, &topology, Some(name)).await?,
        None => match cut::take(client, topology.clone()).await {
            Err(_) if request.partial => partial::take(client, &topology, None).await?,
            whole => whole?,
        },
    };
    let mut file = BackupWriter::new(cut.version);
    send(file.write(Part::Head(cut.head)).map_err(unsound)?, responses).await?;

    let numbered = cut.exports.into_iter().enumerate();
    let mut exports = select_all(numbered.map(|(source, it)| it.map(move |it| (source, it))));
    let silent = |_| broken("a node fell silent");
    while let Some((source, response)) =
        timeout(STREAM_TIMEOUT, exports.next()).await.map_err(silent)?
    {
        let part = match response.map_err(|error| broken(error.message()))?.part {
            Some(Exported::Plan(plan)) if file.has_plan(plan.hash) => continue,
            Some(Exported::Plan(plan)) => Part::Plan(plan),
            Some(Exported::Slot(slot)) if cut.sources.get(&slot.slot) != Some(&source) => continue,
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

async fn send(data: Vec<u8>, responses: &Responder<api::BackupResponse>) -> Outcome<()> {
    for piece in data.chunks(PIECE_BYTES) {
        let response = Ok(api::BackupResponse { data: piece.to_vec(), summary: None });
        let sent = responses.send_timeout(response, STREAM_TIMEOUT).await;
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
