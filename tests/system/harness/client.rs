//! Calls routers as a trading system must, sending each request until it has an answer, and
//! writes down what happened.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::calls::{Attempt, RunNumber};
use super::history::*;
use crate::support::Api;

/// Less than a failover takes, so that many outcomes are unknown. It doubles with each attempt,
/// so that a slow machine gets there too.
pub(super) const FIRST_TIMEOUT: Duration = Duration::from_millis(500);
pub(super) const LONGEST_TIMEOUT: Duration = Duration::from_secs(4);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// What the clients of one run share.
pub(super) struct Journal {
    pub(super) run: RunNumber,
    epoch: Instant,
    events: Mutex<Vec<Event>>,
    known: Mutex<Known>,
}

/// What the clients have learnt from their answers.
#[derive(Clone, Default)]
pub(super) struct Known {
    pub(super) booked: BTreeMap<RequestId, Booked>,
    /// Those that succeeded.
    pub(super) updates: BTreeMap<RequestId, Update>,
}

#[derive(Clone)]
pub(super) struct Booked {
    pub(super) order: Order,
    id: String,
    /// No answer has shown it off the waitlist.
    pub(super) may_be_waiting: bool,
}

impl Journal {
    pub(super) fn new(run: RunNumber, epoch: Instant) -> Journal {
        Journal { run, epoch, events: Mutex::default(), known: Mutex::default() }
    }

    pub(super) fn known(&self) -> Known {
        self.known.lock().unwrap().clone()
    }

    pub(super) fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap())
    }

    fn record(&self, event: Event) {
        let mut known = self.known.lock().unwrap();
        match (&event.operation, &event.answer) {
            (Operation::Book(order), Answer::Booking(booking)) => {
                let may_be_waiting = booking.state == State::Waitlisted;
                let booked =
                    Booked { order: order.clone(), id: booking.id.clone(), may_be_waiting };
                known.booked.insert(order.request, booked);
            }
            (_, Answer::Booking(booking)) => {
                if let Some(booked) = known.booked.get_mut(&booking.request) {
                    booked.may_be_waiting &= booking.state == State::Waitlisted;
                }
            }
            (Operation::Update(update), Answer::Moved(_)) => {
                known.updates.insert(update.request, update.clone());
            }
            _ => {}
        }
        self.events.lock().unwrap().push(event);
    }

    fn booking_id(&self, request: RequestId) -> String {
        self.known.lock().unwrap().booked[&request].id.clone()
    }
}

pub(super) struct Client<'a> {
    pub(super) number: u32,
    pub(super) routers: &'a [Api],
    pub(super) journal: &'a Journal,
}

impl Client<'_> {
    /// Goes round the routers, from the one at `first_router`, until everything has an answer.
    pub(super) async fn ask(&self, operations: Vec<Operation>, first_router: usize) {
        self.ask_allowing(Duration::ZERO, operations, first_router).await;
    }

    /// A stale count must be one that an exact call could have had, had it been sent that much earlier.
    pub(super) async fn ask_allowing(
        &self,
        staleness: Duration,
        mut operations: Vec<Operation>,
        first_router: usize,
    ) {
        let Journal { run, epoch, .. } = *self.journal;
        let booking_id = &|request| self.journal.booking_id(request);
        let sent = || epoch.elapsed().saturating_sub(staleness);
        let first_sent = sent();
        let (mut last_sent, mut timeout) = (first_sent, FIRST_TIMEOUT);
        for router in self.routers.iter().cycle().skip(first_router) {
            let uses_stream = (self.number as usize + run.0).is_multiple_of(2);
            let attempt = Attempt { router, run, timeout, uses_stream, staleness, booking_id };
            let answers = attempt.send(&operations).await;
            let (client, answered) = (self.number, epoch.elapsed());
            for (operation, answer) in std::mem::take(&mut operations).into_iter().zip(answers) {
                match answer {
                    Some(answer) => {
                        let event =
                            Event { client, operation, answer, first_sent, last_sent, answered };
                        self.journal.record(event);
                    }
                    None => operations.push(operation),
                }
            }
            if operations.is_empty() {
                return;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            (last_sent, timeout) = (sent(), LONGEST_TIMEOUT.min(timeout * 2));
        }
    }
}
