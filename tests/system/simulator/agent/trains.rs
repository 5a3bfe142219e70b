//! The agent's trains and their runs, and how a request or a timetable names them.

use std::time::{Duration, SystemTime};

use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ToSpan};
use railstock_proto::v1::{Booking, PutTrainRequest, Ride, RunId, TrainDates, put_train_request};
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};

use super::HOUR;
use crate::support::railway::{Day, FIRST_DAY, FLEET, Files, LAST_DAY};

pub(super) const TRAINS: usize = 3;
const ZONE: TimeZone = TimeZone::fixed(Offset::constant(8));
const DAY_MINUTES: u32 = 24 * 60;
/// Minutes from the start of the service day, in order. Two lie on either side of midnight.
const DEPARTURES: [u32; 3] = [20 * 60, DAY_MINUTES - 5, DAY_MINUTES + 5];
/// Every ticket is for the whole route, which takes an hour.
const STOPS: [&str; 2] = ["NOR", "RIV"];

/// How a train runs on every day of the calendar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Service {
    departure_minutes: u32,
    pub(super) seats: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Run {
    pub(super) train: usize,
    pub(super) date: Date,
}

pub(super) fn today() -> Date {
    ZONE.to_datetime(Timestamp::now()).date()
}

pub(super) fn name(train: usize) -> String {
    format!("A{train}")
}

pub(super) fn consist(seats: u32) -> &'static str {
    if seats == 1 { "single" } else { "pair" }
}

pub(super) fn every_day(train: usize) -> Option<TrainDates> {
    let [from_date, to_date] = [FIRST_DAY, LAST_DAY].map(|day| Day::from_today(day).to_string());
    Some(TrainDates { train: name(train), from_date, to_date, ..TrainDates::default() })
}

impl Run {
    pub(super) fn random() -> Run {
        Run { train: random_range(0..TRAINS), date: today() + random_range(0..3).days() }
    }

    pub(super) fn of(booking: &Booking) -> Run {
        let date = booking.run.as_ref().unwrap().service_date.parse().unwrap();
        Run { train: booking.train[1..].parse().unwrap(), date }
    }

    /// No timetable has it leave before this.
    pub(super) fn earliest(self) -> SystemTime {
        self.time(DEPARTURES[0])
    }

    fn time(self, minutes: u32) -> SystemTime {
        let midnight = ZONE.to_timestamp(self.date.at(0, 0, 0, 0)).unwrap();
        SystemTime::UNIX_EPOCH
            + midnight.as_duration().unsigned_abs()
            + Duration::from_mins(minutes.into())
    }
}

impl Service {
    pub(super) fn random() -> Service {
        let departure_minutes = *DEPARTURES.choose(&mut rng()).unwrap();
        Service { departure_minutes, seats: *[1, 2, 2].choose(&mut rng()).unwrap() }
    }

    pub(super) fn departure(self, run: Run) -> SystemTime {
        run.time(self.departure_minutes)
    }

    pub(super) fn arrival(self, run: Run) -> SystemTime {
        self.departure(run) + HOUR
    }

    /// By the train's number and the date on which it leaves.
    pub(super) fn ride(self, run: Run) -> Ride {
        let leaves = ZONE.to_datetime(self.departure(run).try_into().unwrap());
        Ride {
            train: name(run.train),
            date: leaves.date().to_string(),
            origin: STOPS[0].into(),
            destination: STOPS[1].into(),
            departure: leaves.strftime("%H:%M").to_string(),
            run: None,
        }
    }

    fn calls(self) -> impl Iterator<Item = (&'static str, String)> {
        let times = [0, 60].map(|after| self.departure_minutes + after);
        STOPS.into_iter().zip(times.map(clock))
    }

    pub(super) fn put(self, train: usize) -> PutTrainRequest {
        let stops = self.calls().map(|(station, departure)| put_train_request::Stop {
            station: station.into(),
            departure,
            ..Default::default()
        });
        PutTrainRequest {
            runs: every_day(train),
            stops: stops.collect(),
            consist: consist(self.seats).into(),
            validate_only: false,
            allow_displacement: true,
        }
    }

    /// In one of the ways that feeds have: under any ids, with leading zeros, twice over, or cut in
    /// two on the way.
    pub(super) fn add_to(self, mut files: Files, train: usize) -> Files {
        let label = if random_bool(0.3) { format!("A00{train}") } else { name(train) };
        let (leaves, id) = (self.departure_minutes, format!("{train}-{}", random_range(0..3)));
        let [first, middle, last] =
            [(STOPS[0], leaves), ("EAS", leaves + 30), (STOPS[1], leaves + 60)];
        let trips = match random_range(0..3) {
            0 => vec![vec![first, last]],
            1 => vec![vec![first, last], vec![first, middle, last]],
            _ => vec![vec![first, middle], vec![middle, last]],
        };
        for (nth, calls) in trips.iter().enumerate() {
            add_trip(&mut files, &format!("{id}-{nth}"), &label, calls);
        }
        if trips.len() == 2 && trips[1].len() == 2 {
            let links = files
                .0
                .entry("transfers.txt")
                .or_insert("from_trip_id,to_trip_id,transfer_type\n".into());
            *links += &format!("{id}-0,{id}-1,4\n");
        }
        let (last, consist) = ("[[assign]]\ntrains = [\"*\"]", consist(self.seats));
        let own = format!("[[assign]]\ntrains = ['{label}']\nconsist = '{consist}'\n\n{last}");
        files.replace(FLEET, last, &own)
    }
}

fn clock(minutes: u32) -> String {
    format!("{}:{:02}:00", minutes / 60, minutes % 60)
}

/// Each call is a station and the minutes from the start of the service day.
pub(super) fn add_trip(files: &mut Files, id: &str, number: &str, calls: &[(&str, u32)]) {
    files.append("trips.txt", &format!("main,daily,{id},{number}\n"));
    for (sequence, &(station, minutes)) in calls.iter().enumerate() {
        let time = clock(minutes);
        files.append("stop_times.txt", &format!("{id},{time},{time},{station},{sequence},0\n"));
    }
}

/// The same ride by its run's id.
pub(super) fn ride_on(run: RunId) -> Ride {
    let [origin, destination] = STOPS.map(String::from);
    Ride { origin, destination, run: Some(run), ..Ride::default() }
}
