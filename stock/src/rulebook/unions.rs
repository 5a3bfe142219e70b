//! The places of any set of rules, without a branch for each rule.
//!
//! Rules go in fours, and the union of every choice from each four is worked out beforehand. So a
//! set takes one look-up for each four, whichever rules are in it.

use super::rule_set::RuleSet;
use crate::place_set::{PlaceSet, SparseSet};

const GROUP: usize = 4;
const CHOICES: usize = 1 << GROUP;

#[derive(Debug, Default)]
pub(super) struct Unions(Vec<[SparseSet; CHOICES]>);

impl Unions {
    /// From the places of each rule, on a train that has `train_places`.
    pub(super) fn new(rules: &[PlaceSet], train_places: usize) -> Unions {
        let unions = |group: &[PlaceSet]| {
            std::array::from_fn(|choice| {
                let mut union = PlaceSet::empty(train_places);
                let chosen = group.iter().enumerate().filter(|(rule, _)| choice >> rule & 1 == 1);
                chosen.for_each(|(_, places)| union |= places);
                union.into()
            })
        };
        Unions(rules.chunks(GROUP).map(unions).collect())
    }

    #[inline(always)]
    pub(super) fn of(&self, rules: RuleSet) -> Selection<'_> {
        Selection { unions: &self.0, rules }
    }
}

/// The places of some rules, as sets that hold them between them.
pub(crate) struct Selection<'a> {
    unions: &'a [[SparseSet; CHOICES]],
    rules: RuleSet,
}

impl<'a> IntoIterator for &'a Selection<'_> {
    type Item = &'a SparseSet;
    type IntoIter = Sets<'a>;

    #[inline(always)]
    fn into_iter(self) -> Sets<'a> {
        Sets { selection: self, group: 0 }
    }
}

/// Written out, because the vector code needs it inlined.
pub(crate) struct Sets<'a> {
    selection: &'a Selection<'a>,
    group: usize,
}

impl<'a> Iterator for Sets<'a> {
    type Item = &'a SparseSet;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a SparseSet> {
        let unions = self.selection.unions.get(self.group)?;
        let choice = self.selection.rules.bits_from(self.group * GROUP) as usize % CHOICES;
        self.group += 1;
        Some(&unions[choice])
    }
}
