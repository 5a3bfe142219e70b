//! How trains ran before they were last changed.
//!
//! A request names its ride by a number and a date. Once the train is retimed or removed, the same
//! words may mean another run or none, and a retry must still find the booking that they made.

use std::ops::RangeInclusive;
use std::time::Duration;

use foldhash::HashSet;
use jiff::civil::Date;
use railstock_stock::{Name, Time};

use crate::calendar::{DAY_SECONDS, Day};
use crate::text::fold;
use crate::{
    ChangeKind, RideQuery, RunKey, Timetable, TrainChange, TrainId, Trip, limits, numbers, zone,
};

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// How long a router may go on selling by the old timetable.
const OVERLAP: Duration = Duration::from_mins(10);

/// One way in which a train used to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Former {
    pub train: TrainId,
    /// As printed.
    pub numbers: Name,
    pub trip_id: Name,
    /// Each station's id, with the seconds from the start of the service day.
    pub departures: Vec<(Name, u32)>,
    /// Nothing was booked by it after this.
    pub until: Time,
}

impl Timetable {
    /// Takes over the former trips of the timetable that this one replaces, and adds those that
    /// `changes` alter. The time is somewhere in `now`, and it errs towards remembering.
    pub fn remember(
        &mut self,
        old: &Timetable,
        changes: &[TrainChange],
        now: RangeInclusive<Time>,
    ) {
        let (now, latest) = now.into_inner();
        let today = Day::containing(old.home.clock_at(zone::seconds(now))).date();
        let altered = changes.iter().filter(|change| renames_rides(change, today));
        let renamed = old.contents.trips.iter().filter(|trip| self.has_renamed(old, trip));
        let trips = altered.flat_map(|change| old.trips_of(change.train)).chain(renamed);
        let added = trips.flat_map(|trip| old.as_former(trip, latest + OVERLAP));
        // A timetable that is imported again must come out the same.
        let is_kept = |former: &&Former| changes.is_empty() || now < former.until + KEPT_FOR;
        let kept = old.contents.former.iter().filter(is_kept).cloned();

        let (mut seen, mut calls) = (HashSet::default(), 0);
        let distinct = added.chain(kept).filter(|it| {
            seen.insert((it.train, it.numbers.clone(), it.trip_id.clone(), it.departures.clone()))
        });
        let within_limit = distinct.take_while(|former| {
            calls += former.departures.len();
            calls <= limits::FORMER_CALLS
        });
        self.contents.former = within_limit.collect();
        self.index_former();
    }

    /// Whether a run that `old` has by this trip has lost a name or an id, which its plan may not show.
    fn has_renamed(&self, old: &Timetable, trip: &Trip) -> bool {
        let dates = old.contents.dates_of(trip);
        let mut now =
            self.trips_of(trip.train).filter(|it| self.contents.dates_of(it).overlaps(dates));
        now.any(|now| {
            let has_id = |id: &Name| now.listing.parts.iter().any(|part| part.trip_id == *id);
            !(trip.listing.parts.iter().all(|part| has_id(&part.trip_id))
                && trip.listing.names().all(|name| now.listing.names().any(|it| it == name)))
        })
    }

    pub fn has_former_trips(&self, train: &str) -> bool {
        self.formers_called(train).is_some()
    }

    fn formers_called(&self, train: &str) -> Option<&[u32]> {
        let names = Some(&self.former_by_name).filter(|names| !names.is_empty())?;
        let respelt = || numbers::key(train).filter(|_| self.is_respelt(train));
        let formers = names.get(&fold(train)[..]).or_else(|| names.get(respelt()?.as_bytes()));
        formers.map(|formers| &formers[..])
    }

    /// The runs that a query by number may once have meant, each with when it ceased to.
    pub fn former_runs(&self, query: &RideQuery) -> Vec<(RunKey, Time)> {
        let mut runs = Vec::new();
        if let Some(formers) = self.formers_called(query.train)
            && let Some(day) = query.date.map(Day::from)
            && let Ok(origin) = self.directory.station(query.origin)
        {
            let is_origin = |id: &Name| self.directory.with_id(id) == Some(origin);
            for former in formers.iter().map(|&at| &self.contents.former[at as usize]) {
                let departures = former.departures.iter().filter(|(station, _)| is_origin(station));
                for seconds in departures.map(|(_, seconds)| i64::from(*seconds)) {
                    // Time zones can put the service day one either side.
                    let days = (-1..=1).map(|shift| day + (shift - seconds / DAY_SECONDS));
                    let meant = days.filter(|&service_day| {
                        let instant = self.home.day_start(service_day) + seconds;
                        let clock = self.zone_at(origin).clock_at(instant);
                        Day::containing(clock) == day
                            && query.departure.is_none_or(|time| time.names(instant, clock))
                    });
                    let run = |day: Day| RunKey { train: former.train, date: day.date() };
                    runs.extend(meant.map(|day| (run(day), former.until)));
                }
            }
        }
        runs
    }

    pub(crate) fn index_former(&mut self) {
        self.former_by_name.clear();
        for (index, former) in (0..).zip(&self.contents.former) {
            for name in numbers::spellings(&former.numbers).chain([former.trip_id.to_string()]) {
                let formers = self.former_by_name.entry(fold(&name)[..].into()).or_default();
                formers.extend((formers.last() != Some(&index)).then_some(index));
            }
        }
    }

    /// One for each of its names.
    fn as_former<'a>(&'a self, trip: &'a Trip, until: Time) -> impl Iterator<Item = Former> {
        let plan = self.contents.plan_of(trip);
        trip.listing.parts.iter().flat_map(move |part| {
            part.names.iter().chain([&plan.train]).map(move |name| {
                let boarding = plan.stops.iter().filter(|stop| stop.boarding);
                let departures = boarding.map(|it| (it.station.id.clone(), it.departure_seconds));
                Former {
                    train: trip.train,
                    numbers: name.clone(),
                    trip_id: part.trip_id.clone(),
                    departures: departures.collect(),
                    until,
                }
            })
        })
    }
}

/// Whether some ride's name now means something else. Each new feed drops the past days of every
/// train, which does not count.
fn renames_rides(change: &TrainChange, today: Date) -> bool {
    change.kinds.iter().any(|kind| match kind {
        ChangeKind::Removed => change.last_date >= today,
        ChangeKind::Stops | ChangeKind::Retimed | ChangeKind::Renumbered => true,
        ChangeKind::Cars | ChangeKind::Rules | ChangeKind::Added => false,
    })
}
