//! Sales on runs that nothing else touches. Those go idle, so nodes append to them without loading them.

use railstock_proto::v1::{BookRequest, Booking};
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};

use super::Agent;
use crate::support::railway::Day;
use crate::support::{places, sale};

impl Agent {
    pub(super) async fn sell_quietly(&mut self) {
        // A run's first page fills within a few steps.
        let ride = Day::from_today(random_range(250..253)).ride("G11", "VI1", "VI2");
        let requests = Vec::from_iter((0..random_range(1..20)).map(|_| sale(&ride)));
        let answers = self.ask(async |api| api.batch_book(requests.clone()).await).await;
        for (request, answer) in requests.into_iter().zip(answers.unwrap_or_default()) {
            let Ok(new) = answer else { continue };
            let mut earlier = self.quiet_sales.iter().map(|(_, booking)| booking);
            if let Some(old) = earlier.find(|it| it.run == new.run && places(it) == places(&new)) {
                self.breach("no place is sold twice", (old, &new));
            }
            self.quiet_sales.push((request, new));
        }
        if let Some(sale) = self.quiet_sales.choose(&mut rng()).filter(|_| random_bool(0.2)) {
            self.retry_quiet_sale(sale).await;
        }
    }

    pub(super) async fn audit_quiet_runs(&self) {
        for sale in self.quiet_sales.iter().step_by(10) {
            self.retry_quiet_sale(sale).await;
        }
    }

    async fn retry_quiet_sale(&self, (request, made): &(BookRequest, Booking)) {
        let again = self.ask(async |api| api.book(request.clone()).await).await;
        if again.as_ref() != Ok(made) {
            self.breach("a retry finds its booking", (made, again));
        }
    }
}
