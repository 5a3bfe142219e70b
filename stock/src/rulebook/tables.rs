//! Compiles a plan's rules into the tables that a [`Rulebook`](super::Rulebook) looks things up in.

use std::time::Duration;

use super::buyers::{Buyer, NameTable};
use super::rule_set::RuleSet;
use super::unions::Unions;
use crate::layout::ClassId;
use crate::{Legs, Plan, Rule, RuleKind, limits};

/// The rules are numbered afresh. Those that name places come first, as they index `places`.
#[derive(Debug, Default)]
pub(super) struct Tables {
    /// The quotas and reservations that are for a ride.
    pub(super) rides: ByEnds,
    /// The reservations and blocks whose [reach](Rule::reach) a ride overlaps.
    pub(super) reach: ByEnds,
    pub(super) sellers: NameTable,
    pub(super) products: NameTable,
    pub(super) quotas: RuleSet,
    pub(super) reservations: RuleSet,
    /// For each rule its position, and what it caps if it is a quota.
    pub(super) caps: Vec<Cap>,
    /// How many counters the quotas need: one for each rule, and then those of single legs.
    pub(super) counters: usize,
    pub(super) places: Unions,
    /// How long before a departure rules lapse: each time once, longest first.
    pub(super) releases: Vec<Duration>,
    /// The same, with the times at which rules start.
    pub(super) times: Vec<Duration>,
    /// The rules in force after none of those times, after one, and so on.
    pub(super) in_force_after: Vec<RuleSet>,
    pub(super) has_starts: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cap {
    /// The rule's position in the plan, and that of its counter.
    pub(super) position: usize,
    pub(super) max: u32,
    /// `None` is every class.
    pub(super) class: Option<ClassId>,
    /// For a quota on each leg, the position of the first leg's counter.
    pub(super) first_leg: Option<u32>,
}

impl Cap {
    #[inline]
    pub(super) fn covers(self, class: ClassId) -> bool {
        self.class.unwrap_or(class) == class
    }

    /// The counters that a ticket for `ride` adds to.
    #[inline(always)]
    pub(super) fn counters(self, ride: Legs) -> std::ops::Range<usize> {
        match self.first_leg {
            Some(first) => first as usize + ride.range().start..first as usize + ride.range().end,
            None => self.position..self.position + 1,
        }
    }
}

/// For each stop, the rules that match a ride which starts there, and one which ends there.
#[derive(Debug, Default)]
pub(super) struct ByEnds(Vec<[RuleSet; 2]>);

impl ByEnds {
    #[inline(always)]
    pub(super) fn of(&self, legs: Legs) -> Both<'_> {
        Both(&self.0[usize::from(legs.from())][0], &self.0[usize::from(legs.to())][1])
    }

    fn add(&mut self, rule: usize, at_each_stop: impl Iterator<Item = (bool, bool)>) {
        for (sets, matches) in self.0.iter_mut().zip(at_each_stop) {
            let sets = sets.iter_mut().zip(<[bool; 2]>::from(matches));
            sets.filter(|(_, matches)| *matches).for_each(|(set, _)| set.insert(rule));
        }
    }
}

/// The rules that are in two sets.
#[derive(Clone, Copy)]
pub(super) struct Both<'a>(&'a RuleSet, &'a RuleSet);

impl Both<'_> {
    #[inline(always)]
    pub(super) fn word(self, word: usize) -> u64 {
        self.0.word(word) & self.1.word(word)
    }

    #[inline(always)]
    pub(super) fn has(self, rule: usize) -> bool {
        self.0.bits_from(rule) & self.1.bits_from(rule) & 1 == 1
    }
}

impl Tables {
    pub(super) fn new(plan: &Plan) -> Tables {
        let layout = plan.consist.layout();
        let mut rules: Vec<_> = plan.rules.iter().take(limits::RULES).enumerate().collect();
        rules.sort_by_key(|(_, rule)| rule.mentions().places.is_none());
        let no_rules = || ByEnds(vec![Default::default(); plan.stops.len()]);
        let mut tables = Tables {
            rides: no_rules(),
            reach: no_rules(),
            sellers: NameTable::new(rules.iter().map(|(_, rule)| &rule.buyers.sellers)),
            products: NameTable::new(rules.iter().map(|(_, rule)| &rule.buyers.products)),
            caps: Vec::from_iter(rules.iter().map(|it| Cap { position: it.0, ..Cap::default() })),
            counters: plan.rules.len(),
            ..Tables::default()
        };
        for (number, (_, rule)) in rules.iter().enumerate() {
            tables.add(plan, number, rule);
        }
        let places = rules.iter().filter_map(|(_, rule)| rule.mentions().places);
        tables.places = Unions::new(&Vec::from_iter(places.map(|it| it.set(layout))), layout.len());
        tables.add_times(&Vec::from_iter(rules.iter().map(|(_, rule)| *rule)));
        tables
    }

    #[inline(always)]
    pub(super) fn of_buyer(&self, buyer: Buyer) -> Both<'_> {
        Both(self.sellers.rules(buyer.seller), self.products.rules(buyer.product))
    }

    fn add(&mut self, plan: &Plan, number: usize, rule: &Rule) {
        if let Some(legs) = rule.reach(plan).map(Legs::range) {
            self.reach.add(number, (0..).map(|stop| (stop < legs.end, stop > legs.start)));
        }
        match &rule.kind {
            RuleKind::Quota { rides, class, max, per_leg } => {
                let class = match class.as_ref().map(|name| plan.consist.layout().class(name)) {
                    Some(None) => return,
                    known => known.flatten(),
                };
                let first_leg = per_leg.then_some(self.counters as u32);
                self.counters += first_leg.map_or(0, |_| plan.stops.len() - 1);
                self.caps[number] = Cap { max: *max, class, first_leg, ..self.caps[number] };
                self.quotas.insert(number);
                self.rides.add(number, rides.at_each_stop(plan));
            }
            RuleKind::Reserve { rides, .. } => {
                self.reservations.insert(number);
                self.rides.add(number, rides.at_each_stop(plan));
            }
            RuleKind::Block { .. } => {}
        }
    }

    fn add_times(&mut self, rules: &[&Rule]) {
        let duration = |seconds: Option<u32>| Some(Duration::from_secs(seconds?.into()));
        let starts = Vec::from_iter(rules.iter().map(|it| duration(it.applies_before_seconds)));
        let ends = Vec::from_iter(rules.iter().map(|it| duration(it.release_before_seconds)));
        self.releases = longest_first(ends.iter().flatten());
        self.times = longest_first(starts.iter().chain(&ends).flatten());
        self.has_starts = starts.iter().any(Option::is_some);
        self.in_force_after = vec![RuleSet::default(); self.times.len() + 1];
        for (rule, (start, end)) in starts.into_iter().zip(ends).enumerate() {
            let first = start.map_or(0, |start| self.times.partition_point(|&it| it >= start));
            let last = self.times.partition_point(|&it| Some(it) > end);
            let periods = self.in_force_after.get_mut(first..=last).unwrap_or_default();
            periods.iter_mut().for_each(|set| set.insert(rule));
        }
    }
}

fn longest_first<'a>(times: impl Iterator<Item = &'a Duration>) -> Vec<Duration> {
    let mut times = Vec::from_iter(times.copied());
    times.sort_unstable_by(|one, other| other.cmp(one));
    times.dedup();
    times
}
