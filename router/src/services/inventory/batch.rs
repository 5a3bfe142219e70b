//! Answers batches. The response to a BatchBook is kept within what a client takes, since a larger
//! one would be thrown away unread, though its bookings stood.

use std::sync::Arc;

use railstock_proto::api;
use railstock_proto::serving::{Encoded, Fields};
use railstock_stock::limits::{PASSENGERS, SEAT_CHANGES};
use tokio::time::Instant;

use super::bookings::Bookings;
use crate::failure::{Outcome, Reason};
use crate::limits::{ITEMS, RESPONSE_BYTES};
use crate::request::fields;
use crate::request::messages::{BatchBookRequest, BookRequest, read_request};
use crate::services::rpc::{Context, to_completion};

/// The usual size of a booking, once encoded.
pub(super) const USUAL_BYTES: usize = 320;
/// The most that these take once encoded, when every name in them is as long as it may be.
const BOOKING_BYTES: usize = 2_500;
const TICKET_BYTES: usize = 580;
const SEATING_BYTES: usize = 1_060;
const NO_ROOM_BYTES: usize = 256;
// A full batch of single tickets must take one round, or it would wait for its shards twice.
const _: () = assert!(ITEMS * (BOOKING_BYTES + TICKET_BYTES + SEATING_BYTES) <= RESPONSE_BYTES);

/// Adds one item to the response to a batch. A `Result` that succeeded has the bytes of the unary
/// call's response.
pub(super) fn add_result(batch: &mut Fields, response: Outcome<&[u8]>) {
    match response {
        Ok(response) => batch.bytes(1, response),
        Err(failure) => batch.group(1, |result| result.message(2, &api::Failure::from(failure))),
    }
}

/// Takes an encoded BatchBookRequest, and lets `admit` refuse it by its size. One that takes several
/// steps goes on if its caller goes.
pub(super) async fn book(
    bookings: &Arc<Bookings>,
    encoded: &Encoded,
    call: &Context,
    admit: impl FnOnce(usize) -> Outcome<()>,
) -> Outcome<Encoded> {
    let batch: BatchBookRequest = read_request(&encoded.0)?;
    fields::at_most("requests", batch.requests.len(), ITEMS, "items")?;
    admit(batch.requests.len())?;
    if !batch.requests.iter().any(|request| bookings.may_take_steps(request)) {
        return book_all(bookings, batch, call).await;
    }
    let (bookings, encoded, call) = (bookings.clone(), encoded.clone(), call.clone());
    to_completion(async move { book_all(&bookings, read_request(&encoded.0)?, &call).await }).await
}

async fn book_all(
    bookings: &Bookings,
    batch: BatchBookRequest<'_>,
    call: &Context,
) -> Outcome<Encoded> {
    let mut rest = &batch.requests[..];
    let mut response = Fields::with_capacity(rest.len() * USUAL_BYTES);
    while let count @ 1.. = fitting(rest, response.0.len()) {
        let first = &rest[..count];
        rest = &rest[count..];
        // A shard that is down must leave the other shards' later items some time.
        let kept = call.deadline.saturating_duration_since(Instant::now()) / 2;
        let deadline = if rest.is_empty() { call.deadline } else { call.deadline - kept };
        bookings
            .book(first, &Context { deadline, ..call.clone() }, |it| add_result(&mut response, it))
            .await?;
    }
    let no_room = || Reason::Overloaded.because("the response is full; send this in another batch");
    rest.iter().for_each(|_| add_result(&mut response, Err(no_room())));
    Ok(response.finish())
}

/// How many of the first requests are sure to fit beside the `used` bytes, whatever comes of them.
fn fitting(requests: &[BookRequest], mut used: usize) -> usize {
    used += requests.len() * NO_ROOM_BYTES;
    let fits = |request: &&BookRequest| {
        let named: usize = request.passengers.iter().map(|it| 1 + it.extra_classes.len()).sum();
        let party = named.max(request.count as usize).clamp(1, PASSENGERS);
        let seatings = 1 + request.max_seat_changes.min(SEAT_CHANGES.into()) as usize;
        used += BOOKING_BYTES + party * (TICKET_BYTES + seatings * SEATING_BYTES) - NO_ROOM_BYTES;
        used <= RESPONSE_BYTES
    };
    requests.iter().take_while(fits).count()
}
