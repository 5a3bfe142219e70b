//! A run written the slow and obvious way, with a flag for every seat on every leg.
//!
//! It decides every outcome for itself. Where a party sits is the one thing that it takes from the
//! real run, after checking the choice against the rules.

mod disruptions;
mod placement;
mod plans;
mod reseating;
mod rules;
mod seats;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use self::seats::Seat;
use super::START;
use crate::BookingState::{Cancelled, Confirmed, Expired, Held, Waitlisted};
use crate::{
    BookingNumber, BookingState, Cancellation, Name, Passenger, Plan, Reason, Request, Run,
    SaleState, Seating, Time, limits,
};

/// A seller and a product.
pub(super) type Who<'a> = (&'a str, &'a str);

pub(super) const FOR_WANT_OF_ROOM: [Reason; 3] =
    [Reason::SoldOut, Reason::NoThroughSeat, Reason::QuotaReached];

#[derive(Clone, Debug)]
pub(super) struct Ticket {
    passenger: Passenger,
    pub(super) seatings: Vec<Seating>,
    pub(super) cancelled: bool,
}

#[derive(Clone)]
pub(super) struct Booking {
    pub(super) state: BookingState,
    pub(super) tickets: Vec<Ticket>,
    pub(super) legs: Range<usize>,
    seller: Name,
    hold: Option<Duration>,
    max_seat_changes: usize,
    held_since: Time,
    expires: Time,
    /// Its ride had ended when the plan last changed.
    has_arrived: bool,
    /// It has arrived, and the train has since lost one of its classes or stops.
    pub(super) is_detached: bool,
}

impl Booking {
    pub(super) fn is_live(&self) -> bool {
        matches!(self.state, Held | Confirmed)
    }

    fn takes_room(&self) -> bool {
        self.is_live() && !self.is_detached
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_live() || self.state == Waitlisted
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        matches!(self.state, Held | Waitlisted).then_some(self.expires)
    }

    fn uncancelled(&self) -> impl Iterator<Item = &Ticket> {
        self.tickets.iter().filter(|ticket| !ticket.cancelled)
    }

    fn who<'a>(&'a self, passenger: &'a Passenger) -> Who<'a> {
        (&self.seller, &passenger.product)
    }

    /// Its members may not all have the same places.
    fn is_mixed(&self) -> bool {
        self.party().windows(2).any(|pair| pair[0].product != pair[1].product)
    }

    fn party(&self) -> Vec<&Passenger> {
        self.uncancelled().map(|ticket| &ticket.passenger).collect()
    }
}

#[derive(Clone)]
struct Outcome {
    fingerprint: u64,
    answer: Result<usize, Reason>,
    forgotten: Option<Time>,
}

#[derive(Clone)]
pub(super) struct Model {
    pub(super) plan: Plan,
    pub(super) seats: Vec<Seat>,
    pub(super) bookings: Vec<Booking>,
    pub(super) refused_passengers: u64,
    standing_room: Vec<usize>,
    /// By seller and request id.
    outcomes: BTreeMap<[Name; 2], Outcome>,
    now: Time,
}

impl Model {
    pub(super) fn new(plan: Plan) -> Model {
        Model {
            seats: seats::of(&plan),
            bookings: Vec::new(),
            refused_passengers: 0,
            standing_room: vec![plan.consist.standing().into(); plan.stops.len() - 1],
            outcomes: BTreeMap::new(),
            now: START,
            plan,
        }
    }

    /// When the next hold or wait ends, or the next refusal is forgotten.
    pub(super) fn next_deadline(&self) -> Option<Time> {
        let refusals = self.outcomes.values().filter_map(|it| it.forgotten);
        self.bookings.iter().filter_map(Booking::deadline).chain(refusals).min()
    }

    /// Lives through every moment up to `now` at which something is due. Here and below, `real` has
    /// already taken the same step.
    pub(super) fn advance(&mut self, now: Time, real: &Run) {
        while let Some(due) = self.next_deadline().into_iter().chain(self.next_release()).min()
            && due <= now
        {
            self.now = due;
            self.outcomes.retain(|_, it| it.forgotten != Some(due));
            for number in 0..self.bookings.len() {
                if self.bookings[number].deadline() == Some(due) {
                    self.mark_all(number, false);
                    self.bookings[number].state = Expired;
                }
            }
            self.serve_waiters(real);
        }
        self.now = now;
    }

    pub(super) fn book(&mut self, request: &Request, real: &Run) -> Result<usize, Reason> {
        let key = [request.seller.clone(), request.id.clone()];
        if let Some(first) = self.outcomes.get(&key) {
            let is_retry = first.fingerprint == request.fingerprint;
            return if is_retry { first.answer } else { Err(Reason::RequestIdReused) };
        }
        let answer = self.check_for_mistakes(request).and_then(|()| self.decide(request, real));
        if answer.is_err_and(|reason| FOR_WANT_OF_ROOM.contains(&reason)) {
            self.refused_passengers += request.passengers.len() as u64;
        }
        self.remember(key, request.fingerprint, answer);
        answer
    }

    /// Updates and bookings share their request ids.
    pub(super) fn remember(
        &mut self,
        key: [Name; 2],
        fingerprint: u64,
        answer: Result<usize, Reason>,
    ) {
        let Time(least) = self.now + limits::REFUSAL_MEMORY;
        let forgotten = answer.is_err().then_some(Time((least + 59_999) / 60_000 * 60_000));
        self.outcomes.insert(key, Outcome { fingerprint, answer, forgotten });
    }

    pub(super) fn confirm(&mut self, number: usize) -> Result<(), Reason> {
        if self.bookings.get(number).is_none_or(|it| it.state != Confirmed) {
            self.held(number)?.state = Confirmed;
        }
        Ok(())
    }

    pub(super) fn extend_hold(&mut self, number: usize, until: Time) -> Result<(), Reason> {
        let booking = self.held(number)?;
        if until > booking.held_since + limits::HOLD {
            return Err(Reason::HoldTooLong);
        }
        booking.expires = booking.expires.max(until);
        Ok(())
    }

    pub(super) fn cancel(
        &mut self,
        number: usize,
        what: &Cancellation,
        real: &Run,
    ) -> Result<(), Reason> {
        let booking = self.bookings.get(number).ok_or(Reason::UnknownBooking)?;
        let all = 1..=booking.tickets.len() as u32;
        let tickets = what.tickets.clone().unwrap_or(all.clone().collect());
        if !tickets.iter().all(|ticket| all.contains(ticket)) {
            return Err(Reason::UnknownTicket);
        }
        match booking.state {
            Confirmed if what.unless_confirmed => return Err(Reason::WrongState),
            Held | Confirmed | Waitlisted => {}
            _ => return Ok(()),
        }
        for ticket in tickets.into_iter().map(|ticket| ticket as usize - 1) {
            self.mark(number, ticket, false);
            self.bookings[number].tickets[ticket].cancelled = true;
        }
        if self.bookings[number].party().is_empty() {
            self.bookings[number].state = Cancelled;
        }
        self.serve_waiters(real);
        Ok(())
    }

    fn held(&mut self, number: usize) -> Result<&mut Booking, Reason> {
        let booking = self.bookings.get_mut(number).ok_or(Reason::UnknownBooking)?;
        match booking.state {
            Held => Ok(booking),
            Expired => Err(Reason::HoldExpired),
            _ => Err(Reason::WrongState),
        }
    }

    fn check_for_mistakes(&self, request: &Request) -> Result<(), Reason> {
        if request.ride.legs.range().end >= self.plan.stops.len() {
            return Err(Reason::NoSuchRide);
        }
        request.passengers.iter().try_for_each(|one| self.check_passenger(one))
    }

    fn check_passenger(&self, one: &Passenger) -> Result<(), Reason> {
        let seat = one.place.as_ref().map(|it| self.find(it).ok_or(Reason::UnknownPlace));
        match seat.transpose()? {
            _ if !self.plan.consist.classes().contains(&one.class) => Err(Reason::UnknownClass),
            Some(seat) if self.seats[seat].view.class != one.class => Err(Reason::PlaceNotInClass),
            _ => Ok(()),
        }
    }

    fn decide(&mut self, request: &Request, real: &Run) -> Result<usize, Reason> {
        let ticket = |it: &Passenger| Ticket {
            passenger: it.clone(),
            seatings: Vec::new(),
            cancelled: false,
        };
        let booking = Booking {
            state: Waitlisted,
            tickets: request.passengers.iter().map(ticket).collect(),
            legs: request.ride.legs.range(),
            seller: request.seller.clone(),
            hold: request.hold,
            max_seat_changes: request.max_seat_changes.into(),
            held_since: self.now,
            has_arrived: false,
            is_detached: false,
            expires: request
                .wait_until
                .unwrap_or(self.now)
                .min(self.closes(&request.ride.legs.range())),
        };
        let number = self.bookings.len();
        let unpaid = self.bookings.iter().filter(|it| {
            it.seller == booking.seller && it.hold.is_some() && it.deadline().is_some()
        });
        let unpaid: usize = unpaid.chain([&booking]).map(|it| it.party().len()).sum();
        let is_over =
            request.hold.is_some() && request.max_unpaid.is_some_and(|most| unpaid > most as usize);
        if is_over && self.sale(&booking.legs) == SaleState::Open {
            return Err(Reason::TooManyHolds);
        }
        let refusal = self.obstacle(&booking, self.is_served_now(number, real));
        let may_wait = booking.expires > self.now;
        if let Some(reason) = refusal.filter(|it| !may_wait || !FOR_WANT_OF_ROOM.contains(it)) {
            return Err(reason);
        }
        self.bookings.push(booking);
        if refusal.is_none() {
            self.sell(number, real);
        }
        Ok(number)
    }

    fn serve_waiters(&mut self, real: &Run) {
        for number in 0..self.bookings.len() {
            let waiter = &self.bookings[number];
            if waiter.state == Waitlisted
                && waiter.party().iter().all(|one| self.check_passenger(one).is_ok())
                && self.obstacle(waiter, self.is_served_now(number, real)).is_none()
            {
                self.sell(number, real);
            }
        }
    }

    fn is_served_now(&self, number: usize, real: &Run) -> bool {
        real.booking(BookingNumber(number as u32)).is_some_and(|it| {
            let is_seated = it.tickets.iter().any(|ticket| !ticket.seatings.is_empty());
            is_seated && it.held_since.or(it.confirmed).unwrap_or(it.created) == self.now
        })
    }

    /// Why the party cannot be sold its ride now. See [`Model::has_room`] for `is_sold`.
    fn obstacle(&self, booking: &Booking, is_sold: bool) -> Option<Reason> {
        let (party, legs) = (booking.party(), &booking.legs);
        let like = |test: &dyn Fn(&Passenger) -> bool| party.iter().filter(|it| test(it)).count();
        let conflicts = |one: &&Passenger| {
            !one.id.is_empty()
                && (like(&|it| it.id == one.id) > 1 || self.on_board(&one.id, booking))
        };
        let place_taken = |one: &&Passenger| {
            self.named_seat(one).is_some_and(|seat| {
                !self.is_sellable(seat, legs, legs, booking.who(one))
                    || like(&|it| it.place == one.place) > 1
            })
        };
        match self.sale(legs) {
            SaleState::Open => {}
            SaleState::NotYetOpen => return Some(Reason::SaleNotOpen),
            SaleState::Closed => return Some(Reason::SaleClosed),
            SaleState::Suspended => return Some(Reason::SaleSuspended),
            SaleState::TrainCancelled => return Some(Reason::TrainCancelled),
        }
        if party.iter().any(conflicts) {
            Some(Reason::PassengerConflict)
        } else if party.iter().any(place_taken) {
            Some(Reason::PlaceTaken)
        } else if !self.has_room(&party, booking, legs.len(), is_sold && booking.is_mixed()) {
            Some(Reason::SoldOut)
        } else if self.exceeds_a_quota(booking) {
            Some(Reason::QuotaReached)
        } else if !self.has_room(&party, booking, booking.max_seat_changes, is_sold) {
            Some(Reason::NoThroughSeat)
        } else {
            None
        }
    }

    /// In another booking, even one that is waiting.
    fn on_board(&self, passenger: &Name, booking: &Booking) -> bool {
        self.bookings
            .iter()
            .filter(|&it| it.is_open() && !it.is_detached && !std::ptr::eq(it, booking))
            .filter(|it| overlap(&it.legs, &booking.legs))
            .any(|it| it.uncancelled().any(|it| it.passenger.id == *passenger))
    }

    fn sell(&mut self, number: usize, real: &Run) {
        let given = real.booking(BookingNumber(number as u32));
        assert!(self.is_served_now(number, real), "booking {number} fits now, but is {given:?}");
        let booking = &mut self.bookings[number];
        for (ticket, given) in booking.tickets.iter_mut().zip(&given.unwrap().tickets) {
            ticket.seatings = given.seatings.to_vec();
        }
        self.check_placement(&self.bookings[number]);
        let booking = &mut self.bookings[number];
        booking.state = booking.hold.map_or(Confirmed, |_| Held);
        booking.held_since = self.now;
        booking.expires = self.now + booking.hold.unwrap_or_default();
        self.mark_all(number, true);
    }

    fn mark_all(&mut self, number: usize, sold: bool) {
        (0..self.bookings[number].tickets.len()).for_each(|it| self.mark(number, it, sold));
    }

    /// Sells or frees a ticket's places, unless it is cancelled or its booking detached.
    fn mark(&mut self, number: usize, ticket: usize, sold: bool) {
        let ticket = self.bookings[number].tickets[ticket].clone();
        let has_places = !ticket.cancelled && !self.bookings[number].is_detached;
        for seating in ticket.seatings.iter().filter(|_| has_places) {
            if self.bookings[number].has_arrived && !self.has_place(&ticket, seating) {
                continue;
            }
            let seat = self.seat_of(seating);
            for leg in seating.legs.range() {
                match seat {
                    Some(seat) => {
                        assert_ne!(self.seats[seat].sold[leg], sold, "sold or freed twice");
                        self.seats[seat].sold[leg] = sold;
                    }
                    None if sold => self.standing_room[leg] -= 1,
                    None => self.standing_room[leg] += 1,
                }
            }
        }
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}
