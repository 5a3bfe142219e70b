//! Checks on the fields that several requests have. Each failure names its field.

use std::fmt::Display;
use std::time::Duration;

use jiff::civil::Date;
use railstock_proto::api;
use railstock_stock::Time;
use railstock_timetable::{RideQuery, RunKey};
use tokio::time::Instant;
use tonic::Request;

use crate::failure::{Failure, Outcome, Reason};
use crate::ids::{BookingId, JourneyId, parse_train_id};
use crate::limits::{self, TEXT_BYTES};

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
    (!text.is_empty()).then(|| date(field, text)).transpose()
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

pub(crate) fn page_size(field: &str, size: u32, default: usize) -> Outcome<usize> {
    at_most(field, size as usize, limits::ITEMS, "items")?;
    Ok(if size == 0 { default } else { size as usize })
}

/// A page token is the position of the page's first item.
pub(crate) fn page_start(token: &str) -> Outcome<u32> {
    let start = if token.is_empty() { Ok(0) } else { token.parse() };
    start.map_err(|_| invalid("page_token", "must come from an earlier response"))
}

pub(crate) fn run(field: &str, id: Option<&api::RunId>) -> Outcome<RunKey> {
    let id = id.ok_or_else(|| invalid(field, "is required"))?;
    let train = required(format_args!("{field}.train_id"), &id.train_id, TEXT_BYTES)?;
    let date = date(format_args!("{field}.service_date"), &id.service_date)?;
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

pub(crate) fn ride(ride: Option<&api::Ride>) -> Outcome<RideQuery<'_>> {
    let ride = ride.ok_or_else(|| invalid("ride", "is required"))?;
    let run = ride.run.as_ref().map(|id| run("ride.run", Some(id))).transpose()?;
    if run.is_none() {
        required("ride.train", &ride.train, TEXT_BYTES)?;
        required("ride.date", &ride.date, TEXT_BYTES)?;
    }
    let departure = optional("ride.departure", &ride.departure, TEXT_BYTES)?;
    let not_a_time =
        |_| invalid("ride.departure", format_args!("must be HH:MM, not {departure:?}"));
    Ok(RideQuery {
        train: optional("ride.train", &ride.train, TEXT_BYTES)?,
        date: optional_date("ride.date", &ride.date)?,
        origin: required("ride.origin", &ride.origin, TEXT_BYTES)?,
        destination: required("ride.destination", &ride.destination, TEXT_BYTES)?,
        departure: (!departure.is_empty())
            .then(|| departure.parse())
            .transpose()
            .map_err(not_a_time)?,
        run,
    })
}

/// When to give up on a call: a little before its caller does, so that the caller hears why.
pub(crate) fn deadline<T>(request: &Request<T>) -> Instant {
    let header = request.metadata().get("grpc-timeout").and_then(|value| value.to_str().ok());
    let patience = header.and_then(grpc_timeout).unwrap_or(limits::DEFAULT_PATIENCE);
    let patience = patience.min(limits::PATIENCE);
    Instant::now() + patience - (patience / 20).min(Duration::from_millis(100))
}

fn grpc_timeout(header: &str) -> Option<Duration> {
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(60 * 60),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(amount.parse().ok()?)
}
