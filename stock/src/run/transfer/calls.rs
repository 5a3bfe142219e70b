//! Which rides a caller would see at other stations or times, or on another train, after a change
//! of plan. It is worked out for each stop, so that each booking takes two look-ups.

use std::time::Duration;

use crate::remap::StopMap;
use crate::{Legs, Stock, Stop};

/// For each old stop, whether it is as it was to those who board there, and to those who alight.
pub(super) struct KeptCalls {
    departures: Vec<bool>,
    arrivals: Vec<bool>,
}

impl KeptCalls {
    pub(super) fn new(old: &Stock, new: &Stock, stops: &StopMap) -> KeptCalls {
        let kept = |seconds: fn(&Stop) -> u32| {
            let time = |stock: &Stock, stop: &Stop| {
                stock.day_start() + Duration::from_secs(seconds(stop).into())
            };
            let is_kept = |(index, was): (usize, &Stop)| {
                let is = stops.position(index).map(|at| &new.plan().stops[at]);
                old.plan().train == new.plan().train
                    && is.is_some_and(|is| {
                        time(new, is) == time(old, was)
                            && is.disruption.delay_seconds == was.disruption.delay_seconds
                            && is.disruption.is_skipped == was.disruption.is_skipped
                            && is.station == was.station
                    })
            };
            old.plan().stops.iter().enumerate().map(is_kept).collect()
        };
        KeptCalls {
            departures: kept(|stop| stop.departure_seconds),
            arrivals: kept(|stop| stop.arrival_seconds),
        }
    }

    /// The ride is on the old route.
    pub(super) fn has(&self, ride: Legs) -> bool {
        self.departures[usize::from(ride.from())] && self.arrivals[usize::from(ride.to())]
    }
}
