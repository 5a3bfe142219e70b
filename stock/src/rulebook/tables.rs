//! Compiles a plan's rules into the tables that a [`Rulebook`](super::Rulebook) looks things up in.

use std::time::Duration;

use foldhash::HashSet;
use smol_str::StrExt;

use super::rule_set::RuleSet;
use super::unions::Unions;
use crate::layout::{ClassId, Layout};
use crate::place_set::PlaceSet;
use crate::rule::stations;
use crate::{Legs, Places, Plan, Rides, Rule, RuleKind, limits};

/// The rules are numbered afresh. Those that name places come first, as they index `places`.
#[derive(Debug, Default)]
pub(super) struct Tables {
    /// For each stop, the rules that match a ride which starts there, and one which ends there.
    /// A block matches the rides that overlap it.
    from: Vec<RuleSet>,
    to: Vec<RuleSet>,
    pub(super) quotas: RuleSet,
    pub(super) reservations: RuleSet,
    pub(super) blocks: RuleSet,
    /// For each rule its position, and what it caps if it is a quota.
    pub(super) caps: Vec<Cap>,
    pub(super) places: Unions,
    /// How long before a departure rules lapse: each time once, longest first.
    pub(super) releases: Vec<Duration>,
    /// The rules that are left after none of those times, after one, and so on.
    pub(super) left_after: Vec<RuleSet>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cap {
    /// The rule's position in the plan.
    pub(super) position: usize,
    pub(super) max: u32,
    /// `None` is every class.
    pub(super) class: Option<ClassId>,
}

impl Cap {
    #[inline]
    pub(super) fn covers(self, class: ClassId) -> bool {
        self.class.unwrap_or(class) == class
    }
}

/// The rules that match some legs.
#[derive(Clone, Copy)]
pub(super) struct Matching<'a>(&'a RuleSet, &'a RuleSet);

impl Matching<'_> {
    #[inline(always)]
    pub(super) fn word(self, word: usize) -> u64 {
        self.0.word(word) & self.1.word(word)
    }
}

impl Tables {
    pub(super) fn new(plan: &Plan) -> Tables {
        let layout = plan.consist.layout();
        let mut rules: Vec<_> = plan.rules.iter().take(limits::RULES).enumerate().collect();
        rules.sort_by_key(|(_, rule)| rule.mentions().places.is_none());
        let mut tables = Tables {
            from: vec![RuleSet::default(); plan.stops.len()],
            to: vec![RuleSet::default(); plan.stops.len()],
            caps: vec![Cap::default(); rules.len()],
            ..Tables::default()
        };
        for (number, &(position, rule)) in rules.iter().enumerate() {
            tables.caps[number].position = position;
            match &rule.kind {
                RuleKind::Quota { rides, class, max } => {
                    let class = match class.as_ref().map(|name| layout.class(name)) {
                        Some(None) => continue,
                        known => known.flatten(),
                    };
                    tables.quotas.insert(number);
                    tables.caps[number] = Cap { position, max: *max, class };
                    tables.add_rides(plan, number, rides);
                }
                RuleKind::Reserve { rides, .. } => {
                    tables.reservations.insert(number);
                    tables.add_rides(plan, number, rides);
                }
                RuleKind::Block { origin, destination, .. } => {
                    if let Some(legs) = plan.legs_between(stations(origin), stations(destination)) {
                        tables.add_block(number, legs);
                    }
                }
            }
        }
        let places = rules.iter().filter_map(|(_, rule)| rule.mentions().places);
        let sets: Vec<_> = places.map(|places| place_set(layout, places)).collect();
        tables.places = Unions::new(&sets, layout.len());
        let release = |rule: &Rule| Some(Duration::from_secs(rule.release_before_seconds?.into()));
        tables.add_releases(rules.iter().map(|(_, rule)| release(rule)).collect());
        tables
    }

    #[inline(always)]
    pub(super) fn matching(&self, legs: Legs) -> Matching<'_> {
        Matching(&self.from[usize::from(legs.from())], &self.to[usize::from(legs.to())])
    }

    fn add_block(&mut self, rule: usize, legs: Legs) {
        self.blocks.insert(rule);
        self.from[..legs.range().end].iter_mut().for_each(|set| set.insert(rule));
        self.to[legs.range().start + 1..].iter_mut().for_each(|set| set.insert(rule));
    }

    fn add_rides(&mut self, plan: &Plan, rule: usize, rides: &Rides) {
        for (index, (may_start, may_end)) in rides.at_each_stop(plan).enumerate() {
            if may_start {
                self.from[index].insert(rule);
            }
            if may_end {
                self.to[index].insert(rule);
            }
        }
    }

    fn add_releases(&mut self, of_each_rule: Vec<Option<Duration>>) {
        self.releases = of_each_rule.iter().flatten().copied().collect();
        self.releases.sort_unstable_by(|one, other| other.cmp(one));
        self.releases.dedup();
        self.left_after = vec![RuleSet::default(); self.releases.len() + 1];
        for (rule, release) in of_each_rule.into_iter().enumerate() {
            let outlives = self.releases.partition_point(|&other| Some(other) > release);
            self.left_after[..=outlives].iter_mut().for_each(|set| set.insert(rule));
        }
    }
}

fn place_set(layout: &Layout, places: &Places) -> PlaceSet {
    let mut set = PlaceSet::empty(layout.len());
    // A rule may name a large car many times over.
    let cars: HashSet<_> = places.cars.iter().map(|car| car.to_lowercase_smolstr()).collect();
    set.extend(cars.iter().filter_map(|car| layout.car(car)).flatten());
    set.extend(places.seats.iter().filter_map(|seat| layout.find(seat)));
    set
}
