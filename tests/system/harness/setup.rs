//! What operations staff decide about a run: its cars, its rules and whether it sells.

use std::collections::BTreeMap;
use std::ops::Range;

use super::history::{Booking, LEGS, Legs, SEATS, Seat};

/// A car's position in the train, from 0. A run begins with the first alone.
pub(super) type Car = u8;
pub(super) type RuleName = u8;

/// The seats in each car but the first.
const EXTRA_SEATS: u8 = 2;

fn seats_in(car: Car) -> Range<Seat> {
    car * SEATS..car * SEATS + if car == 0 { SEATS } else { EXTRA_SEATS }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    /// Coupled on these legs.
    AddCar(Car, Legs),
    RemoveCar(Car),
    PutRule(RuleName, Rule),
    DeleteRule(RuleName),
    Suspend,
    Resume,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Quota { rides: Rides, max: usize },
    Reserve { seats: Range<Seat>, rides: Rides },
    Block { seats: Range<Seat>, legs: Legs },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rides {
    From(u8),
    /// To this stop or beyond.
    Reaching(u8),
}

impl Rides {
    pub(super) fn include(self, ride: &Legs) -> bool {
        match self {
            Rides::From(stop) => ride.start == stop,
            Rides::Reaching(stop) => ride.end >= stop,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Setup {
    pub(super) cars: BTreeMap<Car, Legs>,
    pub(super) rules: BTreeMap<RuleName, Rule>,
    pub(super) suspended: bool,
}

impl Default for Setup {
    fn default() -> Setup {
        Setup { cars: [(0, 0..LEGS)].into(), rules: BTreeMap::new(), suspended: false }
    }
}

impl Setup {
    pub(super) fn after<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Setup {
        let mut setup = self.clone();
        for change in changes {
            match change.clone() {
                Change::AddCar(car, legs) => drop(setup.cars.insert(car, legs)),
                Change::RemoveCar(car) => drop(setup.cars.remove(&car)),
                Change::PutRule(name, rule) => drop(setup.rules.insert(name, rule)),
                Change::DeleteRule(name) => drop(setup.rules.remove(&name)),
                Change::Suspend => setup.suspended = true,
                Change::Resume => setup.suspended = false,
            }
        }
        setup
    }

    pub(super) fn seats(&self) -> impl Iterator<Item = Seat> {
        self.cars.keys().copied().flat_map(seats_in)
    }

    pub(super) fn seats_all_of(&self, booking: &Booking) -> bool {
        booking.seats_taken().all(|(seat, leg)| self.has(seat, leg))
    }

    fn has(&self, seat: Seat, leg: u8) -> bool {
        let car = seat / SEATS;
        seats_in(car).contains(&seat) && self.cars.get(&car).is_some_and(|on| on.contains(&leg))
    }

    /// Whether a seat, if it is free, may be sold on one leg of a ride.
    pub(super) fn offers(&self, seat: Seat, leg: u8, ride: &Legs) -> bool {
        let withholds = |rule: &Rule| match rule {
            Rule::Quota { .. } => false,
            Rule::Reserve { seats, rides } => seats.contains(&seat) && !rides.include(ride),
            Rule::Block { seats, legs } => seats.contains(&seat) && legs.contains(&leg),
        };
        self.has(seat, leg) && !self.rules.values().any(withholds)
    }
}
