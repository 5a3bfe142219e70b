//! Which waiters may gather places, in one pass over the waitlist.

use std::collections::BTreeMap;

use super::need::Need;
use super::sieve::Sieve;
use super::waiter::Waiter;
use crate::ledger::Ledger;
use crate::{Legs, Stock, Time};

#[derive(Default)]
pub(crate) struct Protection {
    /// The rides of the parties that have gathered so far, by class and first stop. None overlap.
    protected: BTreeMap<(usize, usize), Legs>,
    /// The train with nothing sold, and what is known of it.
    empty: Option<(Stock, Sieve)>,
}

impl Protection {
    /// Whether a party that does not fit may gather. There must be something for it, no older party
    /// may be gathering on its legs in its classes, and it must fit on an empty train.
    pub(super) fn admits(
        &mut self,
        waiter: &Waiter,
        stock: &Stock,
        ledger: &Ledger,
        sieve: &mut Sieve,
        now: Time,
    ) -> bool {
        let has_one = |need: &Need| {
            let one = Need { size: 1, ..*need };
            sieve.has_room_on_each_leg(one, stock) && sieve.is_met(one, stock, now)
        };
        let needs = || waiter.needs.iter();
        let is_party = needs().map(|need| usize::from(need.size)).sum::<usize>() > 1;
        if !is_party || needs().any(|need| self.is_contested(need)) || !needs().any(has_one) {
            return false;
        }
        let emptied = || (stock.emptied(stock.plan().clone(), stock.day_start()), Sieve::default());
        let (empty, known) = self.empty.get_or_insert_with(emptied);
        waiter.fit(empty, ledger, known, now).is_some()
    }

    /// Keeps younger parties from gathering where this one does.
    pub(super) fn protect(&mut self, waiter: &Waiter) {
        let rides =
            waiter.needs.iter().map(|it| ((it.class.into(), it.ride.range().start), it.ride));
        self.protected.extend(rides);
    }

    fn is_contested(&self, &Need { class, ride, .. }: &Need) -> bool {
        let mut earlier = self.protected.range((class.into(), 0)..(class.into(), ride.range().end));
        earlier.next_back().is_some_and(|(_, it)| it.overlaps(ride))
    }
}
