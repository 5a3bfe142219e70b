//! A fingerprint tells a retry from a request id that is used again with other fields.
//!
//! Runs store fingerprints, so a request's value can never change. Each is a hash of fields in
//! protobuf's encoding, under numbers that are fixed for good: here, or in the stock's table of
//! records. A new field goes last, and adds nothing while it is unset.

use railstock_proto::serving::Fields;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) fn of(fields: impl FnOnce(&mut Fields)) -> u64 {
    // There is room for the usual booking.
    let mut written = Fields::with_capacity(256);
    fields(&mut written);
    xxh3_64(&written.0)
}
