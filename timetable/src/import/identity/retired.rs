//! The runs that a timetable no longer has, in case they come back.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use railstock_stock::{Name, Plan};

use crate::{Calendar, Retired, TrainId, limits};

/// As much of a departure as is remembered.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::import) struct Outline {
    pub(super) numbers: Name,
    departure_seconds: u32,
    origin: Name,
    destination: Name,
}

impl From<&Plan> for Outline {
    fn from(Plan { train, stops, .. }: &Plan) -> Outline {
        Outline {
            numbers: train.clone(),
            departure_seconds: stops[0].departure_seconds,
            origin: stops[0].station.id.clone(),
            destination: stops[stops.len() - 1].station.id.clone(),
        }
    }
}

impl From<&Retired> for Outline {
    fn from(retired: &Retired) -> Outline {
        let Retired { numbers, departure_seconds, origin, destination, .. } = retired.clone();
        Outline { numbers, departure_seconds, origin, destination }
    }
}

#[derive(Default)]
pub(in crate::import) struct RetiredRuns(BTreeMap<(TrainId, Outline), Calendar>);

impl RetiredRuns {
    pub(in crate::import) fn add(&mut self, train: TrainId, outline: Outline, dates: &Calendar) {
        if !dates.is_empty() {
            self.0.entry((train, outline)).or_default().add(dates);
        }
    }

    /// As many as are remembered, those that ran last first. `share` gives a calendar's position.
    pub(in crate::import) fn latest(self, mut share: impl FnMut(Calendar) -> u32) -> Vec<Retired> {
        let mut all = Vec::from_iter(self.0);
        all.sort_by_cached_key(|(_, dates)| Reverse(dates.last()));
        all.truncate(limits::RETIRED);
        let retired = all.into_iter().map(|((train, outline), dates)| {
            let Outline { numbers, departure_seconds, origin, destination } = outline;
            Retired {
                train,
                numbers,
                departure_seconds,
                origin,
                destination,
                calendar: share(dates),
            }
        });
        retired.collect()
    }
}
