//! A booking in the terms of the public API. Every answer that has a booking is rendered here.

use railstock_proto::api;
use railstock_proto::serving::Fields;
use railstock_stock::limits::PASSENGERS;
use railstock_stock::{
    Address, Booking, BookingState, Legs, Links, Participation, Seating, Stage, Stop, Ticket,
    TicketSet,
};

use super::{Call, text, write_run, write_time};
use crate::failure::Outcome;
use crate::ids::{BookingId, JourneyId, WaitId};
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

    let is_waiting = booking.is_waiting();
    let state = if is_waiting { BookingState::Waitlisted } else { booking.state };
    let [origin, destination] = Call::ends(view, on, booking.legs, ends_of(booking.legs)?);

    fields.group(1, |text| id.push_to(&mut text.0));
    fields.text(2, &booking.request_id);
    fields.number(3, public_state(state) as u32);
    fields.number(4, booking.version);
    fields.group(5, |run| write_run(run, on.run));
    fields.text(6, &on.plan.plan.train);
    fields.group(7, |call| origin.write(call));
    fields.group(8, |call| destination.write(call));
    let declined = booking.links.as_ref().map(|links| links.declined).unwrap_or_default();
    for (at, ticket) in booking.tickets.iter().enumerate() {
        let seatings = if is_waiting { &[] } else { &ticket.seatings[..] };
        fields.group(9, |fields| {
            let written = write_ticket(fields, at as u32 + 1, ticket, seatings, ends_of_seating);
            fields.number(8, declined.has(at) && !ticket.cancelled);
            written
        })?;
    }
    fields.groups(10, [booking.created], write_time);
    fields.groups(11, booking.expires, write_time);
    fields.text(12, &booking.details.reference);
    if booking.links.is_some() {
        write_first_links(fields, id, booking)?;
    }
    fields.groups(16, booking.confirmed, write_time);
    fields.groups(17, [booking.updated], write_time);
    fields.text(18, &booking.seller);
    // An option that is ready has nobody ahead of it.
    fields.number(19, booking.waitlist_position.max(booking.is_ready_option().into()));
    booking.links.as_ref().map_or(Ok(()), |links| write_last_links(fields, booking, links))
}

pub(crate) fn public_state(state: BookingState) -> api::BookingState {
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

/// The id of another booking, or nothing.
fn id_of(address: Option<Address>) -> Outcome<Option<BookingId>> {
    Ok(address.map(BookingId::of).transpose()?)
}

/// Writes the fields that are numbered before a booking's times.
fn write_first_links(fields: &mut Fields, own: BookingId, booking: &Booking) -> Outcome<()> {
    fields.text(13, &text(id_of(booking.journey(own.address()))?.map(JourneyId::of)));
    fields.text(14, &text(id_of(booking.replaces().map(|(old, _)| old))?));
    fields.text(15, &text(id_of(booking.replacement())?));
    Ok(())
}

fn write_last_links(fields: &mut Fields, booking: &Booking, links: &Links) -> Outcome<()> {
    let coordinator = |it: &Participation| it.participant.coordinator;
    fields.text(20, &text(id_of(booking.option().map(coordinator))?.map(WaitId::of)));
    fields.number(21, links.misconnected && booking.state.is_live());
    if let Some((_, tickets)) = booking.replaces().filter(|it| it.1 != TicketSet::ALL) {
        // These numbers take a byte each, so this is their packed form.
        let numbers = (0..PASSENGERS).filter(|at| tickets.has(*at)).map(|at| at as u8 + 1);
        fields.bytes(22, &Vec::from_iter(numbers));
    }
    let lock = booking.successor().filter(|it| it.heard.stage == Stage::Held);
    fields.text(23, &text(id_of(lock.map(coordinator))?));
    Ok(())
}

fn write_ticket<'a>(
    fields: &mut Fields,
    number: u32,
    ticket: &Ticket,
    seatings: &[Seating],
    ends_of: impl Fn(Legs) -> Outcome<[&'a Stop; 2]>,
) -> Outcome<()> {
    fields.number(1, number);
    fields.text(2, &ticket.passenger);
    fields.text(3, &ticket.class);
    for seating in seatings {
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
    if let Some(replacement) = &ticket.replaced_by {
        let id = BookingId::of(**replacement)?;
        fields.group(7, |text| id.push_to(&mut text.0));
    }
    Ok(())
}
