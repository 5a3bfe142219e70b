//! The model's seats, and what it counts from them.

use std::cmp::min;
use std::ops::Range;
use std::sync::Arc;

use super::rules::stretch;
use super::{Model, Ticket, Who};
use crate::internals::hourly_plan;
use crate::tests::{START, ride};
use crate::{
    Car, Consist, LegLoad, Name, Passenger, Place, Plan, STANDING, SaleState, SeatView, Seating,
    Stock,
};

#[derive(Clone)]
pub(in crate::tests) struct Seat {
    pub(in crate::tests) view: SeatView,
    /// Its car's position in the train.
    pub(super) car: usize,
    pub(super) coupled: Range<usize>,
    /// Also set where the car is not coupled.
    pub(super) sold: Vec<bool>,
}

impl Seat {
    pub(super) fn is_free(&self, legs: &Range<usize>) -> bool {
        !self.sold[legs.clone()].contains(&true)
    }

    pub(super) fn meets(&self, wish: &Name) -> bool {
        let letter = self.view.place.seat.trim_start_matches(char::is_numeric);
        letter == wish || self.view.features.contains(wish)
    }

    /// Less is better.
    pub(super) fn fit(&self, legs: &Range<usize>) -> (usize, bool, usize) {
        let before = self.sold[..legs.start].iter().rev().take_while(|sold| !**sold).count();
        let after = self.sold[legs.end..].iter().take_while(|sold| !**sold).count();
        min((before, false, after), (after, true, before))
    }

    pub(super) fn row(&self) -> usize {
        self.view.place.seat.trim_end_matches(|it: char| !it.is_numeric()).parse().unwrap()
    }
}

/// Only the labels and features of seats come from the real stock.
pub(super) fn views(cars: &[Car]) -> Vec<SeatView> {
    let all_the_way = |car: &Car| Car { origin: None, destination: None, ..car.clone() };
    let consist = Consist::new(cars.iter().map(all_the_way).collect(), 1).unwrap();
    let empty = Stock::new(Arc::new(hourly_plan(2, consist)), START);
    empty.seat_map(ride(0, 1), "", "", START).unwrap()
}

/// The seats of an empty train.
pub(super) fn of(plan: &Plan) -> Vec<Seat> {
    let cars = plan.consist.cars();
    let seat = |view: SeatView| {
        let car = cars.iter().position(|car| car.label == view.place.car).unwrap();
        let coupled = stretch(plan, cars[car].origin.as_slice(), cars[car].destination.as_slice());
        let sold = (0..plan.stops.len() - 1).map(|leg| !coupled.contains(&leg)).collect();
        Seat { view, car, coupled, sold }
    };
    views(cars).into_iter().map(seat).collect()
}

impl Model {
    pub(in crate::tests) fn count(&self, class: &str, legs: &Range<usize>, who: Who) -> usize {
        if self.sale(legs) != SaleState::Open {
            return 0;
        }
        let room = match class {
            STANDING => self.standing_room(legs),
            _ => self.sellable(class, legs, who).len(),
        };
        room.min(self.quota_left(class, legs, who))
    }

    pub(in crate::tests) fn load(&self, leg: usize) -> LegLoad {
        let of_class = |class: &Name| {
            let seats = self.seats.iter().filter(|it| it.view.class == *class);
            let capacity = match class.as_str() {
                STANDING => self.plan.consist.standing().into(),
                _ => seats.filter(|it| it.coupled.contains(&leg)).count() as u32,
            };
            let aboard =
                self.bookings.iter().filter(|it| it.takes_room() && it.legs.contains(&leg));
            let tickets = aboard.flat_map(|it| it.uncancelled());
            let has_place = |ticket: &&Ticket| {
                let mut here = ticket.seatings.iter().filter(|it| it.legs.range().contains(&leg));
                ticket.passenger.class == *class && here.all(|it| self.has_place(ticket, it))
            };
            (capacity, tickets.filter(has_place).count() as u32)
        };
        let (capacity, taken) = self.plan.consist.classes().iter().map(of_class).unzip();
        LegLoad { capacity, taken }
    }

    /// Whether a passenger on `ride` may be sold `seat` for `part` of it.
    pub(in crate::tests) fn is_sellable(
        &self,
        seat: usize,
        part: &Range<usize>,
        ride: &Range<usize>,
        who: Who,
    ) -> bool {
        let seat = &self.seats[seat];
        seat.is_free(part)
            && !self.is_blocked(seat, part, ride)
            && !self.reservations(seat, part, ride, who).contains(&false)
    }

    pub(super) fn sellable(&self, class: &str, legs: &Range<usize>, who: Who) -> Vec<usize> {
        self.seats_in(class).filter(|&seat| self.is_sellable(seat, legs, legs, who)).collect()
    }

    pub(super) fn seats_in(&self, class: &str) -> impl Iterator<Item = usize> {
        (0..self.seats.len()).filter(move |&seat| self.seats[seat].view.class == class)
    }

    pub(super) fn standing_room(&self, legs: &Range<usize>) -> usize {
        *self.standing_room[legs.clone()].iter().min().unwrap()
    }

    pub(super) fn find(&self, place: &Place) -> Option<usize> {
        self.seats.iter().position(|seat| seat.view.place == *place)
    }

    pub(super) fn has_place(&self, ticket: &Ticket, seating: &Seating) -> bool {
        let is_there = |seat: usize| {
            let seat = &self.seats[seat];
            seat.view.class == ticket.passenger.class
                && seating.legs.range().all(|leg| seat.coupled.contains(&leg))
        };
        seating.place.as_ref().is_none_or(|place| self.find(place).is_some_and(is_there))
    }

    pub(super) fn named_seat(&self, passenger: &Passenger) -> Option<usize> {
        self.find(passenger.place.as_ref()?)
    }

    pub(super) fn seat_of(&self, seating: &Seating) -> Option<usize> {
        seating.place.as_ref().map(|place| self.find(place).expect("a place on the train"))
    }
}
