//! A booking in the terms of the public API. Every answer that has a booking is rendered here.

use railstock_proto::api;
use railstock_proto::serving::Fields;
use railstock_stock::{Booking, BookingState, Legs, Links, Participants, Stage, Stop, Ticket};

use super::{Call, text, write_run, write_time};
use crate::failure::Outcome;
use crate::ids::{BookingId, JourneyId};
use crate::view::{Planned, View};

pub(crate) fn write_booking(
    fields: &mut Fields,
    view: &View,
    on: &Planned,
    booking: &Booking,
) -> Outcome<()> {
    // A booking outlives a stop that an import removes.
    let ends_of = |legs| {
        booking.former_stops.as_deref().map_or_else(|| on.ends(legs), |it| Ok(it.each_ref()))
    };
    // While the run carries it, its seatings still refer to the plan, and may change on the way.
    let is_carried = !booking.detached && booking.state.is_live();
    let ends_of_seating = |legs| if is_carried { on.ends(legs) } else { ends_of(legs) };
    let id = BookingId::on(on.run, booking);
    let related = booking.links.as_deref().map(|links| related_ids(id, links)).transpose()?;
    let [origin, destination] = Call::ends(view, on, booking.legs, ends_of(booking.legs)?);

    fields.group(1, |text| id.push_to(&mut text.0));
    fields.text(2, &booking.request_id);
    fields.number(3, public_state(booking.state) as u32);
    fields.number(4, booking.version);
    fields.group(5, |run| write_run(run, on.run));
    fields.text(6, &on.plan.plan.train);
    fields.group(7, |call| origin.write(call));
    fields.group(8, |call| destination.write(call));
    for (ticket, number) in booking.tickets.iter().zip(1..) {
        fields.group(9, |fields| write_ticket(fields, number, ticket, ends_of_seating))?;
    }
    fields.groups(10, [booking.created], write_time);
    fields.groups(11, booking.expires, write_time);
    fields.text(12, &booking.details.reference);
    for (id, field) in related.iter().flatten().zip(13..=15) {
        fields.text(field, id);
    }
    fields.groups(16, booking.confirmed, write_time);
    fields.groups(17, [booking.updated], write_time);
    fields.text(18, &booking.seller);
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
fn related_ids(own: BookingId, links: &Links) -> Outcome<[String; 3]> {
    let Links { coordinator, part, successor } = links;
    let (journey, replaces) = match coordinator.as_ref().map(|it| &it.participants) {
        Some(Participants::Parts(_)) => (Some(own.address()), None),
        Some(Participants::Replaced { booking, .. }) => (None, Some(*booking)),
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
    ticket: &Ticket,
    ends_of: impl Fn(Legs) -> Outcome<[&'a Stop; 2]>,
) -> Outcome<()> {
    fields.number(1, number);
    fields.text(2, &ticket.passenger);
    fields.text(3, &ticket.class);
    for seating in &ticket.seatings {
        let legs = seating.legs;
        let [origin, destination] = ends_of(legs)?;
        fields.group(4, |fields| {
            fields.field(1, &seating.place);
            fields.text(2, &origin.station.id);
            fields.text(3, &destination.station.id);
            fields.number(4, legs.from().0);
            fields.number(5, legs.to().0);
        });
    }
    let state =
        if ticket.cancelled { api::TicketState::Cancelled } else { api::TicketState::Active };
    fields.number(5, state as u32);
    fields.text(6, &ticket.product);
    Ok(())
}
