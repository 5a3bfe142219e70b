//! Finds the trains and runs that an edit means.

use std::collections::BTreeSet;

use super::request::{Naming, shares_a_number};
use super::{Runs, TrainDates};
use crate::text::clip;
use crate::{Calendar, Contents, LookupError, Timetable, TrainId, Trip};

impl Timetable {
    /// A train that has been removed is still known, so that a removal can be sent again.
    pub(super) fn check_known(&self, runs: &TrainDates) -> Result<(), LookupError> {
        let Contents { trips, retired, .. } = &self.contents;
        let mut own = runs.train.into_iter().flat_map(|train| self.trips_of(train));
        if own.any(|it| it.listing.is_merged() && runs.dates.overlaps(self.contents.dates_of(it))) {
            let cause = "that train_id is of a run that is merged into another, and follows it; give the number alone";
            return Err(LookupError::UnknownTrain(cause.into()));
        }
        let current = trips.iter().flat_map(|trip| {
            let names = trip.listing.names().chain([&self.contents.plan_of(trip).train]);
            names.map(|name| (trip.train, name))
        });
        let mut all = current.chain(retired.iter().map(|it| (it.train, &it.numbers)));
        if all.any(|(train, name)| {
            runs.naming(train, name).and(shares_a_number(&runs.numbers, name)).is_some()
        }) {
            return Ok(());
        }
        Err(match runs.train {
            None => self.unknown_train(&runs.numbers),
            Some(_) => LookupError::UnknownTrain(format!(
                "no train called {:?} has that train_id",
                clip(&runs.numbers)
            )),
        })
    }

    /// The trips that `runs` names best, and the retired trains that it names as well. Every date
    /// counts, and so do removed trains, or a repeat could mean another train.
    fn best_named(&self, runs: &TrainDates) -> (Vec<&Trip>, Vec<TrainId>) {
        // A merged run follows the run that sells its train.
        let selling = self.contents.trips.iter().filter(|trip| !trip.listing.is_merged());
        let trips = Vec::from_iter(selling.filter_map(|trip| {
            let names = trip.listing.names().chain([&self.contents.plan_of(trip).train]);
            Some((names.filter_map(|name| runs.naming(trip.train, name)).max()?, trip))
        }));
        let retired = self.contents.retired.iter();
        let retired = Vec::from_iter(
            retired.filter_map(|it| Some((runs.naming(it.train, &it.numbers)?, it.train))),
        );
        let best = trips.iter().map(|it| it.0).chain(retired.iter().map(|it| it.0)).max();
        (with_naming(trips, best), with_naming(retired, best))
    }

    pub(super) fn named(&self, runs: &TrainDates) -> BTreeSet<TrainId> {
        let (trips, retired) = self.best_named(runs);
        trips.into_iter().map(|trip| trip.train).chain(retired).collect()
    }

    /// Those of `runs` that this timetable has.
    pub(super) fn existing(&self, runs: &TrainDates) -> Result<Runs, LookupError> {
        let (mut existing, mut seen) = (Runs::new(), Calendar::default());
        for trip in self.best_named(runs).0 {
            let dates = runs.dates.intersection(self.contents.dates_of(trip));
            if dates.is_empty() {
                continue;
            }
            if let Some(day) = dates.intersection(&seen).first() {
                return Err(LookupError::AmbiguousRide(format!(
                    "{:?} leaves several times on {}; give the train_id of one, from GetTrain",
                    clip(&runs.numbers),
                    day.date()
                )));
            }
            seen.add(&dates);
            existing.entry(trip.train).or_default().add(&dates);
        }
        Ok(existing)
    }
}

fn with_naming<T>(all: Vec<(Naming, T)>, wanted: Option<Naming>) -> Vec<T> {
    all.into_iter().filter(|(naming, _)| Some(*naming) == wanted).map(|(_, it)| it).collect()
}
