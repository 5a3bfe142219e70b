//! Which places are free on which legs: a bitset per leg, and the vector searches over them.
//!
//! The bitsets lie end to end with no padding between them. A search reads whole vectors, and so
//! runs on into the next bitset; it always starts from a [`PlaceSet`], which masks that off.
//!
//! On a long route, the legs are followed by a bitset for each *stretch* of [`STRETCH_LEGS`] legs,
//! of the places that are free on all of it. The searches use those to cross a long ride or gap in
//! a few steps.

mod search;
mod wide;

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::Legs;
use crate::place_set::{
    BLOCK_WORDS, PlaceIndex, PlaceSet, SparseSet, WORD_PLACES, Words, blocks_for,
};

const STRETCH_LEGS: usize = 8;
/// Up to this many legs, which is most trains, stretches are not worth their memory.
const SHORT_ROUTE_LEGS: u8 = 16;

/// Calls a function in [`search`], as compiled for this processor and this size of train.
macro_rules! search {
    ($function:ident($grid:expr, $($argument:expr),*)) => {
        match $grid.blocks {
            1 => search!($function::<1>($grid, $($argument),*)),
            2 => search!($function::<2>($grid, $($argument),*)),
            3 => search!($function::<3>($grid, $($argument),*)),
            4 => search!($function::<4>($grid, $($argument),*)),
            8 => search!($function::<8>($grid, $($argument),*)),
            _ => search!($function::<16>($grid, $($argument),*)),
        }
    };
    ($function:ident::<$blocks:literal>($grid:expr, $($argument:expr),*)) => {
        dispatch!($grid.level, simd => search::$function::<_, $blocks>(simd, $grid, $($argument),*))
    };
}

#[derive(Clone, Debug)]
pub(crate) struct Grid {
    words: Box<[u64]>,
    legs: u8,
    /// The last may be short.
    stretches: u8,
    /// Words in each bitset.
    stride: u8,
    /// Blocks in each [`PlaceSet`].
    blocks: u8,
    level: Level,
}

impl Grid {
    /// Every place free on every leg.
    pub(crate) fn new(legs: u8, places: usize) -> Grid {
        let (stride, blocks) = (places.div_ceil(WORD_PLACES), blocks_for(places));
        let stretches = if legs > SHORT_ROUTE_LEGS { legs.div_ceil(STRETCH_LEGS as u8) } else { 0 };
        let bitsets = usize::from(legs) + usize::from(stretches);
        let overrun = blocks * BLOCK_WORDS - stride;
        let mut words = vec![u64::MAX; bitsets * stride + overrun].into_boxed_slice();
        if !places.is_multiple_of(WORD_PLACES) {
            for bitset in 1..=bitsets {
                words[bitset * stride - 1] = (1 << (places % WORD_PLACES)) - 1;
            }
        }
        Grid {
            words,
            legs,
            stretches,
            stride: stride as u8,
            blocks: blocks as u8,
            level: Level::new(),
        }
    }

    pub(crate) fn legs(&self) -> u8 {
        self.legs
    }

    pub(crate) fn each_leg(&self) -> impl Iterator<Item = Legs> + use<> {
        Legs::between(0, self.legs.into()).into_iter().flat_map(Legs::each)
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    pub(crate) fn set_level(&mut self, level: Level) {
        self.level = level;
    }

    /// The legs' bitsets, end to end.
    pub(crate) fn image(&self) -> &[u64] {
        &self.words[..self.start_of(self.legs.into())]
    }

    /// A word from each cache line of those legs. A long ride on a large train has only its first few.
    #[inline]
    pub(crate) fn lines(&self, legs: Legs) -> impl Iterator<Item = u64> {
        let Range { start, end } = legs.range();
        let words = self.words.get(self.start_of(start)..self.start_of(end)).unwrap_or_default();
        words.iter().step_by(8).take(32).copied()
    }

    /// Fills a new grid from an [`image`](Grid::image), or gives `None` if that is of another
    /// shape.
    pub(crate) fn with_image(mut self, image: &[u64]) -> Option<Grid> {
        let all = self.image();
        if all.len() != image.len() || all.iter().zip(image).any(|(all, free)| free & !all != 0) {
            return None;
        }
        self.words[..image.len()].copy_from_slice(image);
        for stretch in 0..self.stretches.into() {
            (0..self.stride.into()).for_each(|word| self.summarise(stretch, word));
        }
        Some(self)
    }

    /// Each of those words in turn, on every leg.
    pub(crate) fn words(&self, words: Words) -> Vec<u64> {
        self.positions(words).map(|position| self.words[position]).collect()
    }

    /// Overwrites what [`Grid::words`] would give, or gives `None` if that is of another length.
    pub(crate) fn set_words(&mut self, words: Words, values: &[u64]) -> Option<()> {
        let positions = self.positions(words);
        (positions.clone().count() == values.len()).then_some(())?;
        positions.zip(values).for_each(|(position, value)| self.words[position] = *value);
        for stretch in 0..self.stretches.into() {
            words.below(self.stride.into()).for_each(|word| self.summarise(stretch, word));
        }
        Some(())
    }

    /// Keeps only the words in which some place is taken, if that at least halves it, and returns
    /// those. It is then of no use until it is unpacked.
    pub(crate) fn pack(&mut self, places: usize) -> Option<Words> {
        let all = Grid::new(self.legs, places);
        let pairs = self.image().iter().zip(all.image()).zip((0..self.stride.into()).cycle());
        let taken = pairs.filter(|((free, all), _)| free != all);
        let words = Words(taken.fold(0, |words, (_, word)| words | Words::at(word).0));
        let values = Some(self.words(words)).filter(|it| 2 * it.len() <= self.words.len())?;
        // A copy has no spare room.
        self.words = values[..].into();
        Some(words)
    }

    pub(crate) fn unpack(&mut self, words: Words, places: usize) {
        let values = std::mem::replace(&mut self.words, Grid::new(self.legs, places).words);
        self.set_words(words, &values).expect("it was packed with these words");
    }

    fn positions(&self, words: Words) -> impl Iterator<Item = usize> + Clone + use<> {
        let (legs, stride) = (usize::from(self.legs), usize::from(self.stride));
        words.below(stride).flat_map(move |word| (0..legs).map(move |leg| leg * stride + word))
    }

    pub(crate) fn is_free(&self, place: PlaceIndex, legs: Legs) -> bool {
        let is_free = |bitset| self.words[self.start_of(bitset) + place.word()] & place.bit() != 0;
        match self.shortcut(legs) {
            Some(bitsets) => bitsets.into_iter().all(|mut range| range.all(is_free)),
            None => legs.range().all(is_free),
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, place: PlaceIndex, legs: Legs) {
        for leg in legs.range() {
            self.words[self.start_of(leg) + place.word()] &= !place.bit();
        }
        for stretch in self.stretches_touching(legs) {
            self.words[self.start_of_stretch(stretch) + place.word()] &= !place.bit();
        }
    }

    pub(crate) fn release(&mut self, place: PlaceIndex, legs: Legs) {
        for leg in legs.range() {
            self.words[self.start_of(leg) + place.word()] |= place.bit();
        }
        for stretch in self.stretches_touching(legs) {
            self.summarise(stretch, place.word());
        }
    }

    /// The places in `among` that are free on all of `legs`, and not withheld.
    pub(crate) fn free<'a>(
        &self,
        among: &PlaceSet,
        legs: Legs,
        withheld: impl IntoIterator<Item = &'a SparseSet>,
    ) -> PlaceSet {
        let mut free = among.clone();
        search!(keep_free(self, &mut free, legs, withheld));
        free
    }

    /// Sets each of `counts` to how many places in its set are [`free`](Grid::free).
    #[inline]
    pub(crate) fn count<'a>(
        &self,
        sets: &[PlaceSet],
        legs: Legs,
        withheld: impl IntoIterator<Item = &'a SparseSet>,
        counts: &mut [u32],
    ) {
        search!(count(self, sets, legs, withheld, counts));
    }

    /// The place in `among` that is free on `legs` and leaves the smallest gaps beside them.
    #[inline]
    pub(crate) fn best_fit(&self, among: &PlaceSet, legs: Legs) -> Option<PlaceIndex> {
        search!(best_fit(self, among, legs))
    }

    #[inline(always)]
    fn start_of(&self, leg: usize) -> usize {
        leg * usize::from(self.stride)
    }

    #[inline(always)]
    fn start_of_stretch(&self, stretch: usize) -> usize {
        self.start_of(usize::from(self.legs) + stretch)
    }

    /// The bitsets that cover `legs`, if a whole stretch lies within them: those of the legs before
    /// the first such stretch, of the stretches, and of the legs after the last.
    #[inline(always)]
    fn shortcut(&self, legs: Legs) -> Option<[Range<usize>; 3]> {
        let Range { start, end } = legs.range();
        let (first, last) = (start.div_ceil(STRETCH_LEGS), end / STRETCH_LEGS);
        if self.stretches == 0 || first >= last {
            return None;
        }
        let stretches = usize::from(self.legs) + first..usize::from(self.legs) + last;
        Some([start..first * STRETCH_LEGS, stretches, last * STRETCH_LEGS..end])
    }

    #[inline]
    fn stretches_touching(&self, legs: Legs) -> Range<usize> {
        let Range { start, end } = legs.range();
        start / STRETCH_LEGS..end.div_ceil(STRETCH_LEGS).min(self.stretches.into())
    }

    /// Works out one word of a stretch's bitset from its legs.
    fn summarise(&mut self, stretch: usize, word: usize) {
        let legs = (stretch * STRETCH_LEGS..self.legs.into()).take(STRETCH_LEGS);
        let free = legs.fold(u64::MAX, |free, leg| free & self.words[self.start_of(leg) + word]);
        self.words[self.start_of_stretch(stretch) + word] = free;
    }
}
