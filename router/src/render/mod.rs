//! The stock's values in the terms of the public API.
//!
//! Bookings, offers and counts go out by the million, so each `write_` function puts one straight
//! on the wire, under the field numbers of `railstock/v1`. A caller that needs the message itself
//! decodes that, so there is one rendering of each.

mod booking;
mod offer;
mod refusal;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use prost::Message;
use railstock_proto::api;
use railstock_proto::serving::Fields;
use railstock_shard::convert::Malformed;
use railstock_stock::{Availability, Legs, Name, Place, SaleState, Station, Stop, StopIndex, Time};
use railstock_timetable::RunKey;

pub(crate) use self::booking::{public_state, write_booking};
pub(crate) use self::offer::write_offer;
pub(crate) use self::refusal::{explain, explain_order, explain_rejection, explain_update};
use crate::failure::Outcome;
use crate::ids::{PublicTrainId, digits};
use crate::view::{Planned, View};

/// The message that `write` writes.
pub(crate) fn message<M: Message + Default>(
    write: impl FnOnce(&mut Fields) -> Outcome<()>,
) -> Outcome<M> {
    let mut fields = Fields::with_capacity(512);
    write(&mut fields)?;
    Ok(M::decode(&fields.0[..]).map_err(Malformed::from)?)
}

pub(crate) fn timestamp(time: Time) -> prost_types::Timestamp {
    let nanos = time.0.rem_euclid(1_000) as i32 * 1_000_000;
    prost_types::Timestamp { seconds: time.0.div_euclid(1_000), nanos }
}

fn write_time(fields: &mut Fields, time: Time) {
    let prost_types::Timestamp { seconds, nanos } = timestamp(time);
    fields.number(1, seconds.cast_unsigned());
    fields.number(2, nanos.cast_unsigned());
}

/// What is absent is an empty text.
pub(crate) fn text(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A timetable's years have four digits.
fn date_text(date: Date) -> [u8; 10] {
    let ([a, b, c, d], [e, f], [g, h]) =
        (digits(date.year()), digits(date.month()), digits(date.day()));
    [a, b, c, d, b'-', e, f, b'-', g, h]
}

fn time_text(hours: impl Into<i32>, minutes: impl Into<i32>) -> [u8; 5] {
    let ([a, b], [c, d]) = (digits(hours), digits(minutes));
    [a, b, b':', c, d]
}

fn offset_text(offset: Offset) -> [u8; 6] {
    let minutes = offset.seconds() / 60;
    let [a, b, colon, c, d] = time_text(minutes / 60, minutes % 60);
    [if offset.is_negative() { b'-' } else { b'+' }, a, b, colon, c, d]
}

/// In RFC 3339, to the second.
fn local_time_text((local, offset): (DateTime, Offset)) -> [u8; 25] {
    let mut text = *b"YYYY-MM-DDTHH:MM:SS+HH:MM";
    text[..10].copy_from_slice(&date_text(local.date()));
    text[11..16].copy_from_slice(&time_text(local.hour(), local.minute()));
    text[17..19].copy_from_slice(&digits::<2>(local.second()));
    text[19..].copy_from_slice(&offset_text(offset));
    text
}

/// A time at a station, in RFC 3339.
pub(crate) fn local_time(view: &View, station: &Station, time: Time) -> String {
    String::from_utf8_lossy(&local_time_text(view.timetable.local_time(station, time))).into()
}

pub(crate) fn place(place: &Place) -> api::Place {
    api::Place { car: place.car.to_string(), seat: place.seat.to_string() }
}

pub(crate) fn run_id(run: RunKey) -> api::RunId {
    let train_id = PublicTrainId(run.train).to_string();
    api::RunId { train_id, service_date: run.date.to_string() }
}

fn write_run(fields: &mut Fields, run: RunKey) {
    fields.group(1, |text| PublicTrainId(run.train).push_to(&mut text.0));
    fields.bytes(2, &date_text(run.date));
}

pub(crate) fn sale_state(sale: SaleState) -> api::SaleState {
    match sale {
        SaleState::Open => api::SaleState::Open,
        SaleState::NotYetOpen => api::SaleState::NotYetOpen,
        SaleState::Closed => api::SaleState::Closed,
        SaleState::TrainCancelled => api::SaleState::TrainCancelled,
        SaleState::Suspended => api::SaleState::Suspended,
    }
}

/// `left` must have been counted for these `products`.
pub(crate) fn write_availability(
    fields: &mut Fields,
    on: &Planned,
    products: &[Name],
    left: &Availability,
) {
    fields.group(1, |run| write_run(run, on.run));
    fields.number(2, sale_state(left.sale) as u32);
    let classes = on.plan.plan.consist.classes();
    fields.groups(
        3,
        classes.iter().zip(&left.counts).enumerate(),
        |class, (at, (name, available))| {
            class.text(1, name);
            class.number(2, *available);
            class.groups(3, products.iter().zip(1..), |entry, (product, row)| {
                entry.text(1, product);
                // A node of the first release gives one count for all.
                entry.number(2, *left.counts.get(row * classes.len() + at).unwrap_or(available));
            });
        },
    );
}

/// A stop, at the time that matters to a ride.
struct Call<'a> {
    station: &'a Station,
    index: StopIndex,
    time: Time,
    local: (DateTime, Offset),
    /// Only while the train is delayed.
    expected: Option<(Time, (DateTime, Offset))>,
    is_skipped: bool,
}

impl<'a> Call<'a> {
    /// Where some legs begin and end.
    fn ends(view: &View, on: &Planned, legs: Legs, [first, last]: [&'a Stop; 2]) -> [Call<'a>; 2] {
        let call = |Stop { station, disruption, .. }: &'a Stop, index, seconds, leg: usize| {
            let is_cut =
                || on.plan.plan.stops.get(leg).is_some_and(|it| it.disruption.is_leg_cancelled);
            let at = |time| (time, view.timetable.local_time(station, time));
            let ((time, local), delay) = (at(on.time(seconds)), disruption.delay_seconds);
            let is_expected = delay > 0 && !disruption.is_skipped && !is_cut();
            let expected = is_expected.then(|| at(time + Duration::from_secs(delay.into())));
            Call { station, index, time, local, expected, is_skipped: disruption.is_skipped }
        };
        [
            call(first, legs.from(), first.departure_seconds, legs.range().start),
            call(last, legs.to(), last.arrival_seconds, legs.range().end - 1),
        ]
    }

    fn write(&self, fields: &mut Fields) {
        fields.text(1, &self.station.id);
        fields.text(2, &self.station.name);
        fields.group(3, |time| write_time(time, self.time));
        fields.bytes(4, &local_time_text(self.local));
        fields.number(5, self.index.0);
        if let Some((expected, local)) = self.expected {
            fields.group(6, |time| write_time(time, expected));
            fields.bytes(7, &local_time_text(local));
        }
        fields.number(8, self.is_skipped);
    }
}

/// Where some legs begin and end.
pub(crate) fn calls(view: &View, on: &Planned, legs: Legs) -> Outcome<(api::Call, api::Call)> {
    let [first, last] = Call::ends(view, on, legs, on.ends(legs)?).map(|call| {
        message(|fields| {
            call.write(fields);
            Ok(())
        })
    });
    Ok((first?, last?))
}
