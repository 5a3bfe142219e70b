//! A booking as the transaction driver sees it, and the votes of a coordinator's participants.

use std::ops::Range;

use railstock_proto::api;
use railstock_proto::internal::answer::Kind;
use railstock_shard::convert::FromWire;
use railstock_stock::{
    Address, Booking, Coordinator, Participant, Reason as Stock, Refusal, Stage, Stop, Time,
};
use railstock_timetable::RunKey;

use crate::dispatch::{Answer, read_booking};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::render::{self, explain};
use crate::view::{Planned, View};

/// A booking, with the run that has it.
#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) on: Planned,
    pub(crate) booking: Booking,
    /// The clock of its shard, if it was read or written alone.
    pub(super) read_at: Time,
}

/// What a run said to a read or a write of one booking.
pub(crate) type RunResult = Result<Record, Refusal>;

impl Record {
    pub(crate) fn new(on: Planned, record: &[u8]) -> Outcome<Record> {
        Ok(Record::of(on, read_booking(record)?))
    }

    pub(crate) fn of(on: Planned, booking: Booking) -> Record {
        Record { on, booking, read_at: Time::default() }
    }

    pub(super) fn from_answer(answer: Answer) -> Outcome<RunResult> {
        match (answer.on, answer.kind) {
            (Some(on), Kind::Booking(booking)) => {
                Ok(Ok(Record { read_at: answer.now, ..Record::new(on, &booking)? }))
            }
            (_, Kind::Refusal(refusal)) => Ok(Err(Refusal::from_wire(refusal)?)),
            (_, Kind::Error(_)) => Ok(Err(Stock::UnknownBooking.into())),
            _ => Err(Failure::unexpected_answer()),
        }
    }

    pub(crate) fn id(&self) -> BookingId {
        BookingId::on(self.on.run, &self.booking)
    }

    /// The coordinator of its journey, if it is in one.
    pub(crate) fn journey(&self) -> Option<Address> {
        self.booking.journey(self.id().address())
    }

    pub(crate) fn is_misconnected(&self) -> bool {
        self.booking.state.is_live()
            && self.booking.links.as_ref().is_some_and(|it| it.misconnected)
    }

    /// The stops where its ride begins and ends.
    pub(crate) fn ends(&self) -> Outcome<[&Stop; 2]> {
        let former = self.booking.former_stops.as_deref();
        former.map_or_else(|| self.on.ends(self.booking.legs), |it| Ok(it.each_ref()))
    }

    /// When its ride begins and ends by the timetable.
    pub(crate) fn planned(&self) -> Outcome<Range<Time>> {
        let [first, last] = self.ends()?;
        Ok(self.on.time(first.departure_seconds)..self.on.time(last.arrival_seconds))
    }

    /// The same by the timetable that it was booked in, if that is known.
    pub(super) fn booked(&self) -> Outcome<Range<Time>> {
        let booked = self
            .booking
            .links
            .as_ref()
            .and_then(|it| Some(it.booked_departure?..it.booked_arrival?));
        booked.map_or_else(|| self.planned(), Ok)
    }

    /// The coordinator of the transaction that made it, or else itself.
    pub(super) fn transaction(&self) -> Address {
        self.booking.part().map_or(self.id().address(), |it| it.participant.coordinator)
    }

    /// When it is expected to begin and end, with any delay.
    pub(crate) fn expected(&self) -> Outcome<Range<Time>> {
        let [first, last] = self.ends()?;
        Ok(self.on.time(first.expected_departure_seconds())
            ..self.on.time(last.expected_arrival_seconds()))
    }

    pub(crate) fn coordinator(&self) -> Outcome<&Coordinator> {
        self.booking.coordinator().ok_or_else(Failure::unexpected_answer)
    }

    /// A booking that is no coordinator has none.
    pub(super) fn participants(&self) -> Outcome<Vec<(RunKey, Participant)>> {
        let coordinator = self.booking.coordinator().into_iter();
        let participants = coordinator.flat_map(|it| it.each_participant(self.id().address()));
        participants.map(|(run, participant)| Ok((RunKey::from_wire(run)?, participant))).collect()
    }

    pub(crate) fn is_preparing(&self) -> bool {
        self.booking.coordinator().is_some_and(|it| it.decision.stage == Stage::Preparing)
    }

    /// Whether it is a coordinator that is preparing, or that got no further.
    pub(super) fn is_uncommitted(&self) -> bool {
        self.booking.coordinator().is_some_and(|it| it.decision.stage.is_hidden())
    }

    pub(crate) fn render(&self, view: &View) -> Outcome<api::Booking> {
        if self.booking.is_hidden() {
            return Err(Reason::UnknownBooking.because("no booking has that id"));
        }
        render::message(|fields| render::write_booking(fields, view, &self.on, &self.booking))
    }
}

/// What came of preparing a coordinator's participants.
#[derive(Clone)]
pub(super) enum Votes {
    AllPrepared,
    /// A passenger's record must be asked again, since a rival is undecided.
    Pending,
    /// The participant at this index refused.
    Refused(u8, Refusal),
    /// A participant could not be prepared for now, so the same request may succeed later.
    Failed(Failure),
}

impl Votes {
    /// A refusal outweighs a failure, and that a vote which is pending.
    pub(super) fn add(&mut self, vote: Votes) {
        match (&*self, &vote) {
            (_, Votes::AllPrepared) | (Votes::Refused(..), _) => {}
            (Votes::Failed(_), Votes::Pending | Votes::Failed(_)) => {}
            _ => *self = vote,
        }
    }

    /// Takes the participants' answers, in order.
    pub(super) fn of(results: &[Outcome<RunResult>]) -> Votes {
        let mut votes = Votes::AllPrepared;
        for (result, index) in results.iter().zip(1..) {
            votes.add(match result {
                Ok(Ok(_)) => Votes::AllPrepared,
                Ok(Err(refusal)) if refusal.reason == Stock::Overloaded => {
                    Votes::Failed(explain(*refusal))
                }
                Ok(Err(refusal)) => Votes::Refused(index, *refusal),
                Err(failure) => Votes::Failed(failure.clone()),
            });
        }
        votes
    }
}
