//! Turns stations, a date and perhaps a train into runs and legs.
//!
//! A passenger's date is that of the boarding station's clock. The run's service date may be days
//! earlier, so each way between two stations is tried on the few service days that could fit.

mod explain;
mod stops;

use jiff::civil::Date;
use railstock_stock::{Plan, Ride, Station, Time, prefetch};
use smallvec::SmallVec;

pub(crate) use self::stops::Call;
use self::stops::{Pair, Way};
use crate::calendar::{DAY_SECONDS, Day};
use crate::directory::StationIndex;
use crate::text::fold;
use crate::zone::{self, Zone};
use crate::{
    Departure, Found, LookupError, Opening, RideQuery, RunKey, Scheduled, Timetable, TrainId, Trip,
};

/// More than a change of the clocks can move a departure by.
pub(crate) const CLOCK_CHANGE_SECONDS: i64 = 3 * 60 * 60;

/// When a passenger wants to leave.
#[derive(Clone, Copy)]
struct When<'a> {
    /// The boarding station's.
    zone: &'a Zone,
    day: Option<Day>,
    departure: Option<Departure>,
}

impl When<'_> {
    fn new<'a>(zone: &'a Zone, query: &RideQuery) -> When<'a> {
        When { zone, day: query.date.map(Day::from), departure: query.departure }
    }

    fn admits(&self, way: &Way, day_start: i64) -> bool {
        let instant = day_start + i64::from(way.departure_seconds);
        let clock = self.zone.clock_at(instant);
        self.day.is_none_or(|day| day == Day::containing(clock))
            && self.departure.is_none_or(|departure| departure.names(instant, clock))
    }
}

impl Timetable {
    /// Every ride between two stations or cities that leaves on `date`, by time of departure.
    pub fn search(
        &self,
        origin: &str,
        destination: &str,
        date: Date,
    ) -> Result<Vec<Found>, LookupError> {
        let origins = self.directory.station_or_city(origin)?;
        let destinations = self.directory.station_or_city(destination)?;
        let mut offers = Vec::new();
        for &origin in &origins {
            for &destination in &destinations {
                let pair = Pair { origin, destination };
                let trips = Vec::from_iter(self.trips_serving(origin, destination));
                self.prefetch_trips(trips.iter().copied());
                for trip in trips {
                    self.each_ride(trip, pair, date.into(), None, |found| offers.push(found));
                }
            }
        }
        offers.sort_by_cached_key(|found| (self.times(found), found.scheduled.run));
        Ok(offers)
    }

    /// [Prefetches](prefetch) what it takes to find rides on these trains.
    pub fn prefetch_trains(&self, trains: impl Iterator<Item = TrainId>) {
        let trips = Vec::from_iter(trains.filter_map(|train| self.trips_of(train).next()));
        self.prefetch_trips(trips.iter().copied());
    }

    fn prefetch_trips<'a>(&self, trips: impl Iterator<Item = &'a Trip> + Clone) {
        prefetch(trips.clone().map(|trip| self.calls(trip.plan).len()));
        for trip in trips {
            prefetch(self.calls(trip.plan).iter().step_by(4).map(|call| call.station));
            prefetch(trip.openings.iter().step_by(16).copied());
        }
    }

    /// The one ride that `query` names. Allocates only to fail.
    pub fn resolve(&self, query: &RideQuery) -> Result<Found, LookupError> {
        if let Some(run) = query.run {
            return self.resolve_run(run, query);
        }
        let trips = self.trips_called(query.train)?;
        let pair = self.pair(query)?;
        let date = query.date.ok_or_else(explain::no_date)?;
        let mut matches = SmallVec::<[(Found, &Trip); 2]>::new();
        for trip in trips.clone() {
            self.each_ride(trip, pair, date.into(), query.departure, |it| matches.push((it, trip)));
        }
        // A train that the feed calls just that comes before one that only answers to it.
        let is_written = |(it, trip): &(Found, &Trip)| {
            trip.listing.is_written(query.train, it.ride.legs.range())
        };
        // On a common stretch, a name that every branch has means the first.
        let is_first = |(it, trip): &(Found, &Trip)| !trip.listing.is_later(it.ride.legs.range());
        for is_preferred in [&is_written as &dyn Fn(&_) -> bool, &is_first] {
            if matches.len() > 1 && matches.iter().any(is_preferred) {
                matches.retain(|it| is_preferred(it));
            }
        }
        match matches[..] {
            [(only, _)] => Ok(only),
            [] => Err(self.no_ride(trips, pair, date, query)),
            _ => {
                let mut rides = Vec::from_iter(matches.iter().map(|(found, _)| *found));
                Err(self.ambiguous_ride(&mut rides, pair, date, query))
            }
        }
    }

    /// The same choice of stops on the plan of an open run, which may not be this timetable's.
    pub fn resolve_on(
        &self,
        run: RunKey,
        plan: &Plan,
        day_start: Time,
        query: &RideQuery,
    ) -> Result<Ride, LookupError> {
        let origin = self.first_stop_at(plan, query.origin)?;
        let destination = self.first_stop_at(plan, query.destination)?;
        // Here a station's number is that of the first stop at it.
        let number = |station: &Station| {
            let known = [origin, destination].into_iter();
            let mut same = known.filter(|&stop| plan.stops[stop].station.id == station.id);
            same.next().map_or(StationIndex::MAX, |stop| stop as StationIndex)
        };
        let calls: Vec<_> =
            plan.stops.iter().map(|stop| Call::new(stop, number(&stop.station))).collect();
        let pair =
            Pair { origin: origin as StationIndex, destination: destination as StationIndex };
        let zone = self.zone_of(&plan.stops[origin].station);
        let way = way_on(&calls, pair, day_start, When::new(&zone, query)).ok_or_else(|| {
            explain::no_ride_on(&plan.train, &calls, pair, day_start, &zone, query)
        })?;
        let trip = self.trip_on(run.train, run.date.into());
        let own = trip.and_then(|it| self.contents.opening_at(it, &plan.stops[origin].station.id));
        Ok(ride(way, day_start, own.unwrap_or(self.contents.usual_opening()), &zone))
    }

    fn resolve_run(&self, run: RunKey, query: &RideQuery) -> Result<Found, LookupError> {
        let day = Day::from(run.date);
        let trip = self.trip_on(run.train, day).ok_or_else(|| self.no_run(run))?;
        let scheduled = self.scheduled(trip, day);
        let pair = self.pair(query)?;
        let (calls, zone) = (self.calls(scheduled.plan), self.zone_at(pair.origin));
        match way_on(calls, pair, scheduled.day_start, When::new(zone, query)) {
            Some(way) => Ok(self.found(trip, scheduled, way, zone)),
            None => {
                let train = &self.plans()[scheduled.plan.0 as usize].train;
                Err(explain::no_ride_on(train, calls, pair, scheduled.day_start, zone, query))
            }
        }
    }

    fn pair(&self, query: &RideQuery) -> Result<Pair, LookupError> {
        Ok(Pair {
            origin: self.directory.station(query.origin)?,
            destination: self.directory.station(query.destination)?,
        })
    }

    /// Reports the shortest ride of `trip` that leaves on `day`. Where a change of the clocks puts
    /// it on that day for two runs, it reports both.
    fn each_ride(
        &self,
        trip: &Trip,
        pair: Pair,
        day: Day,
        departure: Option<Departure>,
        mut report: impl FnMut(Found),
    ) {
        let when = When { zone: self.zone_at(pair.origin), day: Some(day), departure };
        let dates = self.contents.dates_of(trip);
        let mut shortest: Option<(Way, [Option<Day>; 2])> = None;
        for way in pair.ways(self.calls(trip.plan)) {
            let days = self.service_days(&way, day, when.zone).map(|day| {
                day.filter(|&day| {
                    dates.contains(day) && when.admits(&way, self.home.day_start(day))
                })
            });
            if days != [None; 2] && shortest.is_none_or(|(best, _)| way.length() < best.length()) {
                shortest = Some((way, days));
            }
        }
        let Some((way, days)) = shortest else { return };
        for day in days.into_iter().flatten() {
            report(self.found(trip, self.scheduled(trip, day), way, when.zone));
        }
    }

    /// The service days on which `way` might leave on `day` of the clocks in `zone`.
    fn service_days(&self, way: &Way, day: Day, zone: &Zone) -> [Option<Day>; 2] {
        let ahead = zone.clock_at(day.seconds()) - self.home.clock_at(day.seconds());
        let last_start = day.seconds() + DAY_SECONDS - ahead - i64::from(way.departure_seconds);
        let early = Day::containing(last_start - CLOCK_CHANGE_SECONDS);
        let late = Day::containing(last_start + CLOCK_CHANGE_SECONDS);
        [Some(early), (late != early).then_some(late)]
    }

    /// `zone` is the boarding station's.
    fn found(&self, trip: &Trip, scheduled: Scheduled, way: Way, zone: &Zone) -> Found {
        let opening = self.contents.opening(trip, way.legs.range().start);
        Found { scheduled, ride: ride(way, scheduled.day_start, opening, zone) }
    }

    /// The instants of departure and arrival.
    fn times(&self, found: &Found) -> (i64, i64) {
        let stops = self.calls(found.scheduled.plan);
        let at = |seconds: u32| zone::seconds(found.scheduled.day_start) + i64::from(seconds);
        let legs = found.ride.legs.range();
        (at(stops[legs.start].departure_seconds), at(stops[legs.end].arrival_seconds))
    }

    /// Goes by the plan's own ids and names too, as its stations may have left the timetable.
    fn first_stop_at(&self, plan: &Plan, text: &str) -> Result<usize, LookupError> {
        let find =
            |is: &dyn Fn(&Station) -> bool| plan.stops.iter().position(|stop| is(&stop.station));
        if let Some(stop) = find(&|station| station.id == text) {
            return Ok(stop);
        }
        let listed = self.directory.station(text).map(|index| &self.stations()[index as usize]);
        let by_id = listed.as_ref().ok().and_then(|entry| {
            find(&|station| station.id == entry.station.id || entry.members.contains(&station.id))
        });
        match by_id.or_else(|| find(&|station| fold(&station.name) == fold(text))) {
            Some(stop) => Ok(stop),
            None => listed.and(Err(explain::no_call(&plan.train, text))),
        }
    }
}

/// The way on a run that is already decided. Where there is only one, it is meant even if it leaves
/// at another time: an offer must not go stale because its train was retimed.
fn way_on(calls: &[Call], pair: Pair, day_start: Time, when: When) -> Option<Way> {
    let mut ways = pair.ways(calls);
    let admitted = ways.clone().filter(|way| when.admits(way, zone::seconds(day_start)));
    admitted.min_by_key(Way::length).or_else(|| ways.next().filter(|_| ways.next().is_none()))
}

fn ride(way: Way, day_start: Time, opening: Opening, zone: &Zone) -> Ride {
    let departure = zone::seconds(day_start) + i64::from(way.departure_seconds);
    Ride { legs: way.legs, opens: opening.time(departure, zone) }
}
