//! The parts of a booking that other messages have too: rides, places, and links between runs.

use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{
    Address, BookingNumber, Decision, Findings, Legs, Participant, Place, Refusal, Ride,
    RunAddress, Seating, TicketUpdates, Time,
};
use railstock_timetable::RunKey;
use railstock_wire::Record;

use super::{FromWire, Malformed, ToWire, days_since_epoch, narrow, run_key};

/// Converts by way of the type's record, which is the same message.
macro_rules! by_record {
    ($($name:ident),+) => {$(
        impl ToWire for $name {
            type Wire = pb::$name;

            fn to_wire(&self) -> pb::$name {
                Message::decode(&*self.to_bytes()).expect("it is the same message")
            }
        }

        impl FromWire<pb::$name> for $name {
            fn from_wire(wire: pb::$name) -> Result<$name, Malformed> {
                Ok(Record::read(&wire.encode_to_vec())?)
            }
        }
    )+};
}

by_record!(Decision, Findings, Participant, Seating, TicketUpdates);

impl ToWire for Place {
    type Wire = pb::Place;

    fn to_wire(&self) -> pb::Place {
        pb::Place { car: self.car.as_str().into(), seat: self.seat.as_str().into() }
    }
}

pub(super) fn place(wire: pb::Place) -> Place {
    Place { car: wire.car.into(), seat: wire.seat.into() }
}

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

pub fn run_address(run: RunKey) -> RunAddress {
    RunAddress { train: run.train.0, date: days_since_epoch(run.date) }
}

/// What names the booking within its run.
pub fn booking_ref(Address { number, tag, .. }: Address) -> pb::BookingRef {
    pb::BookingRef { number: number.0, tag }
}

/// The write that passes a decision on.
pub fn notify(participant: &Participant, decision: &Decision) -> pb::write::Kind {
    let (participant, decision) = (Some(participant.to_wire()), Some(decision.to_wire()));
    pb::write::Kind::Notify(pb::write::Notify { participant, decision })
}

impl FromWire<RunAddress> for RunKey {
    fn from_wire(address: RunAddress) -> Result<RunKey, Malformed> {
        run_key(address.train, address.date)
    }
}

impl ToWire for RunAddress {
    type Wire = pb::RunAddress;

    fn to_wire(&self) -> pb::RunAddress {
        pb::RunAddress { train: self.train, date: self.date }
    }
}

impl FromWire<pb::RunAddress> for RunAddress {
    fn from_wire(pb::RunAddress { train, date }: pb::RunAddress) -> Result<RunAddress, Malformed> {
        run_key(train, date).map(run_address)
    }
}

impl ToWire for Address {
    type Wire = pb::Address;

    fn to_wire(&self) -> pb::Address {
        pb::Address { run: Some(self.run.to_wire()), number: self.number.0, tag: self.tag }
    }
}

impl FromWire<pb::Address> for Address {
    fn from_wire(pb::Address { run, number, tag }: pb::Address) -> Result<Address, Malformed> {
        Ok(Address { run: RunAddress::from_field(run)?, number: BookingNumber(number), tag })
    }
}

impl ToWire for (u8, Refusal) {
    type Wire = pb::ParticipantRefusal;

    fn to_wire(&self) -> pb::ParticipantRefusal {
        pb::ParticipantRefusal { index: self.0.into(), refusal: Some(self.1.to_wire()) }
    }
}

impl FromWire<pb::ParticipantRefusal> for (u8, Refusal) {
    fn from_wire(wire: pb::ParticipantRefusal) -> Result<(u8, Refusal), Malformed> {
        Ok((narrow(wire.index)?, Refusal::from_field(wire.refusal)?))
    }
}
