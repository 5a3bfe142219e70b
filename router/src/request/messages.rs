//! The requests that name rides, which come by the million. They are read in place, so their text is
//! borrowed from the call. Each is the message of the same name in `railstock/v1`.

use std::fmt::Display;

use prost_types::{Duration, Timestamp};
use railstock_wire::{Packed, Record, record};

use crate::failure::{Failure, Outcome, Reason};

/// Declares messages with a line for each field.
macro_rules! messages {
    ($($name:ident { $($number:literal $field:ident: $type:ty,)* })*) => {$(
        #[derive(Default)]
        pub(crate) struct $name<'a> {
            $(pub(crate) $field: $type,)*
        }
        record!($name<'a> { $($number $field),* });
    )*
        #[cfg(test)]
        const FIELDS: &[(&str, &[(u32, &str)])] =
            &[$((stringify!($name), &[$(($number, stringify!($field))),*])),*];
    };
}

messages! {
    RunId {
        1 train_id: &'a str,
        2 service_date: &'a str,
    }
    Ride {
        1 train: &'a str,
        2 date: &'a str,
        3 origin: &'a str,
        4 destination: &'a str,
        5 departure: &'a str,
        6 run: Option<RunId<'a>>,
    }
    SearchRequest {
        1 origin: &'a str,
        2 destination: &'a str,
        3 date: &'a str,
        4 max_staleness: Option<Duration>,
        5 products: Vec<&'a str>,
    }
    GetAvailabilityRequest {
        1 ride: Option<Ride<'a>>,
        2 max_staleness: Option<Duration>,
        3 products: Vec<&'a str>,
    }
    BatchGetAvailabilityRequest {
        1 rides: Vec<Ride<'a>>,
        2 max_staleness: Option<Duration>,
        3 products: Vec<&'a str>,
    }
    GetSeatMapRequest {
        1 ride: Option<Ride<'a>>,
        2 product: &'a str,
    }
    Place {
        1 car: &'a str,
        2 seat: &'a str,
    }
    Passenger {
        1 id: &'a str,
        2 seat_class: &'a str,
        3 place: Option<Place<'a>>,
        4 prefer: &'a str,
        5 require: Vec<&'a str>,
        6 near: Option<Place<'a>>,
        7 extra_classes: Vec<&'a str>,
        8 product: &'a str,
    }
    BookRequest {
        1 request_id: &'a str,
        2 ride: Option<Ride<'a>>,
        3 seat_class: &'a str,
        4 count: u32,
        5 passengers: Vec<Passenger<'a>>,
        6 confirm: bool,
        7 hold_duration: Option<Duration>,
        8 reference: &'a str,
        9 max_seat_changes: u32,
        10 wait_until: Option<Timestamp>,
        11 replaces: &'a str,
        12 product: &'a str,
        13 replaces_tickets: Packed,
    }
    BatchBookRequest {
        1 requests: Vec<BookRequest<'a>>,
    }
    Part {
        1 ride: Option<Ride<'a>>,
        2 seat_class: &'a str,
        3 count: u32,
        4 passengers: Vec<Passenger<'a>>,
        5 max_seat_changes: u32,
        6 product: &'a str,
    }
    BookJourneyRequest {
        1 request_id: &'a str,
        2 parts: Vec<Part<'a>>,
        3 confirm: bool,
        4 hold_duration: Option<Duration>,
        5 reference: &'a str,
    }
    WaitOption {
        1 ride: Option<Ride<'a>>,
        2 seat_class: &'a str,
    }
    JoinWaitlistRequest {
        1 request_id: &'a str,
        2 options: Vec<WaitOption<'a>>,
        3 count: u32,
        4 passengers: Vec<Passenger<'a>>,
        5 wait_until: Option<Timestamp>,
        6 confirm: bool,
        7 hold_duration: Option<Duration>,
        8 reference: &'a str,
        9 max_seat_changes: u32,
        10 product: &'a str,
    }
}

pub(crate) fn read_request<'a, M: Record<'a>>(request: &'a [u8]) -> Outcome<M> {
    M::read(request).map_err(unreadable)
}

pub(crate) fn unreadable(cause: impl Display) -> Failure {
    Reason::InvalidField.because(format_args!("the request cannot be read: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::FIELDS;
    use crate::reflection::API;

    #[test]
    fn each_message_has_every_field_of_the_api() {
        for (name, fields) in FIELDS {
            let mut public = API.all_messages().filter(|it| it.package_name() == "railstock.v1");
            let message = public.find(|it| it.name() == *name).unwrap();
            let expected = message.fields().map(|it| (it.number(), it.name().to_owned()));
            let found = fields.iter().map(|(number, name)| (*number, name.to_string()));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{name}");
        }
    }
}
