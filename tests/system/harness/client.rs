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
const FIRST_TIMEOUT: Duration = Duration::from_millis(500);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(4);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// What the clients of one run share.
pub(super) struct Journal {
    pub(super) run: RunNumber,
    epoch: Instant,
    events: Mutex<Vec<Event>>,
    /// Each order that was given a booking, with its id.
    booked: Mutex<BTreeMap<RequestId, (Order, String)>>,
}

impl Journal {
    pub(super) fn new(run: RunNumber, epoch: Instant) -> Journal {
        Journal { run, epoch, events: Mutex::default(), booked: Mutex::default() }
    }

    /// Oldest first.
    pub(super) fn booked_orders(&self) -> Vec<Order> {
        self.booked.lock().unwrap().values().map(|(order, _)| order.clone()).collect()
    }

    pub(super) fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock().unwrap())
    }

    fn record(&self, event: Event) {
        if let (Operation::Book(order), Some(booking)) = (&event.operation, event.answer.booking())
        {
            self.booked.lock().unwrap().insert(order.request, (order.clone(), booking.id.clone()));
        }
        self.events.lock().unwrap().push(event);
    }

    fn booking_id(&self, request: RequestId) -> String {
        self.booked.lock().unwrap()[&request].1.clone()
    }
}

pub(super) struct Client<'a> {
    pub(super) number: u32,
    pub(super) routers: &'a [Api],
    pub(super) journal: &'a Journal,
}

impl Client<'_> {
    /// Goes round the routers, from the one at `first_router`, until everything has an answer.
    pub(super) async fn ask(&self, mut operations: Vec<Operation>, first_router: usize) {
        let Journal { run, epoch, .. } = *self.journal;
        let booking_id = &|request| self.journal.booking_id(request);
        let first_sent = epoch.elapsed();
        let (mut last_sent, mut timeout) = (first_sent, FIRST_TIMEOUT);
        for router in self.routers.iter().cycle().skip(first_router) {
            let answers = Attempt { router, run, timeout, booking_id }.send(&operations).await;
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
            (last_sent, timeout) = (epoch.elapsed(), LONGEST_TIMEOUT.min(timeout * 2));
        }
    }
}
