//! Makes, changes and reads bookings. A plain booking is one write to its run. One that is part of
//! a journey or a change of ticket goes on through the transaction driver.

use std::sync::Arc;

use futures::future::join_all;
use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{read, write};
use railstock_proto::serving::{Encoded, Fields};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::FromWire;
use railstock_stock::limits::PASSENGERS;
use railstock_stock::{Booking, Refusal};

use super::retries::Suspects;
use crate::dispatch::{
    Dispatcher, Reply, RideDispatcher, Task, UNTOUCHED, read_booking, with_replies,
};
use crate::failure::{Failure, Outcome, Reason, only};
use crate::ids::BookingId;
use crate::limits::{ID_BYTES, LABEL_BYTES, RESPONSE_BYTES};
use crate::render::{self, explain, explain_order};
use crate::request::fields::{self, invalid};
use crate::request::messages::{BookRequest, read_request};
use crate::request::order::{self, Order};
use crate::services::rpc::{Context, keep_response, to_completion};
use crate::transaction::{Driver, Record, Transactions, change};
use crate::view::{Planned, View};
use crate::views::Views;

pub(crate) struct Bookings {
    pub(super) views: Arc<Views>,
    pub(super) dispatcher: Arc<Dispatcher>,
    pub(super) rides: Arc<RideDispatcher>,
    pub(super) transactions: Transactions,
}

impl Bookings {
    /// Takes an encoded BookRequest. A change of ticket goes on if its caller goes.
    pub(super) async fn book_one(
        self: &Arc<Self>,
        encoded: Encoded,
        call: &Context,
    ) -> Outcome<Encoded> {
        let book = async |bookings: &Bookings, request: BookRequest<'_>, call: &Context| {
            let mut kept = Vec::with_capacity(1);
            bookings.book(&[request], call, |it| keep_response(&mut kept, it)).await?;
            only(kept)
        };
        let request: BookRequest = read_request(&encoded.0)?;
        if request.replaces.is_empty() {
            return book(self, request, call).await;
        }
        let (bookings, encoded, call) = (self.clone(), encoded.clone(), call.clone());
        to_completion(async move { book(&bookings, read_request(&encoded.0)?, &call).await }).await
    }

    /// Passes an encoded BookResponse for each request to `answer`, in order.
    pub(super) async fn book(
        &self,
        requests: &[BookRequest<'_>],
        call: &Context,
        mut answer: impl FnMut(Outcome<&[u8]>),
    ) -> Outcome<()> {
        let view = &*self.views.current().await?;
        let mut orders = self.orders(view, requests, call).await;
        let valid = orders.iter_mut().flatten().collect();
        let replies = self.rides.book(view, valid, call.deadline.into()).await;

        let driver = self.transactions.driver(view, call);
        let (mut response, mut waiting) = (Fields::with_capacity(512), Vec::new());
        for sent in with_replies(&orders, replies) {
            match sent.and_then(|(order, reply)| booked(view, order, &reply)) {
                Ok((on, booking)) if waiting.is_empty() && booking.links.is_none() => {
                    response.0.clear();
                    let written =
                        response.group(1, |it| render::write_booking(it, view, on, &booking));
                    answer(written.map(|()| &response.0[..]));
                }
                Err(failure) if waiting.is_empty() => answer(Err(failure)),
                // A booking in a transaction has further steps to take, and those after it must
                // wait.
                booked => waiting.push(booked),
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let completing = waiting.into_iter().map(|booked| complete(driver, view, booked));
        for completed in Box::pin(join_all(completing)).await {
            let response =
                completed.map(|it| api::BookResponse { booking: Some(it) }.encode_to_vec());
            answer(response.as_deref().map_err(Failure::clone));
        }
        Ok(())
    }

    async fn orders<'a>(
        &self,
        view: &View,
        requests: &[BookRequest<'a>],
        call: &Context,
    ) -> Vec<Outcome<Order<'a>>> {
        let mut orders: Vec<_> =
            requests.iter().map(|it| order::of_booking(view, &call.seller, it, &[])).collect();
        let mut searches = Vec::new();
        for (request, order) in requests.iter().zip(&mut orders) {
            let rides = [request.ride.as_ref()];
            if let Some(suspects) = Suspects::of(view, request.request_id, &rides, order.is_ok()) {
                searches.push(async move {
                    let earlier = suspects.search(&self.dispatcher, view, call).await;
                    *order = earlier.and_then(|earlier| {
                        order::of_booking(view, &call.seller, request, &earlier)
                    });
                });
            }
        }
        join_all(searches).await;
        orders
    }

    pub(super) async fn confirm(&self, id: &str, call: &Context) -> Outcome<api::Booking> {
        let id = fields::booking_id("booking_id", id)?;
        self.amend(id, write::Kind::Confirm(id.booking), call).await
    }

    pub(super) async fn extend_hold(
        &self,
        request: &api::ExtendHoldRequest,
        call: &Context,
    ) -> Outcome<api::Booking> {
        let until = fields::time("expire_time", request.expire_time)?.0;
        let id = fields::booking_id("booking_id", &request.booking_id)?;
        let extension = write::ExtendHold { booking: Some(id.booking), until };
        self.amend(id, write::Kind::ExtendHold(extension), call).await
    }

    pub(super) async fn cancel(
        &self,
        request: &api::CancelRequest,
        call: &Context,
    ) -> Outcome<api::Booking> {
        let api::CancelRequest { booking_id, ticket_numbers, all, unless_confirmed } = request;
        if *all != ticket_numbers.is_empty() {
            return Err(invalid("ticket_numbers", "or all must be set, and not both"));
        }
        fields::at_most("ticket_numbers", ticket_numbers.len(), PASSENGERS, "items")?;
        let id = fields::booking_id("booking_id", booking_id)?;
        let cancellation = write::Cancel {
            booking: Some(id.booking),
            tickets: ticket_numbers.clone(),
            unless_confirmed: *unless_confirmed,
        };
        self.amend(id, write::Kind::Cancel(cancellation), call).await
    }

    pub(super) async fn get(&self, id: &str, call: &Context) -> Outcome<api::Booking> {
        let id = fields::booking_id("booking_id", id)?;
        let view = self.views.current().await?;
        let driver = self.transactions.driver(&view, call);
        let mut record = [driver.read(id).await?.map_err(explain)?];
        driver.resolve(&mut record).await?;
        record[0].render(&view)
    }

    pub(super) async fn list(
        &self,
        request: &api::ListBookingsRequest,
        call: &Context,
    ) -> Outcome<api::ListBookingsResponse> {
        let run = fields::run("run", request.run.as_ref())?;
        let wanted = read::Kind::Bookings(read::Bookings {
            first: fields::page_start(&request.page_token)?,
            limit: fields::page_size(request.page_size)? as u32,
            request_id: fields::optional("request_id", &request.request_id, ID_BYTES)?.into(),
            needs_fence: false,
        });
        let view = self.views.current().await?;
        let (seller, own) =
            (fields::optional("seller", &request.seller, LABEL_BYTES)?, &call.seller.name);
        if !own.is_empty() && fields::given(seller).is_some_and(|seller| seller != own) {
            return Err(Reason::PermissionDenied.because("a seller can list only its own bookings"));
        }
        let read = pb::Read { seller: seller.into(), kind: Some(wanted), ..Default::default() };
        let task = Task::new(&view, run, read).of_seller(own);
        let answer = self.dispatcher.ask(task, call.deadline).await?;
        let on = answer.on.ok_or_else(|| view.unknown_run())?;
        let page = match answer.kind {
            Kind::Bookings(page) => page,
            UNTOUCHED => pb::answer::Bookings::default(),
            _ => return Err(Failure::unexpected_answer()),
        };
        let records = page.bookings.iter().map(|booking| Record::new(on.clone(), booking));
        let mut records = records.collect::<Outcome<Vec<_>>>()?;
        let mut next = records.last().filter(|_| page.more).map(|last| last.booking.number.0 + 1);
        self.transactions.driver(&view, call).resolve(&mut records).await?;
        records.retain(|record| !record.booking.is_hidden());
        let (mut bookings, mut bytes) = (Vec::new(), 0);
        for record in records {
            let booking = record.render(&view)?;
            bytes += prost::encoding::message::encoded_len(1, &booking);
            if bytes > RESPONSE_BYTES {
                next = Some(record.booking.number.0);
                break;
            }
            bookings.push(booking);
        }
        Ok(api::ListBookingsResponse { bookings, next_page_token: render::text(next) })
    }

    async fn amend(
        &self,
        id: BookingId,
        kind: write::Kind,
        call: &Context,
    ) -> Outcome<api::Booking> {
        let view = self.views.current().await?;
        change::amend(self.transactions.driver(&view, call), id, kind).await?.render(&view)
    }
}

type Booked<'a> = Outcome<(&'a Planned, Booking)>;

fn booked<'a>(view: &View, order: &'a Order, reply: &Reply) -> Booked<'a> {
    match reply.kind()? {
        Kind::Booking(booking) => Ok((&order.ride.resolved.on, read_booking(&booking)?)),
        Kind::Refusal(it) => Err(explain_order(view, Refusal::from_wire(it)?, it.rule, order)?),
        _ => Err(Failure::unexpected_answer()),
    }
}

async fn complete(driver: Driver<'_>, view: &View, booked: Booked<'_>) -> Outcome<api::Booking> {
    let (on, booking) = booked?;
    change::complete(driver, Record { on: on.clone(), booking }).await?.render(view)
}
