//! Reading requests: the checks on `fields` that several have, the `order` that a booking request
//! becomes, the `fingerprint` by which a run knows a request again, and what is `wanted` of counts.

pub(crate) mod fields;
pub(crate) mod fingerprint;
pub(crate) mod messages;
pub(crate) mod order;
pub(crate) mod tickets;
pub(crate) mod wanted;
