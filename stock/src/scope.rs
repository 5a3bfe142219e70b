//! Rules and cars as stops and numbers of places, for callers that have neither the timetable's
//! cities nor the fleet file.

use std::iter;

use crate::place_set::{PlaceSet, SparseSet};
use crate::{Legs, Name, Places, RuleKind, Stock};

/// What a rule comes to on one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The stops where its rides may start and end. A block has none.
    pub origins: Vec<u32>,
    pub destinations: Vec<u32>,
    /// Its free places on each leg, for the classes that have any.
    pub kept: Vec<(Name, Vec<u32>)>,
}

impl Stock {
    /// For each rule in turn. A place under several counts for the one that lapses last.
    pub fn scopes(&self) -> Vec<Scope> {
        let (plan, layout) = (self.plan(), self.layout());
        let mut scopes = vec![Scope::default(); plan.rules.len()];
        let mut rules = Vec::from_iter(plan.rules.iter().zip(&mut scopes));
        rules.sort_by_key(|(rule, _)| {
            (rule.release_before_seconds, !matches!(rule.kind, RuleKind::Block { .. }))
        });
        let mut counted = vec![PlaceSet::empty(layout.len()); plan.stops.len() - 1];
        for (rule, scope) in rules {
            if let RuleKind::Quota { rides, .. } | RuleKind::Reserve { rides, .. } = &rule.kind {
                for (stop, (may_start, may_end)) in (0..).zip(rides.at_each_stop(plan)) {
                    scope.origins.extend(may_start.then_some(stop));
                    scope.destinations.extend(may_end.then_some(stop));
                }
            }
            if let Some((places, reach)) = rule.mentions().places.zip(rule.reach(plan)) {
                scope.kept = self.kept(&places.set(layout), reach, &mut counted);
            }
        }
        scopes
    }

    /// Counts the free `places` that are not among those `counted` on each leg, and adds them there.
    fn kept(
        &self,
        places: &PlaceSet,
        reach: Legs,
        counted: &mut [PlaceSet],
    ) -> Vec<(Name, Vec<u32>)> {
        let by_class = Vec::from_iter(self.layout().class_places().iter().map(|it| it & places));
        let mut kept = vec![vec![0; counted.len()]; by_class.len()];
        let mut counts = vec![0; by_class.len()];
        for (leg, at) in reach.each().zip(reach.range()) {
            let earlier = SparseSet::from(counted[at].clone());
            self.grid().count(&by_class, leg, iter::once(&earlier), &mut counts);
            kept.iter_mut().zip(&counts).for_each(|(kept, count)| kept[at] = *count);
            counted[at] |= places;
        }
        let kept = self.classes().iter().cloned().zip(kept);
        kept.filter(|(_, kept)| kept.iter().any(|count| *count > 0)).collect()
    }

    /// How many places a car has, in each class that it has.
    pub fn places_in_car(&self, label: &Name) -> impl Iterator<Item = (Name, u32)> {
        let car = Places { cars: vec![label.clone()], seats: Vec::new() }.set(self.layout());
        let counts = self.layout().class_places().iter().map(move |it| (it & &car).len() as u32);
        self.classes().iter().cloned().zip(counts).filter(|(_, count)| *count > 0)
    }
}
