//! `railstock restore`: reads the backup twice, so that a bad one is refused before anything changes.

use anyhow::Result;
use railstock_proto::api::RestoreRequest;
use railstock_proto::api::cluster_service_client::ClusterServiceClient;

use super::Location;
use super::verify::verify;
use crate::client::Connection;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file or s3://BUCKET/KEY. A folder or prefix means the newest of a schedule's backups there
    #[arg(value_name = "SRC", value_parser = Location::parser())]
    location: Location,
    /// Accept a partial backup. The places that it lacks are on sale again
    #[arg(long, env = "RAILSTOCK_PARTIAL", value_parser = clap::builder::BoolishValueParser::new())]
    partial: bool,
}

pub(crate) async fn run(Args { location, partial }: Args, connection: &Connection) -> Result<()> {
    let backup = verify(&location).await?;
    let mut service = ClusterServiceClient::new(connection.client().await?.channel());
    let restoring = backup
        .upload(|data| RestoreRequest { data, partial }, async |it| service.restore(it).await);
    connection.show("RestoreResponse", &restoring.await?, |response| {
        super::describe(&format!("Restored {}", backup.location), response.summary.as_ref())
    })
}
