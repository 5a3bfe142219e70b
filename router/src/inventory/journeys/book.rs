//! BookJourney, in three writes: prepare the coordinator, hold the other parts, decide.
//!
//! Each is safe to repeat, so a retry through any router carries on from where the last one stopped.
//! If none does, the coordinator aborts by itself.

use std::ops::Range;

use railstock_proto::api;
use railstock_shard::convert::ToWire;
use railstock_stock::{Reason as Stock, Refusal, Role};
use tokio::time::Instant;

use super::itinerary::Itinerary;
use crate::failure::{Failure, Outcome, Reason};
use crate::inventory::links::{Driver, Record, Verdict, Votes};
use crate::inventory::refusals::{explain, explain_order};
use crate::inventory::{only, order};
use crate::router::Router;
use crate::view::Resolved;

impl Router {
    pub(in crate::inventory) async fn book_journey(
        &self,
        request: &api::BookJourneyRequest,
        deadline: Instant,
    ) -> Outcome<api::Journey> {
        let view = self.view().await?;
        let driver = Driver::new(self, &view, deadline);
        let mut itinerary = Itinerary::new(&view, request)?;

        let prepared = only(driver.hold(&mut itinerary, 0..1).await);
        let mut coordinator = match prepared.map_err(|failure| of_part(0, failure))? {
            Ok(coordinator) => coordinator,
            Err(refusal) => return Err(driver.refused(&itinerary, 0, refusal)?),
        };
        let mut parts = None;
        if coordinator.is_preparing() {
            self.cluster.env.crash_point("journey-prepared");
            // Only now, so that a retry gets its first answer even if a train has been retimed.
            let votes = match itinerary.overlap()? {
                Some((part, refusal)) => Votes::Refused(part, refusal),
                None => Votes::of(
                    parts.insert(driver.prepare_participants(&mut itinerary, &coordinator).await?),
                ),
            };
            self.cluster.env.crash_point("journey-gathered");
            // Another router may have prepared what this one could not.
            parts.take_if(|_| !matches!(votes, Votes::All));
            coordinator = driver.decide(&coordinator, votes).await?;
            self.cluster.env.crash_point("journey-concluded");
        }
        if let Some((part, refusal)) = coordinator.coordinator()?.refusal {
            driver.hurry(&coordinator).await;
            return Err(driver.refused(&itinerary, part.into(), refusal)?);
        }
        driver.show(coordinator, parts).await.map_err(Failure::in_doubt)
    }
}

impl Driver<'_> {
    async fn prepare_participants(
        self,
        itinerary: &mut Itinerary<'_>,
        coordinator: &Record,
    ) -> Outcome<Vec<Outcome<Verdict>>> {
        for (order, (_, participant)) in
            itinerary.orders.iter_mut().skip(1).zip(coordinator.participants()?)
        {
            order.role = Some(Role::Part(participant).to_wire().into());
        }
        let held = self.hold(itinerary, 1..itinerary.orders.len()).await.into_iter();
        Ok(held.zip(1..).map(|(held, part)| held.map_err(|it| of_part(part, it))).collect())
    }

    async fn hold(
        self,
        itinerary: &mut Itinerary<'_>,
        parts: Range<usize>,
    ) -> Vec<Outcome<Verdict>> {
        let (orders, rides) = (&itinerary.orders[parts.clone()], &mut itinerary.rides[parts]);
        let write = |n: usize, on: &Resolved| order::write(&orders[n], on, self.view.cluster_id);
        let replies = self.router.send_rides(self.view, rides, write, self.patience).await;
        let verdicts = replies.into_iter().zip(rides).map(|(reply, ride)| {
            let (answer, on) =
                (reply?.answer()?, &ride.as_ref().map_err(Clone::clone)?.resolved.on);
            Record::from_answer(on.run, Some(on.clone()), answer)
        });
        verdicts.collect()
    }

    fn refused(self, itinerary: &Itinerary, part: usize, refusal: Refusal) -> Outcome<Failure> {
        if refusal.reason == Stock::RequestIdReused {
            return Ok(explain(refusal));
        }
        let resolved = itinerary.resolved(part)?;
        Ok(explain_order(self.view, refusal, &itinerary.orders[part], resolved)?.in_part(part))
    }
}

fn of_part(part: usize, failure: Failure) -> Failure {
    if failure.reason == Reason::Unavailable { failure } else { failure.in_part(part) }
}
