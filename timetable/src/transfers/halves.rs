//! The rides that could be the first half of an itinerary, and those that could be the second.

use std::ops::Range;

use foldhash::HashMap;
use railstock_stock::{Legs, Ride};

use super::{Steps, TransferError, TransferQuery};
use crate::calendar::Day;
use crate::directory::{StationIndex, Stations};
use crate::rides::{CLOCK_CHANGE_SECONDS, Call};
use crate::{Found, LookupError, RunKey, Timetable, Trip};

/// A ride on a run.
pub(super) struct Half<'a> {
    pub(super) trip: &'a Trip,
    /// The service date.
    pub(super) day: Day,
    pub(super) legs: Legs,
    pub(super) origin: StationIndex,
    pub(super) destination: StationIndex,
    pub(super) departure: i64,
    pub(super) arrival: i64,
}

impl Half<'_> {
    pub(super) fn found(&self, timetable: &Timetable) -> Found {
        let opening = timetable.contents.opening(self.trip, self.legs.range().start);
        let opens = opening.time(self.departure, timetable.zone_at(self.origin));
        Found {
            scheduled: timetable.scheduled(self.trip, self.day),
            ride: Ride { legs: self.legs, opens },
        }
    }
}

pub(super) struct First<'a> {
    pub(super) half: Half<'a>,
    /// Whether its run goes on to the destination.
    pub(super) goes_on: bool,
}

pub(super) struct Second<'a> {
    pub(super) half: Half<'a>,
    /// The earliest arrival of this ride and of those that leave its city after it.
    pub(super) soonest_arrival: i64,
}

/// A trip on one of its days.
#[derive(Clone, Copy)]
struct Run<'a> {
    trip: &'a Trip,
    calls: &'a [Call],
    day: Day,
    day_start: i64,
}

impl<'a> Run<'a> {
    fn half(self, from: usize, to: usize) -> Option<Half<'a>> {
        let (start, end) = (&self.calls[from], &self.calls[to]);
        Some(Half {
            trip: self.trip,
            day: self.day,
            legs: Legs::between(from, to)?,
            origin: start.station,
            destination: end.station,
            departure: self.day_start + i64::from(start.departure_seconds),
            arrival: self.day_start + i64::from(end.arrival_seconds),
        })
    }
}

/// Where a passenger starts and finishes. Each list is in order, and of one city.
pub(super) struct Ends<'a> {
    timetable: &'a Timetable,
    query: &'a TransferQuery<'a>,
    origins: Stations,
    destinations: Stations,
    cities: [StationIndex; 2],
}

impl<'a> Ends<'a> {
    pub(super) fn new(
        timetable: &'a Timetable,
        query: &'a TransferQuery<'a>,
    ) -> Result<Ends<'a>, LookupError> {
        let directory = &timetable.directory;
        let origins = directory.station_or_city(query.origin)?;
        let destinations = directory.station_or_city(query.destination)?;
        let cities = [origins[0], destinations[0]].map(|station| directory.city_of(station));
        Ok(Ends { timetable, query, origins, destinations, cities })
    }

    pub(super) fn are_in_one_city(&self) -> bool {
        self.cities[0] == self.cities[1]
    }

    /// Nobody changes trains in the city of either end.
    pub(super) fn is_in(&self, city: StationIndex) -> bool {
        self.cities.contains(&city)
    }

    fn may_use(&self, half: &Half) -> bool {
        let run = || RunKey { train: half.trip.train, date: half.day.date() };
        self.query.left_out.is_none_or(|rides| !rides.contains(&(run(), half.legs.range())))
    }

    /// The rides that leave the origin on `day` of its clocks, for somewhere to change.
    pub(super) fn firsts(
        &self,
        day: Day,
        steps: &mut Steps,
    ) -> Result<Vec<First<'a>>, TransferError> {
        let mut firsts = Vec::new();
        for trip in self.timetable.trips_calling(&self.origins) {
            let calls = self.timetable.calls(trip.plan);
            steps.take(calls.len())?;
            for (from, start) in calls.iter().enumerate().filter(|(_, call)| self.starts_at(call)) {
                let zone = self.timetable.zone_at(start.station);
                for run in self.runs(trip, start, zone.midnight(day)..zone.midnight(day + 1)) {
                    steps.take(calls.len() - from)?;
                    self.ride_out(run, from, &mut firsts);
                }
            }
        }
        Ok(firsts)
    }

    fn ride_out(&self, run: Run<'a>, from: usize, firsts: &mut Vec<First<'a>>) {
        let calls = run.calls;
        let finish = (from + 1..calls.len()).find(|&stop| self.finishes_at(&calls[stop]));
        for to in from + 1..finish.unwrap_or(calls.len()) {
            let station = calls[to].station;
            let alights = |call: &Call| call.station == station && call.alighting;
            // A ride is booked by its stations, and ends at the first chance to alight.
            if alights(&calls[to])
                && !calls[from + 1..to].iter().any(alights)
                && !self.is_in(self.timetable.directory.city_of(station))
            {
                let first = |half| First { half, goes_on: finish.is_some() };
                firsts.extend(run.half(from, to).filter(|it| self.may_use(it)).map(first));
            }
        }
    }

    /// For each city of `windows`, the rides to the destination that leave it then, by departure.
    pub(super) fn seconds(
        &self,
        windows: &HashMap<StationIndex, Range<i64>>,
        steps: &mut Steps,
    ) -> Result<HashMap<StationIndex, Vec<Second<'a>>>, TransferError> {
        let mut seconds = HashMap::<_, Vec<_>>::default();
        for trip in self.timetable.trips_calling(&self.destinations) {
            let calls = self.timetable.calls(trip.plan);
            steps.take(calls.len())?;
            // Going backwards: where a passenger who boards here finishes, short of the origin.
            let mut finish = None;
            for (stop, call) in calls.iter().enumerate().rev() {
                let city = self.timetable.directory.city_of(call.station);
                if self.finishes_at(call) {
                    finish = Some(stop);
                } else if self.starts_at(call) {
                    finish = None;
                } else if let Some(to) = finish.filter(|_| call.boarding)
                    && let Some(window) = windows.get(&city)
                {
                    // One for each day that is tried.
                    steps.take(self.service_days(call, window).count())?;
                    let runs = self.runs(trip, call, window.clone());
                    let halves =
                        runs.filter_map(|run| run.half(stop, to)).filter(|it| self.may_use(it));
                    let second = |half: Half<'a>| Second { soonest_arrival: half.arrival, half };
                    seconds.entry(city).or_default().extend(halves.map(second));
                }
            }
        }
        for rides in seconds.values_mut() {
            rides.sort_unstable_by_key(|ride| ride.half.departure);
            let mut soonest = i64::MAX;
            for ride in rides.iter_mut().rev() {
                soonest = soonest.min(ride.half.arrival);
                ride.soonest_arrival = soonest;
            }
        }
        Ok(seconds)
    }

    fn starts_at(&self, call: &Call) -> bool {
        call.boarding && self.origins.binary_search(&call.station).is_ok()
    }

    fn finishes_at(&self, call: &Call) -> bool {
        call.alighting && self.destinations.binary_search(&call.station).is_ok()
    }

    /// The runs of `trip` that leave `call` within `window`.
    fn runs(
        &self,
        trip: &'a Trip,
        call: &Call,
        window: Range<i64>,
    ) -> impl Iterator<Item = Run<'a>> {
        let timetable = self.timetable;
        let (calls, dates) = (timetable.calls(trip.plan), timetable.contents.dates_of(trip));
        self.service_days(call, &window)
            .filter(|&day| dates.contains(day))
            .map(move |day| Run { trip, calls, day, day_start: timetable.home.day_start(day) })
            .filter(move |run| {
                window.contains(&(run.day_start + i64::from(call.departure_seconds)))
            })
    }

    /// The service days on which a train might leave `call` within `window`.
    fn service_days(&self, call: &Call, window: &Range<i64>) -> impl Iterator<Item = Day> + use<> {
        let [earliest, latest] = [window.start, window.end].map(|instant| {
            self.timetable.home.clock_at(instant - i64::from(call.departure_seconds))
        });
        let first = Day::containing(earliest - CLOCK_CHANGE_SECONDS) + 1;
        (first.0..=Day::containing(latest + CLOCK_CHANGE_SECONDS).0).map(Day)
    }
}
