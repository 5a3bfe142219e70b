//! The model's sale window, quotas, reservations and blocks, read afresh for every question.

use std::ops::Range;
use std::time::Duration;

use super::disruptions::is_cancelled;
use super::seats::Seat;
use super::{Booking, Model, Who, overlap};
use crate::tests::START;
use crate::{
    Endpoint, Name, Names, Passenger, Places, Plan, Rides, Rule, RuleKind, RunState, SaleState,
    Time,
};

impl Model {
    pub(in crate::tests) fn sale(&self, legs: &Range<usize>) -> SaleState {
        match self.plan.amendments.state {
            _ if is_cancelled(&self.plan, legs) => SaleState::TrainCancelled,
            _ if self.now >= self.closes(legs) => SaleState::Closed,
            RunState::Suspended => SaleState::Suspended,
            _ => SaleState::Open,
        }
    }

    pub(super) fn closes(&self, legs: &Range<usize>) -> Time {
        let delay = self.plan.stops[legs.start].disruption.delay_seconds;
        self.before_departure(legs.start, self.plan.close_before_seconds)
            + Duration::from_secs(delay.into())
    }

    /// The live tickets that count against a rule: all of them, or those on the fullest of `legs`.
    pub(in crate::tests) fn quota_used(&self, rule: &Rule, legs: &Range<usize>) -> usize {
        let counted = |on: &Range<usize>| {
            let live = self.bookings.iter().filter(|it| it.takes_room() && overlap(&it.legs, on));
            live.map(|booking| self.caps(rule, booking).len()).sum()
        };
        match rule.kind {
            RuleKind::Quota { per_leg: true, .. } => {
                legs.clone().map(|leg| counted(&(leg..leg + 1))).max().unwrap()
            }
            _ => counted(&(0..usize::MAX)),
        }
    }

    pub(super) fn quota_left(&self, class: &str, legs: &Range<usize>, who: Who) -> usize {
        let left = |rule| {
            Some(self.cap(rule, class, legs, who)?.saturating_sub(self.quota_used(rule, legs)))
        };
        self.rules_for(legs).filter_map(left).min().unwrap_or(usize::MAX)
    }

    pub(super) fn exceeds_a_quota(&self, booking: &Booking) -> bool {
        self.rules_for(&booking.legs).any(|rule| {
            let caps = self.caps(rule, booking);
            caps.first().is_some_and(|&max| self.quota_used(rule, &booking.legs) + caps.len() > max)
        })
    }

    /// The rule's maximum, once for each of the booking's tickets that it counts.
    fn caps(&self, rule: &Rule, booking: &Booking) -> Vec<usize> {
        let cap = |it: &&Passenger| self.cap(rule, &it.class, &booking.legs, booking.who(it));
        booking.party().iter().filter_map(cap).collect()
    }

    /// For each reservation on the seat over `part` of a ride, whether it is for this ride and buyer.
    pub(super) fn reservations(
        &self,
        seat: &Seat,
        part: &Range<usize>,
        ride: &Range<usize>,
        who: Who,
    ) -> Vec<bool> {
        let of_rule = |rule: &Rule| match &rule.kind {
            RuleKind::Reserve { places, rides } if names(places, seat) => {
                let stops = 0..self.plan.stops.len();
                let mut all = stops
                    .flat_map(|to| (0..to).map(move |from| from..to))
                    .filter(|it| self.matches(rides, it));
                let is_for_all =
                    rule.buyers.products.only.is_empty() && rule.buyers.sellers.only.is_empty();
                let reaches = is_for_all || all.any(|it| overlap(&it, part));
                reaches.then(|| self.matches(rides, ride) && is_for(rule, who))
            }
            _ => None,
        };
        self.rules_for(ride).filter_map(of_rule).collect()
    }

    pub(super) fn is_blocked(&self, seat: &Seat, part: &Range<usize>, ride: &Range<usize>) -> bool {
        fn stations(end: &Option<Endpoint>) -> &[Name] {
            end.as_ref().map_or(&[], |it| &it.stations)
        }
        self.rules_for(ride).any(|rule| match &rule.kind {
            RuleKind::Block { places, origin, destination } if names(places, seat) => {
                overlap(part, &stretch(&self.plan, stations(origin), stations(destination)))
            }
            _ => false,
        })
    }

    /// The next time at which a rule lapses for the rides from some stop.
    pub(super) fn next_release(&self) -> Option<Time> {
        let releases = self.plan.rules.iter().filter_map(|rule| rule.release_before_seconds);
        let at_each_stop =
            |seconds| (0..self.plan.stops.len()).map(move |it| self.before_departure(it, seconds));
        releases.flat_map(at_each_stop).filter(|&time| time > self.now).min()
    }

    fn rules_for(&self, ride: &Range<usize>) -> impl Iterator<Item = &Rule> {
        let is_ahead = |seconds| self.now < self.before_departure(ride.start, seconds);
        self.plan.rules.iter().filter(move |rule| {
            rule.release_before_seconds.is_none_or(is_ahead)
                && !rule.applies_before_seconds.is_some_and(is_ahead)
        })
    }

    fn before_departure(&self, stop: usize, seconds: u32) -> Time {
        START + Duration::from_secs(self.plan.stops[stop].departure_seconds.into())
            - Duration::from_secs(seconds.into())
    }

    /// The rule's maximum, if it is a quota over such tickets.
    fn cap(&self, rule: &Rule, of_class: &str, legs: &Range<usize>, who: Who) -> Option<usize> {
        let RuleKind::Quota { rides, class, max, .. } = &rule.kind else { return None };
        (class.as_ref().is_none_or(|it| it == of_class)
            && self.matches(rides, legs)
            && is_for(rule, who))
        .then_some(*max as usize)
    }

    fn matches(&self, rides: &Rides, legs: &Range<usize>) -> bool {
        let lists = |ends: &[Endpoint], stop: usize| {
            let station = &self.plan.stops[stop].station.id;
            ends.is_empty() || ends.iter().any(|it| it.stations.contains(station))
        };
        let earliest = if rides.and_beyond { 0 } else { legs.end };
        lists(&rides.origins, legs.start)
            && (earliest..=legs.end).any(|stop| lists(&rides.destinations, stop))
    }
}

fn is_for(rule: &Rule, (seller, product): Who) -> bool {
    let has = |list: &[Name], name| list.iter().any(|it| it == name);
    let lists =
        |it: &Names, name| (it.only.is_empty() || has(&it.only, name)) && !has(&it.except, name);
    lists(&rule.buyers.sellers, seller) && lists(&rule.buyers.products, product)
}

fn names(places: &Places, seat: &Seat) -> bool {
    places.cars.contains(&seat.view.place.car) || places.seats.contains(&seat.view.place)
}

/// The legs from the first call at one of `origins` to the next at one of `destinations`, if the
/// run makes those calls. An empty list is that end of the route.
pub(super) fn stretch(plan: &Plan, origins: &[Name], destinations: &[Name]) -> Range<usize> {
    let last = plan.stops.len() - 1;
    let call = |stations: &[Name], earliest: usize, default: usize| match stations {
        [] => Some(default),
        _ => (earliest..=last).find(|&stop| stations.contains(&plan.stops[stop].station.id)),
    };
    call(origins, 0, 0)
        .and_then(|from| Some(from..call(destinations, from + 1, last)?))
        .unwrap_or(0..0)
}
