//! The cluster that the harness's clients call, which may be real or simulated.

use std::path::Path;

use railstock_proto::v1::Booking;

use crate::support::{Api, Inspector, Testbed};

/// Whether two sightings of a booking show the same.
pub(crate) type Likeness = fn(&Booking, &Booking) -> bool;

pub(crate) trait Target {
    /// A client of each router.
    fn apis(&self) -> Vec<Api>;

    /// Where the evidence of a breach goes.
    fn folder(&self) -> &Path;

    /// Waits until the cluster has settled, and returns a way to look inside it.
    async fn inspector(&self) -> Inspector;

    fn likeness(&self) -> Likeness {
        Booking::eq
    }
}

impl Target for Testbed {
    fn apis(&self) -> Vec<Api> {
        self.apis()
    }

    fn folder(&self) -> &Path {
        self.folder()
    }

    async fn inspector(&self) -> Inspector {
        self.inspector().await
    }

    fn likeness(&self) -> Likeness {
        if self.began_with_another_release() { is_alike_across_releases } else { Booking::eq }
    }
}

/// A router of the first release leaves out a replacement's journey.
fn is_alike_across_releases(one: &Booking, other: &Booking) -> bool {
    let is_as_released = |shown: &Booking, whole: &Booking| {
        !whole.replaces.is_empty()
            && *shown == Booking { journey_id: String::new(), ..whole.clone() }
    };
    one == other || is_as_released(one, other) || is_as_released(other, one)
}
