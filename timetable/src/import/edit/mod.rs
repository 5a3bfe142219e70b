//! Puts or removes one train, as if the feed had been changed and imported again.

mod lookup;
mod marking;
mod request;

use std::collections::BTreeMap;

use railstock_stock::{Name, Stop, Time};

use self::request::invalid;
pub(super) use self::request::shares_a_number;
pub use self::request::{EditError, EditOptions, TrainDates, WrittenStop};
use super::assemble::{Assembly, Draft};
use super::fleet::{Fleet, Planner, Subject};
use super::identity::{Matcher, Previous, RetiredRuns};
use super::marks::Marks;
use super::report::{Report, Topic};
use super::{ImportOptions, Imported, former_ids};
use crate::directory::Directory;
use crate::{Calendar, Contents, EditKind, Listing, Part, Timetable, TrainId, Trip};

/// Service dates, by train.
type Runs = BTreeMap<TrainId, Calendar>;

/// What an edit makes, before the rest of the timetable is added to it.
struct Edit<'a> {
    timetable: &'a Timetable,
    /// The runs that it puts or removes.
    changed: Runs,
    assembly: Assembly,
    retired: RetiredRuns,
    next_train: TrainId,
    marks: Marks,
    report: Report,
}

impl Edit<'_> {
    fn of(timetable: &Timetable, now: Time) -> Edit<'_> {
        let (changed, assembly, retired, report) = Default::default();
        let (next_train, marks) = (timetable.contents.next_train, Marks::in_force(timetable, now));
        Edit { timetable, changed, assembly, retired, next_train, marks, report }
    }
}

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
        options: EditOptions,
    ) -> Result<Imported, EditError> {
        let kind = EditKind::Put { consist: consist.map(|name| name.trim().into()) };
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
        let plan = |planner: &mut Planner, listing: Listing, dates| {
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
        let mut add = |planner: &mut Planner, train, draft: &Draft, dates| {
            let parts = planner.keeping_seats(draft, dates, self, train).map_err(unfit)?;
            parts.iter().for_each(|it| added.add(train, it, it.dates.clone()));
            Ok::<_, EditError>(())
        };
        for (&train, dates) in &put {
            for (listing, dates) in self.listings(train, dates, &runs.numbers, &stops) {
                for draft in plan(&mut planner, listing, dates)? {
                    add(&mut planner, train, &draft, draft.dates.clone())?;
                }
            }
        }
        let rest = put.values().fold(runs.dates.clone(), |rest, dates| rest.without(dates));
        let new = self.any_listing(put.keys().next().copied(), &runs.numbers, &stops);
        let drafts = if rest.is_empty() { Vec::new() } else { plan(&mut planner, new, rest)? };
        let (successors, (surveyed, no_marks)) = (self.own_successors(), Default::default());
        let previous = Previous { timetable: self, successors: &successors, options: &surveyed };
        let mut matcher = Matcher::new(&drafts, &self.directory, previous, &no_marks);
        for (draft, assigned) in drafts.iter().zip(matcher.assign_the_rest().map_err(unfit)?) {
            for (train, dates) in assigned {
                put.entry(train).or_default().add(&dates);
                add(&mut planner, train, draft, dates)?;
            }
        }
        planner.report_flaws(&report);
        let (next_train, edit) = (matcher.next, Edit::of(self, options.now));
        let mut edit = Edit { changed: put, assembly: added, next_train, report, ..edit };
        edit.mark(runs, kind, options);
        self.succeeded_by(edit)
    }

    /// This timetable without `runs`, whose ids are kept in case they come back.
    pub fn without_train(
        &self,
        runs: &TrainDates,
        options: EditOptions,
    ) -> Result<Imported, EditError> {
        self.check_known(runs)?;
        let mut edit = Edit { changed: self.existing(runs)?, ..Edit::of(self, options.now) };
        for (&train, dates) in &edit.changed {
            for trip in self.trips_of(train) {
                let dates = dates.intersection(self.contents.dates_of(trip));
                edit.retired.add(train, self.contents.plan_of(trip).into(), &dates);
            }
        }
        if edit.changed.is_empty() {
            edit.report.warn(Topic::Other, &runs.numbers, "it does not run on any of those dates");
        }
        edit.mark(runs, EditKind::Removal, options);
        if options.keep {
            // A later feed may have it on more of the dates, under any id that it has had.
            let all = self.named(runs).into_iter().map(|train| {
                let own = self.trips_of(train).map(|trip| self.contents.dates_of(trip));
                let idle = own.fold(runs.dates.clone(), |idle, dates| idle.without(dates));
                (train, edit.changed.get(&train).into_iter().fold(idle, |all, it| all.union(it)))
            });
            edit.keep(runs, &all.collect(), EditKind::Removal, options.now);
        }
        self.succeeded_by(edit)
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

    /// For a new timetable that has the same stations.
    pub(super) fn own_successors(&self) -> Vec<Option<u32>> {
        (0..self.stations().len() as u32).map(Some).collect()
    }

    /// Adds every run, current or retired, that the edit does not change. One that changes no run
    /// and no mark gives this timetable again, so that it is safe to repeat.
    fn succeeded_by(&self, edit: Edit) -> Result<Imported, EditError> {
        let Edit { changed, mut assembly, mut retired, next_train, marks, report, .. } = edit;
        let own = &self.contents;
        let unchanged = |train, calendar: u32| {
            let dates = &own.calendars[calendar as usize];
            changed.get(&train).map_or_else(|| dates.clone(), |out| dates.without(out))
        };
        let (successors, mut following) = (self.own_successors(), Vec::new());
        for trip in &own.trips {
            let mut dates = unchanged(trip.train, trip.calendar);
            for into in &trip.listing.merged_into {
                let Some(edited) = changed.get(&into.train) else { continue };
                let edited = dates.intersection(&edited.shifted(-i64::from(into.days)));
                dates = dates.without(&edited);
                following.push((trip, edited));
            }
            assembly.add(trip.train, &Draft::of(trip, own), dates);
        }
        for trip in &own.set_aside {
            assembly.set_aside(trip.train, &Draft::of(trip, own), own.dates_of(trip).clone());
        }
        // A run that gets its first mark is set aside as it was.
        let were_marked = Marks::in_force(self, Time::default());
        for &train in changed.keys() {
            let new = marks.dates(train).without(&were_marked.dates(train));
            let new = assembly.aside_of(train).iter().fold(new, |new, it| new.without(&it.dates));
            for trip in self.trips_of(train) {
                let dates = new.intersection(own.dates_of(trip));
                assembly.set_aside(train, &Draft::of(trip, own), dates);
            }
            // One that had been removed has only the edit to show that the feed may have it.
            for old in own.retired.iter().filter(|old| old.train == train) {
                let revived = new.intersection(&own.calendars[old.calendar as usize]);
                for put in assembly.runs_of(train).to_vec() {
                    let aside = assembly.aside_of(train).iter();
                    let dates = aside.fold(revived.clone(), |rest, it| rest.without(&it.dates));
                    assembly.set_aside(train, &put, dates.intersection(&put.dates));
                }
            }
        }
        for old in &own.retired {
            retired.add(old.train, old.into(), &unchanged(old.train, old.calendar));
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
            kept: marks.finish().map_err(unfit)?,
            ..assembly.finish(retired).map_err(unfit)?
        };
        let mut timetable = Timetable::new(contents).map_err(unfit)?;
        if timetable.contents.kept == own.kept && timetable.changes_since(self).is_empty() {
            timetable = Timetable::new(own.clone()).map_err(unfit)?;
        }
        Ok(Imported { timetable, warnings: report.finish().map_err(unfit)? })
    }
}
