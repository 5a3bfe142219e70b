//! Some of a plan's rules, a bit each.

use std::array;

use crate::limits;

const WORD_RULES: usize = u64::BITS as usize;

/// Read a word at a time, as few plans need more than the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RuleSet([u64; limits::RULES.div_ceil(WORD_RULES)]);

impl RuleSet {
    pub(super) fn insert(&mut self, rule: usize) {
        self.0[rule / WORD_RULES] |= 1 << (rule % WORD_RULES);
    }

    pub(super) fn remove(&mut self, rule: usize) {
        self.0[rule / WORD_RULES] &= !(1 << (rule % WORD_RULES));
    }

    #[inline(always)]
    pub(super) fn from_words(word_of: impl Fn(usize) -> u64) -> RuleSet {
        RuleSet(array::from_fn(word_of))
    }

    /// The bits from that of `rule` to the end of its word.
    #[inline(always)]
    pub(super) fn bits_from(&self, rule: usize) -> u64 {
        self.word(rule / WORD_RULES) >> (rule % WORD_RULES)
    }

    #[inline(always)]
    pub(super) fn word(&self, word: usize) -> u64 {
        self.0[word % self.0.len()]
    }
}

/// Visits the members of a set, given each word of it, out of so many `rules`.
#[inline(always)]
pub(super) fn for_each(rules: usize, word_of: impl Fn(usize) -> u64, mut visit: impl FnMut(usize)) {
    for word in 0..rules.div_ceil(WORD_RULES) {
        let mut bits = word_of(word);
        while bits != 0 {
            visit(word * WORD_RULES + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
}
