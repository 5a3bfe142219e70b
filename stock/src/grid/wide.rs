//! A set of places held in vector registers.
//!
//! Everything here is inlined, and written with plain loops rather than closures: code that the
//! compiler leaves out of line would lose the vector instructions of its caller.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use crate::place_set::{BLOCK_WORDS, PlaceIndex, SparseSet};

/// Up to this many blocks, reading them all is cheaper than branching to skip the empty ones.
const DENSE_BLOCKS: usize = 4;

/// `N` blocks of places.
#[derive(Clone, Copy)]
pub(super) struct Wide<S: Simd, const N: usize> {
    simd: S,
    blocks: [u64x8<S>; N],
}

impl<S: Simd, const N: usize> Wide<S, N> {
    /// Reads the first `N` blocks of `words`.
    #[inline(always)]
    pub(super) fn load(simd: S, words: &[u64]) -> Self {
        let mut blocks = [u64x8::splat(simd, 0); N];
        let words = &words[..N * BLOCK_WORDS];
        for (at, block) in blocks.iter_mut().enumerate() {
            *block = u64x8::from_slice(simd, &words[at * BLOCK_WORDS..][..BLOCK_WORDS]);
        }
        Wide { simd, blocks }
    }

    #[inline(always)]
    pub(super) fn store(&self, words: &mut [u64]) {
        for (at, block) in self.blocks.iter().enumerate() {
            block.store_slice(&mut words[at * BLOCK_WORDS..][..BLOCK_WORDS]);
        }
    }

    /// The places that are also in `words`.
    #[inline(always)]
    pub(super) fn and(mut self, words: &[u64]) -> Self {
        let other = Self::load(self.simd, words);
        for at in 0..N {
            self.blocks[at] &= other.blocks[at];
        }
        self
    }

    /// The places that are not in `words`.
    #[inline(always)]
    pub(super) fn without(mut self, words: &[u64]) -> Self {
        let other = Self::load(self.simd, words);
        for at in 0..N {
            self.blocks[at] &= !other.blocks[at];
        }
        self
    }

    /// The places that are in none of `sets`.
    #[inline(always)]
    pub(super) fn without_any<'a>(mut self, sets: impl IntoIterator<Item = &'a SparseSet>) -> Self {
        for set in sets {
            let words = set.places.words();
            if N <= DENSE_BLOCKS {
                self = self.without(words);
                continue;
            }
            let mut occupied = set.occupied;
            while occupied != 0 {
                let at = occupied.trailing_zeros() as usize;
                let block = &words[at * BLOCK_WORDS..][..BLOCK_WORDS];
                self.blocks[at] &= !u64x8::from_slice(self.simd, block);
                occupied &= occupied - 1;
            }
        }
        self
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        let mut any = self.blocks[0];
        for at in 1..N {
            any |= self.blocks[at];
        }
        any.simd_eq(0).all_true()
    }

    #[inline(always)]
    pub(super) fn len(&self) -> u32 {
        let mut sums = self.blocks[0].count_ones();
        for at in 1..N {
            sums += self.blocks[at].count_ones();
        }
        sums.reduce_sum() as u32
    }

    /// The place nearest the front of the train.
    #[inline(always)]
    pub(super) fn first(&self) -> Option<PlaceIndex> {
        let mut occupied = 0;
        for at in 0..N {
            occupied |= u128::from(self.blocks[at].simd_ne(0).to_bitmask()) << (at * BLOCK_WORDS);
        }
        let word = occupied.trailing_zeros() as usize;
        let block = self.blocks.get(word / BLOCK_WORDS)?;
        Some(PlaceIndex::lowest(word, block.as_slice()[word % BLOCK_WORDS]))
    }
}
