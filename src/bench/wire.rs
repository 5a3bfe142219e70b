//! The public API's messages, cut down to the fields that the generator uses.
//!
//! The generated types allocate a score of strings for each booking, which would cost the generator
//! about as much as the router. These are the same on the wire, and keep their text inline.

use std::hash::{DefaultHasher, Hash, Hasher};

use prost_types::Duration;
use railstock_client::{Call, Client, Error};
use railstock_wire::{Encoded, Field, Fields, Record, Value, record};
use smol_str::SmolStr;
use tonic::Status;

/// Declares messages with a line for each field.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($number:literal $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub(super) struct $name {
            $(pub(super) $field: $type,)*
        }
        record!($name { $($number $field),* });
    )*};
}

messages! {
    RunId {
        1 train_id: SmolStr,
        2 service_date: SmolStr,
    }
    Ride {
        3 origin: SmolStr,
        4 destination: SmolStr,
        6 run: RunId,
    }
    Failure {
        2 reason: SmolStr,
    }

    /// Also a `SearchTransfersRequest`.
    SearchRequest {
        1 origin: SmolStr,
        2 destination: SmolStr,
        3 date: SmolStr,
        4 max_staleness: Option<Duration>,
    }
    Offer {
        5 availability: Option<Unread>,
    }
    /// A `SearchResponse` or an `Itinerary`.
    Offers {
        1 offers: Vec<Offer>,
    }
    Itineraries {
        1 itineraries: Vec<Offers>,
    }

    /// With one ride, also a `GetAvailabilityRequest`.
    LookupRequest {
        1 rides: Vec<Ride>,
        2 max_staleness: Option<Duration>,
    }
    /// A `GetAvailabilityResponse`, or one result of a batch.
    LookedUp {
        1 availability: Option<Unread>,
        2 failure: Option<Failure>,
    }
    BatchLookedUp {
        1 results: Vec<LookedUp>,
    }

    Passenger {
        1 id: SmolStr,
    }
    BookRequest {
        1 request_id: SmolStr,
        2 ride: Ride,
        3 seat_class: SmolStr,
        4 count: u32,
        5 passengers: Vec<Passenger>,
        6 confirm: bool,
        7 hold_duration: Option<Duration>,
        8 reference: SmolStr,
    }
    BatchBookRequest {
        1 requests: Vec<BookRequest>,
    }
    /// A `ConfirmRequest`, or with `all` a `CancelRequest`.
    ChangeRequest {
        1 booking_id: SmolStr,
        3 all: bool,
    }
    Booking {
        1 id: SmolStr,
        2 request_id: SmolStr,
        3 state: i32,
        9 tickets: Digest,
        12 reference: SmolStr,
    }
    /// The response to Book, Confirm or Cancel, or one result of a batch.
    Booked {
        1 booking: Option<Booking>,
        2 failure: Option<Failure>,
    }
    BatchBooked {
        1 results: Vec<Booked>,
    }
    ListRequest {
        1 run: RunId,
        3 page_size: u32,
        4 page_token: SmolStr,
    }
    FindRequest {
        1 passenger_id: SmolStr,
    }
    /// The response to ListBookings or FindBookings.
    Listed {
        1 bookings: Vec<Booking>,
        2 next_page_token: SmolStr,
    }

    Part {
        1 ride: Ride,
        2 seat_class: SmolStr,
    }
    JourneyRequest {
        1 request_id: SmolStr,
        2 parts: Vec<Part>,
        3 confirm: bool,
        5 reference: SmolStr,
    }
    Journey {
        3 bookings: Vec<Booking>,
    }
    JourneyBooked {
        1 journey: Journey,
    }
}

/// A message that only has to be there.
#[derive(Clone, Default)]
pub(super) struct Unread;

/// A hash of a list of messages.
#[derive(Clone, Default, Hash)]
pub(super) struct Digest(u64);

impl Field<'_> for Unread {
    fn read_field(&mut self, _: Value) -> railstock_wire::Result<()> {
        Ok(())
    }

    fn write_field(&self, _: u32, _: &mut Fields) {}
}

impl Field<'_> for Digest {
    fn read_field(&mut self, value: Value) -> railstock_wire::Result<()> {
        let mut hasher = DefaultHasher::new();
        (self.0, value.bytes()?).hash(&mut hasher);
        self.0 = hasher.finish();
        Ok(())
    }

    fn write_field(&self, _: u32, _: &mut Fields) {}
}

/// Makes the call `C` with these types.
pub(super) async fn call<C: Call, R: for<'a> Record<'a>>(
    client: &Client,
    request: impl Record<'static>,
) -> Result<R, Error> {
    let Encoded(response) = client.call_as::<C, _>(&Encoded(request.to_bytes().into())).await?;
    R::read(&response).map_err(|cause| Status::internal(cause.to_string()).into())
}

impl Failure {
    /// A call that failed outside the API, as when its connection broke.
    const NO_ANSWER: &str = "NO_ANSWER";

    pub(super) fn no_answer() -> Failure {
        Failure { reason: Failure::NO_ANSWER.into() }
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
        self.availability.map(drop).ok_or_else(|| self.failure.unwrap_or_else(Failure::no_answer))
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
