//! What is left for sale, worked out seat by seat from a setup and a list of bookings.

use super::history::*;
use super::setup::{Rides, Rule, Setup};

pub(super) struct Vacancy<'a> {
    setup: &'a Setup,
    bookings: Vec<&'a Booking>,
    /// For each leg, a bit for each seat.
    taken: [u128; LEGS as usize],
}

impl<'a> Vacancy<'a> {
    pub(super) fn of(setup: &'a Setup, bookings: impl Iterator<Item = &'a Booking>) -> Vacancy<'a> {
        let bookings: Vec<_> = bookings.collect();
        let mut taken = [0; LEGS as usize];
        for (seat, leg) in bookings.iter().flat_map(|booking| booking.seats_taken()) {
            taken[usize::from(leg)] |= 1 << seat;
        }
        Vacancy { setup, bookings, taken }
    }

    pub(super) fn count(&self, ride: &Legs) -> usize {
        if self.setup.suspended { 0 } else { self.through_seats(ride).min(self.quota_left(ride)) }
    }

    pub(super) fn through_seats(&self, ride: &Legs) -> usize {
        self.setup.seats().filter(|&seat| self.reach(seat, ride.start, ride) == ride.end).count()
    }

    /// Each reason for which an order of `party` passengers may be refused. None if it fits.
    pub(super) fn obstacles(&self, order: &Order, party: usize) -> Vec<&'static str> {
        if self.setup.suspended {
            return vec!["SALE_SUSPENDED"];
        }
        let ride = &order.legs;
        let may_change = self.fewest_changes(ride).is_some_and(|it| it <= order.seat_changes);
        let is_seated = party <= self.through_seats(ride) || (party == 1 && may_change);
        let has_room =
            |leg| self.setup.seats().filter(|&seat| self.is_free(seat, leg, ride)).count() >= party;
        let seats = if ride.clone().all(has_room) { "NO_THROUGH_SEAT" } else { "SOLD_OUT" };
        let quota = (party > self.quota_left(ride)).then_some("QUOTA_REACHED");
        (!is_seated).then_some(seats).into_iter().chain(quota).collect()
    }

    /// Takes a seat on each leg of a ride. `None` unless they are free, with the fewest changes.
    pub(super) fn take(&mut self, seats: &[Seat], ride: &Legs) -> Option<()> {
        let changes = seats.windows(2).filter(|pair| pair[0] != pair[1]).count();
        (seats.len() == ride.len() && changes == self.fewest_changes(ride)?).then_some(())?;
        for (&seat, leg) in seats.iter().zip(ride.clone()) {
            self.is_free(seat, leg, ride).then(|| self.taken[usize::from(leg)] |= 1 << seat)?;
        }
        Some(())
    }

    pub(super) fn overview(&self) -> Overview {
        let used = |rule: &Rule| match *rule {
            Rule::Quota { rides, .. } => self.sold_to(rides),
            _ => 0,
        };
        Overview {
            cars: self.setup.cars.keys().copied().collect(),
            rules: self.setup.rules.iter().map(|(&name, rule)| (name, used(rule))).collect(),
            suspended: self.setup.suspended,
            waiters: self.bookings.iter().filter(|it| it.state == State::Waitlisted).count(),
            taken: self.taken.map(u128::count_ones).into(),
        }
    }

    fn is_free(&self, seat: Seat, leg: u8, ride: &Legs) -> bool {
        self.setup.offers(seat, leg, ride) && self.taken[usize::from(leg)] & 1 << seat == 0
    }

    /// The furthest stop of a ride to which a seat is free from `stop`.
    fn reach(&self, seat: Seat, stop: u8, ride: &Legs) -> u8 {
        (stop..ride.end).find(|&leg| !self.is_free(seat, leg, ride)).unwrap_or(ride.end)
    }

    fn fewest_changes(&self, ride: &Legs) -> Option<usize> {
        let mut stop = ride.start;
        (0..ride.len()).find(|_| {
            stop = self.setup.seats().map(|seat| self.reach(seat, stop, ride)).fold(stop, u8::max);
            stop == ride.end
        })
    }

    fn quota_left(&self, ride: &Legs) -> usize {
        let left = self.setup.rules.values().filter_map(|rule| match *rule {
            Rule::Quota { rides, max } if rides.include(ride) => {
                Some(max.saturating_sub(self.sold_to(rides)))
            }
            _ => None,
        });
        left.min().unwrap_or(usize::MAX)
    }

    fn sold_to(&self, rides: Rides) -> usize {
        let matching = self.bookings.iter().filter(|it| it.is_live() && rides.include(&it.legs));
        matching.map(|booking| booking.party()).sum()
    }
}
