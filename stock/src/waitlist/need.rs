//! What a waiting party needs of one class. Many parties need the same, so answers can be shared.

use crate::layout::ClassId;
use crate::party::Group;
use crate::rulebook::Buyer;
use crate::{Legs, Stock, Time, placement};

/// Room for the members of a party who are in one class, and of one buyer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Need {
    pub(super) ride: Legs,
    pub(super) class: ClassId,
    pub(super) buyer: Buyer,
    pub(super) size: u8,
    pub(super) max_changes: u8,
}

impl Need {
    /// Whether two parties need one class on one leg.
    pub(super) fn compete(one: &[Need], other: &[Need]) -> bool {
        one.iter().any(|a| other.iter().any(|b| a.class == b.class && a.ride.overlaps(b.ride)))
    }

    pub(super) fn group(self) -> Group {
        Group { class: self.class, buyer: self.buyer, first: 0, size: self.size.into() }
    }

    /// Whether more places to choose from can only help. Sharing several changes of seat out among
    /// a party is a greedy heuristic, which can succeed with fewer places and fail with more.
    pub(super) fn is_monotonic(self) -> bool {
        self.size == 1 || self.max_changes <= 1
    }

    pub(super) fn is_met(self, stock: &Stock, at: Time) -> bool {
        placement::has_room(&stock.offer(self.ride, at), self.group(), self.max_changes)
    }

    /// A test that [`Need::is_met`] implies, and that stays true as further rules lapse.
    pub(super) fn may_be_met(self, stock: &Stock, at: Time) -> bool {
        if self.is_monotonic() {
            return self.is_met(stock, at);
        }
        let offer = stock.offer(self.ride, at).to(self.buyer);
        offer.has_quota(&[self.group()]).is_ok() && !offer.is_sold_out(self.class, self.size.into())
    }

    /// The lapse of a rule from which a binary search finds it met, as the stock stands.
    pub(super) fn met_from(self, stock: &Stock) -> Option<Time> {
        let (departure, releases) = (stock.departure(self.ride), stock.releases());
        if !self.is_met(stock, departure - *releases.last()?) {
            return None;
        }
        let unmet = releases.partition_point(|&before| !self.is_met(stock, departure - before));
        releases.get(unmet).map(|&before| departure - before)
    }
}
