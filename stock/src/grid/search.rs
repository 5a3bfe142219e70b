//! The searches over a grid, written once for any vector width and any size of train.

use fearless_simd::Simd;

use super::wide::Wide;
use super::{Grid, STRETCH_LEGS};
use crate::Legs;
use crate::place_set::{PlaceIndex, PlaceSet};

#[inline(always)]
pub(super) fn keep_free<S: Simd, const N: usize>(
    simd: S,
    grid: &Grid,
    places: &mut PlaceSet,
    legs: Legs,
) {
    free_on::<S, N>(simd, grid, legs).and(places.words()).store(places.words_mut());
}

#[inline(always)]
pub(super) fn count<S: Simd, const N: usize>(
    simd: S,
    grid: &Grid,
    sets: &[PlaceSet],
    legs: Legs,
    counts: &mut [u32],
) {
    let free = free_on::<S, N>(simd, grid, legs);
    for (count, set) in counts.iter_mut().zip(sets) {
        *count = free.and(set.words()).len();
    }
}

/// Narrows the free places to those with the smallest gap on either side of the ride (before it,
/// in a tie), then to those with the smallest gap on the other side, and takes the first.
#[inline(always)]
pub(super) fn best_fit<S: Simd, const N: usize>(
    simd: S,
    grid: &Grid,
    among: &PlaceSet,
    legs: Legs,
) -> Option<PlaceIndex> {
    let free = free_on::<S, N>(simd, grid, legs).and(among.words());
    if free.is_empty() {
        return None;
    }
    let (from, to, end) = (legs.range().start, legs.range().end, usize::from(grid.legs));
    let (gap_start, snug_before) = taken_last(grid, free, from);
    let gap_before = from - gap_start;
    let (gap_end, snug_after) = taken_next(grid, free, to, end.min(to + gap_before));
    if gap_end - to < gap_before {
        taken_last(grid, snug_after, gap_start).1.first()
    } else {
        taken_next(grid, snug_before, gap_end, end).1.first()
    }
}

/// Bits beyond the train's places are arbitrary.
#[inline(always)]
fn free_on<S: Simd, const N: usize>(simd: S, grid: &Grid, legs: Legs) -> Wide<S, N> {
    let legs = legs.range();
    let mut free = Wide::load(simd, leg(grid, legs.start));
    for at in legs.start + 1..legs.end {
        free = free.and(leg(grid, at));
    }
    free
}

/// The first stop from `stop` on at which any of `places` is taken, and those that are. If all are
/// free as far as `limit`, that stop and all of them.
#[inline(always)]
fn taken_next<S: Simd, const N: usize>(
    grid: &Grid,
    places: Wide<S, N>,
    mut stop: usize,
    limit: usize,
) -> (usize, Wide<S, N>) {
    while stop < limit {
        let taken = places.without(leg(grid, stop));
        if !taken.is_empty() {
            return (stop, taken);
        }
        stop += 1;
        while stop.is_multiple_of(STRETCH_LEGS)
            && stop + STRETCH_LEGS <= limit
            && places.without(stretch(grid, stop)).is_empty()
        {
            stop += STRETCH_LEGS;
        }
    }
    (limit, places)
}

/// The last stop up to `stop` at which any of `places` comes free, and those that do. If all are
/// free from the start, stop 0 and all of them.
#[inline(always)]
fn taken_last<S: Simd, const N: usize>(
    grid: &Grid,
    places: Wide<S, N>,
    mut stop: usize,
) -> (usize, Wide<S, N>) {
    while stop > 0 {
        let taken = places.without(leg(grid, stop - 1));
        if !taken.is_empty() {
            return (stop, taken);
        }
        stop -= 1;
        while stop.is_multiple_of(STRETCH_LEGS)
            && stop > 0
            && places.without(stretch(grid, stop - STRETCH_LEGS)).is_empty()
        {
            stop -= STRETCH_LEGS;
        }
    }
    (0, places)
}

#[inline(always)]
fn leg(grid: &Grid, leg: usize) -> &[u64] {
    &grid.words[grid.start_of(leg)..]
}

/// The bitset of the stretch that starts at `stop`.
#[inline(always)]
fn stretch(grid: &Grid, stop: usize) -> &[u64] {
    &grid.words[grid.start_of_stretch(stop / STRETCH_LEGS)..]
}
