//! Puts or removes one train, as if the feed had been changed and imported again.

mod request;

use std::collections::BTreeMap;

use railstock_stock::{Name, Stop};

use self::request::invalid;
pub use self::request::{EditError, TrainDates, WrittenStop};
use super::assemble::{Assembly, Draft};
use super::fleet::{Fleet, Subject};
use super::identity::{Matcher, Previous, RetiredRuns};
use super::report::{Report, Topic};
use super::{ImportOptions, Imported, former_ids};
use crate::directory::Directory;
use crate::text::clip;
use crate::{Calendar, Contents, Listing, LookupError, Part, Timetable, TrainId, Trip};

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
        let report = Report::default();
        let fleet = Fleet::read("the fleet file", self.contents.fleet_file.as_bytes(), &report);
        let mut planner = fleet.planner(&Directory::of_feed(self.stations()), &report);
        let mut plan = |listing: Listing, dates| {
            let subject = Subject {
                listing: &listing,
                numbers: &runs.numbers,
                stops: &stops,
                consist: consist.as_ref(),
            };
            planner.plan(subject, dates).map_err(unfit)
        };

        let mut put = match runs.train {
            Some(train) => Runs::from([(train, runs.dates.clone())]),
            None => self.existing(runs)?,
        };
        let mut added = Assembly::default();
        for (&train, dates) in &put {
            for (listing, dates) in self.listings(train, dates, &runs.numbers, &stops) {
                plan(listing, dates)?.iter().for_each(|it| added.add(train, it, it.dates.clone()));
            }
        }
        let rest = put.values().fold(runs.dates.clone(), |rest, dates| rest.without(dates));
        let new = self.any_listing(put.keys().next().copied(), &runs.numbers, &stops);
        let drafts = if rest.is_empty() { Vec::new() } else { plan(new, rest)? };
        let (successors, options) = (self.own_successors(), ImportOptions::default());
        let previous = Previous { timetable: self, successors: &successors, options: &options };
        let mut matcher = Matcher::new(&drafts, &self.directory, previous);
        for (draft, assigned) in drafts.iter().zip(matcher.assign_the_rest().map_err(unfit)?) {
            for (train, dates) in assigned {
                put.entry(train).or_default().add(&dates);
                added.add(train, draft, dates);
            }
        }
        planner.warn_of_flaws(&report);
        self.succeeded_by(added, &put, RetiredRuns::default(), matcher.next, report)
    }

    /// This timetable without `runs`, whose ids are kept in case they come back.
    pub fn without_train(&self, runs: &TrainDates) -> Result<Imported, EditError> {
        self.check_known(runs)?;
        let (removed, mut retired) = (self.existing(runs)?, RetiredRuns::default());
        for (&train, dates) in &removed {
            for trip in self.trips_of(train) {
                let dates = dates.intersection(self.contents.dates_of(trip));
                retired.add(train, self.contents.plan_of(trip).into(), &dates);
            }
        }
        let report = Report::default();
        if removed.is_empty() {
            report.warn(Topic::Other, &runs.numbers, "it does not run on any of those dates");
        }
        self.succeeded_by(Assembly::default(), &removed, retired, self.contents.next_train, report)
    }

    /// A train that has been removed is still known, so that a removal can be sent again.
    fn check_known(&self, runs: &TrainDates) -> Result<(), LookupError> {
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
        if all
            .any(|(train, name)| runs.naming(train, name).and(runs.shares_a_number(name)).is_some())
        {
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
        // A merged run follows the run that sells its train.
        let selling = self.contents.trips.iter().filter(|trip| !trip.listing.is_merged());
        let naming = |trip: &Trip| {
            let names = trip.listing.names().chain([&self.contents.plan_of(trip).train]);
            names.filter_map(|name| runs.naming(trip.train, name)).max()
        };
        // Every date counts, and so do removed trains, or a repeat could mean another train.
        let retired = self.contents.retired.iter().map(|it| runs.naming(it.train, &it.numbers));
        let best = selling.clone().map(naming).chain(retired).max().flatten();
        for trip in selling.filter(|trip| best.is_some() && naming(trip) == best) {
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

    /// A run keeps its `trip_id` and its route. A new one takes any that its train has.
    fn listings(
        &self,
        train: TrainId,
        dates: &Calendar,
        numbers: &Name,
        stops: &[Stop],
    ) -> Vec<(Listing, Calendar)> {
        let (mut parts, mut rest) = (Vec::new(), dates.clone());
        for trip in self.trips_of(train) {
            parts.push((
                self.relisted(trip, numbers, stops),
                dates.intersection(self.contents.dates_of(trip)),
            ));
            rest = rest.without(self.contents.dates_of(trip));
        }
        parts.push((self.any_listing(Some(train), numbers, stops), rest));
        parts.retain(|(_, dates)| !dates.is_empty());
        parts
    }

    fn any_listing(&self, train: Option<TrainId>, numbers: &Name, stops: &[Stop]) -> Listing {
        match train.and_then(|train| self.trips_of(train).next()) {
            Some(trip) => self.relisted(trip, numbers, stops),
            None => Listing::single(numbers.clone(), numbers, stops.len()),
        }
    }

    /// The listing of a run whose stops and numbers a caller has given.
    fn relisted(&self, trip: &Trip, numbers: &Name, stops: &[Stop]) -> Listing {
        let (was, plan) = (&trip.listing, self.contents.plan_of(trip));
        let mut listing = Listing::single(was.id.clone(), numbers, stops.len());
        let (Some(first), part) = (was.parts.first(), &mut listing.parts[0]) else {
            return listing;
        };
        if plan.train != *numbers {
            (part.is_line, part.route) = (first.is_line, first.route.clone());
        } else if plan.stops.iter().map(|it| &it.station).eq(stops.iter().map(|it| &it.station)) {
            return was.clone();
        } else {
            let legs = part.legs.clone();
            listing.parts =
                was.parts.iter().map(|it| Part { legs: legs.clone(), ..it.clone() }).collect();
        }
        listing
    }

    /// An edit changes no station.
    fn own_successors(&self) -> Vec<Option<u32>> {
        (0..self.stations().len() as u32).map(Some).collect()
    }

    /// Adds every run, current or retired, apart from `left_out`. An edit that changes no run
    /// gives this timetable again, so that it is safe to repeat.
    fn succeeded_by(
        &self,
        mut assembly: Assembly,
        left_out: &Runs,
        mut retired: RetiredRuns,
        next_train: TrainId,
        report: Report,
    ) -> Result<Imported, EditError> {
        let own = &self.contents;
        let kept = |train, calendar: u32| {
            let dates = &own.calendars[calendar as usize];
            left_out.get(&train).map_or_else(|| dates.clone(), |out| dates.without(out))
        };
        let (successors, mut following) = (self.own_successors(), Vec::new());
        for trip in &own.trips {
            let mut dates = kept(trip.train, trip.calendar);
            for into in &trip.listing.merged_into {
                let Some(edited) = left_out.get(&into.train) else { continue };
                let edited = dates.intersection(&edited.shifted(-i64::from(into.days)));
                dates = dates.without(&edited);
                following.push((trip, edited));
            }
            let (listing, plan) = (trip.listing.clone(), own.plans[trip.plan.0 as usize].clone());
            assembly.add(trip.train, &Draft { listing, plan, dates: Calendar::default() }, dates);
        }
        for old in &own.retired {
            retired.add(old.train, old.into(), &kept(old.train, old.calendar));
        }
        let options = ImportOptions { booked: former_ids::keepers(self), ..Default::default() };
        let previous = Previous { timetable: self, successors: &successors, options: &options };
        for (trip, dates) in following {
            let (old, into) = (previous.current(trip), &trip.listing.merged_into);
            for date in dates.dates() {
                if !assembly.merge(&old, date, into.iter().copied(), &self.directory) {
                    retired.add(trip.train, old.outline.clone(), &Calendar::of_dates(&[date]));
                }
            }
        }
        former_ids::keep(&mut assembly, &own.stations, previous);

        let contents = Contents {
            zone: own.zone.clone(),
            presale_days: own.presale_days,
            stations: own.stations.clone(),
            transfer_rules: own.transfer_rules.clone(),
            rolling_stock: own.rolling_stock.clone(),
            fleet_file: own.fleet_file.clone(),
            next_train,
            ..assembly.finish(retired).map_err(unfit)?
        };
        let mut timetable = Timetable::new(contents).map_err(unfit)?;
        if timetable.changes_since(self).is_empty() {
            timetable = Timetable::new(own.clone()).map_err(unfit)?;
        }
        Ok(Imported { timetable, warnings: report.finish().map_err(unfit)? })
    }
}
