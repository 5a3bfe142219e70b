//! The searches over a grid, written once for any vector width and any size of train.

use fearless_simd::Simd;

use super::wide::Wide;
use super::{Grid, STRETCH_LEGS};
use crate::Legs;
use crate::place_set::{PlaceIndex, PlaceSet, SparseSet};

#[inline(always)]
pub(super) fn keep_free<'a, S: Simd, const N: usize>(
    simd: S,
    grid: &Grid,
    places: &mut PlaceSet,
    legs: Legs,
    withheld: impl IntoIterator<Item = &'a SparseSet>,
) {
    let mut free = free_on::<S, N>(simd, grid, legs).and(places.words());
    // Hundreds of rules cost more than the legs do, and on a full train often have nothing to take.
    if !free.is_empty() {
        free = free.without_any(withheld);
    }
    free.store(places.words_mut());
}

#[inline(always)]
pub(super) fn count<'a, S: Simd, const N: usize>(
    simd: S,
    grid: &Grid,
    sets: &[PlaceSet],
    legs: Legs,
    withheld: impl IntoIterator<Item = &'a SparseSet>,
    counts: &mut [u32],
) {
    let free = free_on::<S, N>(simd, grid, legs).without_any(withheld);
    for (count, set) in counts.iter_mut().zip(sets) {
        *count = free.and(set.words()).len();
    }
}

/// Looks outward from the ride, a leg each way in turn, until some free places are taken or the
/// route ends. Those have the smallest gap on one side; the other side then decides among them.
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
    let (mut before, mut after) = (legs.range().start, legs.range().end);
    loop {
        if before == 0 {
            return taken_soonest(grid, free, after).first();
        }
        before -= 1;
        let snug = free.without(leg(grid, before));
        if !snug.is_empty() {
            return taken_soonest(grid, snug, after).first();
        }

        if after == usize::from(grid.legs) {
            return freed_latest(grid, free, before).first();
        }
        let snug = free.without(leg(grid, after));
        if !snug.is_empty() {
            return freed_latest(grid, snug, before).first();
        }
        after += 1;
    }
}

/// Bits beyond the train's places are arbitrary.
#[inline(always)]
fn free_on<S: Simd, const N: usize>(simd: S, grid: &Grid, legs: Legs) -> Wide<S, N> {
    let (shortcut, legs) = (grid.shortcut(legs), legs.range());
    let mut free = Wide::load(simd, leg(grid, legs.start));
    if let Some(ranges) = shortcut {
        for bitsets in ranges {
            for at in bitsets {
                free = free.and(leg(grid, at));
            }
        }
        return free;
    }
    for at in legs.start + 1..legs.end {
        free = free.and(leg(grid, at));
    }
    free
}

/// Those of `places` that are taken soonest from `stop` on: all, if none ever is.
#[inline(always)]
fn taken_soonest<S: Simd, const N: usize>(
    grid: &Grid,
    places: Wide<S, N>,
    mut stop: usize,
) -> Wide<S, N> {
    let terminus = usize::from(grid.legs);
    while stop < terminus {
        let taken = places.without(leg(grid, stop));
        if !taken.is_empty() {
            return taken;
        }
        stop += 1;
        while stop.is_multiple_of(STRETCH_LEGS) && all_free_on_stretch(grid, places, stop) {
            stop += STRETCH_LEGS;
        }
    }
    places
}

/// Those of `places` that come free latest up to `stop`: all, if none was ever taken.
#[inline(always)]
fn freed_latest<S: Simd, const N: usize>(
    grid: &Grid,
    places: Wide<S, N>,
    mut stop: usize,
) -> Wide<S, N> {
    while stop > 0 {
        let taken = places.without(leg(grid, stop - 1));
        if !taken.is_empty() {
            return taken;
        }
        stop -= 1;
        while stop.is_multiple_of(STRETCH_LEGS)
            && stop > 0
            && all_free_on_stretch(grid, places, stop - 1)
        {
            stop -= STRETCH_LEGS;
        }
    }
    places
}

#[inline(always)]
fn leg(grid: &Grid, leg: usize) -> &[u64] {
    &grid.words[grid.start_of(leg)..]
}

/// Whether `leg` is in a stretch, on the whole of which every one of `places` is free.
#[inline(always)]
fn all_free_on_stretch<S: Simd, const N: usize>(
    grid: &Grid,
    places: Wide<S, N>,
    leg: usize,
) -> bool {
    let stretch = leg / STRETCH_LEGS;
    stretch < grid.stretches.into()
        && places.without(&grid.words[grid.start_of_stretch(stretch)..]).is_empty()
}
