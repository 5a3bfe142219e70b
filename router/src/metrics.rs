//! What a router counts, and how it is shown to Prometheus.

use std::sync::LazyLock;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tonic::Code;

use crate::failure::Reason;
use crate::router::Router;
use crate::shards::Traffic;

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// By the code's number.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// These are counted far from the router, and a process has only one. Each series is there from
/// the start, or a rate would miss its first events.
static REFUSALS: LazyLock<Family<Labels<1>, Counter>> =
    LazyLock::new(|| zeroed(Reason::NAMES.iter().map(|name| [("reason", *name)])));
static OPERATIONS: LazyLock<Family<Labels<1>, Counter>> =
    LazyLock::new(|| zeroed(Traffic::ALL.map(label)));

fn zeroed(series: impl IntoIterator<Item = Labels<1>>) -> Family<Labels<1>, Counter> {
    let family = Family::<_, Counter>::default();
    series.into_iter().for_each(|labels| drop(family.get_or_create(&labels)));
    family
}

fn label(traffic: Traffic) -> Labels<1> {
    let name = match traffic {
        Traffic::Reads => "reads",
        Traffic::Sales => "sales",
        Traffic::Amendments => "amendments",
    };
    [("traffic", name)]
}

pub(crate) fn count_refusal(reason: &'static str) {
    REFUSALS.get_or_create(&[("reason", reason)]).inc();
}

pub(crate) fn count_operations(traffic: Traffic, operations: usize) {
    OPERATIONS.get_or_create(&label(traffic)).inc_by(operations as u64);
}

pub(crate) struct Metrics {
    calls: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
}

/// A call under way. If it is dropped, its caller has gone.
pub(crate) struct Call<'a> {
    metrics: &'a Metrics,
    method: &'static str,
    began: Instant,
    code: Code,
}

impl Metrics {
    pub(crate) fn new() -> Metrics {
        let from_250_micros_to_16_seconds = || Histogram::new(exponential_buckets(25e-5, 2.0, 17));
        Metrics {
            calls: Family::default(),
            durations: Family::new_with_constructor(from_250_micros_to_16_seconds),
        }
    }

    pub(crate) fn begin(&self, method: &'static str) -> Call<'_> {
        Call { metrics: self, method, began: Instant::now(), code: Code::Cancelled }
    }
}

impl Call<'_> {
    pub(crate) fn end(mut self, code: Code) {
        self.code = code;
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let (method, code) = (("method", self.method), ("code", CODES[self.code as usize]));
        self.metrics.calls.get_or_create(&[method, code]).inc();
        self.metrics.durations.get_or_create(&[method]).observe(self.began.elapsed().as_secs_f64());
    }
}

impl Router {
    /// Adds the metrics as they stand.
    pub(crate) fn measure(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("railstock");
        let Metrics { calls, durations } = &self.metrics;
        registry.register("calls", "Calls that have ended", calls.clone());
        registry.register("call_duration_seconds", "How long calls took", durations.clone());
        registry.register("refusals", "Calls and items of batches that failed", REFUSALS.clone());
        registry.register("operations", "Reads and writes sent to shards", OPERATIONS.clone());

        let queued = Family::<Labels<1>, Gauge>::default();
        for traffic in Traffic::ALL {
            queued.get_or_create(&label(traffic)).set(self.shards.waiting(traffic) as i64);
        }
        registry.register("queued_operations", "Reads and writes that await a shard", queued);

        let catalog = self.cluster.catalog.get();
        let slots = Family::<[(&str, String); 1], Gauge>::default();
        let (mut moving, mut to_move) = (0, 0);
        if let Some(topology) = &catalog.topology {
            for shard in topology.serving() {
                let labels = [("shard", shard.name.clone())];
                slots.get_or_create(&labels).set(topology.slots_of(shard).into());
            }
            moving = topology.moves.iter().map(|it| it.slots.len() as i64).sum();
            to_move = topology.slots_to_move().into();
        }
        registry.register("slots", "Slots that each shard has", slots);
        for (name, help, value) in [
            ("slots_moving", "Slots that are on their way between shards", moving),
            ("slots_to_move", "Slots that are not where the ring wants them", to_move),
            ("timetable_version", "The timetable in force", catalog.timetable.version as i64),
            ("tokens_stale", "1 while the tokens file is bad", self.tokens.is_stale().into()),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
    }
}
