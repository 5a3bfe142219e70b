//! A booking in the terms of the public API. Every answer that has a booking is rendered here.

use railstock_proto::{api, internal as pb};
use railstock_shard::convert::FromWire;
use railstock_stock::{BookingState, Legs, Links, Participants, Stage, Stop, Time};

use super::{fill_calls, fill_run, overwrite, text, timestamp};
use crate::failure::Outcome;
use crate::ids::{BookingId, JourneyId};
use crate::view::{Planned, View};

pub(crate) fn booking(view: &View, on: &Planned, booking: pb::Booking) -> Outcome<api::Booking> {
    let mut shown = api::Booking::default();
    fill_booking(&mut shown, view, on, booking).map(|()| shown)
}

pub(crate) fn fill_booking(
    shown: &mut api::Booking,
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
    // While the run carries it, its seatings still refer to the plan, and may change on the way.
    let is_carried = !booking.detached && BookingState::from_wire(booking.state)?.is_live();
    let ends_of_seating = |legs| if is_carried { on.ends(legs) } else { ends_of(legs) };
    let reference = pb::BookingRef { number: booking.number, tag: booking.tag };
    let id = BookingId { run: on.run, booking: reference };
    let links = booking.links.map(|it| related_ids(id, Links::from_wire(*it)?)).transpose()?;
    let legs = Legs::from_field(booking.legs)?;
    let time = |millis| timestamp(Time(millis));

    // Each field is named, so that a new one cannot keep its value from the booking before.
    let api::Booking {
        id: own_id,
        request_id,
        state,
        version,
        run,
        train,
        origin,
        destination,
        tickets,
        create_time,
        expire_time,
        reference,
        journey_id,
        replaces,
        replaced_by,
        confirm_time,
        update_time,
    } = shown;
    overwrite(own_id, id);
    [*journey_id, *replaces, *replaced_by] = links.unwrap_or_default();
    (*request_id, *reference) = (booking.request_id, booking.reference);
    *state = public_state(BookingState::from_wire(booking.state)?).into();
    *version = booking.version.into();
    fill_run(run.get_or_insert_default(), on.run);
    on.plan.plan.train.as_str().clone_into(train);
    let calls = [origin, destination].map(Option::get_or_insert_default);
    fill_calls(view, calls, on, legs, ends_of(legs)?);
    (*create_time, *update_time) = (Some(time(booking.created)), Some(time(booking.updated)));
    (*expire_time, *confirm_time) = (booking.expires.map(time), booking.confirmed.map(time));
    tickets.resize_with(booking.tickets.len(), Default::default);
    for ((shown, ticket), number) in tickets.iter_mut().zip(booking.tickets).zip(1..) {
        fill_ticket(shown, number, ticket, ends_of_seating)?;
    }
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

fn fill_ticket<'a>(
    shown: &mut api::Ticket,
    position: u32,
    ticket: pb::Ticket,
    ends_of: impl Fn(Legs) -> Outcome<[&'a Stop; 2]>,
) -> Outcome<()> {
    let api::Ticket { number, passenger_id, seat_class, seatings, state } = shown;
    (*number, *passenger_id, *seat_class) = (position, ticket.passenger, ticket.class);
    *state = if ticket.cancelled { api::TicketState::Cancelled } else { api::TicketState::Active }
        .into();
    seatings.resize_with(ticket.seatings.len(), Default::default);
    for (shown, seating) in seatings.iter_mut().zip(ticket.seatings) {
        let legs = Legs::from_field(seating.legs)?;
        let [origin, destination] = ends_of(legs)?;
        shown.place = seating.place.map(|pb::Place { car, seat }| api::Place { car, seat });
        origin.station.id.as_str().clone_into(&mut shown.origin_id);
        destination.station.id.as_str().clone_into(&mut shown.destination_id);
        shown.origin_stop_index = legs.from().0.into();
        shown.destination_stop_index = legs.to().0.into();
    }
    Ok(())
}
