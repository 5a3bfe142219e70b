//! The questions that a timetable is asked about rides, and its answers.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::{self, Date};
use jiff::tz::Offset;
use railstock_stock::{Ride, Time};

use crate::calendar::DAY_SECONDS;
use crate::{PlanIndex, TrainId, text};

/// A train on a service date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunKey {
    pub train: TrainId,
    pub date: Date,
}

/// A sale looks its run up a dozen times, and one number is the quickest to hash.
impl Hash for RunKey {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let RunKey { train, date } = *self;
        let day =
            (i64::from(date.year()) * 12 + i64::from(date.month())) * 31 + i64::from(date.day());
        hasher.write_i64(i64::from(train.0) << 32 ^ day);
    }
}

/// A run as the timetable has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheduled {
    pub run: RunKey,
    pub plan: PlanIndex,
    /// The instant from which the plan's times count.
    pub day_start: Time,
}

/// A ride on a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub scheduled: Scheduled,
    pub ride: Ride,
}

/// A ride as a passenger names it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RideQuery<'a> {
    /// A printed number, or a GTFS `trip_id`.
    pub train: &'a str,
    /// The local date of departure from `origin`.
    pub date: Option<Date>,
    /// A station's id or name.
    pub origin: &'a str,
    pub destination: &'a str,
    pub departure: Option<Departure>,
    /// Decides the run. Then `date` and `departure` only choose between calls at `origin`.
    pub run: Option<RunKey>,
}

/// A time of day at the boarding station.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Departure {
    pub time: civil::Time,
    /// Tells apart the two 01:30s of a night on which the clocks go back.
    pub offset: Option<Offset>,
}

impl Departure {
    /// Whether this names `instant`, at which the station's clock shows `clock`.
    pub(crate) fn names(self, instant: i64, clock: i64) -> bool {
        let shown = self.offset.map_or(clock, |offset| instant + i64::from(offset.seconds()));
        let named = self.time.duration_since(civil::Time::MIN).as_secs();
        let precision = if self.time.second() == 0 { 60 } else { 1 };
        (named..named + precision).contains(&shown.rem_euclid(DAY_SECONDS))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a time of day like 08:05, 08:05:30 or 08:05+08:00")]
pub struct DepartureError(String);

impl FromStr for Departure {
    type Err = DepartureError;

    fn from_str(text: &str) -> Result<Departure, DepartureError> {
        parse_departure(text.trim()).ok_or_else(|| DepartureError(text::clip(text).into()))
    }
}

fn parse_departure(text: &str) -> Option<Departure> {
    let (time, offset) = text.split_at(text.find(['+', '-', 'Z', 'z']).unwrap_or(text.len()));
    let offset = match offset.split_at_checked(1) {
        None => None,
        Some(("Z" | "z", "")) => Some(Offset::UTC),
        Some(("+", ahead)) => Some(Offset::from_seconds(clock_seconds(ahead)?).ok()?),
        Some(("-", behind)) => Some(Offset::from_seconds(-clock_seconds(behind)?).ok()?),
        Some(_) => return None,
    };
    let since_midnight = SignedDuration::from_secs(clock_seconds(time)?.into());
    Some(Departure { time: civil::Time::MIN.checked_add(since_midnight).ok()?, offset })
}

fn clock_seconds(text: &str) -> Option<i32> {
    text::seconds(text)
        .filter(|&seconds| i64::from(seconds) < DAY_SECONDS)
        .map(|seconds| seconds as i32)
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = if self.time.second() == 0 { "%H:%M" } else { "%H:%M:%S" };
        write!(f, "{}", self.time.strftime(format))?;
        let Some(offset) = self.offset else { return Ok(()) };
        let sign = if offset.is_negative() { '-' } else { '+' };
        let minutes = offset.seconds().abs() / 60;
        write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
    }
}

/// Why a lookup failed. Each holds the whole message for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("{0}")]
    UnknownStation(String),
    #[error("{0}")]
    AmbiguousStation(String),
    #[error("{0}")]
    UnknownTrain(String),
    #[error("{0}")]
    NoSuchRide(String),
    #[error("{0}")]
    AmbiguousRide(String),
}
