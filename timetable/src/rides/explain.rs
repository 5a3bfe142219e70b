//! Says why a query names no ride, or several, and why a search finds none.

use foldhash::HashSet;
use jiff::civil::Date;
use railstock_stock::Time;

use super::stops::{Call, Obstacle, Pair};
use crate::text::{self, clip};
use crate::zone::{self, Zone};
use crate::{Departure, Found, LookupError, RideQuery, RunKey, Timetable, Trip};

impl Timetable {
    /// For a search that has found nothing: that the timetable lacks the date, or what a search
    /// from or to the stations' cities finds.
    pub fn why_no_trains(&self, origin: &str, destination: &str, date: Date) -> Option<String> {
        let (first, last) = self.dates?;
        if date < first {
            return Some(format!("The timetable begins on {first}."));
        } else if date > last {
            return Some(format!("The timetable ended on {last}."));
        }
        let [from, to] = [origin, destination].map(|text| {
            let station = self.directory.station(text).ok();
            station.and_then(|it| self.stations()[it as usize].city.as_deref()).unwrap_or(text)
        });
        let found = self.search(from, to, date).ok().filter(|_| from != to)?;
        let runs: HashSet<_> = found.iter().map(|found| found.scheduled.run).collect();
        let trains = match runs.len() {
            0 => return None,
            1 => "1 train".into(),
            count => format!("{count} trains"),
        };
        Some(format!("A search by city, from {from} to {to}, finds {trains}."))
    }

    #[cold]
    pub(super) fn no_run(&self, run: RunKey) -> LookupError {
        match self.trips_of(run.train).next() {
            None => LookupError::UnknownTrain(format!("no train has the id {}", run.train.0)),
            Some(trip) => {
                let train = &self.contents.plan_of(trip).train;
                LookupError::NoSuchRide(format!(
                    "train {train:?} has no run with the service date {}",
                    run.date
                ))
            }
        }
    }

    #[cold]
    pub(super) fn no_ride<'a>(
        &self,
        trips: impl Iterator<Item = &'a Trip>,
        pair: Pair,
        date: Date,
        query: &RideQuery,
    ) -> LookupError {
        let (train, origin) = (clip(query.train), clip(query.origin));
        let (serving, others): (Vec<_>, Vec<_>) =
            trips.partition(|trip| pair.ways(self.calls(trip.plan)).next().is_some());
        let obstacle = |trip: &&Trip| pair.obstacle(self.calls(trip.plan));
        if serving.is_empty() {
            return obstructed(train, others.iter().map(obstacle).max(), query);
        }

        let mut that_day = Vec::new();
        for trip in &serving {
            self.each_ride(trip, pair, date.into(), None, |found| that_day.push(found));
        }
        if let (Some(departure), false) = (query.departure, that_day.is_empty()) {
            let times = self.departures(&mut that_day, pair);
            return LookupError::NoSuchRide(format!(
                "train {train:?} leaves {origin:?} on {date} at {times}, not at {departure}"
            ));
        }

        let calendars = || serving.iter().map(|trip| self.contents.dates_of(trip));
        let first = calendars().filter_map(|dates| dates.first()).min();
        let last = calendars().filter_map(|dates| dates.last()).max();
        let span = first.zip(last).map_or(String::new(), |(first, last)| {
            format!(
                "; its service dates for that ride lie between {} and {}",
                first.date(),
                last.date()
            )
        });
        let destination = clip(query.destination);
        LookupError::NoSuchRide(format!(
            "train {train:?} does not leave {origin:?} for {destination:?} on {date}{span}"
        ))
    }

    #[cold]
    pub(super) fn ambiguous_ride(
        &self,
        matches: &mut [Found],
        pair: Pair,
        date: Date,
        query: &RideQuery,
    ) -> LookupError {
        let (train, origin) = (clip(query.train), clip(query.origin));
        let leave_together = matches.iter().all(|it| self.times(it).0 == self.times(&matches[0]).0);
        let remedy = match query.departure {
            _ if leave_together => "give the run from a search",
            None => "give the time of departure",
            Some(_) => "add the UTC offset, or give the run from a search",
        };
        let times = self.departures(matches, pair);
        LookupError::AmbiguousRide(format!(
            "train {train:?} leaves {origin:?} more than once on {date}, at {times}; {remedy}"
        ))
    }

    fn departures(&self, rides: &mut [Found], pair: Pair) -> String {
        rides.sort_by_key(|found| self.times(found));
        departures(rides.iter().map(|found| self.times(found).0), self.zone_at(pair.origin))
    }
}

#[cold]
pub(super) fn no_date() -> LookupError {
    LookupError::NoSuchRide("a ride needs a date, or a run from a search".into())
}

#[cold]
pub(super) fn no_call(train: &str, station: &str) -> LookupError {
    LookupError::NoSuchRide(format!("train {train:?} does not call at {:?}", clip(station)))
}

/// For a run that was already decided.
#[cold]
pub(super) fn no_ride_on(
    train: &str,
    calls: &[Call],
    pair: Pair,
    day_start: Time,
    zone: &Zone,
    query: &RideQuery,
) -> LookupError {
    let instants =
        pair.ways(calls).map(|way| zone::seconds(day_start) + i64::from(way.departure_seconds));
    match departures(instants, zone) {
        times if times.is_empty() => obstructed(train, Some(pair.obstacle(calls)), query),
        times => LookupError::NoSuchRide(format!(
            "this run of train {train:?} leaves {:?} at {times}, not at the date and time given",
            clip(query.origin)
        )),
    }
}

fn obstructed(train: &str, obstacle: Option<Obstacle>, query: &RideQuery) -> LookupError {
    let (origin, destination) = (clip(query.origin), clip(query.destination));
    let fault = match obstacle {
        None | Some(Obstacle::MissesOrigin) => return no_call(train, origin),
        Some(Obstacle::MissesDestination) => return no_call(train, destination),
        Some(Obstacle::OtherDirection) => {
            format!("does not reach {destination:?} after {origin:?}")
        }
        Some(Obstacle::NoBoarding) => format!("takes no passengers on at {origin:?}"),
        Some(Obstacle::NoAlighting) => format!("lets no passengers off at {destination:?}"),
    };
    LookupError::NoSuchRide(format!("train {train:?} {fault}"))
}

/// Written so that each can be given back as a [`Departure`].
fn departures(instants: impl Iterator<Item = i64>, zone: &Zone) -> String {
    text::list(instants.map(|instant| {
        let offset = zone.offset_at(instant);
        let time = offset.to_datetime(zone::timestamp(instant)).time();
        Departure { time, offset: Some(offset) }.to_string()
    }))
}
