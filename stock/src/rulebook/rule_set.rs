//! Some of a plan's rules, a bit each.

use std::array;
use std::ops::{BitAnd, BitOr, Sub};

use crate::limits;

const WORD_RULES: usize = u64::BITS as usize;
const WORDS: usize = limits::RULES.div_ceil(WORD_RULES);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RuleSet([u64; WORDS]);

impl RuleSet {
    pub(super) fn insert(&mut self, rule: usize) {
        self.0[rule / WORD_RULES] |= 1 << (rule % WORD_RULES);
    }

    /// The rules' positions in the plan.
    #[inline(always)]
    pub(super) fn iter(self) -> Iter {
        let more = self.0[1..].iter().fold(0, |any, word| any | word) != 0;
        Iter { bits: self.0[0], word: 0, last_word: if more { WORDS - 1 } else { 0 }, set: self }
    }
}

pub(super) struct Iter {
    set: RuleSet,
    /// What is left of word number `word`.
    bits: u64,
    word: usize,
    /// Most plans need only the first.
    last_word: usize,
}

impl Iterator for Iter {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            if self.word == self.last_word {
                return None;
            }
            self.word += 1;
            self.bits = self.set.0[self.word];
        }
        let rule = self.word * WORD_RULES + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(rule)
    }
}

impl BitAnd for RuleSet {
    type Output = RuleSet;

    #[inline(always)]
    fn bitand(self, other: RuleSet) -> RuleSet {
        RuleSet(array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RuleSet {
    type Output = RuleSet;

    #[inline(always)]
    fn bitor(self, other: RuleSet) -> RuleSet {
        RuleSet(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Sub for RuleSet {
    type Output = RuleSet;

    #[inline(always)]
    fn sub(self, other: RuleSet) -> RuleSet {
        RuleSet(array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}
