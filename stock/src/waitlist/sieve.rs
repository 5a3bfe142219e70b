//! Spares one pass over the waitlist from asking the stock about most needs: many have a full leg
//! on their ride, and many are the same.

use std::mem;

use foldhash::HashMap;

use super::need::Need;
use crate::layout::ClassId;
use crate::party::Member;
use crate::{Legs, Stock, Time};

/// It is valid while the stock changes only by the sales that it is told of.
#[derive(Default)]
pub(crate) struct Sieve {
    /// For each class, the free places on each leg. Empty until a need is in that class.
    free: Vec<Vec<u16>>,
    is_met: HashMap<(Need, Time), bool>,
    may_be_met: HashMap<(Need, Time), bool>,
    met_from: HashMap<Need, Option<Time>>,
}

impl Sieve {
    pub(crate) fn note_sale(&mut self, ride: Legs, party: &[Member]) {
        for member in party {
            let free = self.free.get_mut(usize::from(member.class));
            let on_ride = free.and_then(|free| free.get_mut(ride.range())).unwrap_or_default();
            on_ride.iter_mut().for_each(|free| *free -= 1);
        }
        *self = Sieve { free: mem::take(&mut self.free), ..Sieve::default() };
    }

    /// Whether every leg has enough free places, whatever the rules say.
    #[inline]
    pub(super) fn has_room_on_each_leg(&mut self, need: Need, stock: &Stock) -> bool {
        let class = usize::from(need.class);
        if self.free.get(class).is_none_or(Vec::is_empty) {
            self.count_free(need.class, stock);
        }
        self.free[class][need.ride.range()].iter().all(|&free| free >= need.size.into())
    }

    #[cold]
    fn count_free(&mut self, class: ClassId, stock: &Stock) {
        self.free.resize(stock.classes().len(), Vec::new());
        let free = stock.grid().each_leg().map(|leg| stock.free_in_class(class, leg));
        self.free[usize::from(class)] = free.collect();
    }

    pub(super) fn is_met(&mut self, need: Need, stock: &Stock, at: Time) -> bool {
        *self.is_met.entry((need, at)).or_insert_with(|| need.is_met(stock, at))
    }

    pub(super) fn may_be_met(&mut self, need: Need, stock: &Stock, at: Time) -> bool {
        *self.may_be_met.entry((need, at)).or_insert_with(|| need.may_be_met(stock, at))
    }

    pub(super) fn met_from(&mut self, need: Need, stock: &Stock) -> Option<Time> {
        *self.met_from.entry(need).or_insert_with(|| need.met_from(stock))
    }
}
