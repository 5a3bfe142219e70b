//! InventoryService is what trading systems call. Each handler here passes its request to the part
//! that serves it: `search`, `transfers`, `counts`, `bookings`, `find`, `journeys`, `waits`,
//! `exchange` or the feed.

mod batch;
mod bookings;
mod cache;
mod counts;
mod exchange;
mod find;
mod journeys;
mod retries;
mod search;
mod transfers;
mod waits;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use railstock_proto::api;
use railstock_proto::serving::{Encoded, Fields, inventory_service_server};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

pub(crate) use self::bookings::Bookings;
pub(crate) use self::cache::StockCache;
use self::counts::Counts;
use self::exchange::{Exchange, Handlers};
pub(crate) use self::find::Finder;
use self::journeys::Journeys;
pub(crate) use self::search::Search;
use self::transfers::Transfers;
use self::waits::Waits;
use super::feed::Feed;
use super::rpc::{Context, Responses, Rpc, keep_response, to_completion};
use crate::dispatch::RideDispatcher;
use crate::failure::{Outcome, only};
use crate::gate::{Gate, Pass, Tokens};
use crate::limits;
use crate::request::fields;
use crate::request::messages::{BatchGetAvailabilityRequest, GetAvailabilityRequest, read_request};
use crate::request::wanted::Wanted;
use crate::transaction::Transactions;
use crate::views::Views;
use crate::workers::Workers;

/// The usual size, once encoded.
const AVAILABILITY_BYTES: usize = 80;

pub(crate) struct InventoryService {
    /// The console uses these three too.
    pub(crate) search: Arc<Search>,
    pub(crate) bookings: Arc<Bookings>,
    pub(crate) finder: Arc<Finder>,
    transfers: Transfers,
    counts: Arc<Counts>,
    journeys: Arc<Journeys>,
    waits: Arc<Waits>,
    feed: Arc<Feed>,
    exchange: Exchange,
    tokens: Arc<Tokens>,
}

/// What the service is made from.
pub(crate) struct Parts {
    pub(crate) gate: Arc<Gate>,
    pub(crate) views: Arc<Views>,
    pub(crate) rides: Arc<RideDispatcher>,
    pub(crate) cache: Arc<StockCache>,
    pub(crate) transactions: Transactions,
    pub(crate) feed: Arc<Feed>,
    /// It ends the streams.
    pub(crate) stopping: CancellationToken,
}

impl InventoryService {
    pub(crate) fn new(parts: Parts, workers: &Workers) -> InventoryService {
        let Parts { gate, views, rides, cache, transactions, feed, stopping } = parts;
        let counts = Arc::new(Counts::new(
            views.clone(),
            gate.dispatcher.clone(),
            rides.clone(),
            cache,
            workers.with_own_queue(),
        ));
        let search = Arc::new(Search { views: views.clone(), counts: counts.clone() });
        let transfers = Transfers::new(workers.with_own_queue(), views.clone(), search.clone());
        let shared = || (views.clone(), gate.dispatcher.clone(), transactions.clone());
        let (views, dispatcher, transactions) = shared();
        let journeys = Arc::new(Journeys { views, dispatcher, transactions });
        let (views, dispatcher, transactions) = shared();
        let waits = Arc::new(Waits { views, dispatcher, transactions });
        let (views, dispatcher, transactions) = shared();
        let bookings = Arc::new(Bookings { views, dispatcher, rides, transactions });
        let finder = Arc::new(Finder::new(bookings.clone()));
        let tokens = gate.tokens.clone();
        let handlers = Handlers {
            gate,
            bookings: bookings.clone(),
            counts: counts.clone(),
            search: search.clone(),
        };
        let exchange = Exchange::new(handlers, bookings.views.clone(), stopping);
        InventoryService {
            search,
            bookings,
            finder,
            transfers,
            counts,
            journeys,
            waits,
            feed,
            exchange,
            tokens,
        }
    }
}

#[tonic::async_trait]
impl inventory_service_server::InventoryService for InventoryService {
    async fn search(&self, call: Request<Encoded>) -> Rpc<Encoded> {
        let request = read_request(&call.get_ref().0)?;
        Ok(Response::new(self.search.search(&request, &Context::of(&call)).await?))
    }

    async fn search_transfers(
        &self,
        call: Request<api::SearchTransfersRequest>,
    ) -> Rpc<api::SearchTransfersResponse> {
        Ok(Response::new(self.transfers.search(call.get_ref(), Context::of(&call)).await?))
    }

    async fn get_availability(&self, call: Request<Encoded>) -> Rpc<Encoded> {
        let GetAvailabilityRequest { ride, max_staleness, products } =
            read_request(&call.get_ref().0)?;
        let Context { seller, deadline } = Context::of(&call);
        let wanted = Wanted::new(&seller, &products, max_staleness)?;
        let mut kept = Vec::with_capacity(1);
        let keep = |left: Outcome<&[u8]>| keep_response(&mut kept, left);
        self.counts.availability([ride.as_ref()], &wanted, deadline, keep).await?;
        Ok(Response::new(only(kept)?))
    }

    async fn batch_get_availability(&self, call: Request<Encoded>) -> Rpc<Encoded> {
        let BatchGetAvailabilityRequest { rides, max_staleness, products } =
            read_request(&call.get_ref().0)?;
        fields::at_most("rides", rides.len(), limits::ITEMS, "items")?;
        let product_bytes: usize = products.iter().map(|product| product.len() + 8).sum();
        let unit = "bytes, with 8 more for each, times the rides";
        fields::at_most(
            "products",
            rides.len() * product_bytes,
            limits::BATCH_PRODUCT_BYTES,
            unit,
        )?;
        self.tokens.admit_batch(call.extensions().get(), rides.len())?;
        let Context { seller, deadline } = Context::of(&call);
        let wanted = Wanted::new(&seller, &products, max_staleness)?;
        let rides: Vec<_> = rides.iter().map(Some).collect();
        let mut response = Fields::with_capacity(rides.len() * AVAILABILITY_BYTES);
        let add = |left: Outcome<&[u8]>| batch::add_result(&mut response, left);
        self.counts.availability(rides, &wanted, deadline, add).await?;
        Ok(Response::new(response.finish()))
    }

    async fn get_seat_map(&self, call: Request<Encoded>) -> Rpc<Encoded> {
        let request = read_request(&call.get_ref().0)?;
        Ok(Response::new(self.counts.seat_map(request, Context::of(&call)).await?))
    }

    async fn book(&self, call: Request<Encoded>) -> Rpc<Encoded> {
        let context = Context::of(&call);
        Ok(Response::new(self.bookings.book_one(call.into_inner(), &context).await?))
    }

    async fn batch_book(&self, call: Request<Encoded>) -> Rpc<Encoded> {
        let admit = |items| self.tokens.admit_batch(call.extensions().get(), items);
        Ok(Response::new(
            batch::book(&self.bookings, call.get_ref(), &Context::of(&call), admit).await?,
        ))
    }

    async fn confirm(&self, call: Request<api::ConfirmRequest>) -> Rpc<api::ConfirmResponse> {
        let booking =
            Some(self.bookings.confirm(&call.get_ref().booking_id, &Context::of(&call)).await?);
        Ok(Response::new(api::ConfirmResponse { booking }))
    }

    async fn extend_hold(
        &self,
        call: Request<api::ExtendHoldRequest>,
    ) -> Rpc<api::ExtendHoldResponse> {
        let booking = Some(self.bookings.extend_hold(call.get_ref(), &Context::of(&call)).await?);
        Ok(Response::new(api::ExtendHoldResponse { booking }))
    }

    async fn cancel(&self, call: Request<api::CancelRequest>) -> Rpc<api::CancelResponse> {
        let booking = Some(self.bookings.cancel(call.get_ref(), &Context::of(&call)).await?);
        Ok(Response::new(api::CancelResponse { booking }))
    }

    async fn update_tickets(
        &self,
        call: Request<api::UpdateTicketsRequest>,
    ) -> Rpc<api::UpdateTicketsResponse> {
        let booking =
            Some(self.bookings.update_tickets(call.get_ref(), &Context::of(&call)).await?);
        Ok(Response::new(api::UpdateTicketsResponse { booking }))
    }

    async fn get_booking(
        &self,
        call: Request<api::GetBookingRequest>,
    ) -> Rpc<api::GetBookingResponse> {
        let booking =
            Some(self.bookings.get(&call.get_ref().booking_id, &Context::of(&call)).await?);
        Ok(Response::new(api::GetBookingResponse { booking }))
    }

    async fn list_bookings(
        &self,
        call: Request<api::ListBookingsRequest>,
    ) -> Rpc<api::ListBookingsResponse> {
        Ok(Response::new(self.bookings.list(call.get_ref(), &Context::of(&call)).await?))
    }

    async fn find_bookings(
        &self,
        call: Request<api::FindBookingsRequest>,
    ) -> Rpc<api::FindBookingsResponse> {
        Ok(Response::new(self.finder.find(call.get_ref(), &Context::of(&call)).await?))
    }

    async fn book_journey(&self, call: Request<Encoded>) -> Rpc<api::BookJourneyResponse> {
        let (journeys, context) = (self.journeys.clone(), Context::of(&call));
        let booked = async move { journeys.book(&call.get_ref().0, &context).await };
        Ok(Response::new(api::BookJourneyResponse { journey: Some(to_completion(booked).await?) }))
    }

    async fn confirm_journey(
        &self,
        call: Request<api::ConfirmJourneyRequest>,
    ) -> Rpc<api::ConfirmJourneyResponse> {
        let journey =
            Some(self.journeys.confirm(&call.get_ref().journey_id, &Context::of(&call)).await?);
        Ok(Response::new(api::ConfirmJourneyResponse { journey }))
    }

    async fn cancel_journey(
        &self,
        call: Request<api::CancelJourneyRequest>,
    ) -> Rpc<api::CancelJourneyResponse> {
        let api::CancelJourneyRequest { journey_id: id, unless_confirmed } = call.get_ref();
        let journey = Some(self.journeys.cancel(id, *unless_confirmed, &Context::of(&call)).await?);
        Ok(Response::new(api::CancelJourneyResponse { journey }))
    }

    async fn get_journey(
        &self,
        call: Request<api::GetJourneyRequest>,
    ) -> Rpc<api::GetJourneyResponse> {
        let journey =
            Some(self.journeys.get(&call.get_ref().journey_id, &Context::of(&call)).await?);
        Ok(Response::new(api::GetJourneyResponse { journey }))
    }

    async fn join_waitlist(&self, call: Request<Encoded>) -> Rpc<api::JoinWaitlistResponse> {
        let (waits, context) = (self.waits.clone(), Context::of(&call));
        let joined = async move { waits.join(&call.get_ref().0, &context).await };
        Ok(Response::new(api::JoinWaitlistResponse { wait: Some(to_completion(joined).await?) }))
    }

    async fn get_wait(&self, call: Request<api::GetWaitRequest>) -> Rpc<api::GetWaitResponse> {
        let wait = Some(self.waits.get(&call.get_ref().wait_id, &Context::of(&call)).await?);
        Ok(Response::new(api::GetWaitResponse { wait }))
    }

    async fn cancel_wait(
        &self,
        call: Request<api::CancelWaitRequest>,
    ) -> Rpc<api::CancelWaitResponse> {
        let wait = Some(self.waits.cancel(&call.get_ref().wait_id, &Context::of(&call)).await?);
        Ok(Response::new(api::CancelWaitResponse { wait }))
    }

    type WatchBookingsStream = Responses<Encoded>;

    async fn watch_bookings(
        &self,
        call: Request<api::WatchBookingsRequest>,
    ) -> Rpc<Self::WatchBookingsStream> {
        let pass = call.extensions().get::<Pass>().cloned();
        let stream = self.feed.clone().watch(call.get_ref(), pass, Context::of(&call)).await?;
        Ok(Response::new(stream.map_err(Status::from).boxed()))
    }

    type ExchangeStream = Responses<Encoded>;

    async fn exchange(&self, call: Request<Streaming<Encoded>>) -> Rpc<Self::ExchangeStream> {
        Ok(Response::new(self.exchange.open(call)?))
    }
}
