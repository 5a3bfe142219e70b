//! A fingerprint tells a retry from a request id that is used again with other fields.
//!
//! Runs store fingerprints, so a request's value can never change. Each is therefore a hash of
//! fields that are named one by one, and not of a message that may grow. The fields are written in
//! protobuf's encoding, under numbers that are fixed for good. A new field goes last, and adds
//! nothing while it is unset.

use railstock_proto::serving::Fields;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) fn of(fields: impl FnOnce(&mut Fields)) -> u64 {
    // There is room for the usual booking.
    let mut written = Fields::with_capacity(256);
    fields(&mut written);
    xxh3_64(&written.0)
}
