//! The audit: the cluster checks itself, and then every run that the generator wrote to must hold
//! the bookings that it was told of, in the same states and places, and no others of its making.
//!
//! The generator keeps only a count and a digest for each run, so a long soak costs it no memory.
//! It knows its own bookings by their request ids, so others may sell meanwhile.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use futures::{StreamExt, stream};
use railstock_client::Client;
use railstock_proto::api::{BookingState, CheckClusterRequest, ListBookingsRequest};
use serde::Serialize;
use smol_str::{SmolStr, format_smolstr};

use super::targets::Targets;
use super::wire::{self, Booking, Failure, ListRequest, Listed, RunId};
use crate::client::output;

/// Writes of unknown outcome that a ledger keeps.
const DOUBTS: usize = 1_000_000;
const PROBLEMS_LISTED: usize = 20;
const PAGE: u32 = 1_000;
const RUNS_AT_ONCE: usize = 16;

/// What the generator was told.
pub(super) struct Ledger {
    /// Begins each request id. It is random whatever the seed, so that no id is ever a retry.
    prefix: String,
    /// By the run's position among the targets. `None` if no write was sent to it.
    runs: Vec<Option<Sum>>,
    /// Operations that may or may not have taken effect.
    doubts: HashSet<u64>,
}

/// Of some bookings, in any order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Sum {
    bookings: u64,
    digest: u64,
}

impl Sum {
    fn add(&mut self, booking: &Booking) {
        // A hold may run out at any time.
        let expired = booking.state == BookingState::Expired as i32;
        let state = if expired { BookingState::Held as i32 } else { booking.state };
        let mut hasher = DefaultHasher::new();
        (&booking.id, state, &booking.tickets).hash(&mut hasher);
        self.bookings += 1;
        self.digest = self.digest.wrapping_add(hasher.finish());
    }
}

impl Default for Ledger {
    fn default() -> Ledger {
        let prefix = format!("b{:012x}-", rand::random::<u64>() >> 16);
        Ledger { prefix, runs: Vec::new(), doubts: HashSet::new() }
    }
}

impl Ledger {
    pub(super) fn request_id(&self, operation: u64) -> SmolStr {
        format_smolstr!("{}{operation}", self.prefix)
    }

    /// Takes the last that an operation heard of its booking on `run`.
    pub(super) fn enter(&mut self, operation: u64, run: u32, outcome: &Result<Booking, Failure>) {
        let run = run as usize;
        self.runs.resize(self.runs.len().max(run + 1), None);
        let sum = self.runs[run].get_or_insert_default();
        match outcome {
            Ok(booking) => sum.add(booking),
            Err(failure) if failure.outcome_is_unknown() => _ = self.doubts.insert(operation),
            Err(_) => {}
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.doubts.len() >= DOUBTS
    }

    /// Whether the ledger should have it. A journey's parts carry its request id as their
    /// reference.
    fn covers(&self, booking: &Booking) -> bool {
        let operation = |id: &str| id.strip_prefix(&self.prefix)?.parse::<u64>().ok();
        let operation = operation(&booking.request_id).or_else(|| operation(&booking.reference));
        operation.is_some_and(|operation| !self.doubts.contains(&operation))
    }
}

#[derive(Default, Serialize)]
pub(super) struct Audit {
    pub(super) passed: bool,
    /// The runs that were read back, and the generator's bookings that they hold.
    pub(super) runs: u64,
    pub(super) bookings: u64,
    /// Writes that are left out, because the generator never learnt their outcome.
    pub(super) unknown_outcomes: u64,
    /// The first few.
    pub(super) problems: Vec<String>,
}

/// What cannot be checked is a problem too.
pub(super) async fn run(client: &Client, targets: &Targets, ledger: &Ledger) -> Audit {
    let mut audit = Audit { unknown_outcomes: ledger.doubts.len() as u64, ..Audit::default() };
    if let Err(error) = examine(client, targets, ledger, &mut audit).await {
        audit.problems.push(format!("the audit could not be finished: {error:#}"));
    }
    audit.problems.truncate(PROBLEMS_LISTED);
    Audit { passed: audit.problems.is_empty(), ..audit }
}

async fn examine(
    client: &Client,
    targets: &Targets,
    ledger: &Ledger,
    audit: &mut Audit,
) -> Result<()> {
    let written = || (0..).zip(&ledger.runs).filter_map(|(run, sum)| Some((run, (*sum)?)));
    let bar = output::progress_bar("auditing {pos}/{len} runs", written().count() as u64)?;
    audit.problems = client.call(CheckClusterRequest::default()).await?.problems;

    let read_back = stream::iter(written()).map(async |(run, expected)| {
        let run = targets.run_id(run);
        (held(client, ledger, &run).await, expected, run)
    });
    let mut read_back = std::pin::pin!(read_back.buffered(RUNS_AT_ONCE));
    while let Some((held, expected, run)) = read_back.next().await {
        let held = held?;
        audit.runs += 1;
        audit.bookings += held.bookings;
        if held != expected && audit.problems.len() < PROBLEMS_LISTED {
            audit.problems.push(difference(&run, expected, held));
        }
        bar.inc(1);
    }
    Ok(())
}

async fn held(client: &Client, ledger: &Ledger, run: &RunId) -> Result<Sum> {
    let (mut sum, mut page_token) = (Sum::default(), SmolStr::default());
    loop {
        let request = ListRequest { run: run.clone(), page_size: PAGE, page_token };
        let page: Listed = wire::call::<ListBookingsRequest, _>(client, request).await?;
        page.bookings.iter().filter(|it| ledger.covers(it)).for_each(|booking| sum.add(booking));
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return Ok(sum);
        }
    }
}

fn difference(run: &RunId, expected: Sum, held: Sum) -> String {
    let RunId { train_id: train, service_date: date } = run;
    let how = if held.bookings == expected.bookings {
        "a booking is not in the state or the place that was acknowledged".to_owned()
    } else {
        format!("{} bookings were acknowledged, and it holds {}", expected.bookings, held.bookings)
    };
    format!("run {train} on {date}: {how}")
}
