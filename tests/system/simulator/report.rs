//! What one seed reached, or many together.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use railstock_net::CRASH_POINTS;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const PREFIX: &str = "report: ";

/// What the clients should all meet, given enough seeds.
const OUTCOMES: [&str; 26] = [
    "BATCH_CUT",
    "BOOKING_STATE_CANCELLED",
    "BOOKING_STATE_CONFIRMED",
    "BOOKING_STATE_DISPLACED",
    "BOOKING_STATE_EXPIRED",
    "BOOKING_STATE_HELD",
    "BOOKING_STATE_REPLACED",
    "BOOKING_STATE_WAITLISTED",
    "COUNT_COMPARED",
    "DELETED",
    "HOLD_EXPIRED",
    "NO_SUCH_RIDE",
    "NO_THROUGH_SEAT",
    "PASSENGER_CONFLICT",
    "PERMISSION_DENIED",
    "QUOTA_REACHED",
    "REQUEST_ID_REUSED",
    "SALE_CLOSED",
    "SALE_SUSPENDED",
    "SOLD_OUT",
    "TOO_MANY_HOLDS",
    "TRAIN_CANCELLED",
    "UNKNOWN_BOOKING",
    "UNKNOWN_TRAIN",
    "WOULD_DISPLACE",
    "WRONG_STATE",
];

/// What shows that the commuters have reached each feature.
pub(super) const COMMUTERS_OUTCOMES: [&str; 16] = [
    "CONNECTION_HELD",
    "CONNECTION_MISSED",
    "COUNTED_WHILE_GATHERING",
    "DAY_ENDED",
    "DELAY_OUTLASTED_IMPORT",
    "JOURNEY_CHANGED",
    "PASSENGER_CONFLICT",
    "PASSENGER_FOUND",
    "REACCOMMODATED",
    "REACCOMMODATION_CUT",
    "RENAMED",
    "RESEATED",
    "RUN_RECOUNTED",
    "TICKET_REPLACED",
    "TOO_MANY_HOLDS",
    "WAIT_SERVED",
];

/// The kinds of rescue.
pub(super) const RESCUE_OUTCOMES: [&str; 7] = [
    "FIRST_SHARD_RESCUED",
    "OTHER_SHARD_RESCUED",
    "RESCUED_FROM_BACKUP",
    "RESCUED_FROM_SURVIVOR",
    "RESCUED_IN_A_MOVE",
    "REPLAYED",
    "UNSETTLED_LISTED",
];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Report {
    /// A hash of every write to every disk, with its time.
    pub(super) trace: u64,
    pub(super) seeds: usize,
    pub(super) operations: usize,
    pub(super) simulated_seconds: u64,
    pub(super) faults: BTreeMap<String, usize>,
    /// How often a host died at each crash point.
    pub(super) crashes: BTreeMap<String, usize>,
    /// How often a call had each answer, or showed a booking in each state.
    pub(super) outcomes: BTreeMap<String, usize>,
}

thread_local! {
    /// The report of the seed that this thread runs.
    pub(super) static REPORT: RefCell<Report> = RefCell::default();
}

/// Makes the trace depend on these bytes.
pub(super) fn trace(bytes: &[u8]) {
    REPORT.with_borrow_mut(|report| report.trace = xxh3_64_with_seed(bytes, report.trace));
}

pub(super) fn note_outcome(outcome: &str) {
    REPORT.with_borrow_mut(|report| count(&mut report.outcomes, outcome, 1));
}

/// Counts an operation whose answer is checked.
pub(super) fn note_operation(outcome: &str) {
    note_outcome(outcome);
    REPORT.with_borrow_mut(|report| report.operations += 1);
}

pub(super) fn count(tally: &mut BTreeMap<String, usize>, name: impl ToString, more: usize) {
    *tally.entry(name.to_string()).or_default() += more;
}

impl Report {
    pub(super) fn faults(&self) -> usize {
        self.faults.values().sum()
    }

    pub(super) fn add(&mut self, other: Report) {
        self.seeds += other.seeds;
        self.operations += other.operations;
        self.simulated_seconds += other.simulated_seconds;
        other.faults.into_iter().for_each(|(name, more)| count(&mut self.faults, name, more));
        other.crashes.into_iter().for_each(|(name, more)| count(&mut self.crashes, name, more));
        other.outcomes.into_iter().for_each(|(name, more)| count(&mut self.outcomes, name, more));
    }

    pub(super) fn print(&self) {
        println!("{PREFIX}{}", serde_json::to_string(self).unwrap());
    }

    pub(super) fn find_in(output: &str) -> Option<Report> {
        output.lines().find_map(|line| serde_json::from_str(line.strip_prefix(PREFIX)?).ok())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { seeds, operations, simulated_seconds, faults, crashes, outcomes, .. } = self;
        writeln!(
            f,
            "{seeds} seeds, {simulated_seconds} simulated seconds, {operations} operations"
        )?;
        writeln!(f, "{} faults: {faults:?}", self.faults())?;
        writeln!(f, "deaths at crash points: {crashes:?}")?;
        let missed = CRASH_POINTS.iter().filter(|name| !crashes.contains_key(**name));
        writeln!(f, "no host died at: {:?}", Vec::from_iter(missed))?;
        writeln!(f, "outcomes: {outcomes:?}")?;
        let wanted = OUTCOMES.iter().chain(&COMMUTERS_OUTCOMES).chain(&RESCUE_OUTCOMES);
        let missed = BTreeSet::from_iter(wanted.filter(|name| !outcomes.contains_key(**name)));
        write!(f, "no client met: {missed:?}")
    }
}
