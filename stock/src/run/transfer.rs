//! Carries a run's bookings over to a new plan. All is worked out beside the run, which is not
//! touched until the caller has seen who would be displaced.
//!
//! A booking whose ride has ended is not moved. It keeps those of its places that the new plan has,
//! so that a later timetable cannot put them on sale again.

mod calls;
mod rewrite;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use self::calls::KeptCalls;
use super::Run;
use crate::footprint::Footprint;
use crate::remap::StopMap;
use crate::reseat::{self, Mover};
use crate::travellers::Travellers;
use crate::{
    Booking, BookingNumber, BookingState, Legs, Plan, Stage, Stock, TicketSet, Time, Version,
};

pub(super) struct Transfer {
    stops: StopMap,
    kept_calls: KeptCalls,
    /// On the new plan, with the places and quota of those who stay on board taken.
    stock: Stock,
    travellers: Travellers,
    /// In order of number. Most bookings keep what they have, and are not listed.
    fates: Vec<(BookingNumber, Fate)>,
    /// The bookings that may share places, each with its own once it has been seated.
    sharers: HashMap<BookingNumber, Option<Mover>>,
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
    /// It may share places with the booking that it replaces, which must have them first.
    Borrower,
    Waitlisted,
}

impl Rank {
    /// `None` if the booking needs nothing of the run.
    fn of(booking: &Booking, version: Version) -> Option<Rank> {
        let part = booking.part().filter(|_| version.protects_undecided_parts());
        let part = part.filter(|it| it.heard.stage.is_undecided());
        match (booking.state, part.map(|part| part.heard.stage)) {
            _ if booking.is_detached() => None,
            // A journey that is sold at once is confirmed before its parts hear anything.
            (BookingState::Confirmed, _) | (BookingState::Held, Some(Stage::Preparing)) => {
                Some(Rank::Confirmed)
            }
            (BookingState::Held, Some(_)) => Some(Rank::HeldPart),
            (BookingState::Held, None) if booking.lender().is_some() => Some(Rank::Borrower),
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
            sharers: HashMap::default(),
            stranded: 0,
            version: run.version,
            now,
        };
        let mut movers = Vec::new();
        let mut carry = |booking: Booking| movers.extend(transfer.carry_live(&booking, run));
        // Most bookings are of the first rank, and need not be decoded again for their turn.
        let mut ranked = Vec::new();
        for booking in run.bookings_from(BookingNumber(0)) {
            match Rank::of(&booking, run.version) {
                Some(Rank::Confirmed) => carry(booking),
                rank => ranked.extend(rank.map(|rank| (rank, booking.number))),
            }
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        let of_ranks = |ranks: RangeInclusive<Rank>| {
            let numbers = ranked.iter().filter(move |(rank, _)| ranks.contains(rank));
            numbers.filter_map(|(_, number)| run.booking(*number))
        };
        of_ranks(Rank::HeldPart..=Rank::Held).for_each(carry);
        transfer.seat(movers, run);
        of_ranks(Rank::Borrower..=Rank::Borrower).for_each(|it| transfer.carry_borrower(&it, run));
        of_ranks(Rank::Waitlisted..=Rank::Waitlisted).for_each(|it| transfer.carry_waiter(&it));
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
            Some([_, last]) => {
                old.day_start() + Duration::from_secs(last.expected_arrival_seconds().into())
            }
            None => old.expected_arrival(booking.legs),
        };
        self.version.leaves_ended_rides()
            && booking.state != BookingState::Waitlisted
            && (booking.is_detached() || arrival() <= self.now)
    }

    /// The booking's ride, if the new plan offers it.
    fn ride(&self, booking: &Booking) -> Option<Legs> {
        let is_offered = |&ride: &Legs| self.stock.serves(ride) && !self.stock.plan().cancels(ride);
        self.stops.ride(booking.legs).filter(is_offered)
    }

    fn carry_live(&mut self, booking: &Booking, run: &Run) -> Option<Mover> {
        if booking.is_locked() || booking.lender().is_some() {
            self.sharers.insert(booking.number, None);
        }
        match self.has_arrived(booking, &run.stock) {
            true => self.carry_arrived(booking),
            false => self.carry(booking),
        }
    }

    /// Finds the places that `movers` lack, and strands those for whom there are none.
    fn seat(&mut self, movers: Vec<Mover>, run: &Run) {
        let (seated, unseated) = reseat::seat_all(&mut self.stock, movers, self.version, self.now);
        for mover in seated {
            self.settle(&mover);
            self.fates.push((mover.number, Fate::Seated(mover)));
        }
        for booking in unseated.into_iter().filter_map(|number| run.booking(number)) {
            self.travellers.leave(&booking);
            self.strand(&booking);
        }
    }

    /// Lends it the places that its lender has on the new plan, as when it was booked.
    fn carry_borrower(&mut self, borrower: &Booking, run: &Run) {
        let lent = borrower.lender().and_then(|role| {
            let lender = run.participant(&role).filter(|it| it.lends_to(role))?;
            Some(self.footprint(&lender, role.tickets.or_all()))
        });
        let lent = lent.unwrap_or_default();
        lent.release(&mut self.stock);
        if let Some(mover) = self.carry_live(borrower, run) {
            self.seat(vec![mover], run);
        }
        lent.without(&self.footprint(borrower, TicketSet::ALL)).take(&mut self.stock);
    }

    /// What some tickets of a booking that has been carried take on the new plan.
    fn footprint(&self, booking: &Booking, tickets: TicketSet) -> Footprint {
        let places =
            self.sharers.get(&booking.number).into_iter().flatten().flat_map(Mover::tickets);
        let chosen = booking.active_tickets().zip(places).filter(|((at, _), _)| tickets.has(*at));
        chosen.flat_map(|(_, stretches)| stretches).copied().collect()
    }

    /// Must follow once a party has all the places that it will get.
    fn settle(&mut self, mover: &Mover) {
        mover.charge_quotas(&mut self.stock);
        if let Some(sharer) = self.sharers.get_mut(&mover.number) {
            *sharer = Some(mover.clone());
        }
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
        self.settle(&mover);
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
        let is_delayed =
            self.ride(booking).is_some_and(|it| self.stock.expected_arrival(it) > self.now);
        let ride = self.stops.ride(booking.legs).filter(|_| keeps_stops);
        let mover = ride.and_then(|ride| Mover::new(&self.stock, &self.stops, booking, ride));
        if let Some(mut mover) = mover.filter(|_| kept == places || !is_delayed) {
            mover.claim(&mut self.stock);
            if mover.tickets().flatten().count() == kept
                && self.travellers.board(booking, mover.ride).is_ok()
            {
                self.settle(&mover);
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
