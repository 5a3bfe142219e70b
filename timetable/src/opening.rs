//! When the sale of a ride opens.

use railstock_stock::{Name, Time};

use crate::calendar::{DAY_SECONDS, Day};
use crate::zone::{self, Zone};
use crate::{Contents, Trip};

/// A reading of the boarding station's clock, in seconds from the midnight that begins the ride's
/// date there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opening(pub i32);

/// One for each stop of a trip. It is empty if they all open as `[sale]` says.
pub type Openings = Box<[Opening]>;

impl Opening {
    pub(crate) fn new(days_before: u16, time_of_day_seconds: u32) -> Opening {
        Opening((i64::from(time_of_day_seconds) - i64::from(days_before) * DAY_SECONDS) as i32)
    }

    /// For a ride that leaves at the instant `departure` from a station in `zone`.
    pub(crate) fn time(self, departure: i64, zone: &Zone) -> Time {
        let day = Day::containing(zone.clock_at(departure));
        zone::time(zone.first_reaching(day.seconds() + i64::from(self.0)))
    }
}

impl Contents {
    pub(crate) fn usual_opening(&self) -> Opening {
        Opening::new(self.presale_days, 0)
    }

    /// For the rides that start at that position in the trip's stops.
    pub(crate) fn opening(&self, trip: &Trip, stop: usize) -> Opening {
        trip.openings.get(stop).copied().unwrap_or_else(|| self.usual_opening())
    }

    /// The same by a station's id, which means the same on another plan of the run.
    pub(crate) fn opening_at(&self, trip: &Trip, station: &Name) -> Option<Opening> {
        let stop = self.plan_of(trip).stops.iter().position(|it| it.station.id == *station)?;
        Some(self.opening(trip, stop))
    }
}
