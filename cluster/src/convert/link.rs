//! Journeys and changes of ticket.

use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_stock::{
    Address, BookingNumber, Decision, Follower, Followers, Links, Primary, Refusal, Role,
    RunAddress, Stage, Tie, Time,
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
pub fn tell(follower: &Follower, decision: &Decision) -> pb::write::Kind {
    let (follower, decision) = (Some(follower.to_wire()), Some(decision.to_wire()));
    pb::write::Kind::Tell(pb::write::Tell { follower, decision })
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

impl ToWire for Followers {
    type Wire = pb::Followers;

    fn to_wire(&self) -> pb::Followers {
        match self {
            Followers::Parts(runs) => {
                pb::Followers { parts: each_to_wire(runs), ..Default::default() }
            }
            Followers::Replaced { booking, on_same_run } => pb::Followers {
                parts: Vec::new(),
                replaced: Some(booking.to_wire()),
                on_same_run: *on_same_run,
            },
        }
    }
}

impl FromWire<pb::Followers> for Followers {
    fn from_wire(wire: pb::Followers) -> Result<Followers, Malformed> {
        Ok(match wire.replaced.map(Address::from_wire).transpose()? {
            Some(booking) => Followers::Replaced { booking, on_same_run: wire.on_same_run },
            None => Followers::Parts(RunAddress::from_each(wire.parts)?),
        })
    }
}

impl ToWire for Follower {
    type Wire = pb::Follower;

    fn to_wire(&self) -> pb::Follower {
        pb::Follower {
            primary: Some(self.primary.to_wire()),
            index: self.index.into(),
            replaced: self.replaced.as_ref().map(Address::to_wire),
        }
    }
}

impl FromWire<pb::Follower> for Follower {
    fn from_wire(wire: pb::Follower) -> Result<Follower, Malformed> {
        Ok(Follower {
            primary: Address::from_field(wire.primary)?,
            index: narrow(wire.index)?,
            replaced: wire.replaced.map(Address::from_wire).transpose()?,
        })
    }
}

impl ToWire for Role {
    type Wire = pb::Role;

    fn to_wire(&self) -> pb::Role {
        let kind = match self {
            Role::Primary(followers) => pb::role::Kind::Primary(followers.to_wire()),
            Role::Part(follower) => pb::role::Kind::Part(follower.to_wire()),
        };
        pb::Role { kind: Some(kind) }
    }
}

impl FromWire<pb::Role> for Role {
    fn from_wire(wire: pb::Role) -> Result<Role, Malformed> {
        match wire.kind.ok_or_else(|| Malformed::new("an unknown role"))? {
            pb::role::Kind::Primary(followers) => {
                Followers::from_wire(followers).map(Role::Primary)
            }
            pb::role::Kind::Part(follower) => Follower::from_wire(follower).map(Role::Part),
        }
    }
}

impl ToWire for (u8, Refusal) {
    type Wire = pb::FollowerRefusal;

    fn to_wire(&self) -> pb::FollowerRefusal {
        pb::FollowerRefusal { index: self.0.into(), refusal: Some(self.1.to_wire()) }
    }
}

impl FromWire<pb::FollowerRefusal> for (u8, Refusal) {
    fn from_wire(wire: pb::FollowerRefusal) -> Result<(u8, Refusal), Malformed> {
        Ok((narrow(wire.index)?, Refusal::from_field(wire.refusal)?))
    }
}

impl ToWire for Primary {
    type Wire = pb::Primary;

    fn to_wire(&self) -> pb::Primary {
        pb::Primary {
            followers: Some(self.followers.to_wire()),
            decision: Some(self.decision.to_wire()),
            untold: self.untold.into(),
            hold_millis: self.hold.map(|hold| hold.as_millis() as u64),
            wait_until: self.wait_until.map(|time| time.0),
            refusal: self.refusal.as_ref().map(ToWire::to_wire),
        }
    }
}

impl FromWire<pb::Primary> for Primary {
    fn from_wire(wire: pb::Primary) -> Result<Primary, Malformed> {
        Ok(Primary {
            followers: Followers::from_field(wire.followers)?,
            decision: Decision::from_field(wire.decision)?,
            untold: narrow(wire.untold)?,
            hold: wire.hold_millis.map(Duration::from_millis),
            wait_until: wire.wait_until.map(Time),
            refusal: wire.refusal.map(FromWire::from_wire).transpose()?,
        })
    }
}

impl ToWire for Tie {
    type Wire = pb::Tie;

    fn to_wire(&self) -> pb::Tie {
        pb::Tie { follower: Some(self.follower.to_wire()), heard: Some(self.heard.to_wire()) }
    }
}

impl FromWire<pb::Tie> for Tie {
    fn from_wire(pb::Tie { follower, heard }: pb::Tie) -> Result<Tie, Malformed> {
        Ok(Tie { follower: Follower::from_field(follower)?, heard: Decision::from_field(heard)? })
    }
}

impl ToWire for Links {
    type Wire = pb::Links;

    fn to_wire(&self) -> pb::Links {
        pb::Links {
            primary: self.primary.as_ref().map(Primary::to_wire),
            part: self.part.as_ref().map(Tie::to_wire),
            successor: self.successor.as_ref().map(Tie::to_wire),
        }
    }
}

impl FromWire<pb::Links> for Links {
    fn from_wire(wire: pb::Links) -> Result<Links, Malformed> {
        Ok(Links {
            primary: wire.primary.map(Primary::from_wire).transpose()?,
            part: wire.part.map(Tie::from_wire).transpose()?,
            successor: wire.successor.map(Tie::from_wire).transpose()?,
        })
    }
}
