//! Making, changing and reading bookings.

use futures::future::join_all;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{read, write};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::FromWire;
use railstock_stock::limits::PASSENGERS;
use railstock_stock::{Booking, Refusal};
use tokio::time::Instant;

use super::links::{Driver, Record};
use super::order;
use super::refusals::{explain, explain_order};
use super::rides::Asked;
use crate::failure::{Failure, Outcome};
use crate::fields::{self, invalid};
use crate::ids::BookingId;
use crate::limits::ID_BYTES;
use crate::router::Router;
use crate::shards::{Reply, is_error};
use crate::view::{Planned, Resolved, View};

const DEFAULT_PAGE: usize = 100;

impl Router {
    /// Passes what came of each request to `answer`, in order.
    pub(super) async fn book(
        &self,
        requests: &[api::BookRequest],
        deadline: Instant,
        mut answer: impl FnMut(Outcome<&mut api::Booking>),
    ) -> Outcome<()> {
        let view = self.view().await?;
        let (mut orders, mut rides) =
            (Vec::with_capacity(requests.len()), Vec::with_capacity(requests.len()));
        for request in requests {
            let (order, ride) = match check(&view, request) {
                Ok((order, ride)) => (order, Ok(ride)),
                Err(failure) => (pb::Request::default(), Err(failure)),
            };
            orders.push(order);
            rides.push(ride);
        }
        let write = |n: usize, on: &Resolved| order::write(&orders[n], on, view.cluster_id);
        let replies = self.send_rides(&view, &mut rides, write, deadline.into()).await;

        let driver = Driver::new(self, &view, deadline);
        let (mut shown, mut waiting) = (api::Booking::default(), Vec::new());
        for ((reply, ride), order) in replies.into_iter().zip(rides).zip(&orders) {
            match booked(&view, reply, ride, order) {
                Ok((on, booking)) if waiting.is_empty() && booking.links.is_none() => {
                    answer(view.fill_booking(&mut shown, &on, booking).map(|()| &mut shown));
                }
                Err(failure) if waiting.is_empty() => answer(Err(failure)),
                // One with links has further steps to take, or another run to ask. The rest wait.
                booked => waiting.push(booked),
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let completing = waiting.into_iter().map(|booked| driver.completed(booked));
        for mut completed in Box::pin(join_all(completing)).await {
            answer(completed.as_mut().map_err(|failure| failure.clone()));
        }
        Ok(())
    }

    pub(super) async fn confirm(
        &self,
        request: &api::ConfirmRequest,
        deadline: Instant,
    ) -> Outcome<api::Booking> {
        let id = fields::booking_id("booking_id", &request.booking_id)?;
        self.amend(id, write::Kind::Confirm(id.booking), deadline).await
    }

    pub(super) async fn extend_hold(
        &self,
        request: &api::ExtendHoldRequest,
        deadline: Instant,
    ) -> Outcome<api::Booking> {
        let until = fields::time("expire_time", request.expire_time)?.0;
        let id = fields::booking_id("booking_id", &request.booking_id)?;
        let extension = write::ExtendHold { booking: Some(id.booking), until };
        self.amend(id, write::Kind::ExtendHold(extension), deadline).await
    }

    pub(super) async fn cancel(
        &self,
        request: &api::CancelRequest,
        deadline: Instant,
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
        self.amend(id, write::Kind::Cancel(cancellation), deadline).await
    }

    pub(super) async fn get_booking(
        &self,
        request: &api::GetBookingRequest,
        deadline: Instant,
    ) -> Outcome<api::Booking> {
        let id = fields::booking_id("booking_id", &request.booking_id)?;
        let view = self.view().await?;
        let driver = Driver::new(self, &view, deadline);
        let mut record = [driver.read(id).await?.map_err(explain)?];
        driver.resolve(&mut record).await?;
        record[0].render(&view)
    }

    pub(super) async fn list_bookings(
        &self,
        request: &api::ListBookingsRequest,
        deadline: Instant,
    ) -> Outcome<api::ListBookingsResponse> {
        let run = fields::run("run", request.run.as_ref())?;
        let wanted = read::Bookings {
            first: fields::page_start(&request.page_token)?,
            limit: fields::page_size("page_size", request.page_size, DEFAULT_PAGE)? as u32,
            request_id: fields::optional("request_id", &request.request_id, ID_BYTES)?.into(),
        };
        let view = self.view().await?;
        let read = |run| pb::Read { run, kind: Some(read::Kind::Bookings(wanted)) };
        let (on, answer) = self.on_run(&view, run, read, deadline).await?;
        let on = on.ok_or_else(|| view.unknown_run())?;
        let page = match answer.kind {
            Some(Kind::Bookings(page)) => page,
            _ if is_error(&answer, pb::ShardError::Untouched) => pb::answer::Bookings::default(),
            _ => return Err(Failure::unexpected_answer()),
        };
        let next = page.bookings.last().filter(|_| page.more).map(|last| last.number + 1);
        let record = |booking| Ok(Record { on: on.clone(), booking: Booking::from_wire(booking)? });
        let mut records = page.bookings.into_iter().map(record).collect::<Outcome<Vec<_>>>()?;
        Driver::new(self, &view, deadline).resolve(&mut records).await?;
        records.retain(|record| !record.booking.is_hidden());
        Ok(api::ListBookingsResponse {
            bookings: records.iter().map(|record| record.render(&view)).collect::<Outcome<_>>()?,
            next_page_token: next.map(|number| number.to_string()).unwrap_or_default(),
        })
    }

    async fn amend(
        &self,
        id: BookingId,
        kind: write::Kind,
        deadline: Instant,
    ) -> Outcome<api::Booking> {
        let view = self.view().await?;
        let driver = Driver::new(self, &view, deadline);
        let mut record = [driver.insist(id, kind).await?.map_err(explain)?];
        if record[0].booking.links.is_some() {
            self.cluster.env.crash_point("change-decided");
            driver.hurry(&record[0]).await;
            driver.resolve(&mut record).await.map_err(Failure::in_doubt)?;
        }
        record[0].render(&view)
    }
}

impl Driver<'_> {
    async fn completed(self, booked: Outcome<(Planned, pb::Booking)>) -> Outcome<api::Booking> {
        let (on, booking) = booked?;
        self.complete(Record { on, booking: Booking::from_wire(booking)? }).await?.render(self.view)
    }
}

fn check<'a>(view: &View, request: &'a api::BookRequest) -> Outcome<(pb::Request, Asked<'a>)> {
    let mut order = order::check(request)?;
    let ride = Asked::resolve(view, fields::ride(request.ride.as_ref())?)?;
    if !request.replaces.is_empty() {
        order.role = Some(order::replacing(&request.replaces, ride.resolved.on.run)?);
    }
    Ok((order, ride))
}

fn booked(
    view: &View,
    reply: Outcome<Reply>,
    ride: Outcome<Asked>,
    order: &pb::Request,
) -> Outcome<(Planned, pb::Booking)> {
    let (answer, resolved) = (reply?.answer()?, ride?.resolved);
    match answer.kind {
        Some(Kind::Booking(booking)) => Ok((resolved.on, booking)),
        Some(Kind::Refusal(refusal)) => {
            Err(explain_order(view, Refusal::from_wire(refusal)?, order, &resolved)?)
        }
        _ => Err(Failure::unexpected_answer()),
    }
}
