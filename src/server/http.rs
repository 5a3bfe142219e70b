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
use railstock_net::transport::Tls;
use railstock_node::Monitor;
use railstock_router::Server;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tower::Layer;

use super::cannot_listen;
use crate::client::output;
use crate::security::{Certificates, Exposure};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const HEADER_BYTES: usize = 64 << 10;

/// Something that this process runs.
pub(crate) trait Watched: Send + Sync {
    /// Adds its metrics as they stand.
    fn measure(&self, registry: &mut Registry);

    fn is_ready(&self) -> bool {
        true
    }

    fn pages(&self) -> axum::Router {
        axum::Router::new()
    }
}

impl Watched for Server {
    fn measure(&self, registry: &mut Registry) {
        Server::measure(self, registry);
    }

    fn is_ready(&self) -> bool {
        Server::is_ready(self)
    }

    fn pages(&self) -> axum::Router {
        self.console()
    }
}

impl Watched for Monitor {
    fn measure(&self, registry: &mut Registry) {
        Monitor::measure(self, registry);
    }

    fn is_ready(&self) -> bool {
        self.are_ready()
    }
}

impl Watched for Certificates {
    fn measure(&self, registry: &mut Registry) {
        Certificates::measure(self, registry);
    }

    fn is_ready(&self) -> bool {
        self.are_in_date()
    }
}

type AllWatched = Arc<[Arc<dyn Watched>]>;

pub(crate) struct Http {
    listener: Option<TcpListener>,
    pub(super) tls: Option<Tls>,
}

impl Http {
    /// With no address, it serves nothing. `lacking` is as for [`Exposure::check`].
    pub(crate) async fn listen(
        address: Option<&str>,
        exposure: &Exposure,
        lacking: Option<&str>,
    ) -> Result<Http> {
        let mut listener = None;
        if let Some(address) = address {
            let bound = TcpListener::bind(address).await.with_context(|| cannot_listen(address))?;
            exposure.check(listener.insert(bound).local_addr()?, lacking)?;
        }
        Ok(Http { listener, tls: None })
    }

    /// Scripts read this line to learn the port.
    pub(crate) fn announce(&self, what: &str) -> Result<()> {
        let Some(listener) = &self.listener else { return Ok(()) };
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        output::print(&format!("{what} at {scheme}://{}", listener.local_addr()?))
    }

    /// Returns only if it fails.
    pub(crate) async fn serve(self, watched: Vec<Arc<dyn Watched>>) -> Result<Infallible> {
        let Some(listener) = self.listener else { return std::future::pending().await };
        let console = watched.iter().fold(axum::Router::new(), |all, it| all.merge(it.pages()));
        let pages = axum::Router::new()
            .route("/metrics", get(metrics))
            // It depends on no other process, or a lost quorum would have every node restarted.
            .route("/livez", get("alive\n"))
            .route("/readyz", get(readiness))
            .with_state(AllWatched::from(watched))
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
        let served = match self.tls {
            Some(tls) => server.acceptor(acceptor(tls)).serve(pages).await,
            None => server.serve(pages).await,
        };
        served.context("cannot serve --http")?;
        bail!("the --http server stopped")
    }
}

/// It follows `tls` as that changes.
fn acceptor(mut tls: Tls) -> RustlsAcceptor {
    let config = RustlsConfig::from_config(tls.borrow_and_update().answering.clone());
    let acceptor = RustlsAcceptor::new(config.clone());
    tokio::spawn(async move {
        while tls.changed().await.is_ok() {
            config.reload_from_config(tls.borrow_and_update().answering.clone());
        }
    });
    acceptor
}

async fn readiness(State(watched): State<AllWatched>) -> impl IntoResponse {
    match watched.iter().all(|it| it.is_ready()) {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}

async fn metrics(State(watched): State<AllWatched>) -> Result<impl IntoResponse, StatusCode> {
    let mut registry = Registry::default();
    watched.iter().for_each(|it| it.measure(&mut registry));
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
