//! Puts or removes one train, as if the feed had been changed and imported again.

mod request;

use std::collections::BTreeMap;

use railstock_stock::{Name, Stop};

use self::request::invalid;
pub use self::request::{EditError, TrainDates, WrittenStop};
use super::Imported;
use super::assemble::Assembly;
use super::fleet::{Fleet, Route};
use super::identity::{self, Likeness, New, RetiredRuns};
use super::report::Warnings;
use crate::text::clip;
use crate::{Calendar, Contents, LookupError, Timetable, TrainId};

/// Service dates, by train.
type Runs = BTreeMap<TrainId, Calendar>;

fn unfit(cause: impl ToString) -> EditError {
    EditError::Unfit(cause.to_string())
}

impl Timetable {
    /// This timetable with `runs` calling at `stops`. Those that exist, or once did, keep their
    /// ids. Without a `consist`, the fleet file's `[[assign]]` entries give one.
    pub fn with_train(
        &self,
        runs: &TrainDates,
        stops: &[WrittenStop],
        consist: Option<&str>,
    ) -> Result<Imported, EditError> {
        let stops = request::stops(self, stops)?;
        let consist = consist.map(|name| self.consist(name)).transpose();
        let consist =
            consist.map_err(|cause| invalid("consist", format!("is unknown: {cause}")))?;
        if runs.train.is_some() {
            self.check_known(runs)?;
        }
        let (put, next_train) = self.identify(runs, &stops)?;

        let fleet = Fleet::read("the fleet file", self.contents.fleet_file.as_bytes());
        let fleet = fleet.map_err(unfit)?;
        let mut planner = fleet.planner(&self.directory).map_err(unfit)?;
        let (mut assembly, retired) = self.all_but(&put)?;
        for (&train, dates) in &put {
            for (trip_id, dates) in self.trip_ids(train, dates, &runs.numbers) {
                let (numbers, consist) = (&runs.numbers, consist.as_ref());
                let route = Route { trip_id, numbers, stops: &stops, consist };
                let add = |plan, dates: &Calendar| assembly.add(train, trip_id, plan, dates);
                planner.plan(route, dates, add).map_err(unfit)?;
            }
        }
        let mut warnings = Warnings::default();
        planner.warn_of_missing(&mut warnings);
        self.succeeded_by(Contents { next_train, ..assembly.finish(retired) }, warnings)
    }

    /// This timetable without `runs`, whose ids are kept in case they come back.
    pub fn without_train(&self, runs: &TrainDates) -> Result<Imported, EditError> {
        self.check_known(runs)?;
        let removed = self.existing(runs)?;
        let (assembly, mut retired) = self.all_but(&removed)?;
        for (&train, dates) in &removed {
            for trip in self.trips_of(train) {
                let plan = self.contents.plan_of(trip);
                let dates = dates.intersection(self.contents.dates_of(trip));
                retired.add(train, Likeness::new(&plan.train, &plan.stops), &dates);
            }
        }
        let mut warnings = Warnings::default();
        if removed.is_empty() {
            warnings.add(&runs.numbers, "it does not run on any of those dates");
        }
        let next_train = self.contents.next_train;
        self.succeeded_by(Contents { next_train, ..assembly.finish(retired) }, warnings)
    }

    /// A train that has been removed is still known, so that a removal can be sent again.
    fn check_known(&self, runs: &TrainDates) -> Result<(), LookupError> {
        let Contents { trips, retired, .. } = &self.contents;
        let current = trips.iter().map(|trip| (trip.train, &self.contents.plan_of(trip).train));
        let mut all = current.chain(retired.iter().map(|it| (it.train, &it.numbers)));
        if all.any(|(train, numbers)| runs.names(train, numbers) && runs.shares_a_number(numbers)) {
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

    /// Those of `runs` that this timetable has.
    fn existing(&self, runs: &TrainDates) -> Result<Runs, LookupError> {
        let (mut existing, mut seen) = (Runs::new(), Calendar::default());
        for trip in &self.contents.trips {
            let dates = runs.dates.intersection(self.contents.dates_of(trip));
            if dates.is_empty() || !runs.names(trip.train, &self.contents.plan_of(trip).train) {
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

    /// Gives each date its train. Also returns the lowest id that is then unused.
    fn identify(&self, runs: &TrainDates, stops: &[Stop]) -> Result<(Runs, TrainId), EditError> {
        if let Some(train) = runs.train {
            return Ok((Runs::from([(train, runs.dates.clone())]), self.contents.next_train));
        }
        let mut put = self.existing(runs)?;
        let rest = put.values().fold(runs.dates.clone(), |rest, dates| rest.without(dates));
        let new = New::departure(&runs.numbers, &runs.numbers, stops, rest);
        let trains = identity::assign(vec![new], &self.contents).map_err(unfit)?;
        for (&train, dates) in trains.assigned.iter().flatten() {
            put.entry(train).or_default().add(dates);
        }
        Ok((put, trains.next))
    }

    /// A run keeps its `trip_id`. A new one takes any that its train has, or else its numbers.
    fn trip_ids<'a>(
        &'a self,
        train: TrainId,
        dates: &Calendar,
        numbers: &'a Name,
    ) -> impl Iterator<Item = (&'a Name, Calendar)> + use<'a> {
        let (mut parts, mut rest) = (Vec::new(), dates.clone());
        for trip in self.trips_of(train) {
            parts.push((&trip.id, dates.intersection(self.contents.dates_of(trip))));
            rest = rest.without(self.contents.dates_of(trip));
        }
        parts.push((parts.first().map_or(numbers, |(id, _)| id), rest));
        parts.into_iter().filter(|(_, dates)| !dates.is_empty())
    }

    /// Every run, current or retired, apart from `left_out`.
    fn all_but(&self, left_out: &Runs) -> Result<(Assembly, RetiredRuns), EditError> {
        let kept = |train, calendar: u32| {
            let dates = &self.contents.calendars[calendar as usize];
            left_out.get(&train).map_or_else(|| dates.clone(), |out| dates.without(out))
        };
        let (mut assembly, mut retired) = (Assembly::default(), RetiredRuns::default());
        for trip in &self.contents.trips {
            let dates = kept(trip.train, trip.calendar);
            if !dates.is_empty() {
                let plan = self.plans()[trip.plan.0 as usize].clone();
                assembly.add(trip.train, &trip.id, plan, &dates).map_err(unfit)?;
            }
        }
        for old in &self.contents.retired {
            retired.add(old.train, old.into(), &kept(old.train, old.calendar));
        }
        Ok((assembly, retired))
    }

    /// An edit that changes no run gives this timetable again, so that it is safe to repeat.
    fn succeeded_by(&self, trains: Contents, warnings: Warnings) -> Result<Imported, EditError> {
        let own = &self.contents;
        let contents = Contents {
            zone: own.zone.clone(),
            presale_days: own.presale_days,
            stations: own.stations.clone(),
            rolling_stock: own.rolling_stock.clone(),
            fleet_file: own.fleet_file.clone(),
            ..trains
        };
        let mut timetable = Timetable::new(contents).map_err(unfit)?;
        if timetable.changes_since(self).is_empty() {
            timetable = Timetable::new(own.clone()).map_err(unfit)?;
        }
        Ok(Imported { timetable, warnings: warnings.finish() })
    }
}
