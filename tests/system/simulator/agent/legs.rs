//! Rides on the market's and the commuters' trains, which all have three legs.

use std::ops::Range;

use railstock_proto::api::Booking;
use rand::random_range;

pub(super) const LEGS: usize = 3;

/// From one stop to another, by their positions.
pub(super) type Legs = Range<usize>;

pub(super) fn any_legs() -> Legs {
    let first = random_range(0..LEGS);
    first..random_range(first + 1..=LEGS)
}

pub(super) fn legs_of(booking: &Booking) -> Legs {
    let [first, end] =
        [&booking.origin, &booking.destination].map(|it| it.as_ref().unwrap().stop_index as usize);
    first..end
}

pub(super) fn overlap<T: Ord>(one: &Range<T>, other: &Range<T>) -> bool {
    one.start < other.end && other.start < one.end
}
