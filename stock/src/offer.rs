//! The stock as one buyer of a ride sees it at one moment: what is free, less what the rules keep from it.
//! Counts, seat maps and placement all look through this, which is why they agree.

use std::{iter, slice};

use crate::layout::{ClassId, Layout};
use crate::party::Group;
use crate::place_set::{PlaceIndex, PlaceSet};
use crate::rulebook::{Buyer, InForce};
use crate::{Legs, Reason, Refusal, Stock};

#[derive(Clone, Copy)]
pub(crate) struct Offer<'a> {
    stock: &'a Stock,
    /// The ride, or the stretch of it that a place is wanted for.
    legs: Legs,
    rules: Option<InForce<'a>>,
    has_quotas: bool,
}

impl<'a> Offer<'a> {
    #[inline]
    pub(crate) fn new(stock: &'a Stock, ride: Legs, rules: Option<InForce<'a>>) -> Offer<'a> {
        Offer { stock, legs: ride, rules, has_quotas: true }
    }

    /// The offer on a stretch of the ride. Reservations, quotas and lapses still go by the whole.
    pub(crate) fn on(&self, stretch: Legs) -> Offer<'a> {
        Offer { legs: stretch, ..*self }
    }

    /// The offer to another buyer.
    #[inline]
    pub(crate) fn to(&self, buyer: Buyer) -> Offer<'a> {
        Offer { rules: self.rules.map(|rules| rules.to(buyer)), ..*self }
    }

    /// Whether another buyer may have just the same places.
    #[inline]
    pub(crate) fn has_places_of(&self, other: Buyer) -> bool {
        self.rules.is_none_or(|rules| rules.has_places_of(other))
    }

    /// The offer of a copy of the stock, in which further places are taken.
    pub(crate) fn of_copy<'b>(&self, stock: &'b Stock) -> Offer<'b>
    where
        'a: 'b,
    {
        Offer { stock, legs: self.legs, rules: self.rules, has_quotas: self.has_quotas }
    }

    pub(crate) fn stock(&self) -> &'a Stock {
        self.stock
    }

    /// The offer with the places that are reserved for others, if there are rules at all.
    pub(crate) fn without_others_reservations(&self) -> Option<Offer<'a>> {
        Some(Offer { rules: Some(self.rules?.without_others_reservations()), ..*self })
    }

    /// For seating a party. Counts still go by the quotas.
    pub(crate) fn without_quotas(self) -> Offer<'a> {
        Offer { has_quotas: false, ..self }
    }

    pub(crate) fn legs(&self) -> Legs {
        self.legs
    }

    pub(crate) fn layout(&self) -> &'a Layout {
        self.stock.layout()
    }

    /// How many one-person bookings would succeed in each class.
    #[inline]
    pub(crate) fn count(&self, counts: &mut [u32]) {
        let seated = self.layout().class_places();
        self.count_sellable(seated, counts);
        if let Some(standing) = counts.get_mut(seated.len()) {
            *standing = self.stock.standing_room(self.legs).into();
        }
        if let Some(rules) = &self.rules {
            rules.cap(counts);
        }
    }

    /// How many can travel in `class`, each keeping one place, quotas aside.
    pub(crate) fn room(&self, class: ClassId) -> usize {
        let Some(places) = self.layout().places_in(class) else {
            return self.stock.standing_room(self.legs).into();
        };
        let mut count = [0];
        self.count_sellable(slice::from_ref(places), &mut count);
        count[0] as usize
    }

    /// Whether some leg has no room for `size` in `class`, so that changing seats would not help.
    pub(crate) fn is_sold_out(&self, class: ClassId, size: usize) -> bool {
        // A stretch that has room has it on each of its legs, so most legs need no count.
        let is_sold_out = |half| self.on(half).is_sold_out(class, size);
        self.room(class) < size
            && self.legs.halves().is_none_or(|it| it.into_iter().any(is_sold_out))
    }

    /// Each group must be of one buyer, which need not be the offer's.
    #[inline]
    pub(crate) fn has_quota(&self, groups: &[Group]) -> Result<(), Refusal> {
        let mut within = groups.len();
        if let Some(rules) = self.rules.as_ref().filter(|_| self.has_quotas) {
            rules.for_each_full_quota(groups, |_, group| within = within.min(group));
        }
        groups.get(within).map_or(Ok(()), |group| Err(Reason::QuotaReached.at(group.first)))
    }

    pub(crate) fn can_sell(&self, place: PlaceIndex) -> bool {
        let withholds = |rules: &InForce| {
            rules.withheld(self.legs).into_iter().any(|set| set.places.contains(place))
        };
        self.stock.grid().is_free(place, self.legs) && !self.rules.as_ref().is_some_and(withholds)
    }

    /// The places in `among` that may be sold.
    pub(crate) fn sellable(&self, among: &PlaceSet) -> PlaceSet {
        let grid = self.stock.grid();
        match &self.rules {
            Some(rules) => grid.free(among, self.legs, &rules.withheld(self.legs)),
            None => grid.free(among, self.legs, iter::empty()),
        }
    }

    /// The places in `among` that are reserved for the ride, if there are any.
    pub(crate) fn reserved(&self, among: &PlaceSet) -> Option<PlaceSet> {
        let selection = self.rules?.reserved();
        let mut sets = selection.into_iter().filter(|set| set.occupied != 0);
        let mut reserved = sets.next()?.places.clone();
        sets.for_each(|set| reserved |= &set.places);
        reserved &= among;
        (!reserved.is_empty()).then_some(reserved)
    }

    /// The place in `among` to sell first: a reserved one if there is any, and the best fit.
    #[inline]
    pub(crate) fn best_place(&self, among: &PlaceSet) -> Option<PlaceIndex> {
        if self.rules.is_none() {
            return self.best_fit(among);
        }
        let sellable = self.sellable(among);
        self.best_fit(self.reserved(&sellable).as_ref().unwrap_or(&sellable))
    }

    /// The free place in `among` that leaves the smallest gaps, whatever the rules say.
    #[inline]
    pub(crate) fn best_fit(&self, among: &PlaceSet) -> Option<PlaceIndex> {
        self.stock.grid().best_fit(among, self.legs)
    }

    #[inline(always)]
    fn count_sellable(&self, sets: &[PlaceSet], counts: &mut [u32]) {
        let grid = self.stock.grid();
        match &self.rules {
            Some(rules) => grid.count(sets, self.legs, &rules.withheld(self.legs), counts),
            None => grid.count(sets, self.legs, iter::empty(), counts),
        }
    }
}
