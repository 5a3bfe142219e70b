//! Where a server's logs and traces go.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use opentelemetry::trace::TracerProvider;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use tonic::transport::{ClientTlsConfig, Uri};
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

/// How long a stopping server waits for a collector to take its last spans.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub(super) struct Telemetry {
    /// What to log, as in "debug" or "info,railstock_node=debug"
    #[arg(long, env = "RAILSTOCK_LOG", value_name = "FILTER")]
    log: Option<String>,
    /// How to write each line of the log
    #[arg(long, env = "RAILSTOCK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// Send traces to this OpenTelemetry collector, by gRPC, as in http://localhost:4317
    #[arg(long, env = "RAILSTOCK_OTLP", value_name = "URL", value_parser = collector)]
    otlp: Option<Uri>,
    /// The share of calls to trace, of those whose callers have not decided
    #[arg(long, env = "RAILSTOCK_TRACE_RATIO", value_name = "0..1", value_parser = ratio)]
    #[arg(default_value = "0.01")]
    trace_ratio: f64,
}

/// Sends the last spans when it is dropped.
pub(super) struct Exporting(Option<SdkTracerProvider>);

impl Telemetry {
    pub(super) fn start(&self, service: &'static str, default_log: &str) -> Result<Exporting> {
        // openraft logs every failed heartbeat as an error. Nodes say what matters themselves.
        let filter = format!("openraft=off,{}", self.log.as_deref().unwrap_or(default_log));
        let filter = EnvFilter::builder().parse(filter).context("--log is not a filter")?;
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
        let lines = lines.log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        let mut layers = vec![lines.with_filter(filter.and(filter_fn(may_be_logged))).boxed()];

        let provider = self.otlp.as_ref().map(|url| self.provider(service, url)).transpose()?;
        if let Some(provider) = &provider {
            global::set_text_map_propagator(TraceContextPropagator::new());
            let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("railstock"));
            let spans = spans.with_location(false).with_threads(false).with_target(false);
            layers.push(spans.with_filter(filter_fn(|it| it.is_span() && is_ours(it))).boxed());
        }
        tracing_subscriber::registry().with(layers).init();
        Ok(Exporting(provider))
    }

    fn provider(&self, service: &'static str, url: &Uri) -> Result<SdkTracerProvider> {
        let mut exporter = SpanExporter::builder().with_tonic().with_endpoint(url.to_string());
        if url.scheme_str() == Some("https") {
            exporter = exporter.with_tls_config(ClientTlsConfig::new().with_native_roots());
        }
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        let resource = Resource::builder().with_service_name(service).with_attribute(version);
        Ok(SdkTracerProvider::builder()
            .with_batch_exporter(exporter.build().context("cannot use --otlp")?)
            .with_sampler(Sampler::ParentBased(Sampler::TraceIdRatioBased(self.trace_ratio).into()))
            .with_resource(resource.build())
            .build())
    }
}

impl Drop for Exporting {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            provider.shutdown_with_timeout(FLUSH_TIMEOUT).ok();
        }
    }
}

fn is_ours(it: &Metadata) -> bool {
    it.target().starts_with("railstock")
}

/// Libraries' debugging lines show headers and stored bytes, which hold tokens and passenger ids.
fn may_be_logged(it: &Metadata) -> bool {
    it.is_event() && (is_ours(it) || *it.level() <= Level::INFO)
}

fn collector(text: &str) -> Result<Uri> {
    let url =
        text.parse::<Uri>().ok().filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
    url.context("it must be a URL that begins with http:// or https://")
}

fn ratio(text: &str) -> Result<f64> {
    let ratio = text.parse()?;
    ensure!((0.0..=1.0).contains(&ratio), "it must be from 0 to 1");
    Ok(ratio)
}
