//! A run written the slow and obvious way, with a flag for every seat on every leg.
//!
//! It decides every outcome for itself. Where a party sits is the one thing that it takes from the
//! real run, after checking the choice against the rules.

use std::cmp::min;
use std::collections::BTreeMap;
use std::ops::Range;

use super::{START, ride};
use crate::{
    BookingState, Cancellation, Name, Passenger, Place, Reason, Request, STANDING, SeatView, Stock,
    Time, limits,
};

pub(super) struct Seat {
    pub(super) view: SeatView,
    sold: Vec<bool>,
}

impl Seat {
    pub(super) fn is_free(&self, legs: &Range<usize>) -> bool {
        !self.sold[legs.clone()].contains(&true)
    }

    fn meets(&self, wish: &Name) -> bool {
        let letter = self.view.place.seat.trim_start_matches(char::is_numeric);
        letter == wish || self.view.features.contains(wish)
    }

    /// Less is better.
    fn fit(&self, legs: &Range<usize>) -> (usize, bool, usize) {
        let before = self.sold[..legs.start].iter().rev().take_while(|sold| !**sold).count();
        let after = self.sold[legs.end..].iter().take_while(|sold| !**sold).count();
        min((before, false, after), (after, true, before))
    }

    fn car_and_row(&self) -> (usize, usize) {
        let Place { car, seat } = &self.view.place;
        let row = seat.trim_end_matches(|it: char| !it.is_numeric());
        (car.parse().unwrap(), row.parse().unwrap())
    }
}

pub(super) struct Ticket {
    passenger: Name,
    seat: Option<usize>,
    pub(super) cancelled: bool,
}

pub(super) struct Booking {
    pub(super) state: BookingState,
    pub(super) tickets: Vec<Ticket>,
    legs: Range<usize>,
    created: Time,
    expires: Time,
}

struct Outcome {
    fingerprint: u64,
    answer: Result<usize, Reason>,
    forgotten: Option<Time>,
}

pub(super) struct Model {
    pub(super) seats: Vec<Seat>,
    pub(super) bookings: Vec<Booking>,
    standing_room: Vec<usize>,
    outcomes: BTreeMap<Name, Outcome>,
    now: Time,
}

impl Model {
    pub(super) fn new(empty: &Stock) -> Model {
        let legs = empty.plan().stops.len() - 1;
        let views = empty.seat_map(ride(0, 1), START).unwrap();
        Model {
            seats: views.into_iter().map(|view| Seat { view, sold: vec![false; legs] }).collect(),
            bookings: Vec::new(),
            standing_room: vec![empty.plan().consist.standing().into(); legs],
            outcomes: BTreeMap::new(),
            now: START,
        }
    }

    pub(super) fn count(&self, class: &str, legs: &Range<usize>) -> usize {
        match class {
            STANDING => *self.standing_room[legs.clone()].iter().min().unwrap(),
            _ => self.free_seats(class, legs).len(),
        }
    }

    pub(super) fn next_due(&self) -> Option<Time> {
        let holds = self.bookings.iter().filter(|it| it.state == BookingState::Held);
        holds.map(|it| it.expires).chain(self.outcomes.values().filter_map(|it| it.forgotten)).min()
    }

    pub(super) fn advance(&mut self, now: Time) {
        self.now = now;
        self.outcomes.retain(|_, it| it.forgotten.is_none_or(|forgotten| now < forgotten));
        for number in 0..self.bookings.len() {
            let booking = &mut self.bookings[number];
            if booking.state == BookingState::Held && booking.expires <= now {
                booking.state = BookingState::Expired;
                (0..booking.tickets.len()).for_each(|ticket| self.mark(number, ticket, false));
            }
        }
    }

    /// `given` is where the real run seated the party, if it did.
    pub(super) fn book(
        &mut self,
        request: &Request,
        given: &[Option<Place>],
    ) -> Result<usize, Reason> {
        if let Some(first) = self.outcomes.get(&request.id) {
            let is_retry = first.fingerprint == request.fingerprint;
            return if is_retry { first.answer } else { Err(Reason::RequestIdReused) };
        }
        let answer = self.admit(request).map(|()| self.sell(request, given));
        let Time(least) = self.now + limits::REFUSAL_MEMORY;
        let forgotten = answer.is_err().then_some(Time((least + 59_999) / 60_000 * 60_000));
        let outcome = Outcome { fingerprint: request.fingerprint, answer, forgotten };
        self.outcomes.insert(request.id.clone(), outcome);
        answer
    }

    pub(super) fn confirm(&mut self, number: usize) -> Result<(), Reason> {
        if self.bookings.get(number).is_none_or(|it| it.state != BookingState::Confirmed) {
            self.held(number)?.state = BookingState::Confirmed;
        }
        Ok(())
    }

    pub(super) fn extend_hold(&mut self, number: usize, until: Time) -> Result<(), Reason> {
        let booking = self.held(number)?;
        if until > booking.created + limits::HOLD {
            return Err(Reason::HoldTooLong);
        }
        booking.expires = booking.expires.max(until);
        Ok(())
    }

    pub(super) fn cancel(&mut self, number: usize, what: &Cancellation) -> Result<(), Reason> {
        let booking = self.bookings.get(number).ok_or(Reason::UnknownBooking)?;
        let all = 1..=booking.tickets.len() as u32;
        let tickets = what.tickets.clone().unwrap_or(all.clone().collect());
        if !tickets.iter().all(|ticket| all.contains(ticket)) {
            return Err(Reason::UnknownTicket);
        }
        match booking.state {
            BookingState::Confirmed if what.unless_confirmed => return Err(Reason::WrongState),
            BookingState::Cancelled | BookingState::Expired => return Ok(()),
            _ => {}
        }
        for ticket in tickets.into_iter().map(|ticket| ticket as usize - 1) {
            self.mark(number, ticket, false);
            self.bookings[number].tickets[ticket].cancelled = true;
        }
        if self.bookings[number].tickets.iter().all(|ticket| ticket.cancelled) {
            self.bookings[number].state = BookingState::Cancelled;
        }
        Ok(())
    }

    fn held(&mut self, number: usize) -> Result<&mut Booking, Reason> {
        let booking = self.bookings.get_mut(number).ok_or(Reason::UnknownBooking)?;
        match booking.state {
            BookingState::Held => Ok(booking),
            BookingState::Expired => Err(Reason::HoldExpired),
            _ => Err(Reason::WrongState),
        }
    }

    fn admit(&self, request: &Request) -> Result<(), Reason> {
        let (party, legs) = (&request.passengers, request.ride.legs.range());
        let like = |test: &dyn Fn(&Passenger) -> bool| party.iter().filter(|it| test(it)).count();
        let conflicts = |one: &Passenger| {
            !one.id.is_empty() && (like(&|it| it.id == one.id) > 1 || self.on_board(&one.id, &legs))
        };
        let place_taken = |one: &Passenger| {
            let sold = |seat: usize| !self.seats[seat].is_free(&legs);
            self.find(&one.place)
                .is_some_and(|it| sold(it) || like(&|it| it.place == one.place) > 1)
        };
        let fits = |legs: Range<usize>| {
            party
                .iter()
                .all(|one| self.count(&one.class, &legs) >= like(&|it| it.class == one.class))
        };
        if party.iter().any(conflicts) {
            Err(Reason::PassengerConflict)
        } else if party.iter().any(place_taken) {
            Err(Reason::PlaceTaken)
        } else if fits(legs.clone()) {
            Ok(())
        } else if legs.clone().all(|leg| fits(leg..leg + 1)) {
            Err(Reason::NoThroughSeat)
        } else {
            Err(Reason::SoldOut)
        }
    }

    fn on_board(&self, passenger: &Name, legs: &Range<usize>) -> bool {
        self.bookings
            .iter()
            .filter(|it| matches!(it.state, BookingState::Held | BookingState::Confirmed))
            .filter(|it| it.legs.start < legs.end && legs.start < it.legs.end)
            .any(|it| it.tickets.iter().any(|it| !it.cancelled && it.passenger == *passenger))
    }

    fn sell(&mut self, request: &Request, given: &[Option<Place>]) -> usize {
        assert_eq!(given.len(), request.passengers.len(), "{request:?} should have been sold");
        let seats: Vec<_> = given.iter().map(|place| self.find(place)).collect();
        self.check_placement(request, &seats);
        let ticket = |(it, seat): (&Passenger, _)| Ticket {
            passenger: it.id.clone(),
            seat,
            cancelled: false,
        };
        let number = self.bookings.len();
        self.bookings.push(Booking {
            state: request.hold.map_or(BookingState::Confirmed, |_| BookingState::Held),
            tickets: request.passengers.iter().zip(seats).map(ticket).collect(),
            legs: request.ride.legs.range(),
            created: self.now,
            expires: self.now + request.hold.unwrap_or_default(),
        });
        (0..given.len()).for_each(|ticket| self.mark(number, ticket, true));
        number
    }

    fn check_placement(&self, request: &Request, seats: &[Option<usize>]) {
        let (party, legs) = (&request.passengers, request.ride.legs.range());
        let has_no_say = |it: &Passenger| it.place.is_none() && it.prefer.is_empty();
        for (one, &seat) in party.iter().zip(seats) {
            assert_eq!(seat.is_none(), one.class == STANDING);
            let Some(seat) = seat else { continue };
            let free = self.free_seats(&one.class, &legs);
            assert!(free.contains(&seat), "not a free seat in the class");
            let group: Vec<_> =
                party.iter().zip(seats).filter(|it| it.0.class == one.class).collect();
            let meets = |seat: usize| self.seats[seat].meets(&one.prefer);

            if one.place.is_some() {
                assert_eq!(Some(seat), self.find(&one.place));
            } else if group.len() == 1 {
                let best = free.iter().min_by_key(|&&it| (!meets(it), self.seats[it].fit(&legs)));
                assert_eq!(Some(&seat), best, "not the best fit for {request:?}");
            } else if group.iter().all(|it| has_no_say(it.0)) {
                let given: Vec<_> = group.iter().filter_map(|it| *it.1).collect();
                let closest = free.windows(group.len()).map(|it| self.spread(it)).min();
                assert_eq!(Some(self.spread(&given)), closest, "could have sat closer");
            } else if !meets(seat) {
                let claimed =
                    |seat| group.iter().any(|it| *it.1 == Some(seat) && !has_no_say(it.0));
                assert!(free.iter().all(|&it| !meets(it) || claimed(it)), "dropped a wish");
            }
        }
    }

    /// Cars, else rows, else seats from the first to the last.
    fn spread(&self, seats: &[usize]) -> (usize, usize, usize) {
        let (first, last) = (*seats.iter().min().unwrap(), *seats.iter().max().unwrap());
        match (self.seats[first].car_and_row(), self.seats[last].car_and_row()) {
            ((front, _), (back, _)) if front != back => (back - front, 0, 0),
            ((_, front), (_, back)) if front != back => (0, back - front, 0),
            _ => (0, 0, last - first),
        }
    }

    /// Sells or frees a ticket's place, unless the ticket is cancelled.
    fn mark(&mut self, number: usize, ticket: usize, sold: bool) {
        let Booking { legs, tickets, .. } = &self.bookings[number];
        for leg in legs.clone().filter(|_| !tickets[ticket].cancelled) {
            match tickets[ticket].seat {
                Some(seat) => {
                    assert_ne!(self.seats[seat].sold[leg], sold, "sold or freed twice");
                    self.seats[seat].sold[leg] = sold;
                }
                None if sold => self.standing_room[leg] -= 1,
                None => self.standing_room[leg] += 1,
            }
        }
    }

    fn free_seats(&self, class: &str, legs: &Range<usize>) -> Vec<usize> {
        let is_free = |seat: &Seat| seat.view.class == class && seat.is_free(legs);
        (0..self.seats.len()).filter(|&seat| is_free(&self.seats[seat])).collect()
    }

    fn find(&self, place: &Option<Place>) -> Option<usize> {
        let place = place.as_ref()?;
        Some(self.seats.iter().position(|seat| seat.view.place == *place).unwrap())
    }
}
