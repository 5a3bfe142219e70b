//! Bringing what a batch needs into the processor's cache before it is worked on.
//!
//! A run is seldom in the cache, and a count or a sale reaches its bitsets through several pointers,
//! so it spends most of its time waiting for one read after another. A short loop that only makes
//! those reads, for many runs, lets the processor wait for them all at once.

use std::hint::black_box;

/// How many items to prefetch at a time. What they read fits in the nearest cache.
pub const PREFETCHED: usize = 32;

/// Makes the reads that give these values, and drops them.
#[inline]
pub fn prefetch<T>(values: impl IntoIterator<Item = T>) {
    values.into_iter().for_each(|value| drop(black_box(value)));
}
