//! Whom a call is for. A seller has bookings, request ids and counts of its own.

use railstock_stock::Name;

/// The default is a caller that is no seller, and sees every booking.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seller {
    pub(crate) name: Name,
    /// The most places that it may hold unpaid on one run.
    pub(crate) max_unpaid: Option<u32>,
}
