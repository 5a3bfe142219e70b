//! Chooses the places of a rule that asks for a number of them.

use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Legs, Name, Place, Places, Plan, Reason, Rejection, Rule, RuleKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allotment {
    /// A reservation or a block. The places that it names, if any, are those to choose from.
    pub rule: Rule,
    pub count: u32,
    pub class: Name,
}

impl Allotment {
    /// The rule with its seats, which are free and which no other rule of `plan` names on its legs.
    /// It keeps those of the rule that it replaces, so it can be resized.
    pub fn choose(
        self,
        plan: &Plan,
        is_free: impl Fn(&Place, Legs) -> bool,
    ) -> Result<Rule, Rejection> {
        self.choose_keeping(plan, is_free, false)
    }

    /// With `keeps_sold`, the sold places of the rule that it replaces are its own, and are kept first.
    pub(crate) fn choose_keeping(
        self,
        plan: &Plan,
        is_free: impl Fn(&Place, Legs) -> bool,
        keeps_sold: bool,
    ) -> Result<Rule, Rejection> {
        let (Allotment { mut rule, count, class }, layout) = (self, plan.consist.layout());
        let Some(in_class) = layout.class(&class).and_then(|it| layout.places_in(it)) else {
            let message = format!("the run has no seats or berths of class {class:?}");
            return Err(Rejection::new(Reason::UnknownClass, message));
        };
        let (Some(legs), Some(named)) = (rule.reach(plan), rule.mentions().places) else {
            return Err(Rejection::new(Reason::InvalidChange, "the rule matches no ride"));
        };
        let mut among = in_class.clone();
        if *named != Places::default() {
            among &= &named.set(layout);
        }
        for car in plan.consist.cars() {
            if !plan.coupling(car).is_some_and(|it| it.contains(legs)) {
                layout.car(&car.label).into_iter().flatten().for_each(|place| among.remove(place));
            }
        }
        let mut own = PlaceSet::empty(layout.len());
        for other in
            plan.rules.iter().filter(|it| it.reach(plan).is_some_and(|it| it.overlaps(legs)))
        {
            let Some(places) = other.mentions().places.map(|it| it.set(layout)) else { continue };
            match other.name == rule.name {
                true => own = places,
                false => places.iter().for_each(|place| among.remove(place)),
            }
        }

        let is_free = |place: &PlaceIndex| is_free(&layout.describe(*place).place, legs);
        let (mut chosen, mut others): (Vec<_>, Vec<_>) =
            among.iter().partition(|it| own.contains(*it));
        chosen.retain(|place| keeps_sold || is_free(place));
        chosen.sort_by_cached_key(is_free);
        chosen.truncate(count as usize);
        others.retain(is_free);
        let more = count as usize - chosen.len();
        if more > others.len() {
            let left = chosen.len() + others.len();
            let message =
                format!("only {left} places of class {class:?} are free and in no other rule");
            return Err(Rejection::new(Reason::SoldOut, message));
        }
        let near =
            chosen.iter().min().zip(chosen.iter().max()).map(|(first, last)| (*first, *last));
        let spread = |window: &&[PlaceIndex]| {
            let (first, last) = (window[0], window[more - 1]);
            near.map_or(layout.spread(first, last), |it| {
                layout.spread(first.min(it.0), last.max(it.1))
            })
        };
        if more > 0 {
            // Of equally close ones the last, as ordinary sales begin at the front.
            chosen.extend(others.windows(more).rev().min_by_key(spread).into_iter().flatten());
        }

        chosen.sort_unstable();
        if let RuleKind::Reserve { places, .. } | RuleKind::Block { places, .. } = &mut rule.kind {
            let seats = chosen.into_iter().map(|it| layout.describe(it).place.clone()).collect();
            *places = Places { cars: Vec::new(), seats };
        }
        Ok(rule)
    }
}
