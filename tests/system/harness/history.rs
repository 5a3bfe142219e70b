//! What clients asked of one run and what they were told, in the few terms that the checks need.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

pub(super) const LEGS: u8 = 4;
pub(super) const SEATS: u8 = 20;

/// How long a hold lasts that is meant to run out.
pub(super) const BRIEF_HOLD: Duration = Duration::from_millis(400);
/// How far the nodes' clocks may stray from the history's.
pub(super) const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// A request id, which also stands for the booking that it made.
pub(super) type RequestId = u32;
/// A seat's position in the car.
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
}

impl Operation {
    pub(super) fn is_write(&self) -> bool {
        !matches!(self, Operation::Get(_) | Operation::Count(_) | Operation::List)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Order {
    pub(super) request: RequestId,
    pub(super) legs: Legs,
    pub(super) party: usize,
    pub(super) terms: Terms,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Terms {
    Sale,
    /// Outlasts the test.
    Hold,
    BriefHold,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Booking(Booking),
    /// With the API's reason.
    Refused(String),
    Count(usize),
    /// In order of request id.
    List(Vec<Booking>),
}

impl Answer {
    pub(super) fn booking(&self) -> Option<&Booking> {
        match self {
            Answer::Booking(booking) => Some(booking),
            _ => None,
        }
    }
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
    /// The seats that it keeps from others.
    pub(super) fn seats_taken(&self) -> impl Iterator<Item = Seat> {
        let is_live = matches!(self.state, State::Held | State::Confirmed);
        self.tickets.iter().filter(move |it| is_live && !it.cancelled).map(|it| it.seat)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Held,
    Confirmed,
    Cancelled,
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    pub(super) seat: Seat,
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

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Event { client, operation, answer, .. } = self;
        for time in [self.first_sent, self.last_sent, self.answered] {
            write!(f, "{:.4} ", time.as_secs_f64())?;
        }
        write!(f, "client {client}: {operation:?} -> {answer:?}")
    }
}
