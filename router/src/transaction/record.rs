//! A booking as the transaction driver sees it, and the votes of a coordinator's participants.

use railstock_proto::api;
use railstock_proto::internal::answer::Kind;
use railstock_shard::convert::FromWire;
use railstock_stock::{Booking, Coordinator, Participant, Reason as Stock, Refusal, Stage};
use railstock_timetable::RunKey;

use crate::dispatch::{Answer, read_booking};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::render::{self, explain};
use crate::view::{Planned, View};

/// A booking, with the run that has it.
pub(crate) struct Record {
    pub(crate) on: Planned,
    pub(crate) booking: Booking,
}

/// What a run said to a read or a write of one booking.
pub(crate) type RunResult = Result<Record, Refusal>;

impl Record {
    pub(crate) fn new(on: Planned, record: &[u8]) -> Outcome<Record> {
        Ok(Record { on, booking: read_booking(record)? })
    }

    pub(super) fn from_answer(answer: Answer) -> Outcome<RunResult> {
        match (answer.on, answer.kind) {
            (Some(on), Kind::Booking(booking)) => Record::new(on, &booking).map(Ok),
            (_, Kind::Refusal(refusal)) => Ok(Err(Refusal::from_wire(refusal)?)),
            (_, Kind::Error(_)) => Ok(Err(Stock::UnknownBooking.into())),
            _ => Err(Failure::unexpected_answer()),
        }
    }

    pub(crate) fn id(&self) -> BookingId {
        BookingId::on(self.on.run, &self.booking)
    }

    pub(crate) fn coordinator(&self) -> Outcome<&Coordinator> {
        self.booking.coordinator().ok_or_else(Failure::unexpected_answer)
    }

    pub(super) fn participants(&self) -> Outcome<Vec<(RunKey, Participant)>> {
        let participants = self.coordinator()?.each_participant(self.id().address()).into_iter();
        participants.map(|(run, participant)| Ok((RunKey::from_wire(run)?, participant))).collect()
    }

    pub(super) fn is_preparing(&self) -> bool {
        self.booking.coordinator().is_some_and(|it| it.decision.stage == Stage::Preparing)
    }

    pub(crate) fn render(&self, view: &View) -> Outcome<api::Booking> {
        if self.booking.is_hidden() {
            return Err(Reason::UnknownBooking.because("no booking has that id"));
        }
        render::message(|fields| render::write_booking(fields, view, &self.on, &self.booking))
    }
}

/// What came of preparing a coordinator's participants.
pub(super) enum Votes {
    AllPrepared,
    /// The participant at this index refused.
    Refused(u8, Refusal),
    /// A participant could not be prepared for now, so the same request may succeed later.
    Failed(Failure),
}

impl Votes {
    /// The first refusal counts, or else the first failure.
    pub(super) fn of(results: &[Outcome<RunResult>]) -> Votes {
        let mut failed = None;
        for (result, index) in results.iter().zip(1..) {
            let failure = match result {
                Ok(Ok(_)) => continue,
                Ok(Err(refusal)) if refusal.reason == Stock::Overloaded => explain(*refusal),
                Ok(Err(refusal)) => return Votes::Refused(index, *refusal),
                Err(failure) => failure.clone(),
            };
            failed.get_or_insert(failure);
        }
        failed.map_or(Votes::AllPrepared, Votes::Failed)
    }
}
