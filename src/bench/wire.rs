//! The public API's messages, cut down to the fields that the generator uses, and a client for
//! them.
//!
//! The generated types allocate a score of strings for each booking, which would cost the generator
//! about as much as the router. These are the same on the wire, and share their text.

use std::cell::Cell;

use anyhow::Result;
use bytes::Bytes;
use prost::Message;
use prost_types::Duration;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;
use tonic_types::StatusExt;

use crate::client::{Channel, Connection};

pub(super) const RESPONSE_BYTES: usize = 256 << 20;

/// Takes its connections in turn.
pub(super) struct Client {
    channels: Vec<Channel>,
    turn: Cell<usize>,
}

impl Client {
    pub(super) async fn connect(connection: &Connection, connections: u16) -> Result<Client> {
        let mut channels = Vec::new();
        for _ in 0..connections {
            channels.push(connection.channel().await?);
        }
        Ok(Client { channels, turn: Cell::new(0) })
    }

    pub(super) fn channel(&self) -> Channel {
        self.turn.set((self.turn.get() + 1) % self.channels.len());
        self.channels[self.turn.get()].clone()
    }

    pub(super) async fn call<R: Message + Default + 'static>(
        &self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<R, Status> {
        let mut grpc = Grpc::new(self.channel()).max_decoding_message_size(RESPONSE_BYTES);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let path = PathAndQuery::from_static(path);
        Ok(grpc.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
    }
}

pub(super) mod path {
    macro_rules! inventory {
        ($($name:ident = $method:literal,)*) => {
            $(pub(crate) const $name: &str = concat!("/railstock.v1.InventoryService/", $method);)*
        };
    }
    inventory! {
        SEARCH = "Search",
        TRANSFERS = "SearchTransfers",
        LOOKUP = "GetAvailability",
        BATCH_LOOKUP = "BatchGetAvailability",
        BOOK = "Book",
        BATCH_BOOK = "BatchBook",
        CONFIRM = "Confirm",
        CANCEL = "Cancel",
        LIST_BOOKINGS = "ListBookings",
        JOURNEY = "BookJourney",
    }
    pub(crate) const HEALTH: &str = "/grpc.health.v1.Health/Check";
}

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

impl From<Status> for Failure {
    fn from(status: Status) -> Failure {
        let info = status.get_details_error_info();
        info.map_or_else(Failure::no_answer, |info| Failure { reason: info.reason })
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
