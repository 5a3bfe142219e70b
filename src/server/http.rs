//! The `--http` port: metrics, probes and, on a router, the console.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use railstock_node::Monitor;
use railstock_router::Server;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tower::Layer;

use crate::client::output;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const HEADER_BYTES: usize = 64 << 10;

/// What this process runs.
#[derive(Default)]
pub(super) struct Watched {
    pub(super) router: Option<Arc<Server>>,
    pub(super) nodes: Monitor,
}

pub(super) struct Http {
    pub(super) listener: Option<TcpListener>,
    pub(super) tls: Option<ServerConfig>,
}

impl Http {
    /// Scripts read this line to learn the port.
    pub(super) fn announce(&self, what: &str) -> Result<()> {
        let Some(listener) = &self.listener else { return Ok(()) };
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        output::print(&format!("{what} at {scheme}://{}", listener.local_addr()?))
    }

    /// Returns only if it fails.
    pub(super) async fn serve(self, watched: Watched) -> Result<Infallible> {
        let Some(listener) = self.listener else { return std::future::pending().await };
        let console = watched.router.as_ref().map(|router| router.console()).unwrap_or_default();
        let pages = axum::Router::new()
            .route("/metrics", get(metrics))
            // It depends on no other process, or a lost quorum would have every node restarted.
            .route("/livez", get("alive\n"))
            .route("/readyz", get(readiness))
            .with_state(Arc::new(watched))
            .merge(console);
        // A connection keeps its service, and with it a place. One that gets none is closed.
        let places = Arc::new(Semaphore::new(railstock_net::connection_limit() / 6));
        let pages = tower::service_fn(move |_: SocketAddr| {
            let place = places.clone().try_acquire_owned();
            std::future::ready(place.map(|place| Extension(Arc::new(place)).layer(pages.clone())))
        });

        let mut server = axum_server::from_tcp(listener.into_std()?)?.http1_only();
        let mut settings = server.http_builder().http1();
        settings.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        settings.max_buf_size(HEADER_BYTES);
        let acceptor = |tls| RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(tls)));
        let served = match self.tls {
            Some(tls) => server.acceptor(acceptor(tls)).serve(pages).await,
            None => server.serve(pages).await,
        };
        served.context("cannot serve --http")?;
        bail!("the --http server stopped")
    }
}

async fn readiness(State(watched): State<Arc<Watched>>) -> impl IntoResponse {
    match watched.router.iter().all(|router| router.is_ready()) && watched.nodes.are_ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}

async fn metrics(State(watched): State<Arc<Watched>>) -> Result<impl IntoResponse, StatusCode> {
    let mut registry = Registry::default();
    watched.router.iter().for_each(|router| router.measure(&mut registry));
    watched.nodes.measure(&mut registry);
    if let Some(bytes) = resident_bytes() {
        registry.register("process_resident_memory_bytes", "Memory in use", ConstGauge::new(bytes));
    }
    let mut text = String::new();
    let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
    encoded.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kib.parse::<i64>().ok()? * 1_024)
}
