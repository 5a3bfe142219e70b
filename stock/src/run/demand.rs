//! Counts a run's [`Demand`].

use super::Run;
use crate::party::Member;
use crate::{BookingNumber, Cell, Demand, Legs, Reason, Time};

impl Run {
    /// The demand in so many bookings from `first` on. From the very first, it has the refusals too.
    pub fn demand(&self, first: BookingNumber, bookings: usize) -> Demand {
        let mut demand =
            if first.0 == 0 { self.history.refused.clone() } else { Demand::default() };
        self.bookings_from(first)
            .take(bookings)
            .for_each(|it| demand.add_booking(&self.stock, &it));
        demand
    }

    pub(super) fn count_refusal(&mut self, party: &[Member], ride: Legs, why: Reason, now: Time) {
        let (stock, history) = (&self.stock, &mut self.history);
        history.refused_passengers = history.refused_passengers.saturating_add(party.len() as u64);
        // Whoever finds one fare gone can buy another, so that is no demand which went unmet.
        let has_other_fares =
            why == Reason::QuotaReached && stock.has_quota_for_others(party, ride, now);
        if self.version.keeps_history() && !has_other_fares {
            for member in party {
                history.refused.add_refusal(Cell::new(stock, ride, member.class, now));
            }
        }
    }
}
