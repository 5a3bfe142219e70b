//! The room that the rest of the sale has: free places, less what staff's rules keep or cap.

use std::ops::Range;

use railstock_proto::api::Rule;
use railstock_proto::api::get_demand_response::Scope;
use railstock_proto::api::rule::{Kind, Quota};

use crate::error::Error;
use crate::forecast::{self, Forecast, Ride};
use crate::route::{self, Route, total};

/// The most rides that the limits may list between them. Free places alone never come to this.
const TERMS: usize = 1_000_000;
/// A limit that demand does not reach, even so many standard deviations up, is left out.
const HIGHEST: f64 = 2.0;

/// Some rides can sell only `room` more tickets between them.
pub(crate) struct Limit {
    /// Positions in [`Forecast::rides`].
    pub(crate) rides: Vec<usize>,
    pub(crate) room: f64,
    /// Seconds before departure. Tickets that are sold earlier count too.
    pub(crate) in_force: Range<f64>,
}

pub(crate) struct Limits<'a> {
    route: &'a Route<'a>,
    forecast: &'a Forecast<'a>,
    terms: usize,
    pub(crate) list: Vec<Limit>,
}

/// Places that a rule keeps on one leg.
struct Kept<'a> {
    places: f64,
    in_force: Range<f64>,
    /// The rides that may have them, if any may.
    rides: Option<&'a Scope>,
}

impl<'a> Limits<'a> {
    pub(crate) fn new(route: &'a Route<'a>, forecast: &'a Forecast<'a>) -> Limits<'a> {
        Limits { route, forecast, terms: 0, list: Vec::new() }
    }

    fn add(
        &mut self,
        room: f64,
        in_force: Range<f64>,
        covers: impl Fn(&Ride) -> bool,
    ) -> Result<(), Error> {
        let rides = self.forecast.rides.iter().enumerate();
        let rides = rides.filter(|(_, ride)| ride.demand > 0.0 && covers(ride));
        let most = |(_, ride): (_, &Ride)| ride.demand * self.forecast.scale(ride, HIGHEST);
        if rides.clone().map(most).sum::<f64>() > room.max(0.0) {
            let rides = Vec::from_iter(rides.map(|it| it.0));
            self.terms += rides.len();
            self.list.push(Limit { rides, room: room.max(0.0), in_force });
        }
        if self.terms > TERMS { Err(Error::TooLarge) } else { Ok(()) }
    }

    /// Adds each leg's places, and the blocks and reservations that keep some of them.
    pub(crate) fn add_places(&mut self, history: &[Route]) -> Result<(), Error> {
        let route = self.route;
        // The buyers of an allotment that earlier runs had are in the forecast, so its places are for
        // its rides. A new one is for buyers on top of the forecast.
        let is_forecast = |rule: &Rule| match &rule.kind {
            Some(Kind::Reserve(it)) if it.products.is_empty() && it.sellers.is_empty() => true,
            Some(Kind::Reserve(_)) => {
                let has_it = |run: &&Route| run.run.rules.iter().any(|it| it.name == rule.name);
                2 * history.iter().filter(has_it).count() > history.len()
            }
            _ => false,
        };
        let keeping = route.rules().filter(|(_, scope)| !scope.kept.is_empty());
        let keeping = Vec::from_iter(keeping.map(|(rule, scope)| (rule, scope, is_forecast(rule))));
        for (number, class) in self.forecast.classes.iter().enumerate() {
            for leg in 0..route.run.legs.len() {
                let taken = f64::from(route.taken(class.name, leg));
                let free = f64::from(route.capacity(class.name, leg)) - taken;
                let kept = keeping.iter().map(|&(rule, scope, is_forecast)| Kept {
                    places: route::kept(scope, class.name, leg),
                    in_force: route::in_force(rule),
                    rides: is_forecast.then_some(scope),
                });
                let kept = Vec::from_iter(kept.filter(|it| it.places > 0.0));
                self.add_leg(free, &kept, |it| it.class == number && it.legs().contains(&leg))?;
            }
        }
        Ok(())
    }

    fn add_leg(
        &mut self,
        free: f64,
        kept: &[Kept],
        is_on_leg: impl Fn(&Ride) -> bool,
    ) -> Result<(), Error> {
        let blocked = |during: &Range<f64>| -> f64 {
            let lasts = |it: &Range<f64>| it.start <= during.start && it.end >= during.end;
            let blocks = kept.iter().filter(|it| it.rides.is_none() && lasts(&it.in_force));
            blocks.map(|it| it.places).sum()
        };
        let mut times = vec![0.0..f64::INFINITY];
        for Kept { places, in_force, rides } in kept {
            if let Some(scope) = rides {
                let is_other = |it: &Ride| is_on_leg(it) && !route::matches(scope, it.legs());
                self.add(free - blocked(in_force) - places, in_force.clone(), is_other)?;
            } else if !times.contains(in_force) {
                times.push(in_force.clone());
            }
        }
        times.into_iter().try_for_each(|it| self.add(free - blocked(&it), it, &is_on_leg))
    }

    /// Adds the quotas that are `wanted`. One for some products or sellers limits nothing, since a
    /// passenger can buy another.
    pub(crate) fn add_quotas(&mut self, wanted: impl Fn(&Rule) -> bool) -> Result<(), Error> {
        for (rule, scope) in self.route.rules().filter(|(rule, _)| wanted(rule)) {
            match &rule.kind {
                Some(Kind::Quota(it)) if it.products.is_empty() && it.sellers.is_empty() => {
                    self.add_quota(it, scope, route::in_force(rule))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_quota(&mut self, quota: &Quota, scope: &Scope, during: Range<f64>) -> Result<(), Error> {
        let Limits { route, forecast, .. } = *self;
        let counts = |class: &str, legs| {
            (quota.seat_class.is_empty() || quota.seat_class == class)
                && route::matches(scope, legs)
        };
        let covers = |ride: &Ride| counts(forecast.classes[ride.class].name, ride.legs());
        let (max, used) = (f64::from(quota.max()), f64::from(quota.used));
        if !quota.per_leg {
            return self.add(max - used, during, covers);
        }
        let pairs = route.demand.pairs.iter().filter(|it| counts(&it.seat_class, route::legs(it)));
        let sold = forecast::by_leg(route, pairs.map(|it| (route::legs(it), total(&it.sold))));
        sold.into_iter().enumerate().try_for_each(|(leg, sold)| {
            self.add(max - sold.min(used), during.clone(), |it| {
                it.legs().contains(&leg) && covers(it)
            })
        })
    }
}
