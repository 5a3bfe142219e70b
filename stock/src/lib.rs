//! One run: its places, and the bookings that take them. No I/O, clock, randomness or async.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod booking;
mod consist;
pub mod limits;
mod plan;
mod refusal;
mod units;

pub use booking::{Booking, BookingState, Cancellation, Passenger, Request, Ride, Seating, Ticket};
pub use consist::{Car, Consist, ConsistError, Place, Row, STANDING, Section};
pub use plan::{Plan, Station, Stop};
pub use refusal::{Reason, Refusal, RememberedRefusal};
pub use units::{BookingNumber, Legs, Name, StopIndex, Time};
