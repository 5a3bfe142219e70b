//! Requests and bookings.

use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_stock::{
    Booking, BookingNumber, BookingState, Details, Legs, Links, Needs, Passenger, Place, Request,
    Ride, Role, Seating, Stop, Terms, Ticket, Time,
};

use super::{FromWire, Malformed, ToWire, each_to_wire, mirror_enum, names, narrow, texts};

mirror_enum!(BookingState: Held, Confirmed, Cancelled, Expired, Waitlisted, Displaced, Replaced);

impl ToWire for Legs {
    type Wire = pb::Legs;

    fn to_wire(&self) -> pb::Legs {
        pb::Legs { from: Legs::from(*self).0.into(), to: self.to().0.into() }
    }
}

impl FromWire<pb::Legs> for Legs {
    fn from_wire(pb::Legs { from, to }: pb::Legs) -> Result<Legs, Malformed> {
        Legs::between(from as usize, to as usize)
            .ok_or_else(|| Malformed::new(format_args!("legs from stop {from} to stop {to}")))
    }
}

impl ToWire for Ride {
    type Wire = pb::Ride;

    fn to_wire(&self) -> pb::Ride {
        pb::Ride { legs: Some(self.legs.to_wire()), opens: self.opens.0 }
    }
}

impl FromWire<pb::Ride> for Ride {
    fn from_wire(wire: pb::Ride) -> Result<Ride, Malformed> {
        Ok(Ride { legs: Legs::from_field(wire.legs)?, opens: Time(wire.opens) })
    }
}

impl ToWire for Place {
    type Wire = pb::Place;

    fn to_wire(&self) -> pb::Place {
        pb::Place { car: self.car.as_str().into(), seat: self.seat.as_str().into() }
    }
}

pub(super) fn place(wire: pb::Place) -> Place {
    Place { car: wire.car.into(), seat: wire.seat.into() }
}

impl ToWire for Passenger {
    type Wire = pb::Passenger;

    fn to_wire(&self) -> pb::Passenger {
        pb::Passenger {
            id: self.id.to_string(),
            class: self.class.to_string(),
            place: self.place.as_ref().map(Place::to_wire),
            prefer: self.prefer.to_string(),
            require: texts(self.required()),
            near: self.near().map(|place| place.to_wire().into()),
        }
    }
}

impl FromWire<pb::Passenger> for Passenger {
    fn from_wire(wire: pb::Passenger) -> Result<Passenger, Malformed> {
        let needs = (!wire.require.is_empty() || wire.near.is_some()).then(|| {
            Box::new(Needs { require: names(wire.require), near: wire.near.map(|it| place(*it)) })
        });
        Ok(Passenger {
            id: wire.id.into(),
            class: wire.class.into(),
            place: wire.place.map(place),
            prefer: wire.prefer.into(),
            needs,
        })
    }
}

impl FromWire<pb::Request> for Request {
    fn from_wire(wire: pb::Request) -> Result<Request, Malformed> {
        Ok(Request {
            id: wire.id.into(),
            fingerprint: wire.fingerprint,
            tag: wire.tag,
            ride: Ride::from_field(wire.ride)?,
            passengers: Passenger::from_each(wire.passengers)?,
            hold: wire.hold_millis.map(Duration::from_millis),
            details: Details { reference: wire.reference.into() },
            max_seat_changes: narrow(wire.max_seat_changes)?,
            wait_until: wire.wait_until.map(Time),
            role: wire.role.map(|role| Role::from_wire(*role)).transpose()?.map(Box::new),
        })
    }
}

impl ToWire for Terms {
    type Wire = pb::Terms;

    fn to_wire(&self) -> pb::Terms {
        pb::Terms {
            passengers: each_to_wire(&self.passengers),
            hold_millis: self.hold.map(|hold| hold.as_millis() as u64),
            max_seat_changes: self.max_seat_changes.into(),
        }
    }
}

impl FromWire<pb::Terms> for Terms {
    fn from_wire(wire: pb::Terms) -> Result<Terms, Malformed> {
        Ok(Terms {
            passengers: Passenger::from_each(wire.passengers)?,
            hold: wire.hold_millis.map(Duration::from_millis),
            max_seat_changes: narrow(wire.max_seat_changes)?,
        })
    }
}

impl ToWire for Seating {
    type Wire = pb::Seating;

    fn to_wire(&self) -> pb::Seating {
        let place = self.place.as_ref().map(Place::to_wire);
        pb::Seating { place, legs: Some(self.legs.to_wire()) }
    }
}

impl FromWire<pb::Seating> for Seating {
    fn from_wire(wire: pb::Seating) -> Result<Seating, Malformed> {
        Ok(Seating { place: wire.place.map(place), legs: Legs::from_field(wire.legs)? })
    }
}

impl ToWire for Ticket {
    type Wire = pb::Ticket;

    fn to_wire(&self) -> pb::Ticket {
        pb::Ticket {
            passenger: self.passenger.as_str().into(),
            class: self.class.as_str().into(),
            seatings: each_to_wire(&self.seatings),
            cancelled: self.cancelled,
        }
    }
}

impl FromWire<pb::Ticket> for Ticket {
    fn from_wire(wire: pb::Ticket) -> Result<Ticket, Malformed> {
        Ok(Ticket {
            passenger: wire.passenger.into(),
            class: wire.class.into(),
            seatings: Seating::from_each(wire.seatings)?,
            cancelled: wire.cancelled,
        })
    }
}

impl ToWire for Booking {
    type Wire = pb::Booking;

    fn to_wire(&self) -> pb::Booking {
        let Details { reference } = &self.details;
        pb::Booking {
            number: self.number.0,
            tag: self.tag,
            request_id: self.request_id.as_str().into(),
            fingerprint: self.fingerprint,
            state: self.state.to_wire(),
            version: self.version,
            legs: Some(self.legs.to_wire()),
            tickets: each_to_wire(&self.tickets),
            reference: reference.as_str().into(),
            created: self.created.0,
            updated: self.updated.0,
            expires: self.expires.map(|time| time.0),
            confirmed: self.confirmed.map(|time| time.0),
            terms: self.terms.as_deref().map(Terms::to_wire),
            held_since: self.held_since.map(|time| time.0),
            former_stops: each_to_wire(self.former_stops.as_deref().into_iter().flatten()),
            detached: self.detached,
            links: self.links.as_deref().map(|links| links.to_wire().into()),
        }
    }
}

impl FromWire<pb::Booking> for Booking {
    fn from_wire(wire: pb::Booking) -> Result<Booking, Malformed> {
        Ok(Booking {
            number: BookingNumber(wire.number),
            tag: wire.tag,
            request_id: wire.request_id.into(),
            fingerprint: wire.fingerprint,
            state: BookingState::from_wire(wire.state)?,
            version: wire.version,
            legs: Legs::from_field(wire.legs)?,
            tickets: Ticket::from_each(wire.tickets)?,
            details: Details { reference: wire.reference.into() },
            created: Time(wire.created),
            updated: Time(wire.updated),
            expires: wire.expires.map(Time),
            confirmed: wire.confirmed.map(Time),
            terms: wire.terms.map(Terms::from_wire).transpose()?.map(Box::new),
            held_since: wire.held_since.map(Time),
            former_stops: Stop::from_each::<Vec<_>>(wire.former_stops)?.try_into().ok(),
            detached: wire.detached,
            links: wire.links.map(|links| Links::from_wire(*links)).transpose()?.map(Box::new),
        })
    }
}
