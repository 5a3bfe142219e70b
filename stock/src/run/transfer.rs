//! Carries a run's bookings over to a new plan. All is worked out beside the run, which is not
//! touched until the caller has seen who would be displaced.
//!
//! A booking whose ride has ended is not moved. It keeps those of its places that the new plan has,
//! so that a later timetable cannot put them on sale again.

mod calls;
mod rewrite;

use std::sync::Arc;
use std::time::Duration;

use self::calls::KeptCalls;
use super::Run;
use crate::remap::StopMap;
use crate::reseat::{self, Mover};
use crate::travellers::Travellers;
use crate::{Booking, BookingNumber, BookingState, Legs, Plan, Stage, Stock, Time, Version};

pub(super) struct Transfer {
    stops: StopMap,
    kept_calls: KeptCalls,
    /// On the new plan, with the places and quota of those who stay on board taken.
    stock: Stock,
    travellers: Travellers,
    /// In order of number. Most bookings keep what they have, and are not listed.
    fates: Vec<(BookingNumber, Fate)>,
    stranded: usize,
    version: Version,
    now: Time,
}

enum Fate {
    /// It has other places, or the same ones under other stop numbers or labels.
    Seated(Mover),
    Displaced,
    /// Its ride has ended, and the train no longer has all its places.
    LostPlaces,
    /// See [`Booking::is_detached`].
    Detached,
}

/// The order in which bookings get places. Within a rank, the oldest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Confirmed,
    /// Its journey may have been confirmed since the part last heard from its coordinator.
    HeldPart,
    Held,
    Waitlisted,
}

impl Rank {
    /// `None` if the booking needs nothing of the run.
    fn of(booking: &Booking, version: Version) -> Option<Rank> {
        let part = booking.part().filter(|_| version.protects_undecided_parts());
        match (booking.state, part.map(|part| part.heard.stage)) {
            _ if booking.is_detached() => None,
            // A journey that is sold at once is confirmed before its parts hear anything.
            (BookingState::Confirmed, _) | (BookingState::Held, Some(Stage::Preparing)) => {
                Some(Rank::Confirmed)
            }
            (BookingState::Held, Some(_)) => Some(Rank::HeldPart),
            (BookingState::Held, None) => Some(Rank::Held),
            (BookingState::Waitlisted, _) => Some(Rank::Waitlisted),
            _ => None,
        }
    }
}

impl Transfer {
    pub(super) fn new(run: &Run, plan: Arc<Plan>, day_start: Time, now: Time) -> Transfer {
        let stops = StopMap::new(run.stock.plan(), &plan);
        let stock = run.stock.emptied(plan, day_start);
        let mut transfer = Transfer {
            kept_calls: KeptCalls::new(&run.stock, &stock, &stops),
            stops,
            stock,
            travellers: Travellers::default(),
            fates: Vec::new(),
            stranded: 0,
            version: run.version,
            now,
        };
        let mut movers = Vec::new();
        let mut carry = |booking: Booking| {
            movers.extend(match transfer.has_arrived(&booking, &run.stock) {
                true => transfer.carry_arrived(&booking),
                false => transfer.carry(&booking),
            });
        };
        // Most bookings are of the first rank, and need not be decoded again for their turn.
        let mut ranked = Vec::new();
        for booking in run.bookings_from(BookingNumber(0)) {
            match Rank::of(&booking, run.version) {
                Some(Rank::Confirmed) => carry(booking),
                rank => ranked.extend(rank.map(|rank| (rank, booking.number))),
            }
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        let (held, waiters) = ranked.split_at(ranked.partition_point(|it| it.0 < Rank::Waitlisted));
        held.iter().filter_map(|(_, number)| run.booking(*number)).for_each(carry);

        let (seated, unseated) = reseat::seat_all(&mut transfer.stock, movers, run.version, now);
        for mover in seated {
            mover.charge_quotas(&mut transfer.stock);
            transfer.fates.push((mover.number, Fate::Seated(mover)));
        }
        for booking in unseated.into_iter().filter_map(|number| run.booking(number)) {
            transfer.travellers.leave(&booking);
            transfer.strand(&booking);
        }
        for booking in waiters.iter().filter_map(|(_, number)| run.booking(*number)) {
            transfer.carry_waiter(&booking);
        }
        transfer.fates.sort_unstable_by_key(|&(number, _)| number);
        transfer
    }

    /// How many held or confirmed bookings would be displaced.
    pub(super) fn stranded(&self) -> usize {
        self.stranded
    }

    /// Whether the booking's ride is in the past by the `old` plan, or was by an earlier one.
    fn has_arrived(&self, booking: &Booking, old: &Stock) -> bool {
        let arrival = || match booking.former_stops.as_deref() {
            Some([_, last]) => old.day_start() + Duration::from_secs(last.arrival_seconds.into()),
            None => old.arrival(booking.legs),
        };
        self.version.leaves_ended_rides()
            && booking.state != BookingState::Waitlisted
            && (booking.is_detached() || arrival() <= self.now)
    }

    /// The booking's ride, if the new plan offers it.
    fn ride(&self, booking: &Booking) -> Option<Legs> {
        let runs = !self.stock.plan().amendments.state.is_cancelled();
        self.stops.ride(booking.legs).filter(|&ride| runs && self.stock.serves(ride))
    }

    /// Takes the places that a live booking keeps, and returns its party if that needs more.
    fn carry(&mut self, booking: &Booking) -> Option<Mover> {
        let ride = self.ride(booking);
        let mover = ride.and_then(|ride| Mover::new(&self.stock, &self.stops, booking, ride));
        // Stops in a new order can make two rides of one passenger overlap.
        let Some(mut mover) = mover.filter(|it| self.travellers.board(booking, it.ride).is_ok())
        else {
            self.strand(booking);
            return None;
        };
        mover.claim(&mut self.stock);
        if !mover.is_seated() {
            return Some(mover);
        }
        mover.charge_quotas(&mut self.stock);
        if !mover.sits_as_booked(booking, self.stock.layout()) {
            self.fates.push((booking.number, Fate::Seated(mover)));
        }
        None
    }

    /// As `carry`. A train that is delayed after all must still seat those who have lost places.
    fn carry_arrived(&mut self, booking: &Booking) -> Option<Mover> {
        let (mut places, mut kept, mut keeps_stops) = (0, 0, true);
        for (_, ticket) in booking.active_tickets() {
            for seating in &ticket.seatings {
                let legs = self.stops.ride(seating.legs);
                let has = |legs| self.stock.has_place(&ticket.class, seating.place.as_ref(), legs);
                (places, kept) = (places + 1, kept + usize::from(legs.is_some_and(has)));
                keeps_stops &= legs.is_some();
            }
        }
        let is_delayed = self.ride(booking).is_some_and(|it| self.stock.arrival(it) > self.now);
        let ride = self.stops.ride(booking.legs).filter(|_| keeps_stops);
        let mover = ride.and_then(|ride| Mover::new(&self.stock, &self.stops, booking, ride));
        if let Some(mut mover) = mover.filter(|_| kept == places || !is_delayed) {
            mover.claim(&mut self.stock);
            if mover.tickets().flatten().count() == kept
                && self.travellers.board(booking, mover.ride).is_ok()
            {
                mover.charge_quotas(&mut self.stock);
                self.fates.extend((kept < places).then_some((booking.number, Fate::LostPlaces)));
                return None;
            }
            mover.release(&mut self.stock);
        }
        if is_delayed {
            return self.carry(booking);
        }
        self.fates.push((booking.number, Fate::Detached));
        None
    }

    fn carry_waiter(&mut self, booking: &Booking) {
        if self.ride(booking).is_none_or(|ride| self.travellers.board(booking, ride).is_err()) {
            self.fates.push((booking.number, Fate::Displaced));
        }
    }

    fn strand(&mut self, booking: &Booking) {
        self.fates.push((booking.number, Fate::Displaced));
        self.stranded += 1;
    }
}
