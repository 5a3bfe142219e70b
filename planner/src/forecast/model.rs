//! Fits one class's demand as a product: the run's level, the ride's size, and the share of such
//! rides that is asked for in the period.
//!
//! This is a Poisson regression, solved by iterative proportional fitting. A ride that was closed
//! shows its demand only as refusals. Comparing those with what it sold while it was open gives the
//! refusals that one lost passenger leaves.

use std::collections::HashSet;

use super::cells::Cell;

const ROUNDS: usize = 15;
/// Short, middling and long rides may be booked at different times.
pub(super) const LENGTHS: usize = 3;
/// How many passengers it takes to show that rides of one length differ from the rest in a period.
const LENGTH_PRIOR: f64 = 20.0;
/// The same, to show that a run differs from the others.
const LEVEL_PRIOR: f64 = 3.0;
/// The same, to show that callers retry or stay silent.
const RETRY_PRIOR: f64 = 0.2;
/// The same, to show that closed rides had any demand in a period.
const UNSEEN_PRIOR: f64 = 2.0;
/// Keeps every factor above 0, so that each can be divided by.
const TRACE: f64 = 1e-6;

pub(super) struct Model {
    /// By run.
    pub(super) levels: Vec<f64>,
    /// By ride.
    sizes: Vec<f64>,
    lengths: Vec<usize>,
    /// By period.
    curve: Vec<f64>,
    /// By period, and then by length.
    bends: Vec<f64>,
    /// Refusals for each passenger who is turned away.
    pub(super) retries: f64,
}

impl Model {
    /// `cells` are of periods that are over. `lengths` puts each ride in one of [`LENGTHS`].
    pub(super) fn fit(cells: &[Cell], runs: usize, periods: usize, lengths: Vec<usize>) -> Model {
        let mut model = Model {
            levels: vec![1.0; runs],
            sizes: vec![1.0; lengths.len()],
            curve: first_curve(cells, periods),
            bends: vec![1.0; periods * LENGTHS],
            retries: 1.0,
            lengths,
        };
        // Few refusals may mean little demand or silent passengers. A fit that started from both would
        // take very long to tell which, so the open rides speak first.
        let open = Vec::from_iter(cells.iter().filter(|cell| !cell.is_closed).copied());
        (0..ROUNDS).for_each(|_| model.refit_factors(&open));
        let mut has_sales = vec![false; periods];
        open.iter().for_each(|cell| has_sales[cell.period] |= cell.sold > 0.0);
        // Few open rides can make callers seem silent by chance, and each refusal would then stand for
        // a crowd. So silence is believed only as far as the lost do not outnumber the sold.
        let sum = |of: fn(&Cell) -> f64| cells.iter().map(of).sum::<f64>();
        let least_retries = (sum(|it| it.refused) / sum(|it| it.sold).max(1.0)).min(1.0);
        for _ in 0..ROUNDS {
            let retries = model.refit_retries(cells.iter().filter(|it| has_sales[it.period]));
            model.retries = retries.max(least_retries);
            model.refit_factors(cells);
        }
        model
    }

    fn refit_factors(&mut self, cells: &[Cell]) {
        self.sizes = self.refit(cells, &self.sizes, TRACE, |it| it.ride);
        self.curve = self.refit_curve(cells);
        self.levels = self.refit(cells, &self.levels, LEVEL_PRIOR, |it| it.run);
        self.bends =
            self.refit(cells, &self.bends, LENGTH_PRIOR, |it| self.bend(it.ride, it.period));
    }

    fn bend(&self, ride: usize, period: usize) -> usize {
        period * LENGTHS + self.lengths[ride]
    }

    /// How much of a ride's demand comes in a period, on a scale of the ride's own.
    pub(super) fn share(&self, ride: usize, period: usize) -> f64 {
        self.curve[period] * self.bends[self.bend(ride, period)]
    }

    pub(super) fn expected(&self, cell: &Cell) -> f64 {
        self.levels[cell.run] * self.sizes[cell.ride] * self.share(cell.ride, cell.period)
    }

    /// The best values of one factor, given the others. `prior` passengers pull each towards 1.
    fn refit(
        &self,
        cells: &[Cell],
        factors: &[f64],
        prior: f64,
        index: impl Fn(&Cell) -> usize,
    ) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); factors.len()];
        for cell in cells {
            let ((count, seen), at) = (cell.evidence(self.retries), index(cell));
            sums[at].0 += count;
            sums[at].1 += seen * self.expected(cell) / factors[at];
        }
        let best = |(count, expected): (f64, f64)| match expected > 0.0 {
            true => (count + prior) / (expected + prior),
            false if prior > TRACE => 1.0,
            false => TRACE,
        };
        sums.into_iter().map(best).collect()
    }

    /// Like [`Model::refit`], but a few passengers on the rides that are open in a period do not
    /// vouch for many on those that are closed.
    fn refit_curve(&self, cells: &[Cell]) -> Vec<f64> {
        let mut sums = vec![[0.0; 3]; self.curve.len()];
        for cell in cells {
            let ((passengers, share), expected) =
                (cell.evidence(self.retries), self.expected(cell));
            let [count, seen, unseen] = &mut sums[cell.period];
            *count += passengers;
            *seen += share * expected;
            *unseen += (1.0 - share) * expected;
        }
        let best = |([count, seen, unseen], old): ([f64; 3], &f64)| {
            (old * count / (seen + unseen.min(UNSEEN_PRIOR))).max(TRACE)
        };
        sums.into_iter().zip(&self.curve).map(best).collect()
    }

    /// The Mantel-Haenszel ratio of refusals while closed to sales while open, within each ride. A
    /// ride that was always one or the other has no say.
    fn refit_retries<'a>(&self, cells: impl Iterator<Item = &'a Cell>) -> f64 {
        let mut rides = vec![[0.0; 4]; self.sizes.len()];
        for cell in cells {
            let [sold, open, refused, closed] = &mut rides[cell.ride];
            if !cell.is_closed {
                (*sold, *open) = (*sold + cell.sold, *open + self.expected(cell));
            } else if cell.sold == 0.0 {
                (*refused, *closed) = (*refused + cell.refused, *closed + self.expected(cell));
            }
        }
        let (mut refusals, mut passengers) = (RETRY_PRIOR, RETRY_PRIOR);
        for [sold, open, refused, closed] in rides.into_iter().filter(|it| it[1] > 0.0) {
            refusals += refused * open / (open + closed);
            passengers += sold * closed / (open + closed);
        }
        refusals / passengers
    }
}

/// A guess from the rides that never closed. If those are few, the fit is slow to leave a bad one.
fn first_curve(cells: &[Cell], periods: usize) -> Vec<f64> {
    let closed = cells.iter().filter(|cell| cell.is_closed).map(|cell| (cell.run, cell.ride));
    let (closed, mut curve) = (HashSet::<_>::from_iter(closed), vec![TRACE; periods]);
    for cell in cells {
        let weight = if closed.contains(&(cell.run, cell.ride)) { 0.01 } else { 1.0 };
        curve[cell.period] += weight * cell.sold;
    }
    let sum: f64 = curve.iter().sum();
    curve.into_iter().map(|it| it / sum).collect()
}
