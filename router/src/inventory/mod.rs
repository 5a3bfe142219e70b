//! InventoryService: what trading systems call.

mod availability;
mod bookings;
mod cache;
mod changes;
mod journeys;
mod links;
mod order;
mod refusals;
mod rides;
mod search;
mod transfers;

use std::mem;
use std::sync::Arc;

use railstock_proto::api;
use railstock_proto::serving::{Encoded, Items, inventory_service_server};
use tokio::time::Instant;
use tonic::{Request, Response, Status};
use tracing::Instrument;

pub(crate) use self::cache::StockCache;
pub(crate) use self::rides::OwnPlans;
pub(crate) use self::search::Listings;
pub(crate) use self::transfers::TransferSearches;
use crate::failure::{Failure, Outcome, Reason};
use crate::fields::{self, deadline};
use crate::gate::Pass;
use crate::limits;
use crate::router::Router;

/// The usual sizes, once encoded.
const AVAILABILITY_BYTES: usize = 80;
const BOOKING_BYTES: usize = 320;

pub(crate) struct InventoryService(pub(crate) Arc<Router>);

/// The result of a batch of one.
fn only<T>(mut results: Vec<Outcome<T>>) -> Outcome<T> {
    results.pop().unwrap_or_else(|| Err(Failure::unexpected_answer()))
}

fn add_result<M: prost::Message>(response: &mut Items, result: Outcome<&mut M>) {
    response.push_result(result.map(|answer| &*answer).map_err(Into::into));
}

/// Runs work of several steps to its end even if its caller goes, which would drop the handler and
/// leave places taken until the preparation lapsed.
async fn seen_through<T: Send + 'static>(
    work: impl Future<Output = Outcome<T>> + Send + 'static,
) -> Outcome<T> {
    tokio::spawn(work.in_current_span())
        .await
        .unwrap_or_else(|cause| Err(Reason::Internal.because(cause)))
}

impl InventoryService {
    /// Adds what came of each request to `response`.
    async fn book_all<R: Send + 'static>(
        &self,
        requests: Vec<api::BookRequest>,
        deadline: Instant,
        mut response: R,
        add: fn(&mut R, Outcome<&mut api::Booking>),
    ) -> Outcome<R> {
        let (router, is_simple) =
            (self.0.clone(), requests.iter().all(|it| it.replaces.is_empty()));
        let work = async move {
            router.book(&requests, deadline, |booked| add(&mut response, booked)).await?;
            Ok(response)
        };
        if is_simple { work.await } else { seen_through(work).await }
    }
}

#[tonic::async_trait]
impl inventory_service_server::InventoryService for InventoryService {
    async fn search(
        &self,
        request: Request<api::SearchRequest>,
    ) -> Result<Response<Encoded>, Status> {
        Ok(Response::new(self.0.search(request.get_ref(), deadline(&request)).await?))
    }

    async fn search_transfers(
        &self,
        request: Request<api::SearchTransfersRequest>,
    ) -> Result<Response<api::SearchTransfersResponse>, Status> {
        let itineraries = self.0.search_transfers(request.get_ref(), deadline(&request)).await?;
        Ok(Response::new(api::SearchTransfersResponse { itineraries }))
    }

    async fn get_availability(
        &self,
        request: Request<api::GetAvailabilityRequest>,
    ) -> Result<Response<api::GetAvailabilityResponse>, Status> {
        let api::GetAvailabilityRequest { ride, max_staleness } = request.get_ref();
        let mut results = Vec::with_capacity(1);
        self.0
            .availability([ride.as_ref()], *max_staleness, deadline(&request), |left| {
                results.push(left.map(mem::take))
            })
            .await?;
        let availability = Some(only(results)?);
        Ok(Response::new(api::GetAvailabilityResponse { availability }))
    }

    async fn batch_get_availability(
        &self,
        request: Request<api::BatchGetAvailabilityRequest>,
    ) -> Result<Response<Encoded>, Status> {
        let api::BatchGetAvailabilityRequest { rides, max_staleness } = request.get_ref();
        fields::at_most("rides", rides.len(), limits::ITEMS, "items")?;
        let rides: Vec<_> = rides.iter().map(Some).collect();
        let mut response = Items::with_capacity(rides.len() * AVAILABILITY_BYTES);
        let add = |left: Outcome<&mut _>| add_result(&mut response, left);
        self.0.availability(rides, *max_staleness, deadline(&request), add).await?;
        Ok(Response::new(response.finish()))
    }

    async fn get_seat_map(
        &self,
        request: Request<api::GetSeatMapRequest>,
    ) -> Result<Response<api::GetSeatMapResponse>, Status> {
        let seats = self.0.seat_map(request.get_ref().ride.as_ref(), deadline(&request)).await?;
        Ok(Response::new(api::GetSeatMapResponse { seats }))
    }

    async fn book(
        &self,
        request: Request<api::BookRequest>,
    ) -> Result<Response<api::BookResponse>, Status> {
        let deadline = deadline(&request);
        let keep = |kept: &mut Vec<_>, it: Outcome<&mut _>| kept.push(it.map(mem::take));
        let results =
            self.book_all(vec![request.into_inner()], deadline, Vec::with_capacity(1), keep);
        Ok(Response::new(api::BookResponse { booking: Some(only(results.await?)?) }))
    }

    async fn batch_book(
        &self,
        request: Request<api::BatchBookRequest>,
    ) -> Result<Response<Encoded>, Status> {
        let (deadline, requests) = (deadline(&request), request.into_inner().requests);
        fields::at_most("requests", requests.len(), limits::ITEMS, "items")?;
        let response = Items::with_capacity(requests.len() * BOOKING_BYTES);
        Ok(Response::new(self.book_all(requests, deadline, response, add_result).await?.finish()))
    }

    async fn confirm(
        &self,
        request: Request<api::ConfirmRequest>,
    ) -> Result<Response<api::ConfirmResponse>, Status> {
        let booking = Some(self.0.confirm(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::ConfirmResponse { booking }))
    }

    async fn extend_hold(
        &self,
        request: Request<api::ExtendHoldRequest>,
    ) -> Result<Response<api::ExtendHoldResponse>, Status> {
        let booking = Some(self.0.extend_hold(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::ExtendHoldResponse { booking }))
    }

    async fn cancel(
        &self,
        request: Request<api::CancelRequest>,
    ) -> Result<Response<api::CancelResponse>, Status> {
        let booking = Some(self.0.cancel(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::CancelResponse { booking }))
    }

    async fn get_booking(
        &self,
        request: Request<api::GetBookingRequest>,
    ) -> Result<Response<api::GetBookingResponse>, Status> {
        let booking = Some(self.0.get_booking(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::GetBookingResponse { booking }))
    }

    async fn list_bookings(
        &self,
        request: Request<api::ListBookingsRequest>,
    ) -> Result<Response<api::ListBookingsResponse>, Status> {
        Ok(Response::new(self.0.list_bookings(request.get_ref(), deadline(&request)).await?))
    }

    async fn book_journey(
        &self,
        request: Request<api::BookJourneyRequest>,
    ) -> Result<Response<api::BookJourneyResponse>, Status> {
        let (router, deadline) = (self.0.clone(), deadline(&request));
        let booked = async move { router.book_journey(request.get_ref(), deadline).await };
        let journey = Some(seen_through(booked).await?);
        Ok(Response::new(api::BookJourneyResponse { journey }))
    }

    async fn confirm_journey(
        &self,
        request: Request<api::ConfirmJourneyRequest>,
    ) -> Result<Response<api::ConfirmJourneyResponse>, Status> {
        let journey = Some(self.0.confirm_journey(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::ConfirmJourneyResponse { journey }))
    }

    async fn cancel_journey(
        &self,
        request: Request<api::CancelJourneyRequest>,
    ) -> Result<Response<api::CancelJourneyResponse>, Status> {
        let journey = Some(self.0.cancel_journey(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::CancelJourneyResponse { journey }))
    }

    async fn get_journey(
        &self,
        request: Request<api::GetJourneyRequest>,
    ) -> Result<Response<api::GetJourneyResponse>, Status> {
        let journey = Some(self.0.get_journey(request.get_ref(), deadline(&request)).await?);
        Ok(Response::new(api::GetJourneyResponse { journey }))
    }

    type WatchBookingsStream = crate::watch::Feed;

    async fn watch_bookings(
        &self,
        request: Request<api::WatchBookingsRequest>,
    ) -> Result<Response<crate::watch::Feed>, Status> {
        let (deadline, pass) = (deadline(&request), request.extensions().get::<Pass>().copied());
        Ok(Response::new(
            self.0.clone().watch_bookings(request.into_inner(), pass, deadline).await?,
        ))
    }
}
