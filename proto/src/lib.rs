//! Railstock's gRPC messages, clients and servers, generated from the `.proto` files.

// Generated code is not ours to restyle.
#![allow(clippy::large_enum_variant, clippy::doc_lazy_continuation)]

/// The public API, which is the package `railstock.v1` on the wire.
///
/// Its types grow with each release. So end a struct literal with `..Default::default()`, end a
/// struct pattern with `..`, and give a `match` on an enum a wildcard arm.
pub mod api {
    tonic::include_proto!("railstock.v1");
}

/// The public API as the first release had it. It never changes, so programs that were written
/// against it keep compiling, and they can call every later release. New programs use [`api`].
pub mod v1 {
    tonic::include_proto!("released/railstock.v1");
}

/// What nodes and routers say to each other, and what nodes store. It has no stable Rust API.
#[doc(hidden)]
pub mod internal {
    use railstock_wire::{Fixed, Zigzag, record};

    tonic::include_proto!("railstock.internal.v1");

    // Every read, write and event has one, and prost is slow to write numbers.
    record! {
        RunRef { 1 train, 2 date as Zigzag, 3 plan_hash as Fixed, 4 day_start, 5 timetable_version }
    }
}

/// The InventoryService as routers serve it: the same on the wire, with its frequent and its long
/// messages left encoded.
#[doc(hidden)]
pub mod serving {
    pub use railstock_wire::{Encoded, Fields};

    /// The most that one request of an Exchange may take.
    pub const EXCHANGED_BYTES: usize = 64 << 10;

    tonic::include_proto!("serving/railstock.v1");
}

/// The public API's file descriptor set, with comments, for reflection and JSON.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
