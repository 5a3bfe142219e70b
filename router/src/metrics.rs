//! What a router counts, and how it is shown to Prometheus. Every metric is named here.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use railstock_shard::Catalog;
use tokio::time::Instant;
use tonic::Code;

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// The names of gRPC's status codes, by number.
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

/// A refusal is counted as it becomes a status, where no router is at hand.
static REFUSALS: LazyLock<Family<Labels<1>, Counter>> = LazyLock::new(Family::default);

pub(crate) fn count_refusal(reason: &'static str) {
    REFUSALS.get_or_create(&[("reason", reason)]).inc();
}

pub(crate) struct Metrics {
    calls: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    operations: Family<Labels<1>, Counter>,
}

/// A call under way. If it is dropped, its caller has gone.
pub(crate) struct Call<'a> {
    metrics: &'a Metrics,
    method: &'static str,
    began: Instant,
    code: Code,
}

impl Metrics {
    /// Each reason has its series from the start, or a rate would miss its first refusals.
    pub(crate) fn new(reasons: &[&'static str]) -> Metrics {
        reasons.iter().for_each(|reason| drop(REFUSALS.get_or_create(&[("reason", reason)])));
        let from_250_micros_to_16_seconds = || Histogram::new(exponential_buckets(25e-5, 2.0, 17));
        Metrics {
            calls: Family::default(),
            durations: Family::new_with_constructor(from_250_micros_to_16_seconds),
            operations: Family::default(),
        }
    }

    pub(crate) fn operations(&self, traffic: &'static str) -> Counter {
        self.operations.get_or_create(&[("traffic", traffic)]).clone()
    }

    pub(crate) fn begin(&self, method: &'static str) -> Call<'_> {
        Call { metrics: self, method, began: Instant::now(), code: Code::Cancelled }
    }

    /// Adds the metrics as they stand. `waiting` has the queue's length for each kind of traffic.
    pub(crate) fn register(
        &self,
        registry: &mut Registry,
        waiting: &[(&'static str, usize)],
        catalog: &Catalog,
        tokens_are_stale: bool,
    ) {
        let registry = registry.sub_registry_with_prefix("railstock");
        let Metrics { calls, durations, operations } = self;
        registry.register("calls", "Calls that have ended", calls.clone());
        registry.register("call_duration_seconds", "How long calls took", durations.clone());
        registry.register("refusals", "Calls and items of batches that failed", REFUSALS.clone());
        registry.register("operations", "Reads and writes sent to shards", operations.clone());

        let queued = Family::<Labels<1>, Gauge>::default();
        for &(traffic, length) in waiting {
            queued.get_or_create(&[("traffic", traffic)]).set(length as i64);
        }
        registry.register("queued_operations", "Reads and writes that await a shard", queued);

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
            ("tokens_stale", "1 while the tokens file is bad", tokens_are_stale.into()),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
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
