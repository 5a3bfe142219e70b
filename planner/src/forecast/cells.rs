//! What each run saw of each ride's demand in each period, and where its view was cut off.

use std::collections::HashMap;
use std::ops::Range;

use railstock_proto::api::get_demand_response::Pair;
use railstock_proto::api::rule::Kind;

use crate::route::{self, Route, in_period};

/// A leg with no more than this share of its places free has hardly any that a ride can use.
const NEARLY_FULL: f64 = 0.02;

#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// 0 is the run that is planned.
    pub(super) run: usize,
    pub(super) ride: usize,
    pub(super) period: usize,
    /// The share of the period that has passed.
    pub(super) elapsed: f64,
    /// Live tickets. Those that were released do not count, as one caller can hold and cancel without end.
    pub(super) sold: f64,
    /// Refusals, and waiters who were not served.
    pub(super) refused: f64,
    /// Whether the ride seems to have been off sale for some of the period.
    pub(super) is_closed: bool,
}

impl Cell {
    /// The passengers that it shows, and what share of the true demand they should be, if each one
    /// who is turned away leaves `retries` refusals.
    pub(super) fn evidence(&self, retries: f64) -> (f64, f64) {
        let heard = retries.min(1.0);
        if !self.is_closed {
            (self.sold, 1.0)
        } else if self.sold == 0.0 {
            (self.refused / retries.max(1.0), heard)
        } else if self.refused == 0.0 {
            // Where few of those who are turned away ask, there is no telling when it closed.
            (self.sold * heard, heard)
        } else {
            let open = self.sold / (self.sold + self.refused / retries);
            (self.sold + self.refused / retries.max(1.0), open + (1.0 - open) * heard)
        }
    }
}

/// The cells of `run`, which is number `number`, for `rides` of `planned`. Periods that have not
/// begun have none, and nor do rides that `run` did not offer.
pub(super) fn observe(
    planned: &Route,
    rides: &[Range<usize>],
    class: &str,
    (number, run): (usize, &Route),
) -> Vec<Cell> {
    let pairs = run.demand.pairs.iter().filter(|pair| pair.seat_class == class);
    let full_from = full_from(run, class, pairs.clone());
    let pairs = HashMap::<_, _>::from_iter(pairs.map(|pair| (route::legs(pair), pair)));
    let has_class = Vec::from_iter((0..full_from.len()).map(|leg| run.capacity(class, leg) > 0));
    let (stops, nobody, mut cells) = (planned.stops_on(run), Pair::default(), Vec::new());
    for (ride, legs) in rides.iter().enumerate() {
        let Some((from, to)) = stops[legs.start].zip(stops[legs.end]) else { continue };
        if from >= to || has_class[from..to].contains(&false) {
            continue;
        }
        let pair = pairs.get(&(from..to)).copied().unwrap_or(&nobody);
        let sold_out = full_from[from..to].iter().copied().min().unwrap_or(usize::MAX);
        let capped = capped(run, class, from..to, pair);
        let mut is_closed = false;
        for period in 0..run.periods.len() {
            let Some(elapsed) = run.elapsed(from, period) else { break };
            let sold = in_period(&pair.sold, period);
            let refused = in_period(&pair.refused, period) + in_period(&pair.waited, period);
            // A ride that has closed is taken to stay so until it sells again.
            is_closed = refused > 0.0
                || (is_closed && sold == 0.0)
                || period >= sold_out
                || capped.contains(&period);
            cells.push(Cell { run: number, ride, period, elapsed, sold, refused, is_closed });
        }
    }
    cells
}

/// For each leg, the period in which it filled.
fn full_from<'a>(run: &Route, class: &str, pairs: impl Iterator<Item = &'a Pair>) -> Vec<usize> {
    let mut boarding = vec![vec![0.0; run.periods.len()]; run.stops.len()];
    for pair in pairs {
        let legs = route::legs(pair);
        for (period, sold) in pair.sold.iter().enumerate().take(run.periods.len()) {
            boarding[legs.start][period] += f64::from(*sold);
            boarding[legs.end][period] -= f64::from(*sold);
        }
    }
    let mut aboard = vec![0.0; run.periods.len()];
    let full_from = |leg: usize| {
        aboard.iter_mut().zip(&boarding[leg]).for_each(|(aboard, more)| *aboard += more);
        let for_good = run.rules().filter(|(rule, _)| rule.release_before.is_none());
        let kept: f64 = for_good.map(|(_, scope)| route::kept(scope, class, leg)).sum();
        let mut room = f64::from(run.capacity(class, leg)) * (1.0 - NEARLY_FULL) - kept;
        let fills = |sold: &f64| {
            room -= sold;
            room <= 0.0
        };
        aboard.iter().position(fills).unwrap_or(usize::MAX)
    };
    (0..run.run.legs.len()).map(full_from).collect()
}

/// The periods from a ride's last sale under a quota that is now used up, until that lapses.
fn capped(run: &Route, class: &str, legs: Range<usize>, pair: &Pair) -> Range<usize> {
    let lapses = run.rules().filter_map(|(rule, scope)| {
        let Some(Kind::Quota(quota)) = &rule.kind else { return None };
        let is_for_all = quota.products.is_empty() && quota.sellers.is_empty();
        let is_for_class = quota.seat_class.is_empty() || quota.seat_class == class;
        let is_full = !quota.per_leg && quota.used >= quota.max();
        (is_for_all && is_for_class && is_full && route::matches(scope, legs.clone()))
            .then(|| route::in_force(rule).start)
    });
    let Some(lapses) = lapses.min_by(f64::total_cmp) else { return 0..0 };
    let end = run.periods.partition_point(|ends| *ends >= lapses);
    (0..end).rfind(|period| in_period(&pair.sold, *period) > 0.0).unwrap_or(0)..end
}
