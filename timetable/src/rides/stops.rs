//! Chooses the two stops of a ride on one plan, which may call at a station more than once.

use railstock_stock::{Legs, Stop};

use crate::directory::StationIndex;

/// A stop, with its station as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) station: StationIndex,
    pub(crate) departure_seconds: u32,
    pub(crate) arrival_seconds: u32,
    pub(crate) boarding: bool,
    pub(crate) alighting: bool,
}

impl Call {
    pub(crate) fn new(stop: &Stop, station: StationIndex) -> Call {
        let &Stop { arrival_seconds, departure_seconds, boarding, alighting, .. } = stop;
        Call { station, departure_seconds, arrival_seconds, boarding, alighting }
    }

    /// Times stop at the start of the service day.
    pub(crate) fn later(self, seconds: i64) -> Call {
        let [arrival_seconds, departure_seconds] = [self.arrival_seconds, self.departure_seconds]
            .map(|time| (i64::from(time) + seconds).clamp(0, u32::MAX.into()) as u32);
        Call { arrival_seconds, departure_seconds, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub(super) origin: StationIndex,
    pub(super) destination: StationIndex,
}

/// One way to ride between a pair of stations.
#[derive(Clone, Copy, Debug)]
pub(super) struct Way {
    pub(super) legs: Legs,
    pub(super) departure_seconds: u32,
    pub(super) arrival_seconds: u32,
}

impl Way {
    /// Puts the shortest first, and the earlier of two that are as short.
    pub(super) fn length(&self) -> impl Ord + use<> {
        let duration = self.arrival_seconds.saturating_sub(self.departure_seconds);
        (self.legs.range().len(), duration, self.legs.from())
    }
}

/// Why a plan has no way between a pair. Each comes nearer to one than the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    MissesOrigin,
    MissesDestination,
    OtherDirection,
    NoBoarding,
    NoAlighting,
}

impl Pair {
    /// From each chance to board, to the next chance to alight.
    pub(super) fn ways(self, calls: &[Call]) -> impl Iterator<Item = Way> + Clone {
        let boardings = calls.iter().enumerate();
        boardings.filter(move |(_, call)| call.station == self.origin && call.boarding).filter_map(
            move |(from, start)| {
                let mut onward = calls.iter().enumerate().skip(from + 1);
                let (to, end) =
                    onward.find(|(_, call)| call.station == self.destination && call.alighting)?;
                Some(Way {
                    legs: Legs::between(from, to)?,
                    departure_seconds: start.departure_seconds,
                    arrival_seconds: end.arrival_seconds,
                })
            },
        )
    }

    /// For calls that have no [`Pair::ways`].
    pub(super) fn obstacle(self, calls: &[Call]) -> Obstacle {
        let first = calls.iter().position(|call| call.station == self.origin);
        let last = calls.iter().rposition(|call| call.station == self.destination);
        let boards = |call: &Call| call.station == self.origin && call.boarding;
        match (first, last) {
            (None, _) => Obstacle::MissesOrigin,
            (_, None) => Obstacle::MissesDestination,
            (Some(first), Some(last)) if first >= last => Obstacle::OtherDirection,
            (_, Some(last)) if calls[..last].iter().any(boards) => Obstacle::NoAlighting,
            _ => Obstacle::NoBoarding,
        }
    }
}
