//! Where a server's traces go. A flag wins over OpenTelemetry's standard variables.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use opentelemetry::trace::TracerProvider;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use tonic::transport::{ClientTlsConfig, Uri};

use super::Logging;
use crate::security::read_authority;

/// How long a stopping server waits for a collector to take its last spans.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const DEFAULT_RATIO: f64 = 0.01;

#[derive(clap::Args)]
pub(super) struct Telemetry {
    #[command(flatten)]
    logging: Logging,
    /// Send traces to this OpenTelemetry collector, by gRPC, as in http://localhost:4317 [default: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, env = "RAILSTOCK_OTLP", value_name = "URL", value_parser = collector)]
    otlp: Option<Uri>,
    /// The share of calls to trace, of those whose callers have not decided [default: by OTEL_TRACES_SAMPLER, or 0.01]
    #[arg(long, env = "RAILSTOCK_TRACE_RATIO", value_name = "0..1", value_parser = ratio)]
    trace_ratio: Option<f64>,
}

/// Sends the last spans when it is dropped.
pub(super) struct Exporting(Option<SdkTracerProvider>);

impl Telemetry {
    pub(super) fn start(&self, service: &'static str, default_log: &str) -> Result<Exporting> {
        let provider = self.provider(service);
        let tracer = provider.iter().flatten().next().map(|it| it.tracer("railstock"));
        self.logging.start(default_log, tracer)?;
        // Selling matters more than tracing, and a platform may set the variables for all its pods.
        let provider = provider.unwrap_or_else(|error| {
            tracing::error!(cause = format!("{error:#}"), "sending no traces");
            None
        });
        if provider.is_some() {
            global::set_text_map_propagator(TraceContextPropagator::new());
        }
        Ok(Exporting(provider))
    }

    fn provider(&self, service: &'static str) -> Result<Option<SdkTracerProvider>> {
        let url = self.otlp.clone().map(Ok).or_else(standard_collector);
        let Some(url) = url.transpose()? else { return Ok(None) };
        let mut provider = SdkTracerProvider::builder();
        // The builder has read the standard sampler already.
        let unless_standard = variable("OTEL_TRACES_SAMPLER").is_none().then_some(DEFAULT_RATIO);
        if let Some(ratio) = self.trace_ratio.or(unless_standard) {
            let sampler = Sampler::ParentBased(Sampler::TraceIdRatioBased(ratio).into());
            provider = provider.with_sampler(sampler);
        }
        let provider = provider.with_batch_exporter(exporter(&url)?);
        Ok(Some(provider.with_resource(resource(service)).build()))
    }
}

impl Drop for Exporting {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            provider.shutdown_with_timeout(FLUSH_TIMEOUT).ok();
        }
    }
}

/// By the standard, an empty one is unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn exporter_variable(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn standard_collector() -> Option<Result<Uri>> {
    let is_disabled =
        variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let is_chosen = variable("OTEL_TRACES_EXPORTER")
        .is_none_or(|names| names.split(',').any(|it| it.trim().eq_ignore_ascii_case("otlp")));
    exporter_variable("ENDPOINT").filter(|_| is_chosen && !is_disabled).map(|endpoint| {
        let protocol = exporter_variable("PROTOCOL").unwrap_or_else(|| "grpc".into());
        ensure!(protocol == "grpc", "OTEL_EXPORTER_OTLP_PROTOCOL must be grpc, not {protocol}");
        collector(&endpoint).context("cannot use OTEL_EXPORTER_OTLP_ENDPOINT")
    })
}

/// It reads the variables for headers, compression and the timeout itself.
fn exporter(url: &Uri) -> Result<SpanExporter> {
    let exporter = SpanExporter::builder().with_tonic().with_protocol(Protocol::Grpc);
    let exporter = exporter.with_endpoint(url.to_string());
    if url.scheme_str() != Some("https") {
        return Ok(exporter.build()?);
    }
    let tls = match exporter_variable("CERTIFICATE") {
        Some(file) => ClientTlsConfig::new().ca_certificate(read_authority(Path::new(&file))?),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    exporter.with_tls_config(tls).build().context(
        "cannot set up TLS to the collector. If the system has no authorities, install \
         ca-certificates or set OTEL_EXPORTER_OTLP_CERTIFICATE",
    )
}

/// Each layer overrides those before it.
fn resource(service: &'static str) -> Resource {
    let name = variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name));
    Resource::builder_empty()
        .with_service_name(service)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(name)
        .build()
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
