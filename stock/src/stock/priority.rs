//! Sales that go ahead of the public, for passengers whom the railway has let down. They can be made
//! until the train leaves, whatever the times of the sale, and no quota but a closure stops them.

use super::Stock;
use crate::offer::Offer;
use crate::run::take_places;
use crate::{Reason, Refusal, Request, Rule, Time, party, placement};

impl Stock {
    pub(crate) fn priority_offer(
        &self,
        request: &Request,
        now: Time,
    ) -> Result<Offer<'_>, Refusal> {
        let legs = request.ride.legs;
        self.sale(request.ride, now)?;
        if self.plan.cancels(legs) {
            return Err(Reason::TrainCancelled.into());
        }
        if self.expected_departure(legs) <= now {
            return Err(Reason::SaleClosed.into());
        }
        if self.plan.rules.iter().any(Rule::is_closure) {
            return Err(Reason::QuotaReached.into());
        }
        Ok(self.offer(legs, now).without_quotas())
    }

    /// Takes the places that a run with this stock would give such a request. A router plans on copies
    /// with it.
    pub fn try_priority_sale(&mut self, request: &Request, now: Time) -> Result<(), Refusal> {
        let Request { seller, passengers, ride, max_seat_changes, .. } = request;
        let offer = self.priority_offer(request, now)?;
        let mut party = party::resolve(self, seller, passengers)?;
        let changes = placement::seat(&offer, passengers, &mut party, *max_seat_changes)?;
        for position in 0..party.len() {
            take_places(self, ride.legs, &party, position, &changes);
        }
        Ok(())
    }
}
