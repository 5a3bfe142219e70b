//! Turns a booking that a reader of the feed has seen back into a run's own record of it.
//!
//! The feed shows a transaction only through its bookings. So its decision is worked out from their
//! states, and a journey's parts are put in order by their departures.

use railstock_proto::api;
use railstock_shard::convert::run_address;
use railstock_stock::limits::{HOLD, PARTS, PASSENGERS, SEAT_CHANGES};
use railstock_stock::{
    Address, Booking, BookingState, Coordinator, Decision, Details, Legs, Links, Participant,
    Participants, Participation, Passenger, Place, Seating, Stage, Station, Stop, Terms, Ticket,
    TicketSet, Time,
};

use crate::failure::Outcome;
use crate::ids::BookingId;
use crate::limits::{ID_BYTES, LABEL_BYTES, REFERENCE_BYTES, TEXT_BYTES};
use crate::render::public_state;
use crate::request::fields::{self, at_most, given, invalid, optional, required};
use crate::request::order::DEFAULT_HOLD;
use crate::view::Planned;

/// A booking whose legs have yet to be found on its run's plan.
pub(super) struct Seen<'a> {
    pub(super) id: BookingId,
    pub(super) public: &'a api::Booking,
    booking: Booking,
    /// The journey of which it is one of the first parts, and no replacement.
    part_of: Option<Address>,
    departure: Time,
}

impl<'a> Seen<'a> {
    pub(super) fn new(public: &'a api::Booking) -> Outcome<Seen<'a>> {
        use BookingState::*;
        let id = fields::booking_id("id", &public.id)?;
        let states = [Held, Confirmed, Cancelled, Expired, Waitlisted, Displaced, Replaced];
        let state = states.into_iter().find(|it| public_state(*it) == public.state());
        at_most("tickets", public.tickets.len(), PASSENGERS, "items")?;
        let time =
            |field, value: Option<_>| value.map(|it| fields::time(field, Some(it))).transpose();
        let version = u32::try_from(public.version).ok().filter(|version| *version > 0);
        let mut booking = Booking {
            number: id.address().number,
            tag: id.booking.tag,
            request_id: required("request_id", &public.request_id, ID_BYTES)?.into(),
            seller: optional("seller", &public.seller, LABEL_BYTES)?.into(),
            state: state.ok_or_else(|| invalid("state", "is required"))?,
            version: version.ok_or_else(|| invalid("version", "is out of range"))?,
            tickets: public.tickets.iter().map(ticket).collect::<Outcome<_>>()?,
            details: Details {
                reference: optional("reference", &public.reference, REFERENCE_BYTES)?.into(),
            },
            created: fields::time("create_time", public.create_time)?,
            updated: fields::time("update_time", public.update_time)?,
            expires: time("expire_time", public.expire_time)?,
            confirmed: time("confirm_time", public.confirm_time)?,
            ..Booking::default()
        };
        if booking.state == Held && booking.expires > Some(booking.updated + HOLD) {
            return Err(invalid("expire_time", "is later than any hold lasts"));
        }
        booking.terms = terms(&booking);
        let journey =
            given(&public.journey_id).map(fields::journey_id).transpose()?.map(BookingId::address);
        let links = links(public, id.address(), &booking, journey)?;
        booking.links = Some(Box::new(links)).filter(|links| **links != Links::default());
        let departure = fields::time("origin.time", public.origin.as_ref().and_then(|it| it.time))?;
        let part_of = journey.filter(|_| public.replaces.is_empty());
        Ok(Seen { id, public, booking, part_of, departure })
    }

    /// One whose stations the run lacks keeps a record of its stops, as if a change of plan had ended it.
    pub(super) fn on(&self, on: &Planned) -> Outcome<Booking> {
        let stops = &on.plan.plan.stops;
        // A stop may have come or gone since, and a station may be called at twice.
        let find = |station: &str, was: u32| {
            let there = stops.iter().enumerate().filter(|(_, stop)| stop.station.id == station);
            there.map(|(at, _)| at).min_by_key(|at| at.abs_diff(was as usize))
        };
        if let Some(booking) = self.with_legs(find) {
            return Ok(booking);
        }
        let former = |field, call: &Option<api::Call>| -> Outcome<_> {
            let call = call.clone().unwrap_or_default();
            let seconds = (fields::time(field, call.time)?.0 - on.day_start.0) / 1_000;
            let seconds = seconds.try_into().unwrap_or_default();
            let station = Station {
                id: optional(field, &call.station_id, TEXT_BYTES)?.into(),
                name: optional(field, &call.station_name, TEXT_BYTES)?.into(),
                zone: stops[0].station.zone.clone(),
            };
            Ok(Stop {
                station: station.into(),
                arrival_seconds: seconds,
                departure_seconds: seconds,
                ..stops[0].clone()
            })
        };
        let ends = [
            former("origin", &self.public.origin)?,
            former("destination", &self.public.destination)?,
        ];
        let booking = self.with_legs(|_, was| Some(was as usize));
        let booking = booking.ok_or_else(|| invalid("origin", "and destination are not a ride"))?;
        Ok(Booking { former_stops: Some(ends.into()), ..booking })
    }

    pub(super) fn is_owed_a_ride(&self) -> bool {
        !self.booking.state.has_ended() || self.booking.state == BookingState::Displaced
    }

    /// `stop` finds a station, given the index that it had.
    fn with_legs(&self, stop: impl Fn(&str, u32) -> Option<usize>) -> Option<Booking> {
        let call = |call: &Option<api::Call>| {
            call.as_ref().and_then(|it| stop(&it.station_id, it.stop_index))
        };
        let mut booking = self.booking.clone();
        booking.legs = Legs::between(call(&self.public.origin)?, call(&self.public.destination)?)?;
        for (ticket, public) in booking.tickets.iter_mut().zip(&self.public.tickets) {
            for (seating, it) in ticket.seatings.iter_mut().zip(&public.seatings) {
                let from = stop(&it.origin_id, it.origin_stop_index)?;
                seating.legs =
                    Legs::between(from, stop(&it.destination_id, it.destination_stop_index)?)?;
            }
        }
        Some(booking)
    }
}

/// Gives the parts of each journey their roles.
pub(super) fn link_journeys(seen: &mut [Seen]) {
    let journey = |it: &Seen| it.part_of.map(|it| (it.run.train, it.run.date, it.number, it.tag));
    seen.sort_by_key(|it| (journey(it), it.part_of != Some(it.id.address()), it.departure));
    for parts in seen.chunk_by_mut(|a, b| a.part_of == b.part_of) {
        let Some(coordinator) = parts[0].part_of else { continue };
        let has_first = parts[0].id.address() == coordinator;
        let steps = if has_first { steps_to_confirm(&parts[0].booking) } else { 1 };
        let is_refunded = parts.iter().all(|it| it.booking.state == BookingState::Cancelled);
        let runs =
            Vec::from_iter(parts[1..].iter().take(PARTS - 1).map(|it| run_address(it.id.run)));
        for (part, index) in parts.iter_mut().zip(u8::from(!has_first)..PARTS as u8) {
            let mut decision = decision(&part.booking, steps);
            let links = part.booking.links.get_or_insert_default();
            if index > 0 {
                let participant = Participant { coordinator, index, ..Participant::default() };
                links.part = Some(Participation { participant, heard: decision });
                continue;
            }
            if is_refunded && decision.stage == Stage::Confirmed {
                (decision.stage, decision.step) = (Stage::Cancelled, decision.step + 1);
            }
            let participants = Participants::Parts(runs.clone());
            links.coordinator =
                Some(Coordinator { participants, decision, ..Coordinator::default() });
        }
    }
}

/// A coordinator that is sold at once has made one decision, and one that was held has made two.
fn steps_to_confirm(coordinator: &Booking) -> u32 {
    if coordinator.confirmed == Some(coordinator.created) { 1 } else { 2 }
}

/// The last decision of which a booking shows that it has heard.
fn decision(booking: &Booking, steps_to_confirm: u32) -> Decision {
    let (stage, step) = match booking.state {
        _ if booking.confirmed.is_some() => (Stage::Confirmed, steps_to_confirm),
        BookingState::Held | BookingState::Waitlisted => (Stage::Held, 1),
        BookingState::Expired => (Stage::Expired, 2),
        _ => (Stage::Cancelled, 2),
    };
    let Booking { updated: at, expires, confirmed, .. } = *booking;
    Decision { stage, step, at, expires, confirmed, served: 0 }
}

/// Its roles in changes of ticket and in a wait.
fn links(
    public: &api::Booking,
    own: Address,
    booking: &Booking,
    journey: Option<Address>,
) -> Outcome<Links> {
    let mut links = Links { misconnected: public.misconnected, ..Links::default() };
    if let Some(old) = address("replaces", &public.replaces)? {
        let tickets = TicketSet::of_numbers(&public.replaces_tickets, PASSENGERS);
        let tickets = tickets.map_err(|_| invalid("replaces_tickets", "is out of range"))?;
        let participants =
            Participants::Replaced { booking: old, on_same_run: old.run == own.run, tickets };
        let decision = decision(booking, steps_to_confirm(booking));
        links.coordinator = Some(Coordinator { participants, decision, ..Coordinator::default() });
        links.journey = journey;
    }
    if let Some(coordinator) = address("replaced_by", &public.replaced_by)? {
        let participant =
            Participant { coordinator, index: 1, replaced: Some(own), ..Participant::default() };
        let heard = Decision {
            stage: Stage::Confirmed,
            step: 2,
            at: booking.updated,
            ..Decision::default()
        };
        links.successor = Some(Participation { participant, heard });
    }
    if let Some(wait) = given(&public.wait_id).map(fields::wait_id).transpose()? {
        let participant =
            Participant { coordinator: wait.address(), is_option: true, ..Participant::default() };
        let mut heard = decision(booking, 2);
        if booking.tickets.iter().any(|ticket| !ticket.seatings.is_empty()) {
            (heard.stage, heard.step) = (Stage::Confirmed, 2);
        }
        links.part = Some(Participation { participant, heard });
    }
    Ok(links)
}

fn address(field: &str, id: &str) -> Outcome<Option<Address>> {
    given(id).map(|id| Ok(fields::booking_id(field, id)?.address())).transpose()
}

fn ticket(public: &api::Ticket) -> Outcome<Ticket> {
    at_most("tickets.seatings", public.seatings.len(), usize::from(SEAT_CHANGES) + 1, "items")?;
    let label = |field, text| optional(field, text, LABEL_BYTES).map(Into::into);
    let mut ticket = Ticket {
        passenger: optional("tickets.passenger_id", &public.passenger_id, ID_BYTES)?.into(),
        class: label("tickets.seat_class", &public.seat_class)?,
        cancelled: public.state() == api::TicketState::Cancelled,
        product: label("tickets.product", &public.product)?,
        replaced_by: address("tickets.replaced_by", &public.replaced_by)?.map(Box::new),
        ..Ticket::default()
    };
    for seating in &public.seatings {
        let place = match &seating.place {
            Some(it) => Some(Place {
                car: label("place.car", &it.car)?,
                seat: label("place.seat", &it.seat)?,
            }),
            None => None,
        };
        ticket.seatings.push(Seating { place, ..Seating::default() });
    }
    Ok(ticket)
}

/// A waiter's wishes are not in the feed. It gets any place in its class, as an ordinary hold.
fn terms(booking: &Booking) -> Option<Box<Terms>> {
    let changes = booking.tickets.iter().map(|it| it.seatings.len().saturating_sub(1)).max()?;
    let passengers = booking.tickets.iter().map(|ticket| {
        let Ticket { passenger: id, class, product, .. } = ticket.clone();
        Passenger { id, class, product, ..Passenger::default() }
    });
    let (hold, max_seat_changes) = (Some(DEFAULT_HOLD), changes as u8);
    let is_needed = changes > 0 || booking.state == BookingState::Waitlisted;
    is_needed.then(|| Terms { passengers: passengers.collect(), hold, max_seat_changes }.into())
}
