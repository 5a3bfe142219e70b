//! Chooses between new quotas, those that the run has, and none.

use railstock_proto::api::Rule;

use crate::error::Error;
use crate::forecast::{Forecast, Ride};
use crate::limits::{Limit, Limits};
use crate::options::Options;
use crate::route::Route;
use crate::rules::{self, Share, Terms};
use crate::{programme, sale};

/// The programme plans for demand so many standard deviations under the forecast. A passenger who was
/// turned away is gone, while one who was let in too readily has still paid.
const CAUTION: f64 = 1.5;
/// A long ride is worth just what the short ones that make it up are. This settles that tie in its
/// favour, since short rides can fill gaps later, and long ones cannot.
const LONG_RIDE_BONUS: f64 = 0.05;
/// Rules are set, and rewritten, only to gain these shares of the sales still to come.
const LEAST_GAIN: f64 = 0.005;
const LEAST_REWRITE: f64 = 0.003;
/// Late in the sale those shares are tiny, so the gain must also be worth so many tickets.
const LEAST_TICKETS: f64 = 2.0;

#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) rules: Vec<Rule>,
    pub(crate) value_without: f64,
    pub(crate) value_with: f64,
    pub(crate) reason: Option<&'static str>,
}

impl Choice {
    pub(crate) fn none(reason: &'static str) -> Choice {
        Choice { reason: Some(reason), ..Choice::default() }
    }

    pub(crate) fn as_it_is(route: &Route, reason: &'static str) -> Choice {
        Choice { rules: rules::own(route.run).cloned().collect(), ..Choice::none(reason) }
    }
}

pub(crate) fn best(
    route: &Route,
    history: &[Route],
    forecast: &Forecast,
    options: &Options,
) -> Result<Choice, Error> {
    let Some(terms) = Terms::new(route.run, options) else {
        return Ok(Choice::none("the allotments have more buyers than a quota can leave out"));
    };
    let values = options.values(route, forecast)?;
    let may_cap = |ride: &Ride| rules::may_cap(route, forecast.classes[ride.class].name, ride);
    let may_cap = Vec::from_iter(forecast.rides.iter().map(may_cap));
    let (mut given, mut present) = (Limits::new(route, forecast), Limits::new(route, forecast));
    given.add_places(history)?;
    given.add_quotas(|rule| !rules::is_own(rule))?;
    present.add_quotas(rules::is_own)?;

    let cautious = |ride: &Ride| ride.demand * forecast.scale(ride, -CAUTION);
    let demand = Vec::from_iter(forecast.rides.iter().map(cautious));
    let ranks = ranks(route, forecast, &values, &may_cap);
    let tickets = programme::solve(forecast, &demand, &ranks, &given.list)?;
    // A ride that fills a limit by itself needs no other.
    let is_held = |ride: usize| {
        let mut filled = given.list.iter().filter(|it| it.room < tickets[ride] + 1.0);
        filled.any(|it| it.in_force.start == 0.0 && it.rides.binary_search(&ride).is_ok())
    };
    let shares = (0..demand.len()).filter(|ride| may_cap[*ride] && !is_held(*ride));
    let shares = shares.map(|ride| Share { ride, demand: demand[ride], tickets: tickets[ride] });
    let (new_rules, new): (Vec<_>, Vec<_>) =
        rules::write(route, forecast, &terms, shares).into_iter().unzip();

    let worth = |quotas: &[Limit]| {
        sale::expected_value(forecast, &values, &Vec::from_iter(given.list.iter().chain(quotas)))
    };
    let value_without = worth(&[]);
    let worth = |quotas: &[Limit]| if quotas.is_empty() { value_without } else { worth(quotas) };
    let (with_new, with_present) = (worth(&new), worth(&present.list));
    let is_stale = |(rule, scope)| {
        let mut exempt = forecast.rides.iter().zip(&may_cap).filter(|(_, may_cap)| !**may_cap);
        let is_capped = |it: &Ride| rules::covers(rule, scope, forecast.classes[it.class].name, it);
        !terms.are_those_of(rule) || exempt.any(|(ride, _)| is_capped(ride))
    };
    let may_stay = !route.rules().filter(|(rule, _)| rules::is_own(rule)).any(is_stale);
    let ticket = values.iter().sum::<f64>() / values.len().max(1) as f64;
    let least = |share: f64| (share * value_without).max(LEAST_TICKETS * ticket);

    let (rules, value_with, reason) = if may_stay
        && with_present > value_without
        && with_new - with_present < least(LEAST_REWRITE)
    {
        let rules = rules::own(route.run).cloned().collect();
        (rules, with_present, Some("new rules would do hardly better than the present ones"))
    } else if with_new - value_without > least(LEAST_GAIN) {
        (new_rules, with_new, None)
    } else if !may_cap.is_empty() && !may_cap.contains(&true) {
        (Vec::new(), value_without, Some("staff have taken the run out of the planner's hands"))
    } else if given.list.is_empty() {
        (Vec::new(), value_without, Some("there is room for all who are expected"))
    } else {
        (Vec::new(), value_without, Some("first come, first served should do about as well"))
    };
    Ok(Choice { rules, value_without, value_with, reason })
}

/// The values by which the programme ranks the rides.
fn ranks(route: &Route, forecast: &Forecast, values: &[f64], may_cap: &[bool]) -> Vec<f64> {
    let whole = route.hours(0..route.run.legs.len());
    let highest = values.iter().copied().fold(0.0, f64::max);
    let rank = |((ride, value), may_cap): ((&Ride, &f64), &bool)| match may_cap {
        true => value * (1.0 + LONG_RIDE_BONUS * route.hours(ride.legs()) / whole),
        // It will sell whatever the programme says, so the others must make do with the rest.
        false => value + 10.0 * highest,
    };
    forecast.rides.iter().zip(values).zip(may_cap).map(rank).collect()
}
