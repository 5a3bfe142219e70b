//! Where a long-running process's log goes.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use opentelemetry_sdk::trace::SdkTracer;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub(crate) struct Logging {
    /// What to log, as in "debug" or "info,railstock_node=debug"
    #[arg(long, env = "RAILSTOCK_LOG", value_name = "FILTER")]
    log: Option<String>,
    /// How to write each line of the log
    #[arg(long, env = "RAILSTOCK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

impl Logging {
    /// Spans go to `tracer`.
    pub(crate) fn start(&self, default_log: &str, tracer: Option<SdkTracer>) -> Result<()> {
        // openraft logs every failed heartbeat as an error. Nodes say what matters themselves.
        let filter = format!("openraft=off,{}", self.log.as_deref().unwrap_or(default_log));
        let filter = EnvFilter::builder().parse(filter).context("--log is not a filter")?;
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
        let lines = lines.log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // Unless every filter gives a hint, each of sled's many trace lines is offered to them all.
        let safe = filter_fn(may_be_logged).with_max_level_hint(Level::TRACE);
        let mut layers = vec![lines.with_filter(filter.and(safe)).boxed()];
        if let Some(tracer) = tracer {
            let spans = tracing_opentelemetry::layer().with_tracer(tracer);
            let spans = spans.with_location(false).with_threads(false).with_target(false);
            let ours = filter_fn(|it| it.is_span() && is_ours(it) && *it.level() <= Level::INFO);
            layers.push(spans.with_filter(ours.with_max_level_hint(Level::INFO)).boxed());
        }
        tracing_subscriber::registry().with(layers).init();
        Ok(())
    }
}

fn is_ours(it: &Metadata) -> bool {
    it.target().starts_with("railstock")
}

/// Libraries' debugging lines show headers and stored bytes, which hold tokens and passenger ids.
fn may_be_logged(it: &Metadata) -> bool {
    it.is_event() && (is_ours(it) || *it.level() <= Level::INFO)
}
