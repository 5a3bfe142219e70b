//! Making, changing and reading bookings.

use railstock_cluster::convert::FromWire;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{read, write};
use railstock_proto::{internal as pb, v1};
use railstock_stock::Refusal;
use railstock_stock::limits::PASSENGERS;
use tokio::time::Instant;

use super::order;
use super::refusals::{explain, explain_order};
use super::rides::Asked;
use crate::failure::{Failure, Outcome, Reason};
use crate::fields::{self, invalid};
use crate::ids::BookingId;
use crate::limits::ID_BYTES;
use crate::router::Router;
use crate::shards::{Operation, is_detour};
use crate::view::Resolved;

const DEFAULT_PAGE: usize = 100;

impl Router {
    pub(super) async fn book(
        &self,
        requests: &[v1::BookRequest],
        deadline: Instant,
    ) -> Outcome<Vec<Outcome<v1::Booking>>> {
        let view = self.view().await?;
        let (mut orders, mut rides) = (Vec::new(), Vec::new());
        for request in requests {
            let order = order::check(request);
            let query = fields::ride(request.ride.as_ref());
            rides.push(
                order.as_ref().map_err(Clone::clone).and_then(|_| Asked::resolve(&view, query?)),
            );
            orders.push(order.unwrap_or_default());
        }
        let write = |n: usize, on: &Resolved| order::write(&orders[n], on, view.cluster_id);
        let replies = self.send_rides(&view, &mut rides, write, deadline.into()).await;

        let booked = replies.into_iter().zip(rides).zip(&orders).map(|((reply, ride), order)| {
            let (answer, resolved) = (reply?.answer, ride?.resolved);
            match answer.kind {
                Some(Kind::Booking(booking)) => view.booking(&resolved.on, booking),
                Some(Kind::Refusal(refusal)) => {
                    Err(explain_order(&view, Refusal::from_wire(refusal)?, order, &resolved)?)
                }
                _ => Err(Failure::unexpected_answer()),
            }
        });
        Ok(booked.collect())
    }

    pub(super) async fn confirm(
        &self,
        request: &v1::ConfirmRequest,
        deadline: Instant,
    ) -> Outcome<v1::Booking> {
        let id = fields::booking_id(&request.booking_id)?;
        self.amend(id, write::Kind::Confirm(id.booking), deadline).await
    }

    pub(super) async fn extend_hold(
        &self,
        request: &v1::ExtendHoldRequest,
        deadline: Instant,
    ) -> Outcome<v1::Booking> {
        let until = fields::time("expire_time", request.expire_time)?.0;
        let id = fields::booking_id(&request.booking_id)?;
        let extension = write::ExtendHold { booking: Some(id.booking), until };
        self.amend(id, write::Kind::ExtendHold(extension), deadline).await
    }

    pub(super) async fn cancel(
        &self,
        request: &v1::CancelRequest,
        deadline: Instant,
    ) -> Outcome<v1::Booking> {
        let v1::CancelRequest { booking_id, ticket_numbers, all, unless_confirmed } = request;
        if *all != ticket_numbers.is_empty() {
            return Err(invalid("ticket_numbers", "or all must be set, and not both"));
        }
        fields::at_most("ticket_numbers", ticket_numbers.len(), PASSENGERS, "items")?;
        let id = fields::booking_id(booking_id)?;
        let cancellation = write::Cancel {
            booking: Some(id.booking),
            tickets: ticket_numbers.clone(),
            unless_confirmed: *unless_confirmed,
        };
        self.amend(id, write::Kind::Cancel(cancellation), deadline).await
    }

    pub(super) async fn get_booking(
        &self,
        request: &v1::GetBookingRequest,
        deadline: Instant,
    ) -> Outcome<v1::Booking> {
        let id = fields::booking_id(&request.booking_id)?;
        let read = |run| pb::Read { run, kind: Some(read::Kind::Booking(id.booking)) };
        self.on_booking(id, read, deadline).await
    }

    pub(super) async fn list_bookings(
        &self,
        request: &v1::ListBookingsRequest,
        deadline: Instant,
    ) -> Outcome<v1::ListBookingsResponse> {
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
            _ if is_detour(&answer, pb::Detour::Untouched) => pb::answer::Bookings::default(),
            _ => return Err(Failure::unexpected_answer()),
        };
        let next = page.bookings.last().filter(|_| page.more).map(|last| last.number + 1);
        let bookings = page.bookings.into_iter().map(|booking| view.booking(&on, booking));
        Ok(v1::ListBookingsResponse {
            bookings: bookings.collect::<Outcome<_>>()?,
            next_page_token: next.map(|number| number.to_string()).unwrap_or_default(),
        })
    }

    async fn amend(
        &self,
        id: BookingId,
        kind: write::Kind,
        deadline: Instant,
    ) -> Outcome<v1::Booking> {
        self.on_booking(
            id,
            |run| pb::Write { run, kind: Some(kind), ..Default::default() },
            deadline,
        )
        .await
    }

    async fn on_booking<O: Operation>(
        &self,
        id: BookingId,
        operation: impl FnOnce(Option<pb::RunRef>) -> O,
        deadline: Instant,
    ) -> Outcome<v1::Booking> {
        let view = self.view().await?;
        let (on, answer) = self.on_run(&view, id.run, operation, deadline).await?;
        match (answer.kind, on) {
            (Some(Kind::Booking(booking)), Some(on)) => view.booking(&on, booking),
            (Some(Kind::Refusal(refusal)), _) => Err(explain(Refusal::from_wire(refusal)?)),
            (Some(Kind::Detour(_)), _) => {
                Err(Reason::UnknownBooking.because("no booking has that id"))
            }
            _ => Err(Failure::unexpected_answer()),
        }
    }
}
