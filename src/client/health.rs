//! `railstock health`: a health check for a container, which has no other program to run.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use railstock_net::transport::{self, within};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::{Connection, output};
use crate::security::peers::PeerFlags;
use crate::server::address;

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ask this node, and not a router
    #[arg(long, env = "RAILSTOCK_NODE", value_name = "HOST:PORT", value_parser = address)]
    node: Option<String>,
    #[command(flatten)]
    peers: PeerFlags,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let request = HealthCheckRequest::default();
    let (answer, needs) = if let Some(node) = &args.node {
        let mut client =
            HealthClient::new(transport::channel(&Default::default(), node, &args.peers.read()?)?);
        let silent = |it| anyhow!("the node at {node} did not answer: {it}");
        (
            within(TIMEOUT, client.check(request)).await.map_err(silent)?,
            "it has not caught up with a leader",
        )
    } else {
        let mut client = HealthClient::new(connection.client().await?.channel());
        let answer = within(TIMEOUT, client.check(request)).await;
        (
            answer.map_err(|error| railstock_client::Error::from(tonic::Status::from(error)))?,
            "it is starting or stopping, or has not found its cluster",
        )
    };
    ensure!(answer.status() == ServingStatus::Serving, "it is running, but is not ready: {needs}");
    output::print(if connection.json { r#"{"status": "SERVING"}"# } else { "Ready." })
}
