//! Keeps the response to a BatchBook within what a client takes. A larger one would be thrown away
//! unread, though its bookings stood.

use railstock_proto::api;
use railstock_stock::limits::{PASSENGERS, SEAT_CHANGES};

use crate::failure::{Failure, Reason};
use crate::limits::RESPONSE_BYTES;

/// The most that these take once encoded, when every name in them is as long as it may be.
const BOOKING_BYTES: usize = 2_200;
const TICKET_BYTES: usize = 400;
const SEATING_BYTES: usize = 1_060;
const NO_ROOM_BYTES: usize = 256;

pub(super) fn no_room() -> Failure {
    Reason::Overloaded.because("the response is full; send this in another batch")
}

/// How many of the first requests are sure to fit beside the `used` bytes, whatever comes of them.
pub(super) fn fitting(requests: &[api::BookRequest], mut used: usize) -> usize {
    used += requests.len() * NO_ROOM_BYTES;
    let fits = |request: &&api::BookRequest| {
        let named: usize = request.passengers.iter().map(|it| 1 + it.extra_classes.len()).sum();
        let party = named.max(request.count as usize).clamp(1, PASSENGERS);
        let seatings = 1 + request.max_seat_changes.min(SEAT_CHANGES.into()) as usize;
        used += BOOKING_BYTES + party * (TICKET_BYTES + seatings * SEATING_BYTES) - NO_ROOM_BYTES;
        used <= RESPONSE_BYTES
    };
    requests.iter().take_while(fits).count()
}
