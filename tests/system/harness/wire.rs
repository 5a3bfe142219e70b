//! Turns the history's terms into the API's messages, and back.

use std::ops::Range;

use railstock_proto::v1;
use railstock_proto::v1::update_run_request::change::Kind;

use super::history::*;
use super::setup::{Car, Change, Rides, Rule};
use crate::support::railway::SHUTTLE_STOPS;

const SEAT_LETTERS: &str = "ABCDF";
/// Its seats are 1A and 1B.
const EXTRA_CAR_TYPE: &str = "second-2";

fn station(stop: u8) -> String {
    SHUTTLE_STOPS[usize::from(stop)].into()
}

fn car_label(car: Car) -> String {
    (car + 1).to_string()
}

fn car(label: &str) -> Car {
    label.parse::<Car>().unwrap() - 1
}

fn place(seat: Seat) -> v1::Place {
    let (position, width) = (usize::from(seat % SEATS), SEAT_LETTERS.len());
    let letter = &SEAT_LETTERS[position % width..][..1];
    v1::Place { car: car_label(seat / SEATS), seat: format!("{}{letter}", position / width + 1) }
}

fn seat(place: &v1::Place) -> Seat {
    let (row, letter) = place.seat.split_at(place.seat.len() - 1);
    let row = row.parse::<usize>().unwrap() - 1;
    let position = row * SEAT_LETTERS.len() + SEAT_LETTERS.find(letter).unwrap();
    car(&place.car) * SEATS + position as Seat
}

impl From<Change> for v1::update_run_request::Change {
    fn from(change: Change) -> Self {
        let kind = match change {
            Change::AddCar(car, legs) => Kind::AddCar(v1::Car {
                label: car_label(car),
                r#type: EXTRA_CAR_TYPE.into(),
                origin: station(legs.start),
                destination: station(legs.end),
            }),
            Change::RemoveCar(car) => Kind::RemoveCar(car_label(car)),
            Change::PutRule(name, rule) => Kind::PutRule(v1::Rule {
                name: name.to_string(),
                kind: Some(rule.into()),
                release_before: None,
            }),
            Change::DeleteRule(name) => Kind::DeleteRule(name.to_string()),
            Change::Suspend => Kind::SetState(v1::RunState::Suspended.into()),
            Change::Resume => Kind::SetState(v1::RunState::Running.into()),
        };
        Self { kind: Some(kind) }
    }
}

impl From<Rule> for v1::rule::Kind {
    fn from(rule: Rule) -> Self {
        let places = |seats: Range<Seat>| {
            Some(v1::Places { cars: Vec::new(), seats: seats.map(place).collect() })
        };
        match rule {
            Rule::Quota { rides, max } => Self::Quota(v1::rule::Quota {
                rides: Some(rides.into()),
                max: Some(max as u32),
                ..Default::default()
            }),
            Rule::Reserve { seats, rides } => Self::Reserve(v1::rule::Reserve {
                places: places(seats),
                rides: Some(rides.into()),
            }),
            Rule::Block { seats, legs } => Self::Block(v1::rule::Block {
                places: places(seats),
                origin: station(legs.start),
                destination: station(legs.end),
            }),
        }
    }
}

impl From<Rides> for v1::Rides {
    fn from(rides: Rides) -> Self {
        match rides {
            Rides::From(stop) => Self { origins: vec![station(stop)], ..Default::default() },
            Rides::Reaching(stop) => {
                Self { origins: Vec::new(), destinations: vec![station(stop)], and_beyond: true }
            }
        }
    }
}

impl From<v1::Booking> for Booking {
    fn from(booking: v1::Booking) -> Booking {
        let stop = |call: &Option<v1::Call>| call.as_ref().unwrap().stop_index as u8;
        let legs = stop(&booking.origin)..stop(&booking.destination);
        Booking {
            request: booking.request_id.parse().unwrap(),
            state: match booking.state() {
                v1::BookingState::Waitlisted => State::Waitlisted,
                v1::BookingState::Held => State::Held,
                v1::BookingState::Confirmed => State::Confirmed,
                v1::BookingState::Cancelled => State::Cancelled,
                v1::BookingState::Expired => State::Expired,
                v1::BookingState::Displaced => State::Displaced,
                other => panic!("a booking is {other:?}"),
            },
            version: booking.version,
            tickets: booking.tickets.iter().map(|it| ticket(it, legs.start)).collect(),
            legs,
            id: booking.id,
        }
    }
}

fn ticket(ticket: &v1::Ticket, origin: u8) -> Ticket {
    let mut seats = Vec::new();
    for seating in &ticket.seatings {
        let legs = seating.origin_stop_index..seating.destination_stop_index;
        assert_eq!(legs.start, u32::from(origin) + seats.len() as u32, "a gap in {ticket:?}");
        seats.extend(legs.map(|_| seat(seating.place.as_ref().unwrap())));
    }
    Ticket { seats, cancelled: ticket.state() == v1::TicketState::Cancelled }
}

impl From<v1::UpdateRunResponse> for Moved {
    fn from(response: v1::UpdateRunResponse) -> Moved {
        let [reseated, displaced] = [response.reseated, response.displaced]
            .map(|bookings| bookings.into_iter().map(Booking::from));
        Moved {
            reseated: reseated.map(|it| (it.request, it.tickets[0].seats.clone())).collect(),
            displaced: displaced.map(|booking| booking.request).collect(),
        }
    }
}

impl From<v1::Run> for Overview {
    fn from(run: v1::Run) -> Overview {
        let used = |rule: &v1::Rule| match &rule.kind {
            Some(v1::rule::Kind::Quota(quota)) => quota.used as usize,
            _ => 0,
        };
        Overview {
            cars: run.cars.iter().map(|it| car(&it.label)).collect(),
            rules: run.rules.iter().map(|rule| (rule.name.parse().unwrap(), used(rule))).collect(),
            suspended: run.state() == v1::RunState::Suspended,
            waiters: run.waitlisted as usize,
            taken: run.legs.iter().map(|leg| leg.taken.values().sum()).collect(),
        }
    }
}
