//! A BookRequest, checked and turned into a write.

use std::time::Duration;

use prost::Message;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::ToWire;
use railstock_stock::limits::{HOLD, PASSENGERS, SEAT_CHANGES};
use railstock_stock::{Participants, Role};
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::failure::{Outcome, Reason};
use crate::fields::{self, at_most, invalid, optional, required};
use crate::ids::BookingId;
use crate::limits::{ID_BYTES, LABEL_BYTES, REFERENCE_BYTES};
use crate::view::Resolved;

const DEFAULT_HOLD: Duration = Duration::from_secs(10 * 60);

/// What is ordered, with the defaults filled in and without its ride.
pub(super) fn check(request: &api::BookRequest) -> Outcome<pb::Request> {
    let wait_until = request.wait_until.map(|until| fields::time("wait_until", Some(until)));
    let terms =
        terms(&request.request_id, request.confirm, request.hold_duration, &request.reference)?;
    let party = party(&request.seat_class, request.count, &request.passengers)?;
    Ok(pb::Request {
        wait_until: wait_until.transpose()?.map(|time| time.0),
        ..for_party(terms, party, request.max_seat_changes)
    })
}

/// What the parts of a journey have in common.
pub(super) fn terms(
    request_id: &str,
    confirm: bool,
    hold_duration: Option<prost_types::Duration>,
    reference: &str,
) -> Outcome<pb::Request> {
    Ok(pb::Request {
        id: required("request_id", request_id, ID_BYTES)?.into(),
        hold_millis: hold(confirm, hold_duration)?.map(|hold| (hold.as_millis() as u64).max(1)),
        reference: optional("reference", reference, REFERENCE_BYTES)?.into(),
        ..Default::default()
    })
}

pub(super) fn for_party(
    terms: pb::Request,
    passengers: Vec<pb::Passenger>,
    max_seat_changes: u32,
) -> pb::Request {
    pb::Request { passengers, max_seat_changes: max_seat_changes.min(SEAT_CHANGES.into()), ..terms }
}

/// The role of a booking on `run` that is to replace another.
pub(super) fn replacing(replaces: &str, run: RunKey) -> Outcome<Box<pb::Role>> {
    let old = fields::booking_id("replaces", replaces)?;
    let participants =
        Participants::Replaced { booking: old.address(), on_same_run: old.run == run };
    Ok(Role::Coordinator(participants).to_wire().into())
}

pub(super) fn write(
    order: &pb::Request,
    resolved: &Resolved,
    cluster_id: u64,
) -> Outcome<pb::Write> {
    let request = pb::Request {
        fingerprint: fingerprint(order, resolved)?,
        tag: BookingId::tag(cluster_id, &order.id),
        ride: Some(resolved.ride.to_wire()),
        ..order.clone()
    };
    let kind = Some(pb::write::Kind::Book(request));
    Ok(pb::Write { run: Some(resolved.on.run_ref()), kind, ..Default::default() })
}

/// Tells a retry from a reused id. It is stored, so it can never change. It takes each end of the
/// ride as the nth visit to a station, so that a retry may spell the ride otherwise, and survives
/// an import that adds a stop.
pub(super) fn fingerprint(order: &pb::Request, Resolved { on, ride }: &Resolved) -> Outcome<u64> {
    let mut hash = xxh3_64(&order.encode_to_vec());
    for index in [ride.legs.from(), ride.legs.to()] {
        let station = &on.stop(index)?.station.id;
        let earlier = on.plan.plan.stops.iter().take(index.into());
        let visit = earlier.filter(|stop| stop.station.id == *station).count();
        hash = xxh3_64_with_seed(station.as_bytes(), hash.wrapping_add(visit as u64));
    }
    Ok(hash)
}

fn hold(confirm: bool, duration: Option<prost_types::Duration>) -> Outcome<Option<Duration>> {
    match fields::duration("hold_duration", duration)?.unwrap_or(DEFAULT_HOLD) {
        hold if hold > HOLD => {
            Err(Reason::LimitExceeded.in_field("hold_duration", "is over the limit of 24 hours"))
        }
        _ if confirm => Ok(None),
        Duration::ZERO => Err(invalid("hold_duration", "must be more than zero")),
        hold => Ok(Some(hold)),
    }
}

pub(super) fn party(
    seat_class: &str,
    count: u32,
    passengers: &[api::Passenger],
) -> Outcome<Vec<pb::Passenger>> {
    let class = optional("seat_class", seat_class, LABEL_BYTES)?;
    if passengers.is_empty() {
        at_most("count", count as usize, PASSENGERS, "passengers")?;
        let class = required("seat_class", class, LABEL_BYTES)?.into();
        return Ok(vec![pb::Passenger { class, ..Default::default() }; count.max(1) as usize]);
    }
    if count != 0 {
        return Err(invalid("count", "cannot be set together with passengers"));
    }
    at_most("passengers", passengers.len(), PASSENGERS, "passengers")?;
    passengers.iter().enumerate().map(|(n, each)| passenger(n, each, class)).collect()
}

fn passenger(n: usize, passenger: &api::Passenger, default_class: &str) -> Outcome<pb::Passenger> {
    let api::Passenger { id, seat_class, place, prefer } = passenger;
    let class = optional(format_args!("passengers[{n}].seat_class"), seat_class, LABEL_BYTES)?;
    let class = if class.is_empty() { default_class } else { class };
    if class.is_empty() && place.is_none() {
        return Err(invalid("seat_class", format_args!("is required, for passengers[{n}]")));
    }
    let place = place.as_ref().map(|api::Place { car, seat }| -> Outcome<_> {
        Ok(pb::Place {
            car: required(format_args!("passengers[{n}].place.car"), car, LABEL_BYTES)?.into(),
            seat: required(format_args!("passengers[{n}].place.seat"), seat, LABEL_BYTES)?.into(),
        })
    });
    Ok(pb::Passenger {
        id: optional(format_args!("passengers[{n}].id"), id, ID_BYTES)?.into(),
        class: class.into(),
        place: place.transpose()?,
        prefer: optional(format_args!("passengers[{n}].prefer"), prefer, LABEL_BYTES)?.into(),
    })
}
