//! What clients asked of one run and what they were told, in the few terms that the checks need.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use super::setup::{Car, Change, RuleName};

pub(super) const LEGS: u8 = 4;
/// In the car that a run begins with.
pub(super) const SEATS: u8 = 20;

/// How long a hold lasts that is meant to run out.
pub(super) const BRIEF_HOLD: Duration = Duration::from_millis(400);
/// How far the nodes' clocks may stray from the history's.
pub(super) const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// A request id, which also stands for the booking that it made.
pub(super) type RequestId = u32;
/// A seat's position in its car, plus [`SEATS`] for each car ahead.
pub(super) type Seat = u8;
pub(super) type Legs = Range<u8>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Operation {
    Book(Order),
    Confirm(RequestId),
    /// `ticket` counts from 0, and `None` is all of them.
    Cancel {
        request: RequestId,
        ticket: Option<usize>,
        unless_confirmed: bool,
    },
    Get(RequestId),
    Count(Legs),
    List,
    Update(Update),
    Inspect,
}

impl Operation {
    pub(super) fn is_write(&self) -> bool {
        use Operation::*;
        matches!(self, Book(_) | Confirm(_) | Cancel { .. } | Update(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Order {
    pub(super) request: RequestId,
    pub(super) legs: Legs,
    pub(super) party: usize,
    pub(super) terms: Terms,
    /// Joins the waitlist if it must, for longer than the test.
    pub(super) waits: bool,
    /// Only for a party of one.
    pub(super) seat_changes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Terms {
    Sale,
    /// Outlasts the test.
    Hold,
    BriefHold,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Update {
    pub(super) request: RequestId,
    pub(super) changes: Vec<Change>,
    pub(super) allow_displacement: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Booking(Booking),
    /// With the API's reason.
    Refused(String),
    Count(usize),
    /// Oldest first.
    List(Vec<Booking>),
    Moved(Moved),
    Overview(Overview),
}

impl Answer {
    pub(super) fn booking(&self) -> Option<&Booking> {
        match self {
            Answer::Booking(booking) => Some(booking),
            _ => None,
        }
    }
}

/// The part of an update's answer that is the same on a retry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Moved {
    /// With the passenger's seat on each leg.
    pub(super) reseated: BTreeMap<RequestId, Vec<Seat>>,
    pub(super) displaced: BTreeSet<RequestId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Overview {
    pub(super) cars: Vec<Car>,
    /// With how much of a quota is used.
    pub(super) rules: BTreeMap<RuleName, usize>,
    pub(super) suspended: bool,
    pub(super) waiters: usize,
    /// On each leg.
    pub(super) taken: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Booking {
    pub(super) request: RequestId,
    pub(super) id: String,
    pub(super) state: State,
    pub(super) version: u64,
    pub(super) legs: Legs,
    pub(super) tickets: Vec<Ticket>,
}

impl Booking {
    pub(super) fn is_live(&self) -> bool {
        matches!(self.state, State::Held | State::Confirmed)
    }

    /// How many of its tickets are not cancelled.
    pub(super) fn party(&self) -> usize {
        self.tickets.iter().filter(|ticket| !ticket.cancelled).count()
    }

    /// Each seat and leg that it keeps from others.
    pub(super) fn seats_taken(&self) -> impl Iterator<Item = (Seat, u8)> {
        let live = self.tickets.iter().filter(|ticket| self.is_live() && !ticket.cancelled);
        live.flat_map(|ticket| ticket.seats.iter().copied().zip(self.legs.clone()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Waitlisted,
    Held,
    Confirmed,
    Cancelled,
    Expired,
    Displaced,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Ticket {
    /// One for each leg of the ride, or none if it was never seated.
    pub(super) seats: Vec<Seat>,
    pub(super) cancelled: bool,
}

/// One request, sent until it had an answer. Times count from the start of the load.
#[derive(Clone, Debug)]
pub(super) struct Event {
    pub(super) client: u32,
    pub(super) operation: Operation,
    pub(super) answer: Answer,
    pub(super) first_sent: Duration,
    /// Later than `first_sent` if the outcome of earlier attempts is unknown.
    pub(super) last_sent: Duration,
    pub(super) answered: Duration,
}

impl Event {
    pub(super) fn was_retried(&self) -> bool {
        self.last_sent > self.first_sent
    }
}

pub(super) fn closing_list(events: &[Event]) -> Option<&[Booking]> {
    events.iter().find_map(|event| match &event.answer {
        Answer::List(bookings) => Some(&bookings[..]),
        _ => None,
    })
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Event { client, operation, answer, .. } = self;
        for time in [self.first_sent, self.last_sent, self.answered] {
            write!(f, "{:.4} ", time.as_secs_f64())?;
        }
        write!(f, "client {client}: {operation:?} -> {answer:?}")
    }
}
