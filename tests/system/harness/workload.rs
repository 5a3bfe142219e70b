//! What a client does next. Orders outweigh refunds, so a run sells out, and then lives on what
//! is given back.

use std::sync::atomic::{AtomicU32, Ordering};

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::calls::RunNumber;
use super::client::Known;
use super::history::*;
use super::operator;
use super::setup::Setup;

/// Clients pick among this many of the latest bookings, so that they often pick the same one.
const RECENT: usize = 10;

/// What happens on a run. Cars are removed only where nobody waits, so that the closing list shows
/// the seats that each waiter was given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Profile {
    /// Sales alone.
    Plain,
    /// A second car comes and goes. Everybody travels alone, and most go far, to fill the train.
    Cars,
    /// Rules come and go, cars are added, and orders may wait or change seats.
    Rules,
}

impl Profile {
    pub(super) fn of(run: RunNumber) -> Profile {
        [Profile::Plain, Profile::Cars, Profile::Rules][run.0 % 3]
    }
}

pub(super) enum Deed {
    /// One call.
    Send(Vec<Operation>),
    /// The same call through two routers at once.
    SendTwice(Operation),
}

pub(super) struct Workload<'a> {
    pub(super) random: StdRng,
    pub(super) brief_holds: bool,
    pub(super) profile: Profile,
    pub(super) is_operator: bool,
    /// Shared by the clients of a run.
    pub(super) next_request: &'a AtomicU32,
}

impl Workload<'_> {
    pub(super) fn next(&mut self, known: &Known) -> Deed {
        if self.is_operator && self.profile != Profile::Plain && self.random.random_bool(0.3) {
            return self.operate(known);
        }
        let booked: Vec<_> = known.booked.values().collect();
        let recent = booked[booked.len().saturating_sub(RECENT)..].choose(&mut self.random);
        let (Some(recent), Some(any)) = (recent, booked.choose(&mut self.random)) else {
            return Deed::Send(vec![self.order()]);
        };
        let operation = match self.random.random_range(0..100) {
            0..18 => self.order(),
            18..26 => return Deed::Send(vec![self.order(), self.order(), self.order()]),
            26..31 => return Deed::SendTwice(self.order()),
            31..36 => Operation::Book(any.order.clone()),
            // A late duplicate of a refused confirm would work once the waiter was served.
            36..48 if recent.may_be_waiting => Operation::Get(recent.order.request),
            36..48 => Operation::Confirm(recent.order.request),
            48..63 => self.cancellation(&recent.order),
            63..73 => self.cancellation(&any.order),
            73..83 => Operation::Get(recent.order.request),
            83..86 => Operation::Inspect,
            _ => Operation::Count(any_legs(&mut self.random)),
        };
        Deed::Send(vec![operation])
    }

    fn operate(&mut self, known: &Known) -> Deed {
        let old = known.updates.values().choose(&mut self.random);
        if let Some(old) = old.filter(|_| self.random.random_bool(0.15)) {
            return Deed::Send(vec![Operation::Update(old.clone())]);
        }
        let setup = Setup::default().after(known.updates.values().flat_map(|it| &it.changes));
        let update = Operation::Update(Update {
            request: self.next_request.fetch_add(1, Ordering::Relaxed),
            changes: operator::changes(self.profile, &setup, &mut self.random),
            allow_displacement: self.random.random_bool(0.4),
        });
        if self.random.random_bool(0.2) {
            Deed::SendTwice(update)
        } else {
            Deed::Send(vec![update])
        }
    }

    fn order(&mut self) -> Operation {
        let is_flexible = self.profile == Profile::Rules;
        let (party, legs) = match self.profile {
            Profile::Cars if self.random.random_bool(0.5) => (1, 0..LEGS),
            Profile::Cars => (1, any_legs(&mut self.random)),
            _ => (*[1, 1, 1, 2, 3].choose(&mut self.random).unwrap(), any_legs(&mut self.random)),
        };
        let waits = is_flexible && self.random.random_bool(0.25);
        Operation::Book(Order {
            request: self.next_request.fetch_add(1, Ordering::Relaxed),
            legs,
            party,
            terms: match self.random.random_range(0..10) {
                // Nobody is told when a waiter's hold begins, and so when it should end.
                0 if self.brief_holds && !waits => Terms::BriefHold,
                0..6 => Terms::Hold,
                _ => Terms::Sale,
            },
            waits,
            seat_changes: if is_flexible && party == 1 {
                self.random.random_range(0..3)
            } else {
                0
            },
        })
    }

    fn cancellation(&mut self, order: &Order) -> Operation {
        let ticket = self.random.random_range(0..order.party);
        Operation::Cancel {
            request: order.request,
            ticket: self.random.random_bool(0.3).then_some(ticket),
            unless_confirmed: self.random.random_bool(0.2),
        }
    }
}

pub(super) fn any_legs(random: &mut StdRng) -> Legs {
    let first = random.random_range(0..LEGS);
    first..random.random_range(first + 1..=LEGS)
}
