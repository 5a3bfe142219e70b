//! The details that a caller stores with a booking: their flags, and how they are shown.

use railstock_proto::api::{BookJourneyRequest, BookRequest, Booking, JoinWaitlistRequest};

#[derive(clap::Args)]
pub(super) struct Details {
    /// Your own order number, stored with the booking
    #[arg(long, env = "RAILSTOCK_REFERENCE", value_name = "TEXT")]
    reference: Option<String>,
}

impl From<Details> for BookRequest {
    fn from(Details { reference }: Details) -> BookRequest {
        BookRequest { reference: reference.unwrap_or_default(), ..Default::default() }
    }
}

impl From<Details> for BookJourneyRequest {
    fn from(Details { reference }: Details) -> BookJourneyRequest {
        BookJourneyRequest { reference: reference.unwrap_or_default(), ..Default::default() }
    }
}

impl From<Details> for JoinWaitlistRequest {
    fn from(Details { reference }: Details) -> JoinWaitlistRequest {
        JoinWaitlistRequest { reference: reference.unwrap_or_default(), ..Default::default() }
    }
}

/// Lists a booking's details with their labels. One that was not given is empty.
pub(super) fn labelled(booking: &Booking) -> Vec<(&str, &String)> {
    vec![("Reference", &booking.reference), ("Seller", &booking.seller)]
}
