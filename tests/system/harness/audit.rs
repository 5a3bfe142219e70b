//! Checks the invariants on what a run holds at the end. It needs no search, so it can say plainly
//! what is wrong.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::history::*;
use super::setup::Setup;
use super::vacancy::Vacancy;

/// Returns a line for each breach. `closing` was asked once the load had stopped and every brief
/// hold was due: the list of bookings, each order and update that succeeded again, the count of
/// each ride, and the overview.
pub(super) fn audit(history: &[Event], closing: &[Event]) -> Vec<String> {
    let Some(listed) = closing_list(closing) else {
        return vec!["its bookings could not be listed".into()];
    };
    let updates: BTreeMap<_, _> = history
        .iter()
        .filter_map(|event| match (&event.operation, &event.answer) {
            (Operation::Update(it), Answer::Moved(moved)) => Some((it.request, (it, moved))),
            _ => None,
        })
        .collect();
    // The operator makes one update at a time, so their ids give their order.
    let setup = Setup::default().after(updates.values().flat_map(|(update, _)| &update.changes));
    let mut audit = Audit {
        vacancy: Vacancy::of(&setup, listed.iter()),
        setup: &setup,
        updates,
        bookings: HashMap::new(),
        sold: HashSet::new(),
        breaches: Vec::new(),
    };
    listed.iter().for_each(|booking| audit.enter(booking));
    history.iter().for_each(|event| audit.compare(event));
    closing.iter().for_each(|event| audit.close(event));
    audit.breaches
}

struct Audit<'a> {
    setup: &'a Setup,
    vacancy: Vacancy<'a>,
    updates: BTreeMap<RequestId, (&'a Update, &'a Moved)>,
    bookings: HashMap<RequestId, &'a Booking>,
    /// A seat and a leg.
    sold: HashSet<(Seat, u8)>,
    breaches: Vec<String>,
}

impl<'a> Audit<'a> {
    fn enter(&mut self, booking: &'a Booking) {
        if self.bookings.insert(booking.request, booking).is_some() {
            self.breaches.push(format!("a request booked twice: {booking:?}"));
        }
        if let Some((seat, _)) = booking.seats_taken().find(|&taken| !self.sold.insert(taken)) {
            self.breaches.push(format!("seat {seat} is sold twice: {booking:?}"));
        }
        if !self.setup.seats_all_of(booking) {
            self.breaches.push(format!("a seat is not on the train: {booking:?}"));
        }
        let is_named = |(_, moved): &(&Update, &Moved)| moved.displaced.contains(&booking.request);
        if (booking.state == State::Displaced) != self.updates.values().any(is_named) {
            self.breaches.push(format!("the updates name others as displaced: {booking:?}"));
        }
    }

    /// What a client was told still stands, or has been changed since.
    fn compare(&mut self, event: &Event) {
        match (&event.operation, &event.answer) {
            (_, Answer::Booking(told)) => match self.bookings.get(&told.request) {
                Some(&kept)
                    if kept == told || (kept.id == told.id && kept.version > told.version) => {}
                kept => self.breaches.push(format!("a write is lost: {event}; now {kept:?}")),
            },
            (Operation::Book(order), _) if self.bookings.contains_key(&order.request) => {
                self.breaches.push(format!("a refused request has a booking: {event}"));
            }
            _ => {}
        }
    }

    fn close(&mut self, event: &Event) {
        let due = match &event.operation {
            Operation::Count(legs) => Answer::Count(self.vacancy.count(legs)),
            Operation::Inspect => Answer::Overview(self.vacancy.overview()),
            Operation::Book(order) => return self.close_order(order, event),
            Operation::Update(update) => {
                let first = self.updates.get(&update.request).map(|&(_, moved)| moved.clone());
                if first.map(Answer::Moved).as_ref() != Some(&event.answer) {
                    self.breaches.push(format!("a retry has another outcome: {event}"));
                }
                return;
            }
            _ => return,
        };
        if event.answer != due {
            self.breaches.push(format!("a recount gives {due:?}: {event}"));
        }
    }

    fn close_order(&mut self, order: &Order, event: &Event) {
        let kept = self.bookings.get(&order.request).copied();
        if event.answer.booking() != kept {
            self.breaches.push(format!("a retry has another outcome: {event}"));
        }
        match kept.map(|booking| (booking.state, booking.party())) {
            Some((State::Held, _)) if order.terms == Terms::BriefHold => {
                self.breaches.push(format!("a hold is stranded: {event}"));
            }
            Some((State::Waitlisted, party)) if self.vacancy.obstacles(order, party).is_empty() => {
                self.breaches.push(format!("a waiter fits and is not served: {event}"));
            }
            _ => {}
        }
    }
}
