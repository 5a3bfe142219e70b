//! Compiles a plan's rules into the tables that a [`Rulebook`](super::Rulebook) looks things up in.

use std::time::Duration;

use super::rule_set::RuleSet;
use crate::layout::{ClassId, Layout};
use crate::place_set::PlaceSet;
use crate::rule::stations;
use crate::{Endpoint, Legs, Places, Plan, Rides, Rule, RuleKind, limits};

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// For each stop, the rules that match a ride which starts there, and one which ends there.
    /// A block matches the rides that overlap it.
    from: Vec<RuleSet>,
    to: Vec<RuleSet>,
    pub(super) quotas: RuleSet,
    pub(super) reservations: RuleSet,
    pub(super) blocks: RuleSet,
    /// For each rule, what it caps if it is a quota.
    pub(super) caps: Vec<Cap>,
    /// For each rule, the places that it reserves or blocks.
    pub(super) places: Vec<PlaceSet>,
    /// How long before a departure rules lapse: each time once, longest first.
    pub(super) releases: Vec<Duration>,
    /// The rules that are left after none of those times, after one, and so on.
    pub(super) left_after: Vec<RuleSet>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cap {
    pub(super) max: u32,
    /// `None` is every class.
    pub(super) class: Option<ClassId>,
}

impl Cap {
    #[inline]
    pub(super) fn covers(self, class: ClassId) -> bool {
        self.class.is_none_or(|own| own == class)
    }
}

impl Tables {
    pub(super) fn new(plan: &Plan) -> Tables {
        let rules = &plan.rules[..plan.rules.len().min(limits::RULES)];
        let mut tables = Tables {
            from: vec![RuleSet::default(); plan.stops.len()],
            to: vec![RuleSet::default(); plan.stops.len()],
            caps: vec![Cap::default(); rules.len()],
            places: vec![PlaceSet::empty(plan.consist.layout().len()); rules.len()],
            ..Tables::default()
        };
        for (index, rule) in rules.iter().enumerate() {
            tables.add(plan, index, &rule.kind);
        }
        tables.add_releases(rules);
        tables
    }

    #[inline(always)]
    pub(super) fn matching(&self, legs: Legs) -> RuleSet {
        self.from[usize::from(legs.from())] & self.to[usize::from(legs.to())]
    }

    fn add(&mut self, plan: &Plan, rule: usize, kind: &RuleKind) {
        let layout = plan.consist.layout();
        match kind {
            RuleKind::Quota { rides, class, max } => {
                let class = match class.as_ref().map(|name| layout.class(name)) {
                    Some(None) => return,
                    known => known.flatten(),
                };
                self.quotas.insert(rule);
                self.caps[rule] = Cap { max: *max, class };
                self.add_rides(plan, rule, rides);
            }
            RuleKind::Reserve { places, rides } => {
                self.reservations.insert(rule);
                self.add_places(layout, rule, places);
                self.add_rides(plan, rule, rides);
            }
            RuleKind::Block { places, origin, destination } => {
                let Some(legs) = plan.legs_between(stations(origin), stations(destination)) else {
                    return;
                };
                self.blocks.insert(rule);
                self.add_places(layout, rule, places);
                self.from[..legs.range().end].iter_mut().for_each(|set| set.insert(rule));
                self.to[legs.range().start + 1..].iter_mut().for_each(|set| set.insert(rule));
            }
        }
    }

    fn add_rides(&mut self, plan: &Plan, rule: usize, rides: &Rides) {
        let mut beyond = false;
        for (index, stop) in plan.stops.iter().enumerate() {
            let is_among = |ends: &[Endpoint]| {
                ends.is_empty() || ends.iter().any(|end| end.stations.contains(&stop.station.id))
            };
            if is_among(&rides.origins) {
                self.from[index].insert(rule);
            }
            if beyond || is_among(&rides.destinations) {
                self.to[index].insert(rule);
                beyond = rides.and_beyond;
            }
        }
    }

    fn add_places(&mut self, layout: &Layout, rule: usize, places: &Places) {
        self.places[rule].extend(places.cars.iter().filter_map(|car| layout.car(car)).flatten());
        self.places[rule].extend(places.seats.iter().filter_map(|seat| layout.find(seat)));
    }

    fn add_releases(&mut self, rules: &[Rule]) {
        let release =
            |rule: &Rule| rule.release_before_seconds.map(|it| Duration::from_secs(it.into()));
        self.releases = rules.iter().filter_map(release).collect();
        self.releases.sort_unstable_by(|one, other| other.cmp(one));
        self.releases.dedup();
        self.left_after = vec![RuleSet::default(); self.releases.len() + 1];
        for (index, rule) in rules.iter().enumerate() {
            let outlives = self.releases.partition_point(|&other| Some(other) > release(rule));
            self.left_after[..=outlives].iter_mut().for_each(|set| set.insert(index));
        }
    }
}
