//! Keeps one large party, or one caller who asks without end, from passing for a rise in demand.

use std::collections::HashSet;

use super::cells::Cell;
use super::model::Model;

/// Passengers come in parties, so their number varies this many times as much as if each came alone.
pub(super) const CLUMPING: f64 = 2.5;
/// A cell is believed up to so many standard deviations above what is expected, and a party more.
const DEVIATIONS: f64 = 3.0;
const PARTY: f64 = 3.0;
/// So many usual passengers are added to the run's own, so that a few cells cannot raise its level.
const LEVEL_PRIOR: f64 = 10.0;
const ROUNDS: usize = 5;

/// Winsorizes the planned run's cells by a `fit` of the earlier runs. A rise that is true shows in
/// many cells, so it lifts the bound of each.
pub(super) fn trim(cells: &mut [Cell], fit: impl Fn(&[Cell]) -> Model) {
    let earlier =
        Vec::from_iter(cells.iter().filter(|it| it.run > 0 && it.elapsed == 1.0).copied());
    let (model, known) = (fit(&earlier), HashSet::<_>::from_iter(earlier.iter().map(|it| it.ride)));
    let own = cells.iter_mut().filter(|it| it.run == 0 && known.contains(&it.ride));
    let own = Vec::from_iter(own.map(|cell| (model.expected(cell), cell)));
    let most = |expected: f64| expected + DEVIATIONS * (CLUMPING * expected).sqrt() + PARTY;

    let mut level = 1.0_f64;
    for _ in 0..ROUNDS {
        let (mut sold, mut usual) = (LEVEL_PRIOR, LEVEL_PRIOR);
        for (expected, cell) in own.iter().filter(|(_, cell)| !cell.is_closed) {
            sold += cell.sold.min(most(level * expected));
            usual += expected;
        }
        level = level.max(sold / usual);
    }
    for (expected, cell) in own {
        cell.sold = cell.sold.min(most(level * expected));
        cell.refused = cell.refused.min(most(level * expected) * model.retries.max(1.0));
    }
}
