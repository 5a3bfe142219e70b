//! The stock's values in the terms of the public API.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use railstock_cluster::convert::FromWire;
use railstock_proto::{internal as pb, v1};
use railstock_stock::{
    Availability, BookingState, Followers, Legs, Links, Place, SaleState, Stage, Station, Stop,
    StopIndex, Time,
};

use crate::failure::Outcome;
use crate::ids::{BookingId, JourneyId, run_id};
use crate::view::{Planned, Resolved, View};

pub(crate) fn timestamp(time: Time) -> prost_types::Timestamp {
    let nanos = time.0.rem_euclid(1_000) as i32 * 1_000_000;
    prost_types::Timestamp { seconds: time.0.div_euclid(1_000), nanos }
}

fn offset_text(offset: Offset) -> String {
    let (sign, minutes) =
        (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs() / 60);
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

fn rfc_3339((local, offset): (DateTime, Offset)) -> String {
    format!("{local}{}", offset_text(offset))
}

pub(crate) fn place(place: &Place) -> v1::Place {
    v1::Place { car: place.car.to_string(), seat: place.seat.to_string() }
}

pub(crate) fn availability(on: &Planned, left: &Availability) -> v1::Availability {
    let mut availability = v1::Availability { run: Some(run_id(on.run)), ..Default::default() };
    fill_counts(&mut availability, on, left);
    availability
}

/// Everything but the run. It reuses what `availability` has allocated.
pub(crate) fn fill_counts(availability: &mut v1::Availability, on: &Planned, left: &Availability) {
    availability.set_sale_state(match left.sale {
        SaleState::Open => v1::SaleState::Open,
        SaleState::NotYetOpen => v1::SaleState::NotYetOpen,
        SaleState::Closed => v1::SaleState::Closed,
        SaleState::TrainCancelled => v1::SaleState::TrainCancelled,
        SaleState::Suspended => v1::SaleState::Suspended,
    });
    availability.classes.resize_with(left.counts.len(), Default::default);
    let counts = on.plan.plan.consist.classes().iter().zip(&left.counts);
    for (class, (name, available)) in availability.classes.iter_mut().zip(counts) {
        name.as_str().clone_into(&mut class.seat_class);
        class.available = *available;
    }
}

impl View {
    pub(crate) fn local_time(&self, station: &Station, time: Time) -> String {
        rfc_3339(self.timetable.local_time(station, time))
    }

    fn call(&self, station: &Station, index: StopIndex, time: Time) -> v1::Call {
        v1::Call {
            station_id: station.id.as_str().into(),
            station_name: station.name.as_str().into(),
            time: Some(timestamp(time)),
            local_time: self.local_time(station, time),
            stop_index: index.0.into(),
        }
    }

    /// Where some legs begin and end.
    pub(crate) fn calls(&self, on: &Planned, legs: Legs) -> Outcome<(v1::Call, v1::Call)> {
        Ok(self.calls_at(on, legs, ends(on, legs)?))
    }

    fn calls_at(
        &self,
        on: &Planned,
        legs: Legs,
        [origin, destination]: [&Stop; 2],
    ) -> (v1::Call, v1::Call) {
        (
            self.call(&origin.station, legs.from(), on.time(origin.departure_seconds)),
            self.call(&destination.station, legs.to(), on.time(destination.arrival_seconds)),
        )
    }

    pub(crate) fn offer(
        &self,
        Resolved { on, ride }: &Resolved,
        availability: Option<v1::Availability>,
    ) -> Outcome<v1::Offer> {
        let (origin, destination) = self.calls(on, ride.legs)?;
        let boarding = on.stop(ride.legs.from())?;
        let (local, offset) =
            self.timetable.local_time(&boarding.station, on.time(boarding.departure_seconds));
        let mut departure = format!("{:02}:{:02}", local.hour(), local.minute());
        // With the run given, only a second visit in the hour that clocks repeat is ambiguous.
        let plan = &on.plan.plan;
        if plan
            .stops
            .iter()
            .filter(|stop| stop.boarding && stop.station == boarding.station)
            .count()
            > 1
        {
            departure += &offset_text(offset);
        }
        let ride = v1::Ride {
            train: plan.train.as_str().into(),
            date: local.date().to_string(),
            origin: origin.station_id.clone(),
            destination: destination.station_id.clone(),
            departure,
            run: Some(run_id(on.run)),
        };
        Ok(v1::Offer {
            train: ride.train.clone(),
            ride: Some(ride),
            origin: Some(origin),
            destination: Some(destination),
            availability,
        })
    }

    pub(crate) fn booking(&self, on: &Planned, booking: pb::Booking) -> Outcome<v1::Booking> {
        // A booking outlives a stop that an import removes.
        let former: Vec<_> = Stop::from_each(booking.former_stops)?;
        let ends_of = |legs| match former.as_slice() {
            [origin, destination] => Ok([origin, destination]),
            _ => ends(on, legs),
        };
        let legs = Legs::from_field(booking.legs)?;
        let (origin, destination) = self.calls_at(on, legs, ends_of(legs)?);
        let state = match BookingState::from_wire(booking.state)? {
            BookingState::Held => v1::BookingState::Held,
            BookingState::Confirmed => v1::BookingState::Confirmed,
            BookingState::Cancelled => v1::BookingState::Cancelled,
            BookingState::Expired => v1::BookingState::Expired,
            BookingState::Waitlisted => v1::BookingState::Waitlisted,
            BookingState::Replaced => v1::BookingState::Replaced,
            BookingState::Displaced => v1::BookingState::Displaced,
        };
        let tickets =
            (1..).zip(booking.tickets).map(|(number, each)| ticket(number, each, ends_of));
        let reference = pb::BookingRef { number: booking.number, tag: booking.tag };
        let time = |millis| timestamp(Time(millis));
        let id = BookingId { run: on.run, booking: reference };
        let links = booking.links.map(|it| link_ids(id, Links::from_wire(*it)?)).transpose()?;
        let [journey_id, replaces, replaced_by] = links.unwrap_or_default();
        Ok(v1::Booking {
            id: id.to_string(),
            request_id: booking.request_id,
            state: state.into(),
            version: booking.version.into(),
            run: Some(run_id(on.run)),
            train: on.plan.plan.train.as_str().into(),
            origin: Some(origin),
            destination: Some(destination),
            tickets: tickets.collect::<Outcome<_>>()?,
            create_time: Some(time(booking.created)),
            expire_time: booking.expires.map(time),
            reference: booking.reference,
            confirm_time: booking.confirmed.map(time),
            update_time: Some(time(booking.updated)),
            journey_id,
            replaces,
            replaced_by,
        })
    }
}

/// Of a booking's journey, of the booking that it replaces, and of the one that has replaced it.
fn link_ids(own: BookingId, Links { primary, part, successor }: Links) -> Outcome<[String; 3]> {
    let (journey, replaces) = match primary.map(|primary| primary.followers) {
        Some(Followers::Parts(_)) => (Some(own.address()), None),
        Some(Followers::Replaced { booking, .. }) => (None, Some(booking)),
        None => (part.map(|tie| tie.follower.primary), None),
    };
    let successor = successor.filter(|tie| tie.heard.stage == Stage::Confirmed);
    let id = |address: Option<_>| address.map(BookingId::of).transpose();
    let ids = [
        id(journey)?.map(|id| JourneyId(id).to_string()),
        id(replaces)?.map(|id| id.to_string()),
        id(successor.map(|tie| tie.follower.primary))?.map(|id| id.to_string()),
    ];
    Ok(ids.map(Option::unwrap_or_default))
}

fn ends(on: &Planned, legs: Legs) -> Outcome<[&Stop; 2]> {
    Ok([on.stop(legs.from())?, on.stop(legs.to())?])
}

fn ticket<'a>(
    number: u32,
    ticket: pb::Ticket,
    ends_of: impl Fn(Legs) -> Outcome<[&'a Stop; 2]>,
) -> Outcome<v1::Ticket> {
    let seatings = ticket.seatings.into_iter().map(|seating| {
        let legs = Legs::from_field(seating.legs)?;
        let [origin_id, destination_id] =
            ends_of(legs)?.map(|stop| stop.station.id.as_str().into());
        Ok(v1::Seating {
            place: seating.place.map(|pb::Place { car, seat }| v1::Place { car, seat }),
            origin_id,
            destination_id,
            origin_stop_index: legs.from().0.into(),
            destination_stop_index: legs.to().0.into(),
        })
    });
    let state = if ticket.cancelled { v1::TicketState::Cancelled } else { v1::TicketState::Active };
    Ok(v1::Ticket {
        number,
        passenger_id: ticket.passenger,
        seat_class: ticket.class,
        seatings: seatings.collect::<Outcome<_>>()?,
        state: state.into(),
    })
}
