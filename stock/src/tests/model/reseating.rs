//! Who may be moved when the model's plan changes.

use std::ops::Range;
use std::time::Duration;

use super::disruptions::is_cancelled;
use super::rules::stretch;
use super::{Booking, Model, Ticket};
use crate::BookingState::{Displaced, Held, Waitlisted};
use crate::tests::START;
use crate::{BookingNumber, Legs, Moved, Passenger, Place, Plan, RuleKind, Run, Seating, Time};

impl Model {
    /// Moves to `plan`, as `real` has, and says who was moved. Whoever can keep a place must; the
    /// others are reseated in order of rank, and displaced only if there is no room in their turn.
    pub(in crate::tests) fn adopt(&mut self, plan: Plan, real: &Run) -> Moved {
        let old = std::mem::replace(self, Model::new(plan));
        (self.now, self.refused_passengers) = (old.now, old.refused_passengers);
        (self.bookings, self.outcomes) = (old.bookings, old.outcomes);

        let (mut moved, mut homeless) = (Moved::default(), Vec::new());
        for number in 0..self.bookings.len() {
            let booking = &self.bookings[number];
            if !booking.is_open() || booking.is_detached {
                continue;
            }
            if booking.is_live()
                && (booking.has_arrived || arrival(&old.plan, booking.legs.end) <= self.now)
                && self.leave_arrived(number, &old.plan, real)
            {
                continue;
            }
            self.bookings[number].has_arrived = false;
            let booking = &self.bookings[number];
            match self.offered(&old.plan, &booking.legs) {
                Some(legs) => {
                    let closes = self.closes(&legs).max(self.now);
                    let booking = &mut self.bookings[number];
                    booking.legs = legs;
                    if booking.state == Waitlisted {
                        booking.expires = booking.expires.min(closes);
                    }
                    homeless.extend(self.keep_places(number, &old.plan, real));
                }
                None => self.displace(number, &mut moved),
            }
        }
        homeless.sort_by_key(|&(number, _)| (self.bookings[number].state == Held, number));
        for (number, tickets) in homeless {
            self.reseat(number, &tickets, real, &mut moved);
        }
        self.advance(self.now, real);
        self.serve_waiters(real);
        moved.reseated.sort();
        moved.displaced.sort();
        moved
    }

    /// The same stretch of the new route. The model's routes call at no station twice.
    fn renumber(&self, old: &Plan, legs: &Range<usize>) -> Option<Range<usize>> {
        let [from, to] = [legs.start, legs.end].map(|stop| [old.stops[stop].station.id.clone()]);
        Some(stretch(&self.plan, &from, &to)).filter(|legs| !legs.is_empty())
    }

    /// The same, if the train still makes that ride.
    fn offered(&self, old: &Plan, legs: &Range<usize>) -> Option<Range<usize>> {
        self.renumber(old, legs).filter(|legs| !is_cancelled(&self.plan, legs))
    }

    /// An ended ride keeps the places that the train still has. Returns false if it has lost one
    /// and has been delayed, so that it must be moved after all.
    fn leave_arrived(&mut self, number: usize, old: &Plan, real: &Run) -> bool {
        let (given, booking) = (real_booking(real, number), self.bookings[number].clone());
        let survives =
            |ticket: &Ticket| ticket.seatings.iter().all(|it| self.kept(it, ticket, old).is_some());
        let must_be_kept = booking.uncancelled().all(survives);
        assert!(!must_be_kept || !given.is_detached(), "need not be detached: {given:?}");
        let legs = self.offered(old, &booking.legs);
        let is_delayed = legs.is_some_and(|legs| arrival(&self.plan, legs.end) > self.now);
        let has_ended = given.former_stops.is_some() && given.state != Displaced;
        if is_delayed && !must_be_kept && !has_ended {
            return false;
        }

        self.bookings[number].has_arrived = true;
        self.bookings[number].is_detached = given.is_detached();
        if given.is_detached() {
            return true;
        }
        self.bookings[number].legs = self.renumber(old, &booking.legs).unwrap();
        for (ticket, given) in self.bookings[number].tickets.iter_mut().zip(&given.tickets) {
            ticket.seatings = given.seatings.to_vec();
        }
        assert_eq!(places(&booking), places(&self.bookings[number]));
        self.mark_all(number, true);
        true
    }

    /// The seating on the new plan, if its stops and its seat are still there.
    fn kept(&self, seating: &Seating, ticket: &Ticket, old: &Plan) -> Option<Seating> {
        let seat = &self.seats[self.find(seating.place.as_ref()?)?];
        let legs = self.renumber(old, &seating.legs.range())?;
        let is_coupled = legs.clone().all(|leg| seat.coupled.contains(&leg));
        let legs = Legs::between(legs.start, legs.end)?;
        (is_coupled && seat.view.class == ticket.passenger.class)
            .then(|| Seating { legs, ..seating.clone() })
    }

    /// Gives the booking's number and its tickets that have lost a seat or stand, if it has any.
    fn keep_places(
        &mut self,
        number: usize,
        old: &Plan,
        real: &Run,
    ) -> Option<(usize, Vec<usize>)> {
        let mut lost = Vec::new();
        let booking = self.bookings[number].clone();
        for (index, ticket) in booking.tickets.iter().enumerate() {
            if ticket.cancelled || !booking.is_live() {
                continue;
            }
            match ticket.seatings.iter().map(|it| self.kept(it, ticket, old)).collect() {
                Some(kept) => self.bookings[number].tickets[index].seatings = kept,
                None => lost.push(index),
            }
        }
        let given = real_booking(real, number);
        for index in (0..booking.tickets.len()).filter(|_| booking.is_live()) {
            let kept = &self.bookings[number].tickets[index].seatings;
            let is_moved =
                given.state != Displaced && given.tickets[index].seatings[..] != kept[..];
            // A party that must move anyway may yield a place to one that ranks above it.
            if !lost.is_empty()
                && !lost.contains(&index)
                && is_moved
                && is_anothers(real, number, kept)
            {
                lost.push(index);
            }
            // The seats of a party that leaves the train are there for the others.
            if !lost.contains(&index) && given.state != Displaced {
                self.mark(number, index, true);
            }
        }
        (!lost.is_empty()).then_some((number, lost))
    }

    fn reseat(&mut self, number: usize, lost: &[usize], real: &Run, moved: &mut Moved) {
        let (given, booking) = (real_booking(real, number), self.bookings[number].clone());
        if given.state == Displaced {
            assert!(!self.could_reseat(&booking, lost), "need not be displaced: {given:?}");
            return self.displace(number, moved);
        }
        for &index in lost {
            let seatings = given.tickets[index].seatings.to_vec();
            let ticket = Ticket { seatings, ..booking.tickets[index].clone() };
            self.check_seatings(&ticket, &booking);
            for seating in &ticket.seatings {
                let seat = self.seat_of(seating).map(|seat| &self.seats[seat]);
                let blocked = |seat| self.is_blocked(seat, &seating.legs.range(), &booking.legs);
                let was_theirs =
                    booking.tickets[index].seatings.iter().any(|it| it.place == seating.place);
                assert!(was_theirs || !seat.is_some_and(blocked), "reseated in a blocked place");
            }
            self.bookings[number].tickets[index] = ticket;
            self.mark(number, index, true);
        }
        // Changing seat at another stop, because the old one has gone, is no new seat.
        if places(&booking) != places(&self.bookings[number]) {
            moved.reseated.push(given.number);
        }
    }

    fn could_reseat(&self, booking: &Booking, lost: &[usize]) -> bool {
        let mut model = self.clone();
        model.bookings = vec![booking.clone()];
        // Rather than leave the train, a party takes places that are reserved for others.
        model.plan.rules.retain(|rule| !matches!(rule.kind, RuleKind::Reserve { .. }));
        for index in (0..booking.tickets.len()).filter(|index| !lost.contains(index)) {
            let ticket = &booking.tickets[index];
            let is_free = |it: &Seating| {
                self.seat_of(it).is_some_and(|seat| self.seats[seat].is_free(&it.legs.range()))
            };
            if !ticket.cancelled && !ticket.seatings.iter().all(is_free) {
                return false;
            }
            model.mark(0, index, true);
        }
        let party: Vec<&Passenger> =
            lost.iter().map(|&it| &booking.tickets[it].passenger).collect();
        model.has_room(&party, booking, booking.max_seat_changes, false)
    }

    fn displace(&mut self, number: usize, moved: &mut Moved) {
        self.bookings[number].state = Displaced;
        moved.displaced.push(BookingNumber(number as u32));
    }
}

/// Whether a booking other than `number` has one of these places.
fn is_anothers(real: &Run, number: usize, seatings: &[Seating]) -> bool {
    let others = real
        .bookings_from(BookingNumber(0))
        .filter(|it| it.state.is_live() && it.number.0 as usize != number);
    let mut taken =
        others.flat_map(|it| it.tickets).filter(|it| !it.cancelled).flat_map(|it| it.seatings);
    taken.any(|it| seatings.iter().any(|own| own.place == it.place && own.legs.overlaps(it.legs)))
}

fn places(booking: &Booking) -> Vec<Option<Place>> {
    booking.uncancelled().flat_map(|it| &it.seatings).map(|it| it.place.clone()).collect()
}

fn arrival(plan: &Plan, stop: usize) -> Time {
    START + Duration::from_secs(plan.stops[stop].expected_arrival_seconds().into())
}

fn real_booking(real: &Run, number: usize) -> crate::Booking {
    real.booking(BookingNumber(number as u32)).unwrap()
}
