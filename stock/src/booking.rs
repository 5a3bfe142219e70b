//! What a caller asks for, and the booking that it becomes.

use std::time::Duration;

use smallvec::SmallVec;

use crate::{BookingNumber, Legs, Name, Place, Time};

/// Legs, with the instant at which their sale opens. That is a local midnight, which takes a
/// calendar to find, so the caller brings it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ride {
    pub legs: Legs,
    pub opens: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passenger {
    /// Empty for an anonymous passenger.
    pub id: Name,
    /// May be empty where `place` is set: it is then the place's class.
    pub class: Name,
    /// This place or none.
    pub place: Option<Place>,
    /// A seat letter or a feature, dropped if it cannot be met.
    pub prefer: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub id: Name,
    /// A hash of the caller's fields, which tells a retry from a reused id.
    pub fingerprint: u64,
    /// Stored with the booking, so that its public id cannot be mistyped into another's.
    pub tag: u32,
    pub ride: Ride,
    pub passengers: SmallVec<[Passenger; 1]>,
    /// `None` sells at once.
    pub hold: Option<Duration>,
    pub reference: Name,
}

/// What to cancel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cancellation {
    /// Ticket numbers, from 1. `None` is every ticket.
    pub tickets: Option<Vec<u32>>,
    pub unless_confirmed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BookingState {
    Held,
    Confirmed,
    Cancelled,
    Expired,
}

impl BookingState {
    /// Whether the booking's uncancelled tickets take up room.
    pub(crate) fn is_live(self) -> bool {
        matches!(self, BookingState::Held | BookingState::Confirmed)
    }
}

/// Where a passenger sits on some legs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seating {
    /// `None` for a standing ticket.
    pub place: Option<Place>,
    pub legs: Legs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub passenger: Name,
    pub class: Name,
    pub seatings: SmallVec<[Seating; 1]>,
    pub cancelled: bool,
}

/// The tickets of one party on one ride.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Booking {
    pub number: BookingNumber,
    pub tag: u32,
    pub request_id: Name,
    pub fingerprint: u64,
    pub state: BookingState,
    /// Starts at 1 and grows with every change.
    pub version: u32,
    pub legs: Legs,
    pub tickets: SmallVec<[Ticket; 1]>,
    pub reference: Name,
    pub created: Time,
    pub updated: Time,
    /// Set while held, and once expired.
    pub expires: Option<Time>,
    pub confirmed: Option<Time>,
}
