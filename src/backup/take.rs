//! Takes one backup, which gets its name only once it is whole, checked and durable.

use anyhow::{Context, Result, ensure};
use railstock_client::Error;
use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_proto::api::{BackupRequest, BackupSummary};
use railstock_router::BackupReader;
use tokio_util::sync::CancellationToken;

use super::location::{Draft, Location};
use crate::client::{Connection, output};

const INTERRUPTED: &str = "interrupted; nothing was written";
const UNSOUND: &str = "the backup did not arrive sound";

/// It never replaces anything. If it fails, or `stop` is cancelled, it removes what it has written.
pub(crate) async fn take(
    connection: &Connection,
    request: BackupRequest,
    location: &Location,
    stop: &CancellationToken,
) -> Result<BackupSummary> {
    let mut draft = stop.run_until_cancelled(begin(location)).await.context(INTERRUPTED)??;
    let receiving = receive(connection, request, location, &mut draft);
    match stop.run_until_cancelled(receiving).await.context(INTERRUPTED).flatten() {
        Ok(summary) => {
            let published = stop.run_until_cancelled(draft.publish()).await;
            published.context("interrupted").flatten().with_context(|| unwritable(location))?;
            Ok(summary)
        }
        Err(error) => {
            draft.discard().await;
            Err(error)
        }
    }
}

async fn begin(location: &Location) -> Result<Draft> {
    ensure!(!location.exists().await?, "{location} exists, and a backup never overwrites");
    location.create().await.with_context(|| unwritable(location))
}

async fn receive(
    connection: &Connection,
    request: BackupRequest,
    location: &Location,
    draft: &mut Draft,
) -> Result<BackupSummary> {
    let mut service = ClusterServiceClient::new(connection.client().await?.channel());
    let bar = output::progress_bar("{bytes} written", 0)?;
    let mut reader = BackupReader::default();
    let mut responses = service.backup(request).await.map_err(Error::from)?.into_inner();
    while let Some(response) = responses.message().await.map_err(Error::from)? {
        reader.verify(&response.data).context(UNSOUND)?;
        draft.write(&response.data).await.with_context(|| unwritable(location))?;
        bar.inc(response.data.len() as u64);
    }
    reader.finish().context(UNSOUND)
}

fn unwritable(location: &Location) -> String {
    format!("cannot write {location}")
}
