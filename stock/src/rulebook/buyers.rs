//! Which rules are for a ticket, by its product and its seller.

use foldhash::HashMap;

use super::rule_set::RuleSet;
use crate::{Name, Names, limits};

/// A seller and a product, as one plan's rules number them. Those that no rule names are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Buyer {
    pub(super) seller: u16,
    pub(super) product: u16,
}

/// The products, or the sellers, that a plan's rules name.
#[derive(Debug, Default)]
pub(super) struct NameTable {
    numbers: HashMap<Name, u16>,
    /// For each number, the rules that match it.
    rules: Vec<RuleSet>,
}

impl NameTable {
    pub(super) fn new<'a>(of_each_rule: impl Iterator<Item = &'a Names> + Clone) -> NameTable {
        let mut unnamed = RuleSet::default();
        for (rule, _) in of_each_rule.clone().enumerate().filter(|(_, it)| it.only.is_empty()) {
            unnamed.insert(rule);
        }
        let mut table = NameTable { numbers: HashMap::default(), rules: vec![unnamed] };
        for (rule, Names { only, except }) in of_each_rule.enumerate() {
            only.iter().take(limits::BUYERS).for_each(|it| table.entry(it).insert(rule));
            except.iter().take(limits::BUYERS).for_each(|it| table.entry(it).remove(rule));
        }
        table
    }

    fn entry(&mut self, name: &Name) -> &mut RuleSet {
        let number = *self.numbers.entry(name.clone()).or_insert_with(|| {
            self.rules.push(self.rules[0]);
            self.rules.len() as u16 - 1
        });
        &mut self.rules[usize::from(number)]
    }

    #[inline]
    pub(super) fn number(&self, name: &str) -> u16 {
        if name.is_empty() { 0 } else { self.numbers.get(name).copied().unwrap_or(0) }
    }

    #[inline(always)]
    pub(super) fn rules(&self, number: u16) -> &RuleSet {
        &self.rules[usize::from(number)]
    }
}
