//! The previous timetable's runs, in the terms of the new one's stations.

use jiff::civil::Date;
use railstock_stock::{Plan, Stop};

use super::evidence::{Likeness, SharedName};
use super::retired::Outline;
use crate::directory::StationIndex;
use crate::import::ImportOptions;
use crate::import::edit::shares_a_number;
use crate::import::report::Line;
use crate::import::trains::{Departure, Origin};
use crate::rides::Call;
use crate::{Calendar, Listing, Retired, RunKey, StationEntry, Timetable, TrainId, Trip};

#[derive(Clone, Copy)]
pub(in crate::import) struct Previous<'a> {
    pub(in crate::import) timetable: &'a Timetable,
    /// For each of its stations, the one that it now is or is a part of.
    pub(in crate::import) successors: &'a [Option<StationIndex>],
    pub(in crate::import) options: &'a ImportOptions,
}

/// Runs that an earlier timetable had.
pub(in crate::import) struct Old<'a> {
    pub(in crate::import) train: TrainId,
    /// `None` if they were already retired.
    pub(in crate::import) trip: Option<(&'a Listing, &'a Plan)>,
    pub(in crate::import) outline: Outline,
    /// They are not runs, but what the feed had in place of some.
    pub(super) is_aside: bool,
    pub(super) likeness: Likeness,
    pub(super) booked: Calendar,
    pub(super) stopped: Calendar,
    pub(super) unclaimed: Calendar,
}

impl Old<'_> {
    pub(super) fn is_merged(&self) -> bool {
        self.trip.is_some_and(|(listing, _)| listing.is_merged())
    }

    /// Whether it has the number of another train, in a name that does not mean that train.
    pub(super) fn relieves(&self, other: &Likeness, numbers: &str) -> bool {
        self.likeness.shared_name(other) == SharedName::Number
            && shares_a_number(&self.outline.numbers, numbers).is_none()
    }

    pub(in crate::import) fn calls(&self) -> &[Call] {
        &self.likeness.calls
    }
}

impl<'a> Previous<'a> {
    /// Those that it has come first, in the order of its trips, and those that it has set aside last.
    pub(super) fn runs(self) -> Vec<Old<'a>> {
        let contents = &self.timetable.contents;
        let current = contents.trips.iter().map(|trip| self.current(trip));
        let mut runs =
            Vec::from_iter(current.chain(contents.retired.iter().map(|it| self.retired(it))));
        let aside = contents.set_aside.iter();
        runs.extend(aside.map(|trip| Old { is_aside: true, ..self.current(trip) }));
        for old in &mut runs {
            [old.booked, old.stopped] = [&self.options.booked, &self.options.stopped].map(|runs| {
                let [first, last] =
                    [Date::MIN, Date::MAX].map(|date| RunKey { train: old.train, date });
                Calendar::of_dates(&Vec::from_iter(runs.range(first..=last).map(|run| run.date)))
            });
        }
        runs
    }

    /// A trip as a departure of the new timetable, unless that lacks one of its `stations`.
    pub(in crate::import) fn departure(
        self,
        trip: &Trip,
        stations: &[StationEntry],
        line: Line<'static>,
    ) -> Result<Departure, String> {
        let (contents, plan) = (&self.timetable.contents, self.timetable.contents.plan_of(trip));
        let moved = |(stop, call): (&Stop, Call)| match stations.get(call.station as usize) {
            Some(now) => Ok(Stop { station: now.station.clone(), ..stop.clone() }),
            None => Err(format!("calls at {}, which the feed lacks", stop.station.name)),
        };
        Ok(Departure {
            numbers: plan.train.clone(),
            listing: trip.listing.clone(),
            stops: plan.stops.iter().zip(self.calls(trip)).map(moved).collect::<Result<_, _>>()?,
            dates: contents.dates_of(trip).clone(),
            line,
            other_branch: None,
            origin: Origin::Run(trip.train),
            consist: None,
        })
    }

    /// A station that has gone gets a number that no other has.
    pub(in crate::import) fn calls(self, trip: &Trip) -> Vec<Call> {
        let moved = |call: &Call| Call { station: self.successor(Some(call.station)), ..*call };
        self.timetable.calls(trip.plan).iter().map(moved).collect()
    }

    fn successor(self, station: Option<StationIndex>) -> StationIndex {
        station.and_then(|it| self.successors[it as usize]).unwrap_or(StationIndex::MAX)
    }

    pub(in crate::import) fn current(self, trip: &'a Trip) -> Old<'a> {
        let plan = self.timetable.contents.plan_of(trip);
        Old {
            train: trip.train,
            trip: Some((&trip.listing, plan)),
            outline: plan.into(),
            is_aside: false,
            likeness: Likeness::new(&plan.train, &trip.listing, self.calls(trip)),
            booked: Calendar::default(),
            stopped: Calendar::default(),
            unclaimed: self.timetable.contents.dates_of(trip).clone(),
        }
    }

    /// When it arrived is not remembered, so any later time will do.
    fn retired(self, retired: &Retired) -> Old<'a> {
        let Retired { train, numbers, departure_seconds: start, origin, destination, .. } = retired;
        let call = |(id, departure_seconds)| Call {
            station: self.successor(self.timetable.directory.with_id(id)),
            arrival_seconds: *start,
            departure_seconds,
            boarding: true,
            alighting: true,
        };
        let calls = [(origin.as_str(), *start), (destination, u32::MAX)].map(call).into();
        Old {
            train: *train,
            trip: None,
            outline: retired.into(),
            is_aside: false,
            likeness: Likeness::new(numbers, &Listing::default(), calls),
            booked: Calendar::default(),
            stopped: Calendar::default(),
            unclaimed: self.timetable.contents.calendars[retired.calendar as usize].clone(),
        }
    }
}
