//! What a measurement found, as JSON and as a table.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::audit::Audit;
use super::pace::{Ending, Paced};
use super::tally::{Answers, Call, Latencies, Percentiles, Second};
use super::terms::Terms;
use super::workload::{Load, Workload};
use crate::client::output::{Table, counted, printable};

const NO_ROOM: [&str; 3] = ["SOLD_OUT", "NO_THROUGH_SEAT", "QUOTA_REACHED"];

#[derive(Serialize)]
pub(super) struct Report {
    workload: Workload,
    seed: u64,
    runs: usize,
    /// One of these two.
    callers: Option<u32>,
    rate: Option<u32>,
    batch: u32,
    stream: bool,
    seconds: f64,
    ended_by: Ending,
    operations: u64,
    unsent: u64,
    lateness_ms: Option<Percentiles>,
    pub(super) calls: BTreeMap<Call, Outcomes>,
    pub(super) warnings: Vec<String>,
    pub(super) raft_terms: Option<BTreeMap<String, Terms>>,
    pub(super) audit: Option<Audit>,
    timeline: Vec<Second>,
}

#[derive(Serialize)]
pub(super) struct Outcomes {
    pub(super) succeeded: u64,
    per_second: f64,
    latency_ms: Option<Percentiles>,
    #[serde(flatten)]
    found: Option<Found>,
    refused: BTreeMap<String, Refused>,
}

/// By searches. For a find, the offers are bookings.
#[derive(Serialize)]
struct Found {
    offers: u64,
    offers_per_second: f64,
    empty: u64,
}

#[derive(Serialize)]
struct Refused {
    count: u64,
    latency_ms: Option<Percentiles>,
}

impl Report {
    pub(super) fn new(load: &Load, paced: Paced) -> Report {
        let (args, tally, seconds) = (&load.args, load.tally.borrow(), paced.elapsed.as_secs_f64());
        let calls = tally.calls.iter().map(|(&call, it)| (call, Outcomes::new(call, it, seconds)));
        let report = Report {
            workload: load.workload,
            seed: args.seed,
            runs: load.targets.runs(),
            callers: args.rate.is_none().then_some(args.callers),
            rate: args.rate,
            batch: args.batch,
            stream: args.stream,
            seconds,
            ended_by: paced.ending,
            operations: paced.operations,
            unsent: paced.unsent,
            lateness_ms: paced.lateness.and_then(|lateness| lateness.percentiles()),
            calls: calls.collect(),
            warnings: Vec::new(),
            raft_terms: None,
            audit: None,
            timeline: tally.timeline.clone(),
        };
        Report { warnings: report.warnings(args.in_flight), ..report }
    }

    /// Whatever makes the figures mean less than they seem to.
    fn warnings(&self, in_flight: u32) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.unsent > 0 {
            warnings.push(format!(
                "{} of {} operations were not sent, because --in-flight {in_flight} was reached; \
                 the percentiles leave them out",
                self.unsent, self.operations
            ));
        }
        let refusals = self.calls.values().flat_map(|outcomes| &outcomes.refused);
        let no_room = refusals.filter(|(reason, _)| NO_ROOM.contains(&reason.as_str()));
        let no_room: u64 = no_room.map(|(_, refused)| refused.count).sum();
        if self.workload != Workload::Hot && no_room * 100 > self.operations {
            warnings.push(format!(
                "{no_room} bookings found no room; lower --count, or use emptier or more runs"
            ));
        }
        if self.ended_by == Ending::Failures {
            warnings.push("it stopped early, because too many writes had no known outcome".into());
        }
        warnings
    }

    fn table(&self) -> Table {
        let header = ["CALL", "OUTCOME", "COUNT", "PER SECOND"];
        let latencies = ["P50 MS", "P90", "P99", "P99.9", "MAX"];
        let mut table = Table::new(header.into_iter().chain(latencies)).align_right(2..9);
        for (call, outcomes) in &self.calls {
            let mut row = |outcome: &str, count: u64, latency: &Option<Percentiles>| {
                let rate = format!("{:.0}", count as f64 / self.seconds);
                let call = format!("{call:?}").to_lowercase();
                let latencies =
                    latency.iter().flat_map(|it| [it.p50, it.p90, it.p99, it.p999, it.max]);
                let cells = [call, outcome.to_owned(), count.to_string(), rate];
                table.row(cells.into_iter().chain(latencies.map(|ms| format!("{ms:.2}"))));
            };
            row("succeeded", outcomes.succeeded, &outcomes.latency_ms);
            if let Some(found) = &outcomes.found {
                let what = if *call == Call::Find { "bookings" } else { "offers" };
                row(what, found.offers, &None);
                row("found nothing", found.empty, &None);
            }
            for (reason, refused) in &outcomes.refused {
                row(reason, refused.count, &refused.latency_ms);
            }
        }
        table
    }
}

impl Outcomes {
    fn new(call: Call, answers: &Answers, seconds: f64) -> Outcomes {
        let Answers { succeeded, refused, offers, empty } = answers;
        let refusal = |(reason, latencies): (&String, &Latencies)| {
            let refused = Refused { count: latencies.count(), latency_ms: latencies.percentiles() };
            (reason.clone(), refused)
        };
        let offers_per_second = *offers as f64 / seconds;
        let found = Found { offers: *offers, offers_per_second, empty: *empty };
        Outcomes {
            succeeded: succeeded.count(),
            per_second: succeeded.count() as f64 / seconds,
            latency_ms: succeeded.percentiles(),
            found: matches!(call, Call::Search | Call::Transfers | Call::Find).then_some(found),
            refused: refused.iter().map(refusal).collect(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", counted(self.operations, "operation", "operations"))?;
        if self.runs > 0 {
            write!(f, " on {}", counted(self.runs as u64, "run", "runs"))?;
        }
        write!(f, " in {:.1} s, ", self.seconds)?;
        match self.rate {
            Some(rate) => write!(f, "at {rate} a second")?,
            None => write!(f, "from {}", counted(self.callers.unwrap_or(0), "caller", "callers"))?,
        }
        if self.batch > 1 {
            write!(f, ", in batches of {}", self.batch)?;
        }
        write!(f, ".\n\n{}\n\n", self.table())?;
        if let Some(Percentiles { p50, p99, .. }) = self.lateness_ms {
            writeln!(f, "That includes starting calls late, by {p50:.2} ms (p99 {p99:.2}).")?;
        }
        for (shard, Terms { before, after }) in self.raft_terms.iter().flatten() {
            writeln!(f, "Shard {}: Raft term {before} before, {after} after.", printable(shard))?;
        }
        match &self.audit {
            None => write!(f, "Not audited."),
            Some(audit) if audit.passed => {
                let bookings = counted(audit.bookings, "booking", "bookings");
                write!(f, "Audit passed: the cluster is sound, and holds the {bookings} made.")?;
                match audit.unknown_outcomes {
                    0 => Ok(()),
                    unknown => write!(f, " Left out, of unknown outcome: {unknown}."),
                }
            }
            Some(audit) => {
                write!(f, "Audit failed:")?;
                audit.problems.iter().try_for_each(|it| write!(f, "\n  {}", printable(it)))
            }
        }
    }
}
