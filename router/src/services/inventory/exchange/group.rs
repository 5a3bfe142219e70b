//! Calls of one stream that are answered together. They go to one shard, so none waits for another.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use prost::Message;
use railstock_net::traces;
use railstock_proto::api;
use railstock_proto::serving::Encoded;
use railstock_shard::{ShardId, Slot, Topology};
use railstock_stock::Name;
use railstock_wire::{Messages, Record};
use tokio::time::Instant;
use tonic::Code;
use tracing::Instrument;

use super::call::{Call, Kind};
use crate::failure::{Failure, Outcome};
use crate::gate::{Gate, Pass};
use crate::limits::DEFAULT_TIMEOUT;
use crate::metrics::Calls;
use crate::request::fields;
use crate::request::messages::{BookRequest, GetAvailabilityRequest, read_request, unreadable};
use crate::request::wanted::Wanted;
use crate::services::inventory::batch::USUAL_BYTES;
use crate::services::inventory::bookings::Bookings;
use crate::services::inventory::counts::Counts;
use crate::services::inventory::search::Search;
use crate::services::rpc::{Context, deadline_after};
use crate::view::View;

pub(crate) struct Handlers {
    pub(crate) gate: Arc<Gate>,
    pub(crate) bookings: Arc<Bookings>,
    pub(crate) counts: Arc<Counts>,
    pub(crate) search: Arc<Search>,
}

/// What the groups of one stream share.
pub(super) struct Caller {
    pub(super) handlers: Arc<Handlers>,
    pub(super) pass: Option<Pass>,
    pub(super) headers: HeaderMap,
    /// The stream's own deadline.
    pub(super) ends: Option<Instant>,
}

/// The shard, the kind of call, its timeout in seconds and nanoseconds, and the products to count.
type Key = (ShardId, Kind, Option<(i64, i32)>, Vec<Name>);

/// It has at least one call once it is answered.
#[derive(Default)]
pub(super) struct Group {
    calls: Vec<Call>,
    /// About how much memory it takes.
    pub(super) bytes: usize,
}

impl Group {
    /// Calls with the same key can be one group. One with none goes alone, since it may take much
    /// more or less time than others to its shard.
    pub(super) fn key(call: &Call, routing: Option<&(Arc<View>, Arc<Topology>)>) -> Option<Key> {
        let mut counted = Vec::new();
        let ride = match call.kind {
            Kind::Book => {
                let request: BookRequest = read_request(&call.request).ok()?;
                request.ride.filter(|_| request.replaces.is_empty())
            }
            Kind::GetAvailability => {
                let GetAvailabilityRequest { ride, max_staleness, products } =
                    read_request(&call.request).ok()?;
                counted.extend(products.into_iter().map(Name::from));
                ride.filter(|_| max_staleness.unwrap_or_default() == Default::default())
            }
            _ => None,
        };
        let ((view, topology), query) = (routing?, fields::ride(Some(&ride?)).ok()?);
        let run = query.run.or_else(|| Some(view.timetable.resolve(&query).ok()?.scheduled.run))?;
        let (slot, timeout) = (Slot::of(run), call.timeout.map(|it| (it.seconds, it.nanos)));
        let is_moving = topology.moves.iter().any(|it| it.slots.contains(&slot.number().into()));
        (!is_moving).then(|| (topology.owner(slot), call.kind, timeout, counted))
    }

    pub(super) fn of(call: Call, bytes: usize) -> Group {
        Group { calls: vec![call], bytes }
    }

    pub(super) fn add(&mut self, call: Call, bytes: usize) {
        self.calls.push(call);
        self.bytes += bytes;
    }

    /// Its time runs from now, however late the future is polled.
    pub(super) fn answer(self, caller: Arc<Caller>) -> impl Future<Output = Vec<Encoded>> + Send {
        let Call { kind, timeout, .. } = self.calls[0];
        let left = caller.ends.map_or(Duration::MAX, |ends| ends.duration_since(Instant::now()));
        let deadline = fields::duration("timeout", timeout).map(|timeout| {
            deadline_after(timeout.filter(|it| !it.is_zero()).unwrap_or(DEFAULT_TIMEOUT).min(left))
        });
        async move {
            let (Caller { handlers, pass, headers, .. }, calls) = (&*caller, &self.calls[..]);
            let (counted, admitted) = handlers.gate.admit(kind.path(), pass.as_ref(), calls.len());
            let written = Messages::with_capacity(calls.len(), USUAL_BYTES);
            let mut responses = Responses { calls, counted, written };
            let work = async {
                let call = Context { seller: admitted?, deadline: deadline? };
                handlers.answer(calls, &call, |outcome| responses.add(outcome)).await
            };
            let outcome = work.instrument(traces::answering(kind.path(), headers)).await;
            responses.finish(outcome.err())
        }
    }
}

impl Handlers {
    /// Passes an encoded response for each call to `add`, in order. A failure is that of them all.
    async fn answer(
        &self,
        calls: &[Call],
        call: &Context,
        mut add: impl FnMut(Outcome<&[u8]>) + Send,
    ) -> Outcome<()> {
        let Call { kind, request: first, .. } = &calls[0];
        // Each arm is boxed, or every call would carry the state of the largest.
        let response = match kind {
            Kind::Book if calls.len() > 1 => {
                return Box::pin(self.bookings.book(&read_each(calls)?, call, add)).await;
            }
            Kind::GetAvailability => {
                let requests: Vec<GetAvailabilityRequest> = read_each(calls)?;
                let rides = Vec::from_iter(requests.iter().map(|it| it.ride.as_ref()));
                let wanted =
                    Wanted::new(&call.seller, &requests[0].products, requests[0].max_staleness)?;
                return Box::pin(self.counts.availability(rides, &wanted, call.deadline, add))
                    .await;
            }
            Kind::Book => Box::pin(self.bookings.book_one(Encoded(first.clone()), call)).await?,
            Kind::Confirm => {
                let request = api::ConfirmRequest::decode(&**first).map_err(unreadable)?;
                let booking = Box::pin(self.bookings.confirm(&request.booking_id, call)).await?;
                Encoded::of(&api::ConfirmResponse { booking: Some(booking) })
            }
            Kind::Cancel => {
                let request = api::CancelRequest::decode(&**first).map_err(unreadable)?;
                let booking = Box::pin(self.bookings.cancel(&request, call)).await?;
                Encoded::of(&api::CancelResponse { booking: Some(booking) })
            }
            Kind::Search => Box::pin(self.search.search(&read_request(first)?, call)).await?,
            Kind::Unset => return Err(fields::invalid("call", "is required")),
        };
        add(Ok(&response.0));
        Ok(())
    }
}

fn read_each<'a, M: Record<'a>>(calls: &'a [Call]) -> Outcome<Vec<M>> {
    let mut requests = Vec::with_capacity(calls.len());
    for call in calls {
        requests.push(read_request(&call.request)?);
    }
    Ok(requests)
}

/// A group's ExchangeResponses.
struct Responses<'a> {
    calls: &'a [Call],
    counted: Calls<'a>,
    written: Messages,
}

impl Responses<'_> {
    fn add(&mut self, outcome: Outcome<&[u8]>) {
        let Some(call) = self.calls.get(self.written.count()) else { return };
        self.counted.end(outcome.as_ref().map_or_else(|it| it.reason.describe().0, |_| Code::Ok));
        self.written.push(|fields| {
            fields.number(1, call.tag);
            match outcome {
                Ok(response) => fields.bytes(call.kind as u32, response),
                Err(failure) => fields.message(2, &api::Failure::from(failure)),
            }
        });
    }

    /// The calls that have no answer yet get `failure`.
    fn finish(mut self, failure: Option<Failure>) -> Vec<Encoded> {
        while self.written.count() < self.calls.len() {
            self.add(Err(failure.clone().unwrap_or_else(Failure::unexpected_answer)));
        }
        self.written.finish().into_iter().map(Encoded).collect()
    }
}
