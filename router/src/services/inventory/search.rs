//! Search, which is most of all traffic: the timetable's rides between two places, with their counts.

use std::sync::Arc;
use std::time::Duration;

use railstock_proto::api;
use railstock_proto::serving::{Encoded, Fields};
use railstock_stock::Availability;
use railstock_timetable::Found;
use tokio::time::Instant;

use super::counts::Counts;
use crate::dispatch::Deadline;
use crate::failure::{Outcome, Reason};
use crate::limits::TEXT_BYTES;
use crate::render::{self, write_offer};
use crate::request::fields;
use crate::request::messages::SearchRequest;
use crate::request::wanted::Wanted;
use crate::services::rpc::Context;
use crate::view::{Resolved, View};
use crate::views::Views;

/// A search waits out a failover, and then answers with what it has.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(2_500);
/// The usual size, once encoded.
const OFFER_BYTES: usize = 320;

/// A ride as its run has it, and what is left unless its shard did not answer.
type Counted = (Resolved, Option<Availability>);

pub(crate) struct Search {
    pub(super) views: Arc<Views>,
    pub(super) counts: Arc<Counts>,
}

impl Search {
    pub(crate) async fn search(
        &self,
        request: &SearchRequest<'_>,
        call: &Context,
    ) -> Outcome<Encoded> {
        let origin = fields::required("origin", request.origin, TEXT_BYTES)?;
        let destination = fields::required("destination", request.destination, TEXT_BYTES)?;
        let date = fields::date("date", request.date)?;
        let wanted = &Wanted::new(&call.seller, &request.products, request.max_staleness)?;
        let view = self.views.current().await?;
        let found = view.timetable.search(origin, destination, date);
        let found = found.map_err(|error| view.not_found(error))?;
        let mut response = Fields::with_capacity(found.len() * OFFER_BYTES);
        for (ride, left) in self.count(&view, &found, wanted, call.deadline).await?.iter().flatten()
        {
            response.group(1, |offer| {
                write_offer(offer, &view, ride, &wanted.products, left.as_ref())
            })?;
        }
        if found.is_empty() {
            response.texts(2, view.timetable.why_no_trains(origin, destination, date));
        }
        Ok(response.finish())
    }

    /// An offer for each ride, or `None` where the run has kept a plan that lacks the ride.
    pub(super) async fn offers(
        &self,
        view: &View,
        found: &[Found],
        wanted: &Wanted,
        deadline: Instant,
    ) -> Outcome<Vec<Option<api::Offer>>> {
        let offer = |(ride, left): Counted| {
            render::message(|offer| {
                write_offer(offer, view, &ride, &wanted.products, left.as_ref())
            })
        };
        let counted = self.count(view, found, wanted, deadline).await?;
        counted.into_iter().map(|counted| counted.map(offer).transpose()).collect()
    }

    async fn count(
        &self,
        view: &View,
        found: &[Found],
        wanted: &Wanted,
        deadline: Instant,
    ) -> Outcome<Vec<Option<Counted>>> {
        view.prefetch(found);
        let mut rides = Vec::from_iter(found.iter().map(|found| view.asked(*found)));
        let deadline = Deadline::from(deadline).best_effort(SEARCH_TIMEOUT);
        let counts = self.counts.count(view, rides.iter_mut().collect(), wanted, deadline).await;
        let mut counted = Vec::with_capacity(rides.len());
        for (ride, count) in rides.into_iter().zip(counts) {
            counted.push(match count {
                Ok(left) => Some((ride.resolved, Some(left))),
                Err(failure) => match failure.reason {
                    Reason::Unavailable => Some((ride.resolved, None)),
                    Reason::NoSuchRide | Reason::UnknownTrain => None,
                    _ => return Err(failure),
                },
            });
        }
        Ok(counted)
    }
}
