//! A plan's rules in the form that sales look up, with how much of each quota is used.
//!
//! The rules for a ticket are the AND of five bitsets: for its origin, its destination, its seller,
//! its product, and how long it is until departure.

mod buyers;
mod cache;
mod rule_set;
mod tables;
mod unions;

use std::hint::select_unpredictable;
use std::sync::Arc;
use std::time::Duration;

use crate::layout::ClassId;
use crate::party::Group;
use crate::place_set::PlaceIndex;
use crate::{Legs, Plan, Time};
pub(crate) use buyers::Buyer;
pub(crate) use cache::TableCache;
use rule_set::RuleSet;
use tables::{Cap, Tables};
use unions::Selection;

#[derive(Clone, Debug)]
pub(crate) struct Rulebook {
    tables: Arc<Tables>,
    /// The live tickets of each quota. See [`Cap::counters`].
    counters: Box<[u32]>,
}

impl Rulebook {
    pub(crate) fn new(plan: &Arc<Plan>) -> Rulebook {
        let tables = plan.consist.rule_tables().get(plan);
        Rulebook { counters: vec![0; tables.counters].into(), tables }
    }

    pub(crate) fn counters(&self) -> &[u32] {
        &self.counters
    }

    pub(crate) fn set_counters(&mut self, counters: Vec<u32>) {
        self.counters = counters.into();
    }

    /// For each of the plan's rules, the most that it counts on any of `route`.
    pub(crate) fn used(&self, route: Legs) -> Vec<u32> {
        let mut used = vec![0; self.tables.caps.len()];
        self.tables.caps.iter().for_each(|cap| used[cap.position] = self.most_used(*cap, route));
        used
    }

    #[inline(always)]
    fn most_used(&self, cap: Cap, ride: Legs) -> u32 {
        match cap.first_leg {
            Some(_) => self.counters[cap.counters(ride)].iter().copied().max().unwrap_or(0),
            None => self.counters[cap.position],
        }
    }

    pub(crate) fn releases(&self) -> &[Duration] {
        &self.tables.releases
    }

    /// The releases, with the times at which rules start.
    pub(crate) fn times(&self) -> &[Duration] {
        &self.tables.times
    }

    pub(crate) fn has_starts(&self) -> bool {
        self.tables.has_starts
    }

    #[inline]
    pub(crate) fn buyer(&self, seller: &str, product: &str) -> Buyer {
        let Tables { sellers, products, .. } = &*self.tables;
        Buyer { seller: sellers.number(seller), product: products.number(product) }
    }

    /// A ticket counts even against a quota that is not in force for its own ride.
    pub(crate) fn charge(&mut self, class: ClassId, buyer: Buyer, ride: Legs, tickets: i32) {
        let Rulebook { tables, counters } = self;
        let (of_ride, of_buyer) = (tables.rides.of(ride), tables.of_buyer(buyer));
        let quotas = |word| of_ride.word(word) & of_buyer.word(word) & tables.quotas.word(word);
        rule_set::for_each(tables.caps.len(), quotas, |rule| {
            let cap = tables.caps[rule];
            let tickets = tickets * i32::from(cap.covers(class));
            for used in &mut counters[cap.counters(ride)] {
                *used = used.saturating_add_signed(tickets);
            }
        });
    }

    #[inline(always)]
    pub(crate) fn in_force(&self, ride: Legs, departure: Time, now: Time) -> InForce<'_> {
        let millis_left = departure.0.saturating_sub(now.0);
        let has_passed = |before: &&Duration| before.as_secs() as i64 * 1_000 >= millis_left;
        let passed = self.tables.times.iter().take_while(has_passed).count();
        InForce {
            book: self,
            rules: &self.tables.in_force_after[passed],
            ride,
            buyer: Buyer::default(),
            keeps_others_reservations: true,
        }
    }
}

/// The rules that are in force for one ride, as one buyer meets them.
#[derive(Clone, Copy)]
pub(crate) struct InForce<'a> {
    book: &'a Rulebook,
    rules: &'a RuleSet,
    ride: Legs,
    buyer: Buyer,
    keeps_others_reservations: bool,
}

impl<'a> InForce<'a> {
    #[inline(always)]
    pub(crate) fn to(self, buyer: Buyer) -> InForce<'a> {
        InForce { buyer, ..self }
    }

    /// As if no places were reserved for others.
    pub(crate) fn without_others_reservations(self) -> InForce<'a> {
        InForce { keeps_others_reservations: false, ..self }
    }

    /// The places that are blocked, or reserved for others, on this ride's `stretch`.
    #[inline(always)]
    pub(crate) fn withheld(self, stretch: Legs) -> Selection<'a> {
        self.book.tables.places.of(self.withholding(stretch))
    }

    #[inline(always)]
    fn withholding(self, stretch: Legs) -> RuleSet {
        let tables = &*self.book.tables;
        let reaching = tables.reach.of(stretch);
        let waived = if self.keeps_others_reservations { 0 } else { u64::MAX };
        RuleSet::from_words(|word| {
            let admitting = tables.reservations.word(word) & (self.own(word) | waived);
            self.rules.word(word) & reaching.word(word) & !admitting
        })
    }

    /// Whether another buyer may have just the same places.
    pub(crate) fn has_places_of(self, other: Buyer) -> bool {
        other == self.buyer || self.to(other).withholding(self.ride) == self.withholding(self.ride)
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

    /// The places that are reserved for this ride and buyer.
    #[inline(always)]
    pub(crate) fn reserved(self) -> Selection<'a> {
        let tables = &*self.book.tables;
        tables
            .places
            .of(RuleSet::from_words(|word| tables.reservations.word(word) & self.own(word)))
    }

    /// Lowers each class's count to what its quotas have left.
    #[inline(always)]
    pub(crate) fn cap(self, counts: &mut [u32]) {
        let mut for_all = u32::MAX;
        self.for_each_quota(
            |word| self.own(word),
            |_, cap, left| {
                let (class, is_for_all) = (cap.class.map_or(0, usize::from), cap.class.is_none());
                for_all = for_all.min(select_unpredictable(is_for_all, left, u32::MAX));
                counts[class] = counts[class].min(left);
            },
        );
        counts.iter_mut().for_each(|count| *count = for_all.min(*count));
    }

    /// Visits each quota that lacks room for a party, with its position in the plan, and that of the
    /// first group which it lacks room for. Each group is of one buyer.
    #[inline]
    pub(crate) fn for_each_full_quota(self, groups: &[Group], mut visit: impl FnMut(usize, usize)) {
        let tables = &*self.book.tables;
        let of_ride = |word| self.rules.word(word) & tables.rides.of(self.ride).word(word);
        self.for_each_quota(of_ride, |rule, cap, left| {
            let mut tickets = 0;
            let is_over = |group: &Group| {
                let counts = cap.covers(group.class) && tables.of_buyer(group.buyer).has(rule);
                tickets += group.size * usize::from(counts);
                tickets > left as usize
            };
            groups.iter().position(is_over).into_iter().for_each(|it| visit(cap.position, it));
        });
    }

    /// Visits the quotas `among` some rules, each with its number and what it has left for the ride.
    #[inline(always)]
    fn for_each_quota(self, among: impl Fn(usize) -> u64, mut visit: impl FnMut(usize, Cap, u32)) {
        let tables = &*self.book.tables;
        let quotas = |word| tables.quotas.word(word) & among(word);
        rule_set::for_each(tables.caps.len(), quotas, |rule| {
            let cap = tables.caps[rule];
            visit(rule, cap, cap.max.saturating_sub(self.book.most_used(cap, self.ride)));
        });
    }

    /// A word of the rules in force that are for this ride and buyer.
    #[inline(always)]
    fn own(self, word: usize) -> u64 {
        let tables = &*self.book.tables;
        self.rules.word(word)
            & tables.rides.of(self.ride).word(word)
            & tables.of_buyer(self.buyer).word(word)
    }
}
