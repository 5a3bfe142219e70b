//! What a run is before anything is sold: where it stops and what it is made of.

use std::slice;
use std::sync::Arc;

use crate::{Car, Consist, Legs, Name, Rule};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Station {
    pub id: Name,
    pub name: Name,
    /// An IANA time zone. The stock only carries it.
    pub zone: Name,
}

/// Times count from the run's day start, so that one plan serves every date.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stop {
    pub station: Arc<Station>,
    pub arrival_seconds: u32,
    pub departure_seconds: u32,
    pub boarding: bool,
    pub alighting: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RunState {
    #[default]
    Running,
    /// No new sales; bookings stand.
    Suspended,
    Cancelled,
    /// Cancelled by a timetable that no longer has the run. One that has it again lifts this.
    Withdrawn,
}

impl RunState {
    pub(crate) fn is_cancelled(self) -> bool {
        matches!(self, RunState::Cancelled | RunState::Withdrawn)
    }
}

/// What operators have changed, which a new timetable leaves as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amendments {
    pub state: RunState,
    /// Whether they have changed the consist.
    pub cars: bool,
    /// The names of the rules that they have put or deleted.
    pub rules: Vec<Name>,
}

/// Shared by every run that has the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The printed numbers, "D3136/D3137".
    pub train: Name,
    /// 2 to [`crate::limits::STOPS`].
    pub stops: Vec<Stop>,
    pub consist: Arc<Consist>,
    /// A ride's sale closes this long before it departs.
    pub close_before_seconds: u32,
    /// At most [`crate::limits::RULES`]. A station, car, seat or class that the run lacks matches
    /// nothing.
    pub rules: Vec<Rule>,
    pub amendments: Amendments,
}

impl Plan {
    /// The legs from the first call at one of `origin` to the next call at one of `destination`.
    /// Both are station ids, and `None` is that end of the route.
    pub(crate) fn legs_between(
        &self,
        origin: Option<&[Name]>,
        destination: Option<&[Name]>,
    ) -> Option<Legs> {
        let call = |stations: &[Name], from: usize| {
            (from..self.stops.len()).find(|&at| stations.contains(&self.stops[at].station.id))
        };
        let from = origin.map_or(Some(0), |stations| call(stations, 0))?;
        let last = self.stops.len().checked_sub(1);
        Legs::between(from, destination.map_or(last, |stations| call(stations, from + 1))?)
    }

    /// The legs on which `car` is part of the train.
    pub(crate) fn coupling(&self, car: &Car) -> Option<Legs> {
        let [origin, destination] = [&car.origin, &car.destination].map(Option::as_ref);
        self.legs_between(origin.map(slice::from_ref), destination.map(slice::from_ref))
    }
}
