//! The public API's messages, cut down to the fields that the generator uses.
//!
//! The generated types allocate a score of strings for each booking, which would cost the generator
//! about as much as the router. These are the same on the wire, and share their text.

use bytes::Bytes;
use prost::Message;
use prost_types::Duration;
use railstock_client::Error;

/// Declares messages with a line for each field.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty = ($($wire:tt)*),)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Message)]
        pub(super) struct $name {
            $(#[prost($($wire)*)] pub(super) $field: $type,)*
        }
    )*};
}

messages! {
    RunId {
        train_id: Bytes = (bytes = "bytes", tag = "1"),
        service_date: Bytes = (bytes = "bytes", tag = "2"),
    }
    Ride {
        origin: Bytes = (bytes = "bytes", tag = "3"),
        destination: Bytes = (bytes = "bytes", tag = "4"),
        run: RunId = (message, required, tag = "6"),
    }
    Failure {
        reason: String = (string, tag = "2"),
    }

    /// Also a `SearchTransfersRequest`.
    SearchRequest {
        origin: Bytes = (bytes = "bytes", tag = "1"),
        destination: Bytes = (bytes = "bytes", tag = "2"),
        date: Bytes = (bytes = "bytes", tag = "3"),
        max_staleness: Option<Duration> = (message, optional, tag = "4"),
    }
    Offer {
        availability: Option<()> = (message, optional, tag = "5"),
    }
    /// A `SearchResponse` or an `Itinerary`.
    Offers {
        offers: Vec<Offer> = (message, repeated, tag = "1"),
    }
    Itineraries {
        itineraries: Vec<Offers> = (message, repeated, tag = "1"),
    }

    /// With one ride, also a `GetAvailabilityRequest`.
    LookupRequest {
        rides: Vec<Ride> = (message, repeated, tag = "1"),
        max_staleness: Option<Duration> = (message, optional, tag = "2"),
    }
    /// A `GetAvailabilityResponse`, or one result of a batch.
    LookedUp {
        availability: Option<()> = (message, optional, tag = "1"),
        failure: Option<Failure> = (message, optional, tag = "2"),
    }
    BatchLookedUp {
        results: Vec<LookedUp> = (message, repeated, tag = "1"),
    }

    BookRequest {
        request_id: String = (string, tag = "1"),
        ride: Ride = (message, required, tag = "2"),
        seat_class: Bytes = (bytes = "bytes", tag = "3"),
        count: u32 = (uint32, tag = "4"),
        confirm: bool = (bool, tag = "6"),
        hold_duration: Option<Duration> = (message, optional, tag = "7"),
    }
    BatchBookRequest {
        requests: Vec<BookRequest> = (message, repeated, tag = "1"),
    }
    /// A `ConfirmRequest`, or with `all` a `CancelRequest`.
    ChangeRequest {
        booking_id: Bytes = (bytes = "bytes", tag = "1"),
        all: bool = (bool, tag = "3"),
    }
    Booking {
        id: Bytes = (bytes = "bytes", tag = "1"),
        request_id: Bytes = (bytes = "bytes", tag = "2"),
        state: i32 = (int32, tag = "3"),
        tickets: Vec<Bytes> = (bytes = "bytes", repeated, tag = "9"),
        reference: Bytes = (bytes = "bytes", tag = "12"),
    }
    /// The response to Book, Confirm or Cancel, or one result of a batch.
    Booked {
        booking: Option<Booking> = (message, optional, tag = "1"),
        failure: Option<Failure> = (message, optional, tag = "2"),
    }
    BatchBooked {
        results: Vec<Booked> = (message, repeated, tag = "1"),
    }
    ListRequest {
        run: RunId = (message, required, tag = "1"),
        page_size: u32 = (uint32, tag = "3"),
        page_token: String = (string, tag = "4"),
    }
    Listed {
        bookings: Vec<Booking> = (message, repeated, tag = "1"),
        next_page_token: String = (string, tag = "2"),
    }

    Part {
        ride: Ride = (message, required, tag = "1"),
        seat_class: Bytes = (bytes = "bytes", tag = "2"),
    }
    JourneyRequest {
        request_id: String = (string, tag = "1"),
        parts: Vec<Part> = (message, repeated, tag = "2"),
        confirm: bool = (bool, tag = "3"),
        reference: String = (string, tag = "5"),
    }
    Journey {
        bookings: Vec<Booking> = (message, repeated, tag = "3"),
    }
    JourneyBooked {
        journey: Journey = (message, required, tag = "1"),
    }
}

impl Failure {
    /// A call that failed outside the API, as when its connection broke.
    const NO_ANSWER: &str = "NO_ANSWER";

    pub(super) fn no_answer() -> Failure {
        Failure { reason: Failure::NO_ANSWER.to_owned() }
    }

    pub(super) fn outcome_is_unknown(&self) -> bool {
        matches!(self.reason.as_str(), "UNAVAILABLE" | "INTERNAL" | Failure::NO_ANSWER)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        error.reason().map_or_else(Failure::no_answer, |reason| Failure { reason: reason.into() })
    }
}

impl LookedUp {
    pub(super) fn outcome(self) -> Result<(), Failure> {
        self.availability.ok_or_else(|| self.failure.unwrap_or_else(Failure::no_answer))
    }
}

impl Booked {
    pub(super) fn outcome(self) -> Result<Booking, Failure> {
        self.booking.ok_or_else(|| self.failure.unwrap_or_else(Failure::no_answer))
    }
}

impl Offers {
    /// Those whose shard answered.
    pub(super) fn counted(&self) -> u64 {
        self.offers.iter().filter(|offer| offer.availability.is_some()).count() as u64
    }
}
