//! The types whose records have another shape than they do, or that are checked as they are read.

use std::ops::RangeInclusive;

use railstock_wire::{Field, Fields, Record, Result, Unreadable, Value, Zigzag, record};

use crate::{
    Address, Disruption, Legs, Needs, Participant, Participants, Refusal, Role, RunAddress,
    Station, Stop, TicketSet, Time,
};

/// The days from the year -9999 to 9999.
const DATES: RangeInclusive<i32> = -4_371_587..=2_932_896;

record! {
    LegsRecord { 1 from, 2 to }
    RunRecord { 1 train, 2 date as Zigzag }
    ParticipantsRecord { 1 parts, 2 replaced, 3 on_same_run, 4 tickets, 5 options, 6 only_passengers }
    RoleRecord { 1 coordinator, 2 part }
    RefusalRecord { 1 index, 2 refusal }
    StopRecord {
        1 station,
        2 arrival_seconds,
        3 departure_seconds,
        4 no_boarding,
        5 no_alighting,
        6 disruption.delay_seconds,
        7 disruption.is_skipped,
        8 disruption.is_leg_cancelled,
    }
}
record!(Legs as LegsRecord);
record!(RunAddress as RunRecord);
record!(Participants as ParticipantsRecord);
record!(Role as RoleRecord);

impl Field<'_> for Time {
    #[inline]
    fn read_field(&mut self, value: Value) -> Result<()> {
        self.0.read_field(value)
    }

    #[inline]
    fn write_field(&self, field: u32, to: &mut Fields) {
        self.0.write_field(field, to);
    }

    #[inline]
    fn is_unset(&self) -> bool {
        self.0 == 0
    }
}

impl Field<'_> for TicketSet {
    fn read_field(&mut self, value: Value) -> Result<()> {
        let (given, mut all) = (value.bytes()?, [0; _]);
        all.get_mut(..given.len()).ok_or(Unreadable("too many tickets"))?.copy_from_slice(given);
        self.0 = u128::from_le_bytes(all);
        Ok(())
    }

    fn write_field(&self, field: u32, to: &mut Fields) {
        let bytes = (u128::BITS - self.0.leading_zeros()).div_ceil(8);
        to.bytes(field, &self.0.to_le_bytes()[..bytes as usize]);
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

#[derive(Default)]
struct LegsRecord {
    from: u8,
    to: u8,
}

impl From<&Legs> for LegsRecord {
    fn from(legs: &Legs) -> LegsRecord {
        LegsRecord { from: Legs::from(*legs).0, to: legs.to().0 }
    }
}

impl TryFrom<LegsRecord> for Legs {
    type Error = Unreadable;

    fn try_from(LegsRecord { from, to }: LegsRecord) -> Result<Legs> {
        Legs::between(from.into(), to.into()).ok_or(Unreadable("legs end before they begin"))
    }
}

#[derive(Default)]
struct RunRecord {
    train: u32,
    date: i32,
}

impl From<&RunAddress> for RunRecord {
    fn from(&RunAddress { train, date }: &RunAddress) -> RunRecord {
        RunRecord { train, date }
    }
}

impl TryFrom<RunRecord> for RunAddress {
    type Error = Unreadable;

    fn try_from(RunRecord { train, date }: RunRecord) -> Result<RunAddress> {
        let address = DATES.contains(&date).then_some(RunAddress { train, date });
        address.ok_or(Unreadable("a date is out of range"))
    }
}

#[derive(Default)]
struct ParticipantsRecord {
    parts: Vec<RunAddress>,
    replaced: Option<Address>,
    on_same_run: bool,
    tickets: TicketSet,
    options: Vec<RunAddress>,
    only_passengers: bool,
}

impl From<&Participants> for ParticipantsRecord {
    fn from(participants: &Participants) -> ParticipantsRecord {
        let none = ParticipantsRecord::default();
        match participants.clone() {
            Participants::Parts(parts) => ParticipantsRecord { parts, ..none },
            Participants::Replaced { booking, on_same_run, tickets } => {
                ParticipantsRecord { replaced: Some(booking), on_same_run, tickets, ..none }
            }
            Participants::Options(options) => ParticipantsRecord { options, ..none },
            Participants::Passengers => ParticipantsRecord { only_passengers: true, ..none },
        }
    }
}

impl TryFrom<ParticipantsRecord> for Participants {
    type Error = Unreadable;

    fn try_from(record: ParticipantsRecord) -> Result<Participants> {
        Ok(match record {
            ParticipantsRecord { replaced: Some(booking), on_same_run, tickets, .. } => {
                Participants::Replaced { booking, on_same_run, tickets }
            }
            ParticipantsRecord { only_passengers: true, .. } => Participants::Passengers,
            ParticipantsRecord { options, .. } if !options.is_empty() => {
                Participants::Options(options)
            }
            ParticipantsRecord { parts, .. } => Participants::Parts(parts),
        })
    }
}

#[derive(Default)]
struct RoleRecord {
    coordinator: Option<Participants>,
    part: Option<Participant>,
}

impl From<&Role> for RoleRecord {
    fn from(role: &Role) -> RoleRecord {
        match role.clone() {
            Role::Coordinator(it) => RoleRecord { coordinator: Some(it), part: None },
            Role::Part(it) => RoleRecord { coordinator: None, part: Some(it) },
        }
    }
}

impl TryFrom<RoleRecord> for Role {
    type Error = Unreadable;

    fn try_from(RoleRecord { coordinator, part }: RoleRecord) -> Result<Role> {
        let role = coordinator.map(Role::Coordinator).or(part.map(Role::Part));
        role.ok_or(Unreadable("an unknown role"))
    }
}

/// Encodes a participant's index and its refusal as one message.
pub(super) struct Indexed;

#[derive(Default)]
struct RefusalRecord {
    index: u8,
    refusal: Refusal,
}

impl Field<'_, Indexed> for (u8, Refusal) {
    fn read_field(&mut self, value: Value) -> Result<()> {
        RefusalRecord::read(value.bytes()?).map(|it| *self = (it.index, it.refusal))
    }

    fn write_field(&self, field: u32, to: &mut Fields) {
        to.field(field, &RefusalRecord { index: self.0, refusal: self.1 });
    }
}

/// Encodes a ride's two ends as a list.
pub(super) struct Ends;

#[derive(Default)]
struct StopRecord {
    station: Station,
    arrival_seconds: u32,
    departure_seconds: u32,
    no_boarding: bool,
    no_alighting: bool,
    disruption: Disruption,
}

impl Field<'_, Ends> for Option<Box<[Stop; 2]>> {
    fn read_field(&mut self, value: Value) -> Result<()> {
        let StopRecord {
            station,
            arrival_seconds,
            departure_seconds,
            no_boarding,
            no_alighting,
            disruption,
        } = Record::read(value.bytes()?)?;
        let (station, boarding, alighting) = (station.into(), !no_boarding, !no_alighting);
        let stop =
            Stop { station, arrival_seconds, departure_seconds, boarding, alighting, disruption };
        match self {
            Some(ends) => ends[1] = stop,
            None => *self = Some(Box::new([stop.clone(), stop])),
        }
        Ok(())
    }

    fn write_field(&self, field: u32, to: &mut Fields) {
        for stop in self.as_deref().into_iter().flatten() {
            let record = StopRecord {
                station: Station::clone(&stop.station),
                arrival_seconds: stop.arrival_seconds,
                departure_seconds: stop.departure_seconds,
                no_boarding: !stop.boarding,
                no_alighting: !stop.alighting,
                disruption: stop.disruption,
            };
            to.field(field, &record);
        }
    }

    #[inline]
    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

/// Declares an encoding that gives one of a passenger's needs a field of its own.
macro_rules! needs {
    ($($encoding:ident: $need:ident),*) => {$(
        pub(super) struct $encoding;

        impl Field<'_, $encoding> for Needs {
            fn read_field(&mut self, value: Value) -> Result<()> {
                self.$need.read_field(value)
            }

            fn write_field(&self, field: u32, to: &mut Fields) {
                to.field(field, &self.$need);
            }
        }
    )*};
}

needs!(Require: require, Near: near);
