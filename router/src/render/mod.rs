//! The stock's values in the terms of the public API.
//!
//! Each `fill_` function overwrites a message and keeps its allocations, so a batch needs only one.

mod booking;
mod offer;
mod refusal;

use std::fmt::{Display, Write};

use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;
use railstock_proto::api;
use railstock_stock::{Availability, Legs, Place, SaleState, Station, Stop, StopIndex, Time};
use railstock_timetable::RunKey;

pub(crate) use self::booking::{booking, fill_booking};
pub(crate) use self::offer::offer;
pub(crate) use self::refusal::{explain, explain_order, explain_rejection};
use crate::failure::Outcome;
use crate::ids::PublicTrainId;
use crate::view::{Planned, View};

const ISO_8601: DateTimePrinter = DateTimePrinter::new();
const INFALLIBLE: &str = "a string takes any text";

pub(crate) fn timestamp(time: Time) -> prost_types::Timestamp {
    let nanos = time.0.rem_euclid(1_000) as i32 * 1_000_000;
    prost_types::Timestamp { seconds: time.0.div_euclid(1_000), nanos }
}

/// What is absent is an empty text.
pub(crate) fn text(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn overwrite(text: &mut String, value: impl Display) {
    text.clear();
    write!(text, "{value}").expect(INFALLIBLE);
}

fn push_offset(text: &mut String, offset: Offset) {
    let minutes = offset.seconds().abs() / 60;
    let digits = |number: i32| [number / 10, number % 10].map(|it| char::from(b'0' + it as u8));
    text.push(if offset.is_negative() { '-' } else { '+' });
    text.extend(digits(minutes / 60));
    text.push(':');
    text.extend(digits(minutes % 60));
}

pub(crate) fn place(place: &Place) -> api::Place {
    api::Place { car: place.car.to_string(), seat: place.seat.to_string() }
}

pub(crate) fn run_id(run: RunKey) -> api::RunId {
    let mut id = api::RunId::default();
    fill_run(&mut id, run);
    id
}

fn fill_run(api::RunId { train_id, service_date }: &mut api::RunId, run: RunKey) {
    overwrite(train_id, PublicTrainId(run.train));
    service_date.clear();
    ISO_8601.print_date(&run.date, service_date).expect(INFALLIBLE);
}

pub(crate) fn availability(on: &Planned, left: &Availability) -> api::Availability {
    let mut availability = api::Availability::default();
    fill_availability(&mut availability, on, left);
    availability
}

pub(crate) fn fill_availability(shown: &mut api::Availability, on: &Planned, left: &Availability) {
    fill_run(shown.run.get_or_insert_default(), on.run);
    fill_counts(shown, on, left);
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

/// Fills in everything but the run.
pub(crate) fn fill_counts(availability: &mut api::Availability, on: &Planned, left: &Availability) {
    availability.set_sale_state(sale_state(left.sale));
    availability.classes.resize_with(left.counts.len(), Default::default);
    let counts = on.plan.plan.consist.classes().iter().zip(&left.counts);
    for (class, (name, available)) in availability.classes.iter_mut().zip(counts) {
        name.as_str().clone_into(&mut class.seat_class);
        class.available = *available;
    }
}

/// A time at a station, in RFC 3339.
pub(crate) fn local_time(view: &View, station: &Station, time: Time) -> String {
    let mut text = String::new();
    fill_local_time(view, &mut text, station, time);
    text
}

fn fill_local_time(view: &View, text: &mut String, station: &Station, time: Time) {
    let (local, offset) = view.timetable.local_time(station, time);
    text.clear();
    ISO_8601.print_datetime(&local, &mut *text).expect(INFALLIBLE);
    push_offset(text, offset);
}

fn fill_call(view: &View, call: &mut api::Call, station: &Station, index: StopIndex, at: Time) {
    let api::Call { station_id, station_name, time, local_time, stop_index } = call;
    station.id.as_str().clone_into(station_id);
    station.name.as_str().clone_into(station_name);
    (*time, *stop_index) = (Some(timestamp(at)), index.0.into());
    fill_local_time(view, local_time, station, at);
}

/// Where some legs begin and end.
pub(crate) fn calls(view: &View, on: &Planned, legs: Legs) -> Outcome<(api::Call, api::Call)> {
    let mut calls = <[api::Call; 2]>::default();
    fill_calls(view, calls.each_mut(), on, legs, on.ends(legs)?);
    Ok(calls.into())
}

fn fill_calls(
    view: &View,
    [first, last]: [&mut api::Call; 2],
    on: &Planned,
    legs: Legs,
    [origin, destination]: [&Stop; 2],
) {
    fill_call(view, first, &origin.station, legs.from(), on.time(origin.departure_seconds));
    fill_call(view, last, &destination.station, legs.to(), on.time(destination.arrival_seconds));
}
