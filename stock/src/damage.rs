//! What can be wrong with a run that is read back from storage or the network.

use railstock_wire::Unreadable;

use crate::{BookingNumber, Name, Place};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the bitsets do not fit the plan's legs and places")]
    Bitsets,
    #[error("the standing counts do not fit the plan's legs and standing places")]
    StandingCounts,
    #[error("the quota counts do not fit the plan's rules")]
    QuotaCounts,
    #[error("it counts refusals for a ride or a class that it lacks")]
    Demand,
    #[error("page {page} has {bookings} bookings: only the last may be short, and none empty")]
    PageSize { page: usize, bookings: usize },
    #[error("a page of bookings cannot be read: {0}")]
    Unreadable(#[from] Unreadable),
    #[error("booking {} is where booking {} should be", found.0, expected.0)]
    Misnumbered { expected: BookingNumber, found: BookingNumber },
    #[error("request id {0:?} has two outcomes")]
    DuplicateRequest(Name),
    #[error("booking {} {fault}", booking.0)]
    Malformed { booking: BookingNumber, fault: &'static str },
    #[error("booking {} has {place}, which is not on the train", booking.0)]
    UnknownPlace { booking: BookingNumber, place: Place },
    #[error("booking {} has {place}, which another ticket has too", booking.0)]
    SoldTwice { booking: BookingNumber, place: Place },
    #[error("booking {} stands where there is no standing room left", booking.0)]
    StandingOversold { booking: BookingNumber },
    #[error("booking {} has passenger {passenger:?}, who is already on board", booking.0)]
    PassengerTwice { booking: BookingNumber, passenger: Name },
    #[error("the refusal of request {0:?} runs out before the one ahead of it")]
    RefusalOrder(Name),
    #[error("page {0} of the refusals is misnumbered, or has the wrong size")]
    RefusalPage(u32),
}
