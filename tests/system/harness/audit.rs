//! Checks the invariants on what a run holds at the end. It needs no search and no model, so it
//! can say plainly what is wrong.

use std::collections::{HashMap, HashSet};

use super::history::*;

/// Returns a line for each breach. `closing` was asked once the load had stopped and every brief
/// hold was due: the list of bookings, the count of each ride, and each booked order again.
pub(super) fn audit(history: &[Event], closing: &[Event]) -> Vec<String> {
    let listed = closing.iter().find_map(|event| match &event.answer {
        Answer::List(bookings) => Some(bookings),
        _ => None,
    });
    let Some(listed) = listed else { return vec!["its bookings could not be listed".into()] };
    let mut audit = Audit::default();
    listed.iter().for_each(|booking| audit.enter(booking));
    history.iter().for_each(|event| audit.compare(event));
    closing.iter().for_each(|event| audit.close(event));
    audit.breaches
}

#[derive(Default)]
struct Audit<'a> {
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
        for seat in booking.seats_taken() {
            if !booking.legs.clone().all(|leg| self.sold.insert((seat, leg))) {
                self.breaches.push(format!("seat {seat} is sold twice: {booking:?}"));
            }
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
        match &event.operation {
            Operation::Count(legs) => {
                let is_free =
                    |&seat: &Seat| legs.clone().all(|leg| !self.sold.contains(&(seat, leg)));
                let recount = (0..SEATS).filter(is_free).count();
                if event.answer != Answer::Count(recount) {
                    self.breaches.push(format!("a recount gives {recount}: {event}"));
                }
            }
            Operation::Book(order) => {
                let kept = self.bookings.get(&order.request).copied();
                if event.answer.booking() != kept {
                    self.breaches.push(format!("a retry has another outcome: {event}"));
                }
                if order.terms == Terms::BriefHold && kept.is_some_and(|it| it.state == State::Held)
                {
                    self.breaches.push(format!("a hold is stranded: {event}"));
                }
            }
            _ => {}
        }
    }
}
