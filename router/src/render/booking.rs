//! A booking in the terms of the public API. Every answer that has a booking is rendered here.

use std::io::Write;

use railstock_proto::serving::Fields;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::FromWire;
use railstock_stock::{BookingState, Legs, Links, Participants, Stage, Stop, Time};

use super::{Call, text, write_run, write_time};
use crate::failure::Outcome;
use crate::ids::{BookingId, JourneyId};
use crate::view::{Planned, View};

pub(crate) fn write_booking(
    fields: &mut Fields,
    view: &View,
    on: &Planned,
    booking: pb::Booking,
) -> Outcome<()> {
    // A booking outlives a stop that an import removes.
    let former: Vec<_> = Stop::from_each(booking.former_stops)?;
    let ends_of = |legs| match former.as_slice() {
        [origin, destination] => Ok([origin, destination]),
        _ => on.ends(legs),
    };
    let state = BookingState::from_wire(booking.state)?;
    // While the run carries it, its seatings still refer to the plan, and may change on the way.
    let is_carried = !booking.detached && state.is_live();
    let ends_of_seating = |legs| if is_carried { on.ends(legs) } else { ends_of(legs) };
    let reference = pb::BookingRef { number: booking.number, tag: booking.tag };
    let id = BookingId { run: on.run, booking: reference };
    let links = booking.links.map(|it| related_ids(id, Links::from_wire(*it)?)).transpose()?;
    let [journey_id, replaces, replaced_by] = links.unwrap_or_default();
    let legs = Legs::from_field(booking.legs)?;
    let [origin, destination] = Call::ends(view, on, legs, ends_of(legs)?);

    fields.group(1, |text| write!(text.0, "{id}")).expect("a vector takes any text");
    fields.text(2, &booking.request_id);
    fields.number(3, public_state(state) as u32);
    fields.number(4, booking.version);
    fields.group(5, |run| write_run(run, on.run));
    fields.text(6, &on.plan.plan.train);
    fields.group(7, |call| origin.write(call));
    fields.group(8, |call| destination.write(call));
    for (ticket, number) in booking.tickets.iter().zip(1..) {
        fields.group(9, |fields| write_ticket(fields, number, ticket, ends_of_seating))?;
    }
    fields.groups(10, [Time(booking.created)], write_time);
    fields.groups(11, booking.expires.map(Time), write_time);
    fields.text(12, &booking.reference);
    fields.text(13, &journey_id);
    fields.text(14, &replaces);
    fields.text(15, &replaced_by);
    fields.groups(16, booking.confirmed.map(Time), write_time);
    fields.groups(17, [Time(booking.updated)], write_time);
    Ok(())
}

fn public_state(state: BookingState) -> api::BookingState {
    match state {
        BookingState::Held => api::BookingState::Held,
        BookingState::Confirmed => api::BookingState::Confirmed,
        BookingState::Cancelled => api::BookingState::Cancelled,
        BookingState::Expired => api::BookingState::Expired,
        BookingState::Waitlisted => api::BookingState::Waitlisted,
        BookingState::Replaced => api::BookingState::Replaced,
        BookingState::Displaced => api::BookingState::Displaced,
    }
}

/// The ids of a booking's journey, of the booking that it replaces, and of its replacement.
fn related_ids(own: BookingId, links: Links) -> Outcome<[String; 3]> {
    let Links { coordinator, part, successor } = links;
    let (journey, replaces) = match coordinator.map(|coordinator| coordinator.participants) {
        Some(Participants::Parts(_)) => (Some(own.address()), None),
        Some(Participants::Replaced { booking, .. }) => (None, Some(booking)),
        None => (part.map(|participation| participation.participant.coordinator), None),
    };
    let successor = successor.filter(|participation| participation.heard.stage == Stage::Confirmed);
    let id = |address: Option<_>| address.map(BookingId::of).transpose();
    let replacement = successor.map(|participation| participation.participant.coordinator);
    Ok([text(id(journey)?.map(JourneyId)), text(id(replaces)?), text(id(replacement)?)])
}

fn write_ticket<'a>(
    fields: &mut Fields,
    number: u32,
    ticket: &pb::Ticket,
    ends_of: impl Fn(Legs) -> Outcome<[&'a Stop; 2]>,
) -> Outcome<()> {
    fields.number(1, number);
    fields.text(2, &ticket.passenger);
    fields.text(3, &ticket.class);
    for seating in &ticket.seatings {
        let legs = Legs::from_field(seating.legs)?;
        let [origin, destination] = ends_of(legs)?;
        fields.group(4, |fields| {
            fields.groups(1, &seating.place, |place, pb::Place { car, seat }| {
                place.text(1, car);
                place.text(2, seat);
            });
            fields.text(2, &origin.station.id);
            fields.text(3, &destination.station.id);
            fields.number(4, legs.from().0);
            fields.number(5, legs.to().0);
        });
    }
    let state =
        if ticket.cancelled { api::TicketState::Cancelled } else { api::TicketState::Active };
    fields.number(5, state as u32);
    Ok(())
}
