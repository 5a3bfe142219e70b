//! Journeys and changes of ticket.

use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_stock::{
    Address, BookingNumber, Coordinator, Decision, Links, Participant, Participants, Participation,
    Refusal, Role, RunAddress, Stage, Time,
};
use railstock_timetable::RunKey;

use super::{
    FromWire, Malformed, ToWire, days_since_epoch, each_to_wire, mirror_enum, narrow, run_key,
};

mirror_enum!(Stage: Preparing, Held, Confirmed, Cancelled, Expired, Aborted);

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

impl ToWire for Decision {
    type Wire = pb::Decision;

    fn to_wire(&self) -> pb::Decision {
        pb::Decision {
            stage: self.stage.to_wire(),
            step: self.step,
            at: self.at.0,
            expires: self.expires.map(|time| time.0),
            confirmed: self.confirmed.map(|time| time.0),
        }
    }
}

impl FromWire<pb::Decision> for Decision {
    fn from_wire(wire: pb::Decision) -> Result<Decision, Malformed> {
        Ok(Decision {
            stage: Stage::from_wire(wire.stage)?,
            step: wire.step,
            at: Time(wire.at),
            expires: wire.expires.map(Time),
            confirmed: wire.confirmed.map(Time),
        })
    }
}

impl ToWire for Participants {
    type Wire = pb::Participants;

    fn to_wire(&self) -> pb::Participants {
        match self {
            Participants::Parts(runs) => {
                pb::Participants { parts: each_to_wire(runs), ..Default::default() }
            }
            Participants::Replaced { booking, on_same_run } => pb::Participants {
                parts: Vec::new(),
                replaced: Some(booking.to_wire()),
                on_same_run: *on_same_run,
            },
        }
    }
}

impl FromWire<pb::Participants> for Participants {
    fn from_wire(wire: pb::Participants) -> Result<Participants, Malformed> {
        Ok(match wire.replaced.map(Address::from_wire).transpose()? {
            Some(booking) => Participants::Replaced { booking, on_same_run: wire.on_same_run },
            None => Participants::Parts(RunAddress::from_each(wire.parts)?),
        })
    }
}

impl ToWire for Participant {
    type Wire = pb::Participant;

    fn to_wire(&self) -> pb::Participant {
        pb::Participant {
            coordinator: Some(self.coordinator.to_wire()),
            index: self.index.into(),
            replaced: self.replaced.as_ref().map(Address::to_wire),
        }
    }
}

impl FromWire<pb::Participant> for Participant {
    fn from_wire(wire: pb::Participant) -> Result<Participant, Malformed> {
        Ok(Participant {
            coordinator: Address::from_field(wire.coordinator)?,
            index: narrow(wire.index)?,
            replaced: wire.replaced.map(Address::from_wire).transpose()?,
        })
    }
}

impl ToWire for Role {
    type Wire = pb::Role;

    fn to_wire(&self) -> pb::Role {
        let kind = match self {
            Role::Coordinator(participants) => pb::role::Kind::Coordinator(participants.to_wire()),
            Role::Part(participant) => pb::role::Kind::Part(participant.to_wire()),
        };
        pb::Role { kind: Some(kind) }
    }
}

impl FromWire<pb::Role> for Role {
    fn from_wire(wire: pb::Role) -> Result<Role, Malformed> {
        match wire.kind.ok_or_else(|| Malformed::new("an unknown role"))? {
            pb::role::Kind::Coordinator(participants) => {
                Participants::from_wire(participants).map(Role::Coordinator)
            }
            pb::role::Kind::Part(participant) => {
                Participant::from_wire(participant).map(Role::Part)
            }
        }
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

impl ToWire for Coordinator {
    type Wire = pb::Coordinator;

    fn to_wire(&self) -> pb::Coordinator {
        pb::Coordinator {
            participants: Some(self.participants.to_wire()),
            decision: Some(self.decision.to_wire()),
            unacknowledged: self.unacknowledged.into(),
            hold_millis: self.hold.map(|hold| hold.as_millis() as u64),
            wait_until: self.wait_until.map(|time| time.0),
            refusal: self.refusal.as_ref().map(ToWire::to_wire),
        }
    }
}

impl FromWire<pb::Coordinator> for Coordinator {
    fn from_wire(wire: pb::Coordinator) -> Result<Coordinator, Malformed> {
        Ok(Coordinator {
            participants: Participants::from_field(wire.participants)?,
            decision: Decision::from_field(wire.decision)?,
            unacknowledged: narrow(wire.unacknowledged)?,
            hold: wire.hold_millis.map(Duration::from_millis),
            wait_until: wire.wait_until.map(Time),
            refusal: wire.refusal.map(FromWire::from_wire).transpose()?,
        })
    }
}

impl ToWire for Participation {
    type Wire = pb::Participation;

    fn to_wire(&self) -> pb::Participation {
        pb::Participation {
            participant: Some(self.participant.to_wire()),
            heard: Some(self.heard.to_wire()),
        }
    }
}

impl FromWire<pb::Participation> for Participation {
    fn from_wire(
        pb::Participation { participant, heard }: pb::Participation,
    ) -> Result<Participation, Malformed> {
        Ok(Participation {
            participant: Participant::from_field(participant)?,
            heard: Decision::from_field(heard)?,
        })
    }
}

impl ToWire for Links {
    type Wire = pb::Links;

    fn to_wire(&self) -> pb::Links {
        pb::Links {
            coordinator: self.coordinator.as_ref().map(Coordinator::to_wire),
            part: self.part.as_ref().map(Participation::to_wire),
            successor: self.successor.as_ref().map(Participation::to_wire),
        }
    }
}

impl FromWire<pb::Links> for Links {
    fn from_wire(wire: pb::Links) -> Result<Links, Malformed> {
        Ok(Links {
            coordinator: wire.coordinator.map(Coordinator::from_wire).transpose()?,
            part: wire.part.map(Participation::from_wire).transpose()?,
            successor: wire.successor.map(Participation::from_wire).transpose()?,
        })
    }
}
