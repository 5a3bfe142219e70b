//! A plan's rules in the form that sales consult, with how much of each quota is used.
//!
//! Nothing is matched by name here. The rules for a ride are the AND of a bitset for its origin,
//! one for its destination, and one for how long it is until departure.

mod rule_set;
mod tables;

use std::sync::Arc;
use std::time::Duration;

use crate::layout::ClassId;
use crate::party::Group;
use crate::place_set::PlaceSet;
use crate::{Legs, Plan, Time};
use rule_set::RuleSet;
use tables::{Cap, Tables};

#[derive(Clone, Debug)]
pub(crate) struct Rulebook {
    tables: Arc<Tables>,
    /// One for each rule.
    used: Box<[u32]>,
}

impl Rulebook {
    pub(crate) fn new(plan: &Plan) -> Rulebook {
        Rulebook { tables: Arc::new(Tables::new(plan)), used: vec![0; plan.rules.len()].into() }
    }

    pub(crate) fn used(&self) -> &[u32] {
        &self.used
    }

    pub(crate) fn set_used(&mut self, used: Vec<u32>) {
        self.used = used.into();
    }

    pub(crate) fn releases(&self) -> &[Duration] {
        &self.tables.releases
    }

    /// A ticket counts even against a quota that has lapsed for its own ride.
    pub(crate) fn charge(&mut self, class: ClassId, ride: Legs, tickets: i32) {
        for rule in (self.tables.matching(ride) & self.tables.quotas).iter() {
            if self.tables.caps[rule].covers(class) {
                self.used[rule] = self.used[rule].saturating_add_signed(tickets);
            }
        }
    }

    #[inline]
    pub(crate) fn in_force(&self, ride: Legs, departure: Time, now: Time) -> InForce<'_> {
        let lapsed = self.releases().partition_point(|&before| departure - before <= now);
        let rules = self.tables.left_after[lapsed];
        InForce { book: self, rules, matching: rules & self.tables.matching(ride) }
    }
}

/// The rules that have not lapsed for one ride.
#[derive(Clone, Copy)]
pub(crate) struct InForce<'a> {
    book: &'a Rulebook,
    rules: RuleSet,
    /// Those of them that match the ride.
    matching: RuleSet,
}

impl<'a> InForce<'a> {
    /// The places that are reserved for other rides, or blocked on this ride's `stretch`.
    #[inline]
    pub(crate) fn withheld(&self, stretch: Legs) -> impl Iterator<Item = &'a PlaceSet> + use<'a> {
        let tables = &self.book.tables;
        let blocked = self.rules & tables.blocks & tables.matching(stretch);
        self.places(blocked | ((self.rules & tables.reservations) - self.matching))
    }

    /// The places that are reserved for this ride.
    #[inline]
    pub(crate) fn reserved(&self) -> impl Iterator<Item = &'a PlaceSet> + use<'a> {
        self.places(self.matching & self.book.tables.reservations)
    }

    /// As if no places were reserved for other rides.
    pub(crate) fn without_others_reservations(self) -> InForce<'a> {
        InForce { rules: (self.rules - self.book.tables.reservations) | self.matching, ..self }
    }

    /// Lowers each class's count to what its quotas have left.
    #[inline]
    pub(crate) fn cap(&self, counts: &mut [u32]) {
        for (cap, left) in self.quotas() {
            match cap.class {
                Some(class) => counts[usize::from(class)] = counts[usize::from(class)].min(left),
                None => counts.iter_mut().for_each(|count| *count = left.min(*count)),
            }
        }
    }

    /// A group that would take a quota over its maximum, counting the groups ahead of it.
    #[inline]
    pub(crate) fn over_quota<'g>(&self, groups: &'g [Group]) -> Option<&'g Group> {
        self.quotas().find_map(|(cap, left)| {
            let mut tickets = 0;
            groups.iter().filter(|group| cap.covers(group.class)).find(|group| {
                tickets += group.size;
                tickets > left as usize
            })
        })
    }

    /// The ride's quotas, and what each has left.
    #[inline(always)]
    fn quotas(&self) -> impl Iterator<Item = (Cap, u32)> {
        let Rulebook { tables, used } = self.book;
        (self.matching & tables.quotas).iter().map(|rule| {
            let cap = tables.caps[rule];
            (cap, cap.max.saturating_sub(used[rule]))
        })
    }

    #[inline(always)]
    fn places(&self, rules: RuleSet) -> impl Iterator<Item = &'a PlaceSet> + use<'a> {
        let places = self.book.tables.places.as_slice();
        rules.iter().map(move |rule| &places[rule])
    }
}
