//! Reading requests: the checks on `fields` that several have, the `order` that a booking request
//! becomes, and the `fingerprint` by which a run knows a request again.

pub(crate) mod fields;
pub(crate) mod fingerprint;
pub(crate) mod messages;
pub(crate) mod order;
