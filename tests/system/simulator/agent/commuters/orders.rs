//! The calls that make bookings: sales, journeys, waits and changes of ticket.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use railstock_client::Call;
use railstock_proto::api::book_journey_request::Part;
use railstock_proto::api::{
    BookJourneyRequest, BookRequest, Booking, BookingState, JoinWaitlistRequest, Passenger,
    WaitOption,
};
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand::{random_bool, random_range, rng};
use tokio::time::timeout;

use super::counts::{places, seats_on};
use super::snapshot::{active, is_open, transaction};
use super::trains::{CLASS, SEATS, TRAINS, minutes, train_named};
use super::{Commuters, PASSENGERS, STAGGER};
use crate::simulator::agent::legs::{Legs, any_legs, legs_of, overlap};
use crate::simulator::report::note_outcome;
use crate::support::duration;

/// A train, and a ride on it.
type Trip = (usize, Legs);

fn any_trip() -> Trip {
    (random_range(0..TRAINS.len()), any_legs())
}

pub(super) fn trip_of(booking: &Booking) -> Trip {
    (train_named(&booking.train), legs_of(booking))
}

/// Some holds and waits run out during the next steps.
fn any_span() -> Duration {
    match random_bool(0.3) {
        true => Duration::from_millis(random_range(1_000..2_500)),
        false => Duration::from_hours(1),
    }
}

/// Whether to confirm at once, and else how long to hold.
fn any_payment() -> (bool, Option<prost_types::Duration>) {
    if random_bool(0.6) { (true, None) } else { (false, duration(any_span())) }
}

fn any_party_size() -> usize {
    *[1, 1, 2, 2, 3].choose(&mut rng()).unwrap()
}

fn any_deadline() -> Option<prost_types::Timestamp> {
    Some((SystemTime::now() + any_span()).into())
}

fn passenger(id: &str) -> Passenger {
    Passenger { id: id.into(), ..Passenger::default() }
}

impl Commuters {
    pub(super) async fn book(&self) {
        let trip = any_trip();
        let passengers = self.any_party(any_party_size(), std::slice::from_ref(&trip));
        self.send_book(self.draft(trip, passengers)).await;
    }

    /// Half of the changes stay on their train, where they may have the old places.
    pub(super) async fn change(&self) {
        let may_change =
            |it: &Booking| matches!(it.state(), BookingState::Confirmed | BookingState::Displaced);
        let Some(old) = self.pick(may_change) else { return };
        let mut tickets = Vec::from_iter(active(old));
        let is_whole = random_bool(0.4);
        if !is_whole {
            tickets = tickets.choose_multiple(&mut rng(), random_range(1..=2)).copied().collect();
        }
        let (own, other) = (trip_of(old), any_trip());
        let trip = if random_bool(0.5) { (own.0, other.1) } else { (other.0, own.1) };
        let request = BookRequest {
            replaces: old.id.clone(),
            replaces_tickets: tickets.iter().filter(|_| !is_whole).map(|it| it.number).collect(),
            ..self.draft(trip, tickets.iter().map(|it| passenger(&it.passenger_id)).collect())
        };
        self.diary.borrow_mut().changes.insert(request.request_id.clone(), request.clone());
        self.send_book(request).await;
    }

    /// It has two parts, of which the second leaves after the first arrives.
    pub(super) async fn book_journey(&self) {
        let connects = |[(first, before), (second, after)]: &[Trip; 2]| {
            minutes(*first, before).end <= minutes(*second, after).start
        };
        let trips = std::iter::repeat_with(|| [any_trip(), any_trip()]).find(connects).unwrap();
        let passengers = self.any_party(any_party_size(), &trips);
        let part = |(train, legs): Trip| Part {
            ride: self.trains.ride(train, &legs),
            seat_class: CLASS.into(),
            passengers: passengers.clone(),
            ..Part::default()
        };
        let ((confirm, hold_duration), request_id) = (any_payment(), self.next_request_id());
        let request = BookJourneyRequest {
            request_id: request_id.clone(),
            parts: trips.map(part).into(),
            confirm,
            hold_duration,
            ..Default::default()
        };
        self.send(&request_id, request, |it| it.journey.unwrap().bookings).await;
    }

    /// Most waits are only for trains that have too little room.
    pub(super) async fn join_waitlist(&self) {
        let (legs, size) = (any_legs(), any_party_size());
        let mut trips = Vec::from_iter((0..TRAINS.len()).map(|train| (train, legs.clone())));
        trips.shuffle(&mut rng());
        let is_full = |trip: &Trip| self.seats_sold(trip) + size > SEATS.len();
        if trips.iter().any(is_full) && random_bool(0.8) {
            trips.retain(is_full);
        }
        // Two options may then be on one run.
        trips.extend(Some(any_trip()).filter(|it| random_bool(0.2) && it.1 != legs));
        let option = |(train, legs): &Trip| WaitOption {
            ride: self.trains.ride(*train, legs),
            seat_class: CLASS.into(),
        };
        let ((confirm, hold_duration), request_id) = (any_payment(), self.next_request_id());
        let request = JoinWaitlistRequest {
            request_id: request_id.clone(),
            options: trips.iter().map(option).collect(),
            passengers: self.any_party(size, &trips),
            wait_until: any_deadline(),
            confirm,
            hold_duration,
            ..Default::default()
        };
        self.send(&request_id, request, |it| self.see_wait(it.wait.unwrap())).await;
    }

    fn draft(&self, (train, legs): Trip, passengers: Vec<Passenger>) -> BookRequest {
        let (confirm, hold_duration) = any_payment();
        BookRequest {
            request_id: self.next_request_id(),
            ride: self.trains.ride(train, &legs),
            seat_class: CLASS.into(),
            passengers,
            confirm,
            hold_duration,
            max_seat_changes: random_bool(0.2).into(),
            wait_until: any_deadline().filter(|_| random_bool(0.15)),
            ..BookRequest::default()
        }
    }

    fn seats_sold(&self, (train, legs): &Trip) -> usize {
        let sold = self.snapshot.all().filter(|it| trip_of(it).0 == *train).flat_map(places);
        seats_on(legs, sold)
    }

    fn any_party(&self, size: usize, trips: &[Trip]) -> Vec<Passenger> {
        let mut party = Vec::<Passenger>::new();
        for _ in 0..size {
            let id = self.any_passenger(trips);
            party.push(passenger(if party.iter().any(|it| it.id == id) { "" } else { id }));
        }
        party
    }

    /// Mostly one who was free for these trips when the step began, so that only a race refuses them.
    /// It is nobody in particular if none was.
    pub(super) fn any_passenger(&self, trips: &[Trip]) -> &'static str {
        let clashes = |it: &&Booking| {
            let (train, legs) = trip_of(it);
            trips.iter().any(|own| overlap(&minutes(own.0, &own.1), &minutes(train, &legs)))
        };
        let rivals = Vec::from_iter(self.snapshot.all().filter(|it| is_open(it)).filter(clashes));
        let is_careless = random_bool(0.1);
        let is_free = |id: &&str| {
            is_careless || rivals.iter().flat_map(|it| active(it)).all(|it| it.passenger_id != *id)
        };
        let focus = Some(self.focus).filter(|it| is_free(it) && random_bool(0.6));
        focus.or(PASSENGERS.into_iter().filter(is_free).choose(&mut rng())).unwrap_or_default()
    }

    async fn send_book(&self, request: BookRequest) {
        self.send(&request.request_id.clone(), request, |it| Vec::from_iter(it.booking)).await;
    }

    /// Some orders are sent twice at once, and some are given up.
    async fn send<C: Call + Clone + Debug>(
        &self,
        request_id: &str,
        request: C,
        bookings: impl Fn(C::Response) -> Vec<Booking>,
    ) {
        let send = async |_| {
            let answer = loop {
                // A wait is answered without the options whose shards are down, which may be all.
                let answer = self.call(request.clone()).await.map(&bookings);
                if !answer.as_ref().is_ok_and(Vec::is_empty) {
                    break answer;
                }
            };
            answer.iter().flatten().for_each(|it| self.see(it));
            let made = answer.ok().map(|it| transaction(&it[0]).to_owned());
            self.diary.borrow_mut().note_answer(request_id, made).unwrap_or_else(|it| it.raise());
        };
        let sending = join_all((0..if random_bool(0.15) { 2 } else { 1 }).map(send));
        if !(self.gives_up && random_bool(0.05)) {
            sending.await;
        } else if timeout(random_range(Duration::ZERO..2 * STAGGER), sending).await.is_err() {
            note_outcome("ORDER_GIVEN_UP");
        }
    }
}
