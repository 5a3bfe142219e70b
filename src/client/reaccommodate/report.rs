//! What came of a re-accommodation: who went on which train, who is left over, and the totals.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use railstock_proto::api::Booking;
use railstock_proto::api::reaccommodate_response::Result as PartyResult;
use railstock_router::reflected;
use serde::Serialize;

use crate::client::output::{self, Table, counted, or_dash};
use crate::client::{booking, clock};

pub(super) struct Report {
    placed: Vec<PartyResult>,
    left: Vec<PartyResult>,
    summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    placed: Count,
    left: Count,
    /// Both are over the parties that were placed.
    median_delay_seconds: Option<i64>,
    worst_delay_seconds: Option<i64>,
    elapsed_seconds: f64,
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct Count {
    parties: u64,
    passengers: u64,
}

impl Report {
    pub(super) fn new(results: Vec<PartyResult>, elapsed: Duration, dry_run: bool) -> Report {
        let (placed, left): (Vec<_>, _) = results.into_iter().partition(|it| it.failure.is_none());
        let mut delays = Vec::from_iter(placed.iter().flat_map(|it| it.delay).map(|it| it.seconds));
        delays.sort_unstable();
        let summary = Summary {
            placed: Count::of(&placed),
            left: Count::of(&left),
            median_delay_seconds: median(&delays),
            worst_delay_seconds: delays.last().copied(),
            elapsed_seconds: elapsed.as_secs_f64(),
            dry_run,
        };
        Report { placed, left, summary }
    }

    pub(super) fn parties_left(&self) -> u64 {
        self.summary.left.parties
    }

    pub(super) fn json(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Json<'a, R> {
            summary: &'a Summary,
            results: Vec<R>,
        }
        let results = self.placed.iter().chain(&self.left);
        let results = results.map(|it| reflected("ReaccommodateResponse.Result", it));
        output::to_json(&Json {
            summary: &self.summary,
            results: results.collect::<Result<_, _>>()?,
        })
    }

    /// The totals come last, where a long list cannot push them off the screen.
    pub(super) fn text(&self) -> Result<String> {
        let mut blocks = Vec::new();
        if !self.placed.is_empty() {
            blocks.push(moves(&self.placed)?.to_string());
        }
        if !self.left.is_empty() {
            blocks.push(left_over(&self.left)?.to_string());
        }
        blocks.push(self.summary.text());
        if self.summary.dry_run {
            blocks.push("This was a dry run: nothing has changed.".to_owned());
        }
        Ok(blocks.join("\n\n"))
    }
}

impl Summary {
    fn text(&self) -> String {
        if self.placed.parties + self.left.parties == 0 {
            return "Nobody needs another train.".to_owned();
        }
        let placed = if self.dry_run { "Would place" } else { "Placed" };
        let mut lines = vec![format!("{placed}: {}", self.placed.text())];
        if let (Some(median), Some(worst)) = (self.median_delay_seconds, self.worst_delay_seconds) {
            let [median, worst] = [median, worst].map(SignedDuration::from_secs).map(clock::hours);
            lines.push(format!("Delay: median {median}, worst {worst}"));
        }
        lines.push(format!("Left over: {}", self.left.text()));
        lines.push(format!("Time taken: {:.2} s", self.elapsed_seconds));
        lines.join("\n")
    }
}

impl Count {
    fn of<'a>(results: impl IntoIterator<Item = &'a PartyResult>) -> Count {
        let mut count = Count::default();
        for booking in results.into_iter().flat_map(|it| &it.booking) {
            count.parties += 1;
            count.passengers += booking::active_tickets(booking).count() as u64;
        }
        count
    }

    fn text(&self) -> String {
        let parties = counted(self.parties, "party", "parties");
        format!("{parties}, {}", counted(self.passengers, "passenger", "passengers"))
    }
}

fn median(sorted: &[i64]) -> Option<i64> {
    let lower = sorted.len().checked_sub(1)? / 2;
    Some(sorted[lower].midpoint(sorted[sorted.len() / 2]))
}

fn old_booking(result: &PartyResult) -> Result<&Booking> {
    result.booking.as_ref().context("a result has no booking")
}

/// A line for each old train, new run and class, by the new run's date.
fn moves(placed: &[PartyResult]) -> Result<Table> {
    let mut groups = BTreeMap::<[&str; 4], Vec<_>>::new();
    for result in placed {
        let offer = result.offer.as_ref().context("a party was placed on no train")?;
        let date = offer.ride.as_ref().map_or("", |ride| &ride.date);
        let key = [&old_booking(result)?.train, date, &offer.train, &result.seat_class];
        groups.entry(key).or_default().push(result);
    }
    let header = ["Old train", "New train", "Date", "Class", "Parties", "Passengers"];
    let mut table = Table::new(header).align_right(4..6);
    for ([old, date, new, class], results) in groups {
        let Count { parties, passengers } = Count::of(results);
        table.row([old, new, date, class, &parties.to_string(), &passengers.to_string()]);
    }
    Ok(table)
}

/// A line for each party, so that staff can look after them.
fn left_over(left: &[PartyResult]) -> Result<Table> {
    let header = ["Left over", "Reference", "Train", "From", "To", "Passengers", "Because"];
    let mut table = Table::new(header).align_right([5]);
    for result in left {
        let booking = old_booking(result)?;
        table.row([
            booking.id.as_str(),
            or_dash(&booking.reference),
            &booking.train,
            clock::call(&booking.origin)?.0,
            clock::call(&booking.destination)?.0,
            &Count::of([result]).passengers.to_string(),
            result.failure.as_ref().map_or("", |failure| &failure.message),
        ]);
    }
    Ok(table)
}
