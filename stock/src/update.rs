//! What operators and new timetables ask of a run, and what it answers and remembers.

mod disruption;
mod draft;
mod merge;
mod uncoupled;

use std::sync::Arc;

use crate::{Allotment, BookingNumber, Car, Consist, Name, Reason, Refusal, Rule, RunState};
pub use draft::changed_plan;
pub(crate) use merge::merged_plan;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// At the back of the train.
    AddCar(Car),
    /// By its label.
    RemoveCar(Name),
    ReplaceConsist(Arc<Consist>),
    /// Replaces the rule of the same name.
    PutRule(Rule),
    /// The same, once its places have been chosen.
    Allot(Allotment),
    DeleteRule(Name),
    SetState(RunState),
    /// From the first call at a station, or else from the first stop, to the end of the route.
    Delay {
        origin: Option<Name>,
        seconds: u32,
    },
    /// Every call at a station.
    SkipStop(Name),
    CancelBetween(StationPair),
    /// Undoes the last two on a part of the route.
    Reinstate(StationPair),
}

impl Change {
    pub fn is_disruption(&self) -> bool {
        use Change::{CancelBetween, Delay, Reinstate, SkipStop};
        matches!(self, Delay { .. } | SkipStop(_) | CancelBetween(_) | Reinstate(_))
    }
}

/// Two station ids. `None` is that end of the route.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StationPair {
    pub origin: Option<Name>,
    pub destination: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    /// Unique within the run, among bookings' request ids too.
    pub id: Name,
    /// A hash of the caller's fields, which tells a retry from a reused id.
    pub fingerprint: u64,
    /// Applied in order. Passengers move once, after the last.
    pub changes: Vec<Change>,
    pub allow_displacement: bool,
    pub expected_revision: Option<u64>,
}

/// The bookings that lost a place, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    pub reseated: Vec<BookingNumber>,
    /// Waiters too.
    pub displaced: Vec<BookingNumber>,
}

/// Why an update or a new timetable changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub reason: Reason,
    /// For people.
    pub message: String,
    /// The position of the change at fault.
    pub change: Option<usize>,
}

impl Rejection {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Rejection {
        Rejection { reason, message: message.into(), change: None }
    }

    /// As much of it as a run remembers.
    pub(crate) fn refusal(&self) -> Refusal {
        self.reason.at(self.change.unwrap_or(usize::MAX))
    }

    pub(crate) fn over_limit(whole: &str, limit: usize, parts: &str) -> Rejection {
        Rejection::new(Reason::LimitExceeded, format!("{whole} may have at most {limit} {parts}"))
    }
}

/// An update that was applied, kept for its retries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastUpdate {
    pub id: Name,
    pub fingerprint: u64,
    pub moved: Moved,
}
