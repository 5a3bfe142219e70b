//! The public gRPC services, each with its own state.
//!
//! A service's `mod.rs` is its edge: it takes the request out of tonic's types, and turns a
//! `Failure` into a status. `feed` serves WatchBookings for the `inventory` service.

pub(crate) mod cluster;
pub(crate) mod feed;
pub(crate) mod inventory;
pub(crate) mod operations;
pub(crate) mod rpc;
pub(crate) mod timetable;
