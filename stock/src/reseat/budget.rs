//! Bounds the searches that try to save a party from displacement.
//!
//! The best packing is NP-hard to find, and the shard does nothing else meanwhile. Replicas must
//! stop at the same point, so the work is estimated from sizes, in *steps* of a few nanoseconds.
//! These numbers decide who is displaced, and so can change only with a new [`Version`].

use super::Mover;
use crate::place_set::WORD_PLACES;
use crate::{Stock, Version};

/// For repacking, and as many again for asking juniors to yield.
const STEPS: usize = 4_000_000;
/// How many parties version 1 may place again, whatever each costs.
const FIRST_VERSION_PLACEMENTS: usize = 200_000;

pub(super) struct Budget {
    /// `None` where every party costs 1.
    train: Option<TrainSize>,
    for_repacking: usize,
    for_yielding: usize,
    /// What it costs to pack the admitted parties afresh.
    repacking_cost: usize,
}

#[derive(Clone, Copy)]
struct TrainSize {
    places: usize,
    /// What one search costs, whatever its ride.
    search_steps: usize,
}

impl Budget {
    pub(super) fn new(stock: &Stock, version: Version) -> Budget {
        if !version.bounds_reseating_work() {
            return Budget {
                train: None,
                for_repacking: FIRST_VERSION_PLACEMENTS,
                for_yielding: usize::MAX,
                repacking_cost: 0,
            };
        }
        let (places, plan) = (stock.layout().len(), stock.plan());
        let words = places.div_ceil(WORD_PLACES);
        let search_steps = 32 + words * (1 + plan.rules.len() / 64);
        Budget {
            train: Some(TrainSize { places, search_steps }),
            for_repacking: STEPS,
            for_yielding: STEPS,
            // Each attempt works on a copy of the stock.
            repacking_cost: search_steps + words * plan.stops.len() / 8,
        }
    }

    pub(super) fn note_admitted(&mut self, mover: &Mover) {
        self.repacking_cost = self.repacking_cost.saturating_add(self.cost(mover));
    }

    pub(super) fn allows_repacking(&self) -> bool {
        self.repacking_cost <= self.for_repacking
    }

    pub(super) fn charge_repacking(&mut self) {
        self.for_repacking -= self.repacking_cost;
    }

    /// Charges for a junior that yielded in vain, and says whether another may be asked.
    pub(super) fn charge_yielding(&mut self, mover: &Mover, junior: &Mover) -> bool {
        self.for_yielding = self.for_yielding.saturating_sub(self.cost(mover) + self.cost(junior));
        self.for_yielding > 0
    }

    /// Of placing the party once, and of taking and releasing its places.
    fn cost(&self, mover: &Mover) -> usize {
        let Some(TrainSize { places, search_steps }) = self.train else { return 1 };
        let searches = 1 + usize::from(mover.max_changes);
        let each_passenger = searches * search_steps + mover.ride.range().len();
        // Seating people together looks at every free place.
        let together = if mover.size() > 1 { places / 8 } else { 0 };
        mover.size() * each_passenger + together
    }
}
