//! Makes, changes and reads bookings. A plain booking is one write to its run. One that is in
//! a transaction goes on through the transaction driver.

use std::sync::Arc;

use futures::future::join_all;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{read, write};
use railstock_proto::serving::{Encoded, Fields};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::FromWire;
use railstock_stock::limits::PASSENGERS;
use railstock_stock::{Booking, Refusal};

use super::retries::Suspects;
use crate::dispatch::{
    Deadline, Dispatcher, Reply, RideDispatcher, Task, UNTOUCHED, read_booking, with_replies,
};
use crate::failure::{Failure, Outcome, Reason, only};
use crate::ids::BookingId;
use crate::limits::{ID_BYTES, LABEL_BYTES, RESPONSE_BYTES};
use crate::render::{self, explain, explain_order, explain_update};
use crate::request::fields::{self, invalid};
use crate::request::messages::{BookRequest, read_request};
use crate::request::order::{self, Order};
use crate::request::tickets;
use crate::services::rpc::{Context, keep_response, to_completion};
use crate::transaction::change::Veto;
use crate::transaction::{Record, Transactions, change};
use crate::view::{Planned, View};
use crate::views::Views;

pub(crate) struct Bookings {
    pub(super) views: Arc<Views>,
    pub(super) dispatcher: Arc<Dispatcher>,
    pub(super) rides: Arc<RideDispatcher>,
    pub(super) transactions: Transactions,
}

impl Bookings {
    /// Takes an encoded BookRequest. One that takes several steps goes on if its caller goes.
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
        if !self.may_take_steps(&request) {
            return book(self, request, call).await;
        }
        let (bookings, encoded, call) = (self.clone(), encoded.clone(), call.clone());
        to_completion(async move { book(&bookings, read_request(&encoded.0)?, &call).await }).await
    }

    pub(super) fn may_take_steps(&self, request: &BookRequest) -> bool {
        let keeps_records = || self.views.get().is_some_and(|view| view.policy().keeps_records());
        !request.replaces.is_empty()
            || (request.passengers.iter().any(|it| !it.id.is_empty()) && keeps_records())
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
        let mut deadline = Deadline::from(call.deadline);
        if orders.len() > 1 && orders.iter().flatten().any(Order::has_steps) {
            deadline = deadline.halved();
        }
        let replies = self.rides.book(view, orders.iter_mut().flatten().collect(), deadline).await;

        let mut response = Fields::with_capacity(512);
        let mut respond = |booked: Outcome<(&Planned, &Booking)>| {
            response.0.clear();
            let written = booked.and_then(|(on, booking)| {
                response.group(1, |it| render::write_booking(it, view, on, booking))
            });
            answer(written.map(|()| &response.0[..]));
        };
        let mut waiting = Vec::new();
        for sent in with_replies(&orders, replies) {
            match sent.and_then(|(order, reply)| booked(view, order, &reply)) {
                Ok((on, booking)) if waiting.is_empty() && booking.links.is_none() => {
                    respond(Ok((on, &booking)))
                }
                Err(failure) if waiting.is_empty() => respond(Err(failure)),
                // A booking in a transaction has further steps to take, and those after it must
                // wait.
                booked => waiting.push(booked.map(|(on, booking)| Record::of(on.clone(), booking))),
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let rest = &orders[orders.len() - waiting.len()..];
        let completed = Box::pin(change::complete(
            self.transactions.driver(view, call),
            waiting,
            change::Names::Any,
        ))
        .await;
        for (order, completed) in rest.iter().zip(completed) {
            respond(match &completed {
                Ok(Ok(record)) => Ok((&record.on, &record.booking)),
                Ok(Err(Veto::Passenger(refusal))) => Err(explain_order(
                    view,
                    *refusal,
                    None,
                    order.as_ref().map_err(Failure::clone)?,
                )?),
                Ok(Err(Veto::OldBooking(refusal))) => Err(change::explain_lock(*refusal)),
                Err(failure) => Err(failure.clone()),
            });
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

    pub(super) async fn update_tickets(
        &self,
        request: &api::UpdateTicketsRequest,
        call: &Context,
    ) -> Outcome<api::Booking> {
        let (updates, id) =
            (tickets::updates(request)?, fields::booking_id("booking_id", &request.booking_id)?);
        let view = self.views.current().await?;
        let updated =
            change::update_tickets(self.transactions.driver(&view, call), id, updates).await?;
        updated.map_err(explain_update)?.render(&view)
    }

    pub(crate) async fn get(&self, id: &str, call: &Context) -> Outcome<api::Booking> {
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
        let seller = seller_to_read(&request.seller, call)?;
        let read = pb::Read { seller: seller.into(), kind: Some(wanted), ..Default::default() };
        let task = Task::new(&view, run, read).of_seller(&call.seller.name);
        let answer = self.dispatcher.ask(task, call.deadline).await?;
        let on = answer.on.ok_or_else(|| view.unknown_run())?;
        let page = match answer.kind {
            Kind::Bookings(page) => page,
            UNTOUCHED => pb::answer::Bookings::default(),
            _ => return Err(Failure::unexpected_answer()),
        };
        let records = page.bookings.iter().map(|booking| Record::new(on.clone(), booking));
        let records = records.collect::<Outcome<Vec<_>>>()?;
        let next = records.last().filter(|_| page.more).map(|last| last.booking.number.0 + 1);
        let (bookings, left_out) = self.render_page(&view, records, call).await?;
        let next = left_out.map(|id| id.booking.number).or(next);
        Ok(api::ListBookingsResponse { bookings, next_page_token: render::text(next) })
    }

    /// Those that callers can see, as far as they fit in a response, and the first that does not fit.
    pub(super) async fn render_page(
        &self,
        view: &View,
        mut records: Vec<Record>,
        call: &Context,
    ) -> Outcome<(Vec<api::Booking>, Option<BookingId>)> {
        self.transactions.driver(view, call).resolve(&mut records).await?;
        records.retain(|record| !record.booking.is_hidden());
        let (mut bookings, mut bytes) = (Vec::new(), 0);
        for record in records {
            let booking = record.render(view)?;
            bytes += prost::encoding::message::encoded_len(1, &booking);
            if bytes > RESPONSE_BYTES {
                return Ok((bookings, Some(record.id())));
            }
            bookings.push(booking);
        }
        Ok((bookings, None))
    }

    async fn amend(
        &self,
        id: BookingId,
        kind: write::Kind,
        call: &Context,
    ) -> Outcome<api::Booking> {
        let view = self.views.current().await?;
        change::amend(self.transactions.driver(&view, call), id, kind)
            .await?
            .map_err(explain)?
            .render(&view)
    }
}

/// The seller whose bookings a call lists, given the one that it `named`. It is empty for all.
pub(super) fn seller_to_read<'a>(named: &'a str, call: &'a Context) -> Outcome<&'a str> {
    let named = fields::given(fields::optional("seller", named, LABEL_BYTES)?);
    match (named, fields::given(&call.seller.name)) {
        (Some(named), Some(own)) if named != own => {
            Err(Reason::PermissionDenied.because("a seller can list only its own bookings"))
        }
        (named, own) => Ok(named.or(own).unwrap_or_default()),
    }
}

type Booked<'a> = Outcome<(&'a Planned, Booking)>;

fn booked<'a>(view: &View, order: &'a Order, reply: &Reply) -> Booked<'a> {
    match reply.kind()? {
        Kind::Booking(booking) => Ok((&order.ride.resolved.on, read_booking(&booking)?)),
        Kind::Refusal(it) if it.reason() == pb::Reason::UnknownTicket => {
            Err(order::unknown_ticket())
        }
        Kind::Refusal(it) => Err(explain_order(view, Refusal::from_wire(it)?, it.rule, order)?),
        _ => Err(Failure::unexpected_answer()),
    }
}
