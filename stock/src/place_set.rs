//! Places by number, and sets of them in the shape that the vector code reads.

use std::iter;
use std::ops::{BitAnd, BitAndAssign, BitOrAssign};

use smallvec::{SmallVec, smallvec};

pub(crate) const WORD_PLACES: usize = u64::BITS as usize;
pub(crate) const BLOCK_WORDS: usize = 8;

/// 512 places: one vector at the widest.
pub(crate) type Block = [u64; BLOCK_WORDS];

/// How many blocks a set takes on a train of `places`. The vector code is compiled once for each
/// of these sizes, so that it can keep a whole set in registers.
pub(crate) fn blocks_for(places: usize) -> usize {
    match places.div_ceil(BLOCK_WORDS * WORD_PLACES) {
        blocks @ 1..=4 => blocks,
        blocks => blocks.next_power_of_two(),
    }
}

/// A place's position in its train, from the front.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PlaceIndex(pub(crate) u16);

impl PlaceIndex {
    /// The lowest place in `bits`, which is word number `word` of a set.
    pub(crate) fn lowest(word: usize, bits: u64) -> PlaceIndex {
        PlaceIndex((word * WORD_PLACES) as u16 + bits.trailing_zeros() as u16)
    }

    pub(crate) fn word(self) -> usize {
        usize::from(self.0) / WORD_PLACES
    }

    pub(crate) fn bit(self) -> u64 {
        1 << (usize::from(self.0) % WORD_PLACES)
    }
}

/// Some of the words of a set of places. Bit n stands for words n and n + 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words(pub u64);

impl Words {
    pub(crate) fn of(place: PlaceIndex) -> Words {
        Words::at(place.word())
    }

    pub(crate) fn at(word: usize) -> Words {
        Words(1 << (word % u64::BITS as usize))
    }

    pub(crate) fn below(self, end: usize) -> impl Iterator<Item = usize> + Clone {
        (0..end).filter(move |word| self.0 >> (word % u64::BITS as usize) & 1 == 1)
    }
}

/// Some of one train's places, a bit each.
#[derive(Debug)]
pub(crate) struct PlaceSet(SmallVec<[Block; 4]>);

/// The derived clone would push the blocks one at a time.
impl Clone for PlaceSet {
    #[inline]
    fn clone(&self) -> PlaceSet {
        PlaceSet(SmallVec::from_slice(&self.0))
    }
}

impl PlaceSet {
    /// None of the places of a train that has `places`.
    pub(crate) fn empty(places: usize) -> PlaceSet {
        PlaceSet(smallvec![Block::default(); blocks_for(places)])
    }

    #[inline(always)]
    pub(crate) fn words(&self) -> &[u64] {
        self.0.as_flattened()
    }

    #[inline(always)]
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        self.0.as_flattened_mut()
    }

    #[inline]
    pub(crate) fn insert(&mut self, place: PlaceIndex) {
        self.words_mut()[place.word()] |= place.bit();
    }

    pub(crate) fn remove(&mut self, place: PlaceIndex) {
        self.words_mut()[place.word()] &= !place.bit();
    }

    pub(crate) fn contains(&self, place: PlaceIndex) -> bool {
        self.words()[place.word()] & place.bit() != 0
    }

    pub(crate) fn len(&self) -> usize {
        self.words().iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words().iter().fold(0, |any, word| any | word) == 0
    }

    /// The places, in train order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = PlaceIndex> {
        self.words().iter().enumerate().flat_map(|(word, &bits)| {
            let rests = iter::successors(Some(bits), |bits| Some(bits & bits.checked_sub(1)?));
            rests.take_while(|&bits| bits != 0).map(move |bits| PlaceIndex::lowest(word, bits))
        })
    }

    pub(crate) fn to_vec(&self) -> Vec<PlaceIndex> {
        let mut places = Vec::with_capacity(self.len());
        self.iter().for_each(|place| places.push(place));
        places
    }
}

/// A set that knows which of its blocks are empty, so that a search of a large train can skip them.
#[derive(Debug)]
pub(crate) struct SparseSet {
    pub(crate) places: PlaceSet,
    /// A bit for each block that has a place.
    pub(crate) occupied: u16,
}

impl From<PlaceSet> for SparseSet {
    fn from(places: PlaceSet) -> SparseSet {
        let is_occupied = |block: &Block| u16::from(*block != Block::default());
        let occupied = places.0.iter().rev().fold(0, |bits, block| bits << 1 | is_occupied(block));
        SparseSet { places, occupied }
    }
}

impl Extend<PlaceIndex> for PlaceSet {
    fn extend<I: IntoIterator<Item = PlaceIndex>>(&mut self, places: I) {
        let words = self.words_mut();
        places.into_iter().for_each(|place| words[place.word()] |= place.bit());
    }
}

impl BitAnd for &PlaceSet {
    type Output = PlaceSet;

    fn bitand(self, other: &PlaceSet) -> PlaceSet {
        let mut both = self.clone();
        both &= other;
        both
    }
}

impl BitAndAssign<&PlaceSet> for PlaceSet {
    fn bitand_assign(&mut self, other: &PlaceSet) {
        self.words_mut().iter_mut().zip(other.words()).for_each(|(word, other)| *word &= other);
    }
}

impl BitOrAssign<&PlaceSet> for PlaceSet {
    fn bitor_assign(&mut self, other: &PlaceSet) {
        self.words_mut().iter_mut().zip(other.words()).for_each(|(word, other)| *word |= other);
    }
}
