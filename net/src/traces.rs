//! Carries a trace from a caller to a router, through a batch, and on to a node.
//!
//! Unless traces are being exported every span is disabled, and none of this does any work.

use std::collections::HashMap;

use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, global};
use tonic::codegen::http::{self, HeaderMap};
use tonic::metadata::MetadataKey;
use tonic::{Request, Status};
use tracing::field::Empty;
use tracing::{Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Those of W3C Trace Context.
const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";

/// The span of a call that is being answered. It joins the caller's trace, if there is one.
pub fn answering(path: &str, headers: &HeaderMap) -> Span {
    let span = info_span!(
        "call",
        otel.name = path.trim_start_matches('/'),
        otel.kind = "server",
        otel.status_code = Empty,
        rpc.system = "grpc",
        rpc.grpc.status_code = Empty,
    );
    if !span.is_disabled() {
        let header = |name: &str| Some((name.into(), headers.get(name)?.to_str().ok()?.into()));
        let carried: HashMap<String, String> =
            [PARENT, STATE].into_iter().filter_map(header).collect();
        span.set_parent(global::get_text_map_propagator(|it| it.extract(&carried))).ok();
    }
    span
}

/// For a node, which begins no traces: most of its calls are heartbeats.
pub fn continuing(request: &http::Request<()>) -> Span {
    match request.headers().contains_key(PARENT) {
        true => answering(request.uri().path(), request.headers()),
        false => Span::none(),
    }
}

/// A part of the work on a call, if that is traced.
pub fn step(name: &'static str) -> Span {
    if Span::current().is_none() { Span::none() } else { info_span!("step", otel.name = name) }
}

/// A place in a trace that is being recorded.
pub struct Traced(Context);

impl Traced {
    pub fn here() -> Option<Traced> {
        let span = Span::current();
        let context = (!span.is_none()).then(|| span.context())?;
        context.span().span_context().is_sampled().then_some(Traced(context))
    }
}

/// The span of a batch. It has one parent, so the other calls in it become links.
pub fn batch(shard: u32, operations: usize, mut calls: impl Iterator<Item = Traced>) -> Span {
    let Some(Traced(first)) = calls.next() else { return Span::none() };
    let span = info_span!(parent: None, "batch", otel.kind = "client", shard, operations);
    calls.for_each(|Traced(other)| span.add_link(other.span().span_context().clone()));
    span.set_parent(first).ok();
    span
}

/// Puts the current trace on an outgoing call.
pub(crate) fn carry(mut request: Request<()>) -> Result<Request<()>, Status> {
    if let Some(Traced(context)) = Traced::here() {
        let mut carried = HashMap::<String, String>::new();
        global::get_text_map_propagator(|it| it.inject_context(&context, &mut carried));
        for (name, value) in carried {
            if let (Ok(name), Ok(value)) = (MetadataKey::from_bytes(name.as_bytes()), value.parse())
            {
                request.metadata_mut().insert(name, value);
            }
        }
    }
    Ok(request)
}
