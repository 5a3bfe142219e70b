//! The commands that run servers, and what they have in common: flags, sockets and a clean stop.

pub(crate) mod dev;
mod http;
mod logging;
pub(crate) mod node;
pub(crate) mod router;
mod telemetry;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use jiff::SignedDuration;
use railstock_net::{Env, Listener, transport};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub(crate) use self::http::{Http, Watched};
pub(crate) use self::logging::Logging;
use self::telemetry::Telemetry;
use crate::client::{output, parse};
use crate::security::Exposure;

#[derive(clap::Args)]
struct Serving {
    /// Serve /metrics, /livez and /readyz here, and a router's console
    #[arg(long, env = "RAILSTOCK_HTTP", value_name = "HOST:PORT", value_parser = address)]
    http: Option<String>,
    #[command(flatten)]
    exposure: Exposure,
    #[command(flatten)]
    telemetry: Telemetry,
}

impl Serving {
    /// For gRPC, and for HTTP. `lacking` is as for [`Exposure::check`].
    async fn listen(&self, grpc: &str, lacking: Option<&str>) -> Result<(Listener, Http)> {
        let grpc = listen(grpc).await?;
        self.exposure.check(grpc.address, lacking)?;
        Ok((grpc, Http::listen(self.http.as_deref(), &self.exposure, lacking).await?))
    }
}

#[derive(clap::Args)]
struct Keeping {
    /// Memory for the runs in use, as in 2GiB. Idle runs' stock comes on top
    #[arg(long, env = "RAILSTOCK_MEMORY_BUDGET", value_name = "SIZE", default_value = "256MiB")]
    memory_budget: ByteSize,
    /// How long after its arrival a run is deleted, with its bookings
    #[arg(long, env = "RAILSTOCK_RETENTION", value_name = "DURATION")]
    #[arg(default_value = "90d", value_parser = period)]
    retention: Duration,
    /// How long a change stays in the feed, as in 12h or 30d
    #[arg(long, env = "RAILSTOCK_FEED_RETENTION", value_name = "DURATION")]
    #[arg(default_value = "7d", value_parser = period)]
    feed_retention: Duration,
}

impl Keeping {
    /// For each of the nodes in this process.
    fn config(&self, nodes: u8) -> railstock_node::Keeping {
        railstock_node::Keeping {
            memory_budget_bytes: self.memory_budget.as_u64() / u64::from(nodes),
            retention: self.retention,
            feed_retention: self.feed_retention,
        }
    }
}

#[derive(clap::Args)]
struct Cache {
    /// Memory for copies of runs' stocks, from which stale counts are made. A nation needs 1.5GiB
    #[arg(long, env = "RAILSTOCK_CACHE_BUDGET", value_name = "SIZE")]
    #[arg(default_value_t = ByteSize(railstock_router::CACHE_BYTES))]
    cache_budget: ByteSize,
}

/// A clap parser for a length of time, in which a day is 24 hours.
pub(crate) fn period(text: &str) -> Result<Duration> {
    let duration = parse::duration(text).map_err(anyhow::Error::msg)?;
    ensure!(duration >= SignedDuration::from_secs(1), "it must be at least 1s");
    Ok(duration.unsigned_abs())
}

/// A clap parser for HOST:PORT.
pub(crate) fn address(text: &str) -> Result<String> {
    transport::endpoint(text.trim())?;
    Ok(text.trim().to_owned())
}

async fn listen(address: &str) -> Result<Listener> {
    Env::default().listen(address.to_owned()).await.with_context(|| cannot_listen(address))
}

fn cannot_listen(address: &str) -> String {
    format!("cannot listen on {address}")
}

/// Scripts read this line to learn the port.
fn announce(listener: &Listener) -> Result<()> {
    output::print(&format!("listening on {}", listener.address))
}

/// Cancelled by SIGTERM or SIGINT.
pub(crate) fn stop_on_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stop)
}
