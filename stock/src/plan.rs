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
    pub disruption: Disruption,
}

impl Stop {
    #[inline]
    pub fn expected_arrival_seconds(&self) -> u32 {
        self.arrival_seconds.saturating_add(self.disruption.delay_seconds)
    }

    #[inline]
    pub fn expected_departure_seconds(&self) -> u32 {
        self.departure_seconds.saturating_add(self.disruption.delay_seconds)
    }
}

/// What operators have laid over the timetable at one stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Disruption {
    pub delay_seconds: u32,
    pub is_skipped: bool,
    /// The train does not run from here to the next stop.
    pub is_leg_cancelled: bool,
}

/// How the railway treats those who wait, and those who give their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    /// Freed places gather for a waiting party until it has enough.
    pub protects_waiters: bool,
    /// Nobody may hold overlapping tickets on two runs.
    pub checks_all_runs: bool,
    /// The most unpaid holds of one passenger, on all runs together. 0 is no limit.
    pub holds_per_passenger: u32,
}

impl Policy {
    /// Whether a sale to a named passenger needs the consent of that passenger's record.
    #[inline]
    pub fn keeps_records(self) -> bool {
        self.checks_all_runs || self.holds_per_passenger > 0
    }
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
    /// Whether some stop has a [`Disruption`].
    pub stops: bool,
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
    pub policy: Policy,
}

impl Plan {
    /// Whether the train no longer makes a ride that is on its route.
    #[inline]
    pub fn cancels(&self, ride: Legs) -> bool {
        let is_disrupted = || {
            let [first, last] = [ride.from(), ride.to()].map(|it| &self.stops[usize::from(it)]);
            first.disruption.is_skipped
                || last.disruption.is_skipped
                || self.stops[ride.range()].iter().any(|it| it.disruption.is_leg_cancelled)
        };
        self.amendments.state.is_cancelled() || (self.amendments.stops && is_disrupted())
    }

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

    /// Copies of the stops where a ride begins and ends.
    pub(crate) fn ends(&self, ride: Legs) -> Box<[Stop; 2]> {
        Box::new([ride.from(), ride.to()].map(|stop| self.stops[usize::from(stop)].clone()))
    }

    /// The legs on which `car` is part of the train.
    pub(crate) fn coupling(&self, car: &Car) -> Option<Legs> {
        let [origin, destination] = [&car.origin, &car.destination].map(Option::as_ref);
        self.legs_between(origin.map(slice::from_ref), destination.map(slice::from_ref))
    }
}
