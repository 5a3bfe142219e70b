//! A run as staff see it, and what follows from that, worked out seat by seat.

use std::time::{Duration, SystemTime};

use railstock_proto::api::rule::{Kind, Quota};
use railstock_proto::api::{self, Booking, BookingState, Places, Rides, Rule, Ticket, TicketState};

use super::trains::{SEATS, STOPS};
use crate::simulator::agent::SLACK;
use crate::simulator::agent::checks::time;
use crate::simulator::agent::legs::{LEGS, Legs, legs_of, overlap};

/// More than a shard's clock gets ahead, when one of its nodes has a wrong one.
pub(super) const LEAD: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(super) struct Snapshot {
    pub(super) run: api::Run,
    pub(super) bookings: Vec<Booking>,
    /// By the run's shard, which may be far behind just after time has been skipped.
    pub(super) now: SystemTime,
}

/// All that rules know of a ticket.
#[derive(Clone, Debug)]
pub(super) struct Demand<'a> {
    pub(super) seller: &'a str,
    pub(super) product: &'a str,
    pub(super) legs: Legs,
}

impl Snapshot {
    /// When a rule starts or lapses for some ride, or a hold or a wait runs out.
    pub(super) fn timers(&self) -> impl Iterator<Item = SystemTime> {
        let leads = self.run.rules.iter().flat_map(|it| [it.applies_before, it.release_before]);
        let of_rules =
            leads.flatten().flat_map(move |it| (0..LEGS).map(move |leg| self.before(leg, it)));
        of_rules.chain(self.unpaid().map(|booking| time(booking.expire_time)))
    }

    /// Whether no timer can have changed the run since, so that its answers can be foretold.
    pub(super) fn is_current(&self) -> bool {
        let since = self.now - SLACK..self.now.max(SystemTime::now()) + LEAD;
        // The bookings are read after the run, so one may have expired between the two.
        let expired = self.bookings.iter().filter(|it| it.state() == BookingState::Expired);
        let mut timers = self.timers().chain(expired.map(|it| time(it.update_time)));
        !timers.any(|timer| since.contains(&timer))
    }

    /// The market's waiters all ask for a hold.
    fn unpaid(&self) -> impl Iterator<Item = &Booking> {
        use BookingState::{Held, Waitlisted};
        self.bookings.iter().filter(|it| matches!(it.state(), Held | Waitlisted))
    }

    pub(super) fn unpaid_places(&self, seller: &str) -> usize {
        self.unpaid().filter(|it| it.seller == seller).flat_map(active_tickets).count()
    }

    /// Each live ticket, with its seat.
    pub(super) fn sold(&self) -> impl Iterator<Item = (Demand<'_>, &str)> {
        use BookingState::{Confirmed, Held};
        let live = self.bookings.iter().filter(|it| matches!(it.state(), Held | Confirmed));
        live.flat_map(|booking| {
            active_tickets(booking).map(|Ticket { product, seatings, .. }| {
                let demand = Demand { seller: &booking.seller, product, legs: legs_of(booking) };
                (demand, &seatings[0].place.as_ref().unwrap().seat[..])
            })
        })
    }

    /// A change that is held may share the seats of the booking that it is to replace.
    pub(super) fn has_a_seat_sold_twice(&self) -> bool {
        use BookingState::{Confirmed, Held};
        let live = self.bookings.iter().filter(|it| matches!(it.state(), Held | Confirmed));
        let sold =
            Vec::from_iter(live.flat_map(|it| {
                active_tickets(it).map(move |ticket| (it, &ticket.seatings[0].place))
            }));
        sold.iter().enumerate().any(|(at, (new, place))| {
            let mut rivals =
                sold[..at].iter().filter(|(old, _)| new.state() != Held || new.replaces != old.id);
            rivals.any(|(old, theirs)| theirs == place && overlap(&legs_of(old), &legs_of(new)))
        })
    }

    /// How many one-person bookings would succeed.
    pub(super) fn left(&self, demand: &Demand) -> usize {
        let quotas = self.in_force(&demand.legs).filter_map(|kind| match kind {
            Kind::Quota(quota) if counts(quota, demand) => {
                Some((quota.max() as usize).saturating_sub(self.used(quota, &demand.legs)))
            }
            _ => None,
        });
        quotas.fold(SEATS.iter().filter(|seat| self.offers(seat, demand)).count(), usize::min)
    }

    pub(super) fn offers(&self, seat: &str, demand: &Demand) -> bool {
        let is_taken =
            |(sold, its): (Demand, &str)| its == seat && overlap(&sold.legs, &demand.legs);
        !self.sold().any(is_taken)
            && !self.in_force(&demand.legs).any(|kind| withholds(kind, seat, demand))
    }

    /// How much of a quota is used, for a ride on `legs`.
    pub(super) fn used(&self, quota: &Quota, legs: &Legs) -> usize {
        let counted = || self.sold().filter(|(sold, _)| counts(quota, sold));
        let on_leg = |leg| counted().filter(|(sold, _)| sold.legs.contains(&leg)).count();
        if quota.per_leg { legs.clone().map(on_leg).max().unwrap() } else { counted().count() }
    }

    fn in_force(&self, legs: &Legs) -> impl Iterator<Item = &Kind> {
        let has_come = |lead| self.before(legs.start, lead) <= self.now;
        let applies = move |rule: &&Rule| {
            rule.applies_before.is_none_or(has_come) && !rule.release_before.is_some_and(has_come)
        };
        self.run.rules.iter().filter(applies).flat_map(|rule| &rule.kind)
    }

    fn before(&self, leg: usize, lead: prost_types::Duration) -> SystemTime {
        time(self.run.legs[leg].origin.as_ref().unwrap().time) - Duration::try_from(lead).unwrap()
    }
}

pub(super) fn active_tickets(booking: &Booking) -> impl Iterator<Item = &Ticket> {
    booking.tickets.iter().filter(|ticket| ticket.state() == TicketState::Active)
}

fn stop(station: &String) -> usize {
    STOPS.iter().position(|it| it == station).unwrap()
}

fn admits(only: &[String], except: &[String], name: &str) -> bool {
    (only.is_empty() || only.iter().any(|it| it == name)) && except.iter().all(|it| it != name)
}

fn includes(rides: &Option<Rides>, legs: &Legs) -> bool {
    let Rides { origins, destinations, and_beyond } = rides.as_ref().unwrap();
    let is_reached = |end| legs.end == end || *and_beyond && legs.end > end;
    admits(origins, &[], STOPS[legs.start])
        && (destinations.is_empty() || destinations.iter().map(stop).any(is_reached))
}

fn counts(quota: &Quota, demand: &Demand) -> bool {
    includes(&quota.rides, &demand.legs)
        && admits(&quota.products, &quota.except_products, demand.product)
        && admits(&quota.sellers, &quota.except_sellers, demand.seller)
}

fn withholds(kind: &Kind, seat: &str, demand: &Demand) -> bool {
    let has = |it: &Option<Places>| it.iter().flat_map(|it| &it.seats).any(|it| it.seat == seat);
    match kind {
        Kind::Quota(_) => false,
        Kind::Block(it) => {
            has(&it.places) && overlap(&(stop(&it.origin)..stop(&it.destination)), &demand.legs)
        }
        Kind::Reserve(it) => {
            let is_for_it = includes(&it.rides, &demand.legs)
                && admits(&it.products, &[], demand.product)
                && admits(&it.sellers, &[], demand.seller);
            let mut rides = (0..LEGS).flat_map(|from| (from + 1..=LEGS).map(move |to| from..to));
            let is_kept = it.products.is_empty() && it.sellers.is_empty()
                || rides.any(|ride| includes(&it.rides, &ride) && overlap(&ride, &demand.legs));
            has(&it.places) && is_kept && !is_for_it
        }
    }
}
