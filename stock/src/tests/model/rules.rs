//! The model's sale window, quotas, reservations and blocks, read afresh for every question.

use std::ops::Range;
use std::time::Duration;

use super::seats::Seat;
use super::{Model, overlap};
use crate::tests::START;
use crate::{
    Endpoint, Name, Passenger, Places, Plan, Rides, Rule, RuleKind, RunState, SaleState, Time,
};

impl Model {
    pub(in crate::tests) fn sale(&self, legs: &Range<usize>) -> SaleState {
        match self.plan.amendments.state {
            RunState::Cancelled | RunState::Withdrawn => SaleState::TrainCancelled,
            _ if self.now >= self.closes(legs) => SaleState::Closed,
            RunState::Suspended => SaleState::Suspended,
            RunState::Running => SaleState::Open,
        }
    }

    pub(super) fn closes(&self, legs: &Range<usize>) -> Time {
        self.before_departure(legs.start, self.plan.close_before_seconds)
    }

    /// The live tickets that count against a rule.
    pub(in crate::tests) fn quota_used(&self, rule: &Rule) -> usize {
        let live = self.bookings.iter().filter(|it| it.takes_room());
        let tickets = live.flat_map(|it| it.uncancelled().map(move |ticket| (ticket, &it.legs)));
        tickets.filter(|(it, legs)| self.cap(rule, &it.passenger.class, legs).is_some()).count()
    }

    pub(super) fn quota_left(&self, class: &str, legs: &Range<usize>) -> usize {
        let left = |rule| Some(self.cap(rule, class, legs)?.saturating_sub(self.quota_used(rule)));
        self.rules_for(legs).filter_map(left).min().unwrap_or(usize::MAX)
    }

    pub(super) fn exceeds_a_quota(&self, party: &[&Passenger], legs: &Range<usize>) -> bool {
        self.rules_for(legs).any(|rule| {
            let caps: Vec<_> =
                party.iter().filter_map(|it| self.cap(rule, &it.class, legs)).collect();
            caps.first().is_some_and(|&max| self.quota_used(rule) + caps.len() > max)
        })
    }

    /// For each reservation on the seat, whether it is for this ride.
    pub(super) fn reservations(
        &self,
        seat: &Seat,
        ride: &Range<usize>,
    ) -> impl Iterator<Item = bool> {
        self.rules_for(ride).filter_map(move |rule| match &rule.kind {
            RuleKind::Reserve { places, rides } if names(places, seat) => {
                Some(self.matches(rides, ride))
            }
            _ => None,
        })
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
        self.plan.rules.iter().filter(move |rule| rule.release_before_seconds.is_none_or(is_ahead))
    }

    fn before_departure(&self, stop: usize, seconds: u32) -> Time {
        START + Duration::from_secs(self.plan.stops[stop].departure_seconds.into())
            - Duration::from_secs(seconds.into())
    }

    /// The rule's maximum, if it is a quota over such tickets.
    fn cap(&self, rule: &Rule, of_class: &str, legs: &Range<usize>) -> Option<usize> {
        let RuleKind::Quota { rides, class, max, .. } = &rule.kind else { return None };
        (class.as_ref().is_none_or(|it| it == of_class) && self.matches(rides, legs))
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
