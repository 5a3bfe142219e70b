//! Who has still to ask for each ride and class of a run, and when.

mod cells;
mod class;
mod model;
mod outliers;

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

use self::class::Class;
use crate::proposal::{ClassForecast, LegForecast};
use crate::route::{self, Route, total};

/// Only so many rides, the busiest, are forecast. That bounds the programme's variables.
const RIDES: usize = 2_000;
/// Each period is played out in so many steps.
const STEPS: usize = 6;

pub(crate) struct Forecast<'a> {
    pub(crate) classes: Vec<Class<'a>>,
    pub(crate) rides: Vec<Ride>,
    /// The rest of the sale, in order.
    pub(crate) steps: Vec<Step>,
}

/// One class between two stops.
pub(crate) struct Ride {
    /// Its position in [`Forecast::classes`].
    pub(crate) class: usize,
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// The passengers who have still to ask, in all and by period.
    pub(crate) demand: f64,
    by_period: Vec<f64>,
}

pub(crate) struct Step {
    period: usize,
    /// Seconds before departure, at its middle.
    pub(crate) before: f64,
}

impl Ride {
    pub(crate) fn legs(&self) -> Range<usize> {
        self.from..self.to
    }

    pub(crate) fn demand_in(&self, step: &Step) -> f64 {
        self.by_period[step.period] / STEPS as f64
    }
}

impl<'a> Forecast<'a> {
    pub(crate) fn new(route: &Route<'a>, history: &[Route]) -> Forecast<'a> {
        let (mut classes, mut rides) = (Vec::new(), Vec::new());
        for (name, legs) in busiest_rides(route, history) {
            let (class, to_come) = class::forecast(route, history, name, &legs);
            rides.extend(legs.into_iter().zip(to_come).map(|(legs, by_period)| Ride {
                class: classes.len(),
                from: legs.start,
                to: legs.end,
                demand: by_period.iter().sum(),
                by_period,
            }));
            classes.push(class);
        }
        Forecast { classes, rides, steps: steps(route) }
    }

    /// What to multiply a ride's demand by, if its class is so many standard deviations above the
    /// forecast.
    pub(crate) fn scale(&self, ride: &Ride, deviations: f64) -> f64 {
        (deviations * self.classes[ride.class].doubt).exp()
    }

    /// A ride's passengers who will ask between these numbers of seconds before it departs.
    pub(crate) fn demand_during(&self, ride: &Ride, before: &Range<f64>) -> f64 {
        let steps = self.steps.iter().filter(|step| before.contains(&step.before));
        steps.map(|step| ride.demand_in(step)).sum()
    }

    pub(crate) fn summaries(&self) -> Vec<ClassForecast> {
        let summary = |class: &Class| ClassForecast {
            seat_class: class.name.to_owned(),
            level: class.level,
            refusals_per_passenger: class.retries,
        };
        self.classes.iter().map(summary).collect()
    }

    pub(crate) fn legs(&self, route: &Route<'a>) -> Vec<LegForecast> {
        let of_class = |class: &'a str| {
            let rides = self.rides.iter().filter(|ride| self.classes[ride.class].name == class);
            let demand = by_leg(route, rides.map(|ride| (ride.legs(), ride.demand)));
            demand.into_iter().enumerate().map(move |(index, forecast)| LegForecast {
                seat_class: class.to_owned(),
                index,
                origin: route.stops[index].station_name.clone(),
                destination: route.stops[index + 1].station_name.clone(),
                capacity: route.capacity(class, index),
                taken: route.taken(class, index),
                forecast,
            })
        };
        Vec::from_iter(route.classes()).into_iter().flat_map(of_class).collect()
    }
}

/// Adds up the passengers of rides on each leg.
pub(crate) fn by_leg(route: &Route, rides: impl Iterator<Item = (Range<usize>, f64)>) -> Vec<f64> {
    let mut sums = vec![0.0; route.run.legs.len()];
    for (legs, passengers) in rides {
        sums[legs].iter_mut().for_each(|sum| *sum += passengers);
    }
    sums
}

/// The rides of `route` that anybody has asked for on any run, by class. A class that no earlier
/// run has sold or refused has none.
fn busiest_rides<'a>(route: &Route<'a>, history: &[Route]) -> BTreeMap<&'a str, Vec<Range<usize>>> {
    let mut classes = route.classes();
    let earlier_pairs = || history.iter().flat_map(|run| &run.demand.pairs);
    classes.retain(|class| earlier_pairs().any(|pair| pair.seat_class == *class));
    let mut asked = BTreeMap::<_, f64>::new();
    for run in iter::once(route).chain(history) {
        let stops = run.stops_on(route);
        for pair in &run.demand.pairs {
            let (legs, class) = (route::legs(pair), classes.get(pair.seat_class.as_str()));
            if let (Some(class), Some(from), Some(to)) = (class, stops[legs.start], stops[legs.end])
                && from < to
            {
                *asked.entry((*class, from, to)).or_default() +=
                    total(&pair.sold) + total(&pair.waited) + total(&pair.refused);
            }
        }
    }
    let mut asked = Vec::from_iter(asked);
    asked.sort_by(|one, other| other.1.total_cmp(&one.1));
    let is_offered = |(class, from, to): &(&str, usize, usize)| {
        (*from..*to).all(|leg| route.capacity(class, leg) > 0)
    };
    let mut busiest =
        Vec::from_iter(asked.into_iter().map(|it| it.0).filter(is_offered).take(RIDES));
    busiest.sort_unstable();
    let mut rides = BTreeMap::<_, Vec<_>>::new();
    busiest
        .into_iter()
        .for_each(|(class, from, to)| rides.entry(class).or_default().push(from..to));
    rides
}

fn steps(route: &Route) -> Vec<Step> {
    let (mut start, mut steps) = (route.left(route.run.legs.len() - 1), Vec::new());
    for (period, &end) in route.periods.iter().enumerate() {
        if start > end {
            let before = |step| start - (start - end) * (step as f64 + 0.5) / STEPS as f64;
            steps.extend((0..STEPS).map(|step| Step { period, before: before(step) }));
            start = end;
        }
    }
    steps
}
