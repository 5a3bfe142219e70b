//! Counting answers and their latencies: by kind of call, with each reason for a refusal apart.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde::Serialize;

use super::wire::Failure;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Call {
    Search,
    Transfers,
    Lookup,
    Find,
    Book,
    Confirm,
    Cancel,
    Journey,
    Ping,
}

pub(super) struct Tally {
    start: Instant,
    pub(super) calls: BTreeMap<Call, Answers>,
    pub(super) timeline: Vec<Second>,
}

/// To one kind of call. Each item of a batch counts, with the batch's latency.
pub(super) struct Answers {
    pub(super) succeeded: Latencies,
    pub(super) refused: BTreeMap<String, Latencies>,
    /// Trains with their counts, or bookings, in the answers to searches, and searches that found none.
    pub(super) offers: u64,
    pub(super) empty: u64,
}

/// The answers that came in one second.
#[derive(Clone, Default, Serialize)]
pub(super) struct Second {
    succeeded: u64,
    refused: u64,
    max_ms: f64,
}

impl Tally {
    pub(super) fn new() -> Tally {
        Tally { start: Instant::now(), calls: BTreeMap::new(), timeline: Vec::new() }
    }

    /// Takes the items of a call that was due at `due` and has just been answered.
    pub(super) fn record<T>(&mut self, call: Call, due: Instant, items: &[Result<T, Failure>]) {
        let now = Instant::now();
        let latency = now - due;
        let answers = self.answers(call);
        let mut refused = 0;
        for Failure { reason } in items.iter().filter_map(|item| item.as_ref().err()) {
            refused += 1;
            match answers.refused.get_mut(reason.as_str()) {
                Some(latencies) => latencies,
                None => answers.refused.entry(reason.to_string()).or_insert_with(Latencies::new),
            }
            .record(latency, 1);
        }
        let succeeded = items.len() as u64 - refused;
        answers.succeeded.record(latency, succeeded);

        let at = (now - self.start).as_secs() as usize;
        self.timeline.resize_with(at + 1, Second::default);
        let second = &mut self.timeline[at];
        second.succeeded += succeeded;
        second.refused += refused;
        second.max_ms = second.max_ms.max(latency.as_micros() as f64 / 1e3);
    }

    pub(super) fn add_offers(&mut self, call: Call, offers: u64) {
        let answers = self.answers(call);
        answers.offers += offers;
        answers.empty += u64::from(offers == 0);
    }

    /// How many items have succeeded, and how many have not.
    pub(super) fn totals(&self) -> (u64, u64) {
        let add = |sum: (u64, u64), it: &Second| (sum.0 + it.succeeded, sum.1 + it.refused);
        self.timeline.iter().fold((0, 0), add)
    }

    fn answers(&mut self, call: Call) -> &mut Answers {
        self.calls.entry(call).or_insert_with(|| Answers {
            succeeded: Latencies::new(),
            refused: BTreeMap::new(),
            offers: 0,
            empty: 0,
        })
    }
}

/// In microseconds, to three figures.
pub(super) struct Latencies(Histogram<u64>);

/// In milliseconds.
#[derive(Serialize)]
pub(super) struct Percentiles {
    pub(super) p50: f64,
    pub(super) p90: f64,
    pub(super) p99: f64,
    pub(super) p999: f64,
    pub(super) max: f64,
}

impl Latencies {
    const LONGEST_MICROSECONDS: u64 = 24 * 60 * 60 * 1_000_000;

    pub(super) fn new() -> Latencies {
        let histogram = Histogram::new_with_max(Latencies::LONGEST_MICROSECONDS, 3);
        Latencies(histogram.expect("these bounds are valid"))
    }

    pub(super) fn record(&mut self, latency: Duration, times: u64) {
        if times > 0 {
            self.0.saturating_record_n(latency.as_micros() as u64, times);
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.0.len()
    }

    pub(super) fn percentiles(&self) -> Option<Percentiles> {
        let [p50, p90, p99, p999, max] =
            [0.5, 0.9, 0.99, 0.999, 1.0].map(|at| self.0.value_at_quantile(at) as f64 / 1e3);
        (!self.0.is_empty()).then_some(Percentiles { p50, p90, p99, p999, max })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_counts_from_when_a_call_was_due_and_refusals_are_kept_apart() {
        let mut tally = Tally::new();
        let sold_out = || Err(Failure { reason: "SOLD_OUT".into() });
        tally.record(Call::Book, Instant::now() - Duration::from_secs(2), &[Ok(()), sold_out()]);
        tally.record::<()>(Call::Book, Instant::now(), &[sold_out()]);

        let answers = &tally.calls[&Call::Book];
        assert_eq!((answers.succeeded.count(), answers.refused["SOLD_OUT"].count()), (1, 2));
        assert!(answers.succeeded.percentiles().unwrap().p50 >= 2_000.0);
        assert_eq!(tally.totals(), (1, 2));
    }
}
