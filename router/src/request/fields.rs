//! Checks on the fields that several requests have. Each failure names its field.
//!
//! Protobuf gives an unset field as an empty text or a zero. Here it becomes an option or a
//! default.

use std::fmt::Display;
use std::time::Duration;

use jiff::civil::{Date, Weekday};
use railstock_proto::api;
use railstock_stock::Time;
use railstock_timetable::{RideQuery, RunKey};

use super::messages::{Ride, RunId};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::{BookingId, JourneyId, WaitId, parse_train_id};
use crate::limits::{self, TEXT_BYTES};

const DEFAULT_PAGE: usize = 100;

pub(crate) fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub(crate) fn invalid(field: impl Display, problem: impl Display) -> Failure {
    Reason::InvalidField.in_field(field, problem)
}

pub(crate) fn at_most(field: impl Display, size: usize, limit: usize, unit: &str) -> Outcome<()> {
    if size > limit {
        let problem = format_args!("has {size} {unit}; the limit is {limit}");
        return Err(Reason::LimitExceeded.in_field(field, problem));
    }
    Ok(())
}

pub(crate) fn optional(field: impl Display, text: &str, limit: usize) -> Outcome<&str> {
    at_most(field, text.len(), limit, "bytes").map(|()| text)
}

pub(crate) fn required(field: impl Display, text: &str, limit: usize) -> Outcome<&str> {
    if text.is_empty() { Err(invalid(field, "is required")) } else { optional(field, text, limit) }
}

pub(crate) fn date(field: impl Display + Copy, text: &str) -> Outcome<Date> {
    let text = required(field, text, TEXT_BYTES)?;
    // The parser would also take a date with a time, and drop the time.
    let date = text.parse().ok().filter(|_| text.len() == "YYYY-MM-DD".len());
    date.ok_or_else(|| invalid(field, format_args!("must be a date, YYYY-MM-DD, not {text:?}")))
}

pub(crate) fn optional_date(field: &str, text: &str) -> Outcome<Option<Date>> {
    given(text).map(|text| date(field, text)).transpose()
}

/// An empty list is every day.
pub(crate) fn weekdays(field: &str, numbers: &[u32]) -> Outcome<Vec<Weekday>> {
    let weekday = |&number: &u32| Weekday::from_monday_one_offset(number.try_into().ok()?).ok();
    numbers
        .iter()
        .map(weekday)
        .collect::<Option<_>>()
        .ok_or_else(|| invalid(field, "must each be 1 to 7"))
}

pub(crate) fn duration(
    field: &str,
    value: Option<prost_types::Duration>,
) -> Outcome<Option<Duration>> {
    let checked = |value: prost_types::Duration| {
        let nanos = u32::try_from(value.nanos).ok().filter(|nanos| *nanos < 1_000_000_000)?;
        Some(Duration::new(value.seconds.try_into().ok()?, nanos))
    };
    let negative = || invalid(field, "must be a duration that is not negative");
    value.map(|value| checked(value).ok_or_else(negative)).transpose()
}

pub(crate) fn time(field: &str, value: Option<prost_types::Timestamp>) -> Outcome<Time> {
    let value = value.ok_or_else(|| invalid(field, "is required"))?;
    let time = jiff::Timestamp::new(value.seconds, value.nanos);
    Ok(Time(time.map_err(|_| invalid(field, "is out of range"))?.as_millisecond()))
}

pub(crate) fn page_size(size: u32) -> Outcome<usize> {
    items("page_size", size, DEFAULT_PAGE)
}

pub(crate) fn items(field: &str, size: u32, default: usize) -> Outcome<usize> {
    at_most(field, size as usize, limits::ITEMS, "items")?;
    Ok(if size == 0 { default } else { size as usize })
}

/// A page token is the position of the page's first item.
pub(crate) fn page_start(token: &str) -> Outcome<u32> {
    let start = given(token).map_or(Ok(0), str::parse);
    start.map_err(|_| invalid("page_token", "must come from an earlier response"))
}

pub(crate) fn run(field: &str, id: Option<&api::RunId>) -> Outcome<RunKey> {
    let id = id.ok_or_else(|| invalid(field, "is required"))?;
    named_run(field, &RunId { train_id: &id.train_id, service_date: &id.service_date })
}

fn named_run(field: &str, id: &RunId) -> Outcome<RunKey> {
    let train = required(format_args!("{field}.train_id"), id.train_id, TEXT_BYTES)?;
    let date = date(format_args!("{field}.service_date"), id.service_date)?;
    let train = parse_train_id(train).ok_or_else(|| {
        Reason::UnknownTrain
            .because(format_args!("no train has the id {train:?}; Search gives ids"))
    })?;
    Ok(RunKey { train, date })
}

pub(crate) fn booking_id(field: &str, text: &str) -> Outcome<BookingId> {
    BookingId::parse(required(field, text, TEXT_BYTES)?).ok_or_else(|| {
        let hint = JourneyId::parse(text).map_or("", |_| ", but a journey's");
        Reason::UnknownBooking.because(format_args!("{field} {text:?} is not a booking id{hint}"))
    })
}

/// Returns the id of the journey's coordinator.
pub(crate) fn journey_id(text: &str) -> Outcome<BookingId> {
    let id = JourneyId::parse(required("journey_id", text, TEXT_BYTES)?);
    id.map(|id| id.0).ok_or_else(|| {
        let hint = BookingId::parse(text).map_or("", |_| ", but a booking's");
        Reason::UnknownBooking.because(format_args!("{text:?} is not a journey id{hint}"))
    })
}

pub(crate) fn wait_id(text: &str) -> Outcome<BookingId> {
    let unknown = || Reason::UnknownBooking.because(format_args!("{text:?} is not a wait id"));
    WaitId::parse(required("wait_id", text, TEXT_BYTES)?).map(|id| id.0).ok_or_else(unknown)
}

pub(crate) fn ride<'a>(ride: Option<&Ride<'a>>) -> Outcome<RideQuery<'a>> {
    let ride = ride.ok_or_else(|| invalid("ride", "is required"))?;
    let run = ride.run.as_ref().map(|id| named_run("ride.run", id)).transpose()?;
    if run.is_none() {
        required("ride.train", ride.train, TEXT_BYTES)?;
        required("ride.date", ride.date, TEXT_BYTES)?;
    }
    let departure = optional("ride.departure", ride.departure, TEXT_BYTES)?;
    let not_a_time =
        |_| invalid("ride.departure", format_args!("must be HH:MM, not {departure:?}"));
    Ok(RideQuery {
        train: optional("ride.train", ride.train, TEXT_BYTES)?,
        date: optional_date("ride.date", ride.date)?,
        origin: required("ride.origin", ride.origin, TEXT_BYTES)?,
        destination: required("ride.destination", ride.destination, TEXT_BYTES)?,
        departure: given(departure).map(str::parse).transpose().map_err(not_a_time)?,
        run,
    })
}
