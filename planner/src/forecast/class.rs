//! One class's forecast: what earlier runs lead one to expect, corrected by this run's own sales.

use std::iter;
use std::ops::Range;

use super::cells::{self, Cell};
use super::model::{LENGTHS, Model};
use super::outliers::{self, CLUMPING};
use crate::route::Route;

/// What an earlier run says about a ride's share of the demand, where this run's word is 1.
const HISTORY_WEIGHT: f64 = 0.5;
/// A ride counts as watched for at least this share of a sale, so that one early party is no crowd.
const LEAST_SEEN: f64 = 0.1;
/// The belief that this run is a usual one weighs as much as so many passengers. That is little, so
/// that a wrong forecast is soon put right.
const USUAL_PRIOR: f64 = 10.0;
/// What closed rides say about this run's level, where open ones have 1. Were it more, a wrong
/// estimate of retries would let the planner's own quotas raise the forecast that justifies them.
const CLOSED_WEIGHT: f64 = 0.2;
/// How much runs are taken to differ, until several have shown it.
const SPREAD_PRIOR: f64 = 0.25;

pub(crate) struct Class<'a> {
    pub(crate) name: &'a str,
    /// This run's demand against the earlier runs' mean.
    pub(crate) level: f64,
    /// The standard deviation of `level`, as a share of it.
    pub(crate) doubt: f64,
    /// Refusals for each passenger who was turned away, if any was.
    pub(crate) retries: Option<f64>,

    /// For each earlier run that has left, the passengers who wanted each leg.
    pub(crate) past_demand: Vec<Vec<f64>>,
}

/// Also gives, for each of `rides`, the passengers who have still to ask in each period and will
/// keep their tickets.
pub(super) fn forecast<'a>(
    route: &Route,
    history: &[Route],
    name: &'a str,
    rides: &[Range<usize>],
) -> (Class<'a>, Vec<Vec<f64>>) {
    let runs = iter::once(route).chain(history).enumerate();
    let mut cells = Vec::from_iter(runs.flat_map(|run| cells::observe(route, rides, name, run)));
    let periods = route.periods.len();
    let fit = |over: &[Cell]| Model::fit(over, history.len() + 1, periods, lengths(route, rides));
    outliers::trim(&mut cells, fit);
    let (over, begun): (Vec<_>, Vec<_>) = cells.into_iter().partition(|cell| cell.elapsed == 1.0);
    // Sales open at some time in their first period, so until somebody asks, its clock says nothing.
    let opening = over.iter().filter(|cell| cell.sold > 0.0).map(|cell| cell.period).min();
    let opening = opening.filter(|_| route.demand.pairs.is_empty());
    let passed = |period, share: f64| if Some(period) <= opening { share.floor() } else { share };
    let begun = begun.into_iter().filter(|cell| cell.run == 0);
    let begun =
        Vec::from_iter(begun.map(|it| Cell { elapsed: passed(it.period, it.elapsed), ..it }));
    let model = fit(&over);
    let usual = model.levels[1..].iter().sum::<f64>() / history.len() as f64;

    // For each ride, its passengers and the share of a usual run's demand that they stand for.
    let (mut earlier, mut own) = (vec![(0.0, 0.0_f64); rides.len()], vec![(0.0, 0.0); rides.len()]);
    let wholes = Vec::from_iter(
        (0..rides.len()).map(|ride| (0..periods).map(|it| model.share(ride, it)).sum::<f64>()),
    );
    let share = |ride: usize, period| model.share(ride, period) / wholes[ride];
    for cell in &over {
        let (count, seen) = cell.evidence(model.retries);
        let (sums, level) = match cell.run {
            0 => (&mut own[cell.ride], 1.0),
            run => (&mut earlier[cell.ride], model.levels[run] / usual),
        };
        *sums = (sums.0 + count, sums.1 + seen * level * share(cell.ride, cell.period));
    }
    let usual_size = |ride: usize| earlier[ride].0 / earlier[ride].1.max(LEAST_SEEN);
    let mut pace = Pace::default();
    for cell in over.iter().chain(&begun).filter(|it| it.run == 0 && earlier[it.ride].1 > 0.0) {
        pace.add(cell, model.retries, usual_size(cell.ride) * share(cell.ride, cell.period));
    }
    let Outlook { level, doubt, rest_of_period } = pace.outlook(&model.levels[1..]);

    let to_come = rides.iter().enumerate().map(|(ride, legs)| {
        let size = (HISTORY_WEIGHT * earlier[ride].0 + own[ride].0)
            / (HISTORY_WEIGHT * earlier[ride].1 + level * own[ride].1).max(LEAST_SEEN);
        let in_period = |period| {
            let elapsed = route.elapsed(legs.start, period).map(|it| passed(period, it));
            let left = elapsed.map_or(1.0, |it| (1.0 - it) * rest_of_period);
            level * size * share(ride, period) * left
        };
        (0..periods).map(in_period).collect()
    });
    let to_come = to_come.collect();

    let has_left = |run: &usize| history[run - 1].left(history[run - 1].run.legs.len() - 1) <= 0.0;
    let past_demand = (1..=history.len()).filter(has_left).map(|run| {
        let mut by_ride = vec![0.0; rides.len()];
        for cell in over.iter().filter(|cell| cell.run == run) {
            let (count, seen) = cell.evidence(model.retries);
            by_ride[cell.ride] += count + (1.0 - seen) * model.expected(cell);
        }
        super::by_leg(route, rides.iter().cloned().zip(by_ride))
    });
    let class = Class {
        name,
        level,
        doubt,
        retries: over.iter().any(|cell| cell.refused > 0.0).then_some(model.retries),

        past_demand: past_demand.collect(),
    };
    (class, to_come)
}

/// Puts the rides into groups of equal size, by running time.
fn lengths(route: &Route, rides: &[Range<usize>]) -> Vec<usize> {
    let hours = Vec::from_iter(rides.iter().map(|legs| route.hours(legs.clone())));
    let mut sorted = hours.clone();
    sorted.sort_by(f64::total_cmp);
    let group = |hours: &f64| sorted.partition_point(|it| it < hours) * LENGTHS / rides.len();
    hours.iter().map(group).collect()
}

/// This run's passengers so far, against those of a usual run.
#[derive(Default)]
struct Pace {
    /// In the periods that are over.
    count: f64,
    usual: f64,
    /// In those that have begun. A usual run has `usual_by_now` if passengers come evenly, and
    /// `usual_by_end` when the periods end.
    count_begun: f64,
    usual_by_now: f64,
    usual_by_end: f64,
}

struct Outlook {
    level: f64,
    doubt: f64,
    /// What is left of the present periods' demand, as a share of what their clocks suggest.
    rest_of_period: f64,
}

impl Pace {
    fn add(&mut self, cell: &Cell, retries: f64, usual: f64) {
        let weight = if cell.is_closed { CLOSED_WEIGHT } else { 1.0 };
        let (count, seen) = cell.evidence(retries);
        let (count, seen) = (weight * count, weight * seen);
        if cell.elapsed == 1.0 {
            self.count += count;
            self.usual += seen * usual;
        } else {
            self.count_begun += count;
            self.usual_by_now += seen * usual * cell.elapsed;
            self.usual_by_end += seen * usual;
        }
    }

    /// Updates a gamma prior. `levels` are those of the earlier runs.
    fn outlook(&self, levels: &[f64]) -> Outlook {
        // A rush when sales open looks like a great demand if it is taken to last all the period. So
        // a period that is ahead of its clock is taken to be further on, as far as that explains it.
        let so_far = (USUAL_PRIOR + self.count) / (USUAL_PRIOR + self.usual);
        let usual_begun = (self.count_begun / so_far).max(self.usual_by_now).min(self.usual_by_end);
        let count = self.count + self.count_begun;
        let rest = self.usual_by_end - self.usual_by_now;

        let mean = levels.iter().sum::<f64>() / levels.len() as f64;
        let squares: f64 = levels.iter().map(|it| (it / mean - 1.0).powi(2)).sum();
        let variance = (squares + SPREAD_PRIOR.powi(2)) / levels.len() as f64;
        Outlook {
            level: (USUAL_PRIOR + count) / (USUAL_PRIOR + self.usual + usual_begun),
            doubt: (1.0 / variance + count / CLUMPING).sqrt().recip(),
            rest_of_period: if rest > 0.0 { (self.usual_by_end - usual_begun) / rest } else { 1.0 },
        }
    }
}
