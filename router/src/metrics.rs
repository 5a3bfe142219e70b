//! What a router counts, and how it is shown to Prometheus. Every metric is named here.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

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

/// Calls that are under way together. They are counted when this is dropped.
pub(crate) struct Calls<'a> {
    metrics: &'a Metrics,
    method: &'static str,
    began: Instant,
    /// By status code. A call is CANCELLED until it ends, since its caller may go.
    counts: [u32; CODES.len()],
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

    pub(crate) fn begin(&self, method: &'static str, calls: usize) -> Calls<'_> {
        let mut counts = [0; CODES.len()];
        counts[Code::Cancelled as usize] = calls as u32;
        Calls { metrics: self, method, began: Instant::now(), counts }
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

/// Adds the memory that copies of stocks take, and how far behind each shard's are.
pub(crate) fn register_cache(
    registry: &mut Registry,
    (bytes, lags): (u64, Vec<(String, Duration)>),
) {
    let registry = registry.sub_registry_with_prefix("railstock");
    let behind = Family::<[(&str, String); 1], Gauge<f64, AtomicU64>>::default();
    for (shard, lag) in lags {
        behind.get_or_create(&[("shard", shard)]).set(lag.as_secs_f64());
    }
    registry.register("cache_lag_seconds", "How old a shard's stale counts are", behind);
    registry.register("cache_bytes", "What copies of stocks take", ConstGauge::new(bytes as i64));
}

impl Calls<'_> {
    /// Ends one of them.
    pub(crate) fn end(&mut self, code: Code) {
        self.counts[Code::Cancelled as usize] -= 1;
        self.counts[code as usize] += 1;
    }
}

impl Drop for Calls<'_> {
    fn drop(&mut self) {
        let (method, seconds) = (("method", self.method), self.began.elapsed().as_secs_f64());
        for (code, count) in CODES.into_iter().zip(self.counts).filter(|(_, count)| *count > 0) {
            self.metrics.calls.get_or_create(&[method, ("code", code)]).inc_by(count.into());
            let durations = self.metrics.durations.get_or_create(&[method]);
            (0..count).for_each(|_| durations.observe(seconds));
        }
    }
}
