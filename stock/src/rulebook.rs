//! A plan's rules in the form that sales look up, with how much of each quota is used.
//!
//! Nothing is matched by name here. The rules for a ride are the AND of a bitset for its origin,
//! one for its destination, and one for how long it is until departure.

mod cache;
mod rule_set;
mod tables;
mod unions;

use std::hint::select_unpredictable;
use std::sync::Arc;
use std::time::Duration;

use crate::layout::ClassId;
use crate::party::{Group, Member};
use crate::place_set::PlaceIndex;
use crate::{Legs, Plan, Time};
pub(crate) use cache::TableCache;
use rule_set::RuleSet;
use tables::{Cap, Tables};
use unions::Selection;

#[derive(Clone, Debug)]
pub(crate) struct Rulebook {
    tables: Arc<Tables>,
    /// One for each of the plan's rules.
    used: Box<[u32]>,
}

impl Rulebook {
    pub(crate) fn new(plan: &Arc<Plan>) -> Rulebook {
        Rulebook {
            tables: plan.consist.rule_tables().get(plan),
            used: vec![0; plan.rules.len()].into(),
        }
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
        let Rulebook { tables, used } = self;
        let matching = tables.matching(ride);
        let quotas = |word| matching.word(word) & tables.quotas.word(word);
        rule_set::for_each(tables.caps.len(), quotas, |rule| {
            let cap = tables.caps[rule];
            let tickets = tickets * i32::from(cap.covers(class));
            used[cap.position] = used[cap.position].saturating_add_signed(tickets);
        });
    }

    #[inline(always)]
    pub(crate) fn in_force(&self, ride: Legs, departure: Time, now: Time) -> InForce<'_> {
        let millis_left = departure.0.saturating_sub(now.0);
        let has_lapsed = |before: &&Duration| before.as_secs() as i64 * 1_000 >= millis_left;
        let lapsed = self.releases().iter().take_while(has_lapsed).count();
        InForce {
            book: self,
            rules: &self.tables.left_after[lapsed],
            ride,
            keeps_others_reservations: true,
        }
    }
}

/// The rules that have not lapsed for one ride.
#[derive(Clone, Copy)]
pub(crate) struct InForce<'a> {
    book: &'a Rulebook,
    rules: &'a RuleSet,
    ride: Legs,
    keeps_others_reservations: bool,
}

impl<'a> InForce<'a> {
    /// The places that are reserved for other rides, or blocked on this ride's `stretch`.
    #[inline(always)]
    pub(crate) fn withheld(self, stretch: Legs) -> Selection<'a> {
        self.book.tables.places.of(self.withholding(stretch))
    }

    #[inline(always)]
    fn withholding(self, stretch: Legs) -> RuleSet {
        let tables = &*self.book.tables;
        let (ride, stretch) = (tables.matching(self.ride), tables.matching(stretch));
        let kept = if self.keeps_others_reservations { u64::MAX } else { 0 };
        RuleSet::from_words(|word| {
            let blocked = tables.blocks.word(word) & stretch.word(word);
            let for_others = tables.reservations.word(word) & !ride.word(word) & kept;
            self.rules.word(word) & (blocked | for_others)
        })
    }

    /// The position in the plan of a rule that withholds `place` from the ride.
    pub(crate) fn withholder(self, place: PlaceIndex) -> Option<usize> {
        let (tables, rules, mut found) = (&*self.book.tables, self.withholding(self.ride), None);
        rule_set::for_each(
            tables.caps.len(),
            |word| rules.word(word),
            |rule| {
                let mut alone = RuleSet::default();
                alone.insert(rule);
                let has_it =
                    tables.places.of(alone).into_iter().any(|set| set.places.contains(place));
                found = found.or(has_it.then_some(tables.caps[rule].position));
            },
        );
        found
    }

    /// The position in the plan of a quota that lacks room for `party`.
    pub(crate) fn full_quota(self, party: &[Member]) -> Option<usize> {
        let mut found = None;
        self.for_each_quota(|cap, left| {
            let tickets = party.iter().filter(|member| cap.covers(member.class)).count();
            found = found.or((tickets > left as usize).then_some(cap.position));
        });
        found
    }

    /// The places that are reserved for this ride.
    #[inline(always)]
    pub(crate) fn reserved(self) -> Selection<'a> {
        let tables = &*self.book.tables;
        tables.places.of(RuleSet::from_words(|word| self.matching(&tables.reservations, word)))
    }

    /// As if no places were reserved for other rides.
    pub(crate) fn without_others_reservations(self) -> InForce<'a> {
        InForce { keeps_others_reservations: false, ..self }
    }

    /// Lowers each class's count to what its quotas have left.
    #[inline(always)]
    pub(crate) fn cap(self, counts: &mut [u32]) {
        let mut for_all = u32::MAX;
        self.for_each_quota(|cap, left| {
            let (class, is_for_all) = (cap.class.map_or(0, usize::from), cap.class.is_none());
            for_all = for_all.min(select_unpredictable(is_for_all, left, u32::MAX));
            counts[class] = counts[class].min(left);
        });
        counts.iter_mut().for_each(|count| *count = for_all.min(*count));
    }

    /// The first group that would take a quota over its maximum, with the groups ahead of it.
    #[inline]
    pub(crate) fn over_quota(self, groups: &[Group]) -> Option<&Group> {
        let mut within = groups.len();
        self.for_each_quota(|cap, left| {
            let mut tickets = 0;
            let is_within = |group: &&Group| {
                tickets += group.size * usize::from(cap.covers(group.class));
                tickets <= left as usize
            };
            within = groups[..within].iter().take_while(is_within).count();
        });
        groups.get(within)
    }

    /// Visits the ride's quotas, with what each has left.
    #[inline(always)]
    fn for_each_quota(self, mut visit: impl FnMut(Cap, u32)) {
        let Rulebook { tables, used } = self.book;
        let quotas = |word| self.matching(&tables.quotas, word);
        rule_set::for_each(tables.caps.len(), quotas, |rule| {
            let cap = tables.caps[rule];
            visit(cap, cap.max.saturating_sub(used[cap.position]));
        });
    }

    /// A word of the rules of one `kind` that match the ride.
    #[inline(always)]
    fn matching(self, kind: &RuleSet, word: usize) -> u64 {
        kind.word(word) & self.rules.word(word) & self.book.tables.matching(self.ride).word(word)
    }
}
