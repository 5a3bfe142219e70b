//! Calls of one stream that are answered together. They go to one shard, so none waits for another.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use bytes::Bytes;
use railstock_net::traces;
use railstock_proto::api::exchange_request::Call;
use railstock_proto::api::{self, ExchangeRequest};
use railstock_proto::serving::{Encoded, Fields};
use railstock_shard::{ShardId, Slot, Topology};
use tokio::time::Instant;
use tonic::Code;
use tracing::Instrument;

use crate::failure::{Failure, Outcome};
use crate::gate::{Gate, Pass};
use crate::limits::DEFAULT_TIMEOUT;
use crate::metrics::Calls;
use crate::request::fields;
use crate::services::inventory::bookings::Bookings;
use crate::services::inventory::counts::Counts;
use crate::services::inventory::search::Search;
use crate::services::rpc::deadline_after;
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

/// The shard, the field that holds the call, and its timeout in seconds and nanoseconds.
type Key = (ShardId, u32, Option<(i64, i32)>);

#[derive(Default)]
pub(super) struct Group {
    tags: Vec<u64>,
    calls: Vec<Call>,
    timeout: Option<prost_types::Duration>,
    /// About how much memory it takes.
    pub(super) bytes: usize,
}

/// The path of a call's unary twin, and its field in a request and in a response.
fn kind(call: Option<&Call>) -> (&'static str, u32) {
    match call {
        Some(Call::Book(_)) => ("/railstock.v1.InventoryService/Book", 3),
        Some(Call::Confirm(_)) => ("/railstock.v1.InventoryService/Confirm", 4),
        Some(Call::Cancel(_)) => ("/railstock.v1.InventoryService/Cancel", 5),
        Some(Call::GetAvailability(_)) => ("/railstock.v1.InventoryService/GetAvailability", 6),
        Some(Call::Search(_)) => ("/railstock.v1.InventoryService/Search", 7),
        None => ("/railstock.v1.InventoryService/Exchange", 0),
    }
}

impl Group {
    /// Requests with the same key can be one group. One with none goes alone, since it may take much
    /// more or less time than others to its shard.
    pub(super) fn key(
        request: &ExchangeRequest,
        routing: Option<&(Arc<View>, Arc<Topology>)>,
    ) -> Option<Key> {
        let ride = match request.call.as_ref()? {
            Call::Book(it) if it.replaces.is_empty() => &it.ride,
            Call::GetAvailability(it)
                if it.max_staleness.unwrap_or_default() == Default::default() =>
            {
                &it.ride
            }
            _ => return None,
        };
        let ((view, topology), query) = (routing?, fields::ride(ride.as_ref()).ok()?);
        let run = query.run.or_else(|| Some(view.timetable.resolve(&query).ok()?.scheduled.run))?;
        let (slot, timeout) = (Slot::of(run), request.timeout.map(|it| (it.seconds, it.nanos)));
        let is_moving = topology.moves.iter().any(|it| it.slots.contains(&slot.number().into()));
        (!is_moving).then(|| (topology.owner(slot), kind(request.call.as_ref()).1, timeout))
    }

    pub(super) fn of(request: ExchangeRequest, bytes: usize) -> Group {
        let mut group = Group::default();
        group.add(request, bytes);
        group
    }

    pub(super) fn add(&mut self, request: ExchangeRequest, bytes: usize) {
        self.tags.push(request.tag);
        self.calls.extend(request.call);
        self.timeout = request.timeout;
        self.bytes += bytes;
    }

    /// Its time runs from now, however late the future is polled.
    pub(super) fn answer(self, caller: Arc<Caller>) -> impl Future<Output = Vec<Encoded>> + Send {
        let Group { tags, calls, timeout, .. } = self;
        let left = caller.ends.map_or(Duration::MAX, |ends| ends.duration_since(Instant::now()));
        let deadline = fields::duration("timeout", timeout).map(|timeout| {
            deadline_after(timeout.filter(|it| !it.is_zero()).unwrap_or(DEFAULT_TIMEOUT).min(left))
        });
        async move {
            let Caller { handlers, pass, headers, .. } = &*caller;
            let (path, field) = kind(calls.first());
            let (counted, admitted) = handlers.gate.admit(path, *pass, tags.len());
            let mut responses = Responses::new(field, tags, counted);
            let work = async {
                admitted?;
                handlers.answer(calls, deadline?, |outcome| responses.add(outcome)).await
            };
            let outcome = work.instrument(traces::answering(path, headers)).await;
            responses.finish(outcome.err())
        }
    }
}

impl Handlers {
    /// Passes an encoded response for each call to `add`, in order. A failure is that of them all.
    async fn answer(
        &self,
        calls: Vec<Call>,
        deadline: Instant,
        mut add: impl FnMut(Outcome<&[u8]>) + Send,
    ) -> Outcome<()> {
        // Each arm is boxed, or every call would carry the state of the largest.
        let response = match calls.first() {
            Some(Call::Book(first)) if first.replaces.is_empty() => {
                let book = |call| if let Call::Book(request) = call { Some(request) } else { None };
                let requests = Vec::from_iter(calls.into_iter().filter_map(book));
                return Box::pin(self.bookings.book(&requests, deadline, add)).await;
            }
            Some(Call::GetAvailability(first)) => {
                let rides = Vec::from_iter(calls.iter().map(ride));
                return Box::pin(self.counts.availability(
                    rides,
                    first.max_staleness,
                    deadline,
                    add,
                ))
                .await;
            }
            Some(Call::Book(change)) => {
                Box::pin(self.bookings.book_one(change.clone(), deadline)).await?
            }
            Some(Call::Confirm(request)) => {
                let booking =
                    Box::pin(self.bookings.confirm(&request.booking_id, deadline)).await?;
                Encoded::of(&api::ConfirmResponse { booking: Some(booking) })
            }
            Some(Call::Cancel(request)) => {
                let booking = Box::pin(self.bookings.cancel(request, deadline)).await?;
                Encoded::of(&api::CancelResponse { booking: Some(booking) })
            }
            Some(Call::Search(request)) => Box::pin(self.search.search(request, deadline)).await?,
            None => return Err(fields::invalid("call", "is required")),
        };
        add(Ok(&response.0));
        Ok(())
    }
}

fn ride(call: &Call) -> Option<&api::Ride> {
    if let Call::GetAvailability(request) = call { request.ride.as_ref() } else { None }
}

/// A group's ExchangeResponses, end to end in one buffer.
struct Responses<'a> {
    field: u32,
    tags: Vec<u64>,
    counted: Calls<'a>,
    written: Fields,
    ends: Vec<usize>,
}

impl Responses<'_> {
    fn new(field: u32, tags: Vec<u64>, counted: Calls) -> Responses {
        let ends = Vec::with_capacity(tags.len());
        Responses { field, tags, counted, written: Fields::default(), ends }
    }

    fn add(&mut self, outcome: Outcome<&[u8]>) {
        let Some(&tag) = self.tags.get(self.ends.len()) else { return };
        self.written.number(1, tag);
        match outcome {
            Ok(response) => {
                self.counted.end(Code::Ok);
                self.written.bytes(self.field, response);
            }
            Err(failure) => {
                self.counted.end(failure.reason.describe().0);
                self.written.message(2, &api::Failure::from(failure));
            }
        }
        self.ends.push(self.written.0.len());
    }

    /// The calls that have no answer yet get `failure`.
    fn finish(mut self, failure: Option<Failure>) -> Vec<Encoded> {
        while self.ends.len() < self.tags.len() {
            self.add(Err(failure.clone().unwrap_or_else(Failure::unexpected_answer)));
        }
        let (all, mut start) = (Bytes::from(self.written.0), 0);
        let each = |end| Encoded(all.slice(std::mem::replace(&mut start, end)..end));
        self.ends.into_iter().map(each).collect()
    }
}
