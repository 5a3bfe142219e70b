//! Carries a run's bookings over to a new plan. All is worked out beside the run, which is not
//! touched until the caller has seen who would be displaced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Run;
use crate::remap::StopMap;
use crate::reseat::{self, Mover};
use crate::travellers::Travellers;
use crate::{Booking, BookingNumber, BookingState, Legs, Moved, Plan, Seating, Stock, Time};

pub(super) struct Transfer {
    stops: StopMap,
    /// On the new plan, with the places and quota of `seated` taken.
    stock: Stock,
    travellers: Travellers,
    seated: BTreeMap<BookingNumber, Mover>,
    waiting: BTreeSet<BookingNumber>,
    stranded: usize,
}

impl Transfer {
    pub(super) fn new(run: &Run, plan: Arc<Plan>, day_start: Time, now: Time) -> Transfer {
        let stops = StopMap::new(run.stock.plan(), &plan);
        let runs = !plan.amendments.state.is_cancelled();
        let mut stock = run.stock.emptied(plan, day_start);
        let bookings = run.bookings_from(BookingNumber(0));
        let mut ranked: Vec<_> = bookings.filter(|it| !it.state.has_ended()).collect();
        ranked.sort_by_key(|it| (!it.state.is_live(), it.state != BookingState::Confirmed));
        let (live, waiters) = ranked.split_at(ranked.partition_point(|it| it.state.is_live()));

        let ride_on = |stock: &Stock, legs| stops.ride(legs).filter(|&it| runs && stock.serves(it));
        let mut travellers = Travellers::default();
        let mut movers = Vec::new();
        for booking in live {
            // Stops in a new order can make two rides of one passenger overlap.
            if let Some(ride) = ride_on(&stock, booking.legs)
                && let Some(mover) = Mover::new(&stock, &stops, booking, ride)
                && travellers.board(booking, ride).is_ok()
            {
                movers.push(mover);
            }
        }
        let seated = reseat::seat_all(&mut stock, movers, now);
        let seated: BTreeMap<_, _> = seated.into_iter().map(|it| (it.number, it)).collect();

        let mut travellers = Travellers::default();
        for booking in live {
            let Some(mover) = seated.get(&booking.number) else { continue };
            for ((_, ticket), (class, _)) in booking.active_tickets().zip(mover.tickets()) {
                travellers.add(&ticket.passenger, mover.ride, booking.number);
                stock.charge_quotas(class, mover.ride, 1);
            }
        }
        let still_waits = |booking: &&&Booking| {
            ride_on(&stock, booking.legs)
                .is_some_and(|ride| travellers.board(booking, ride).is_ok())
        };
        let waiting = waiters.iter().filter(still_waits).map(|it| it.number).collect();
        let stranded = live.len() - seated.len();
        Transfer { stops, stock, travellers, seated, waiting, stranded }
    }

    /// How many held or confirmed bookings would be displaced.
    pub(super) fn stranded(&self) -> usize {
        self.stranded
    }

    /// Makes it so, leaving the waitlist to the caller.
    pub(super) fn complete(self, run: &mut Run, now: Time) -> Moved {
        let mut moved = Moved::default();
        run.deadlines.clear();
        for number in (0..run.ledger.len() as u32).map(BookingNumber) {
            let Some(old) = run.ledger.get(number).filter(|it| it.former_stops.is_none()) else {
                continue;
            };
            let mut new = self.on_new_route(old, run.stock.plan());
            if let Some(mover) = self.seated.get(&number) {
                moved.reseated.extend(self.reseat(&mut new, old, mover).then_some(number));
            } else if self.waiting.contains(&number) {
                new.expires = new.expires.min(Some(self.stock.closes(new.legs).max(now)));
            } else if !old.state.has_ended() {
                (new.state, new.expires) = (BookingState::Displaced, None);
                moved.displaced.push(number);
            }
            if !new.state.has_ended() {
                run.deadlines.extend(new.deadline().map(|deadline| (deadline, number)));
            }
            if new != *old || calls(&self.stock, new.legs) != calls(&run.stock, old.legs) {
                let booking = run.ledger.amend(number, now);
                *booking = Booking { version: booking.version, updated: now, ..new };
            }
        }
        run.stock = self.stock;
        run.travellers = self.travellers;
        moved.displaced.iter().for_each(|number| run.pass_on(*number));
        let is_seen = |number: &_| run.ledger.get(*number).is_some_and(|it| !it.is_hidden());
        moved.reseated.retain(is_seen);
        moved.displaced.retain(is_seen);
        moved
    }

    /// `booking` with its stops renumbered, or written out if they are no longer there.
    fn on_new_route(&self, booking: &Booking, old: &Plan) -> Booking {
        let mut booking = booking.clone();
        let ride = self.stops.ride(booking.legs);
        for ticket in &mut booking.tickets {
            let seatings = ride.map(|ride| self.stops.seatings(&ticket.seatings, ride));
            ticket.seatings = seatings.unwrap_or_default();
        }
        if ride.is_none() {
            let ends = [booking.legs.from(), booking.legs.to()];
            booking.former_stops =
                Some(Box::new(ends.map(|it| old.stops[usize::from(it)].clone())));
        }
        booking.legs = ride.unwrap_or(Legs::FIRST);
        booking
    }

    /// Gives `new` the places of `mover`, and says whether anybody has to sit elsewhere.
    fn reseat(&self, new: &mut Booking, old: &Booking, mover: &Mover) -> bool {
        let layout = self.stock.layout();
        let find = |seating: &Seating| seating.place.as_ref().map(|place| layout.find(place));
        let tickets = new.tickets.iter_mut().filter(|ticket| !ticket.cancelled);
        let mut has_moved = false;
        for ((ticket, (_, was)), (_, stretches)) in
            tickets.zip(old.active_tickets()).zip(mover.tickets())
        {
            let places = stretches.iter().map(|stretch| stretch.place.map(Some));
            has_moved |= !was.seatings.iter().map(find).eq(places);
            ticket.seatings = stretches.iter().map(|stretch| stretch.seating(layout)).collect();
        }
        has_moved
    }
}

/// What a booking shows of the plan: the train, and where and when its ride starts and ends.
fn calls(stock: &Stock, ride: Legs) -> impl PartialEq {
    let [from, to] = [ride.from(), ride.to()].map(|stop| &stock.plan().stops[usize::from(stop)]);
    let arrival = stock.day_start() + Duration::from_secs(to.arrival_seconds.into());
    (&stock.plan().train, &from.station, stock.departure(ride), &to.station, arrival)
}
