//! The steps that journeys and changes of ticket share.
//!
//! The coordinator holds the only decision, and its shard passes that on by itself. A router only
//! hurries it along, so that its caller never sees a participant that is behind.

use std::time::Duration;

use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{read, write};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::{FromWire, ToWire, booking_ref, notify, run_address};
use railstock_stock::{
    Address, Booking, Coordinator, Decision, Participant, Reason as Stock, Refusal, RunAddress,
    Stage,
};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::only;
use super::refusals::explain;
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::router::Router;
use crate::shards::{Operation, Patience, Task};
use crate::view::{Planned, View};

/// How long a call waits for a step that it could do without.
const COURTESY: Duration = Duration::from_millis(500);

/// A booking, with the run that has it.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) on: Planned,
    pub(super) booking: Booking,
}

/// What a run said about a booking.
pub(super) type Verdict = Result<Record, Refusal>;

impl Record {
    /// `on` is the run as the sender knew it.
    pub(super) fn from_answer(
        run: RunKey,
        on: Option<Planned>,
        mut answer: pb::Answer,
    ) -> Outcome<Verdict> {
        match (Planned::returned(run, &mut answer)?.or(on), answer.kind) {
            (Some(on), Some(Kind::Booking(booking))) => {
                Ok(Ok(Record { on, booking: Booking::from_wire(booking)? }))
            }
            (_, Some(Kind::Refusal(refusal))) => Ok(Err(Refusal::from_wire(refusal)?)),
            (_, Some(Kind::Error(_))) => Ok(Err(Stock::UnknownBooking.into())),
            _ => Err(Failure::unexpected_answer()),
        }
    }

    pub(super) fn address(&self) -> Address {
        Address {
            run: run_address(self.on.run),
            number: self.booking.number,
            tag: self.booking.tag,
        }
    }

    pub(super) fn coordinator(&self) -> Outcome<&Coordinator> {
        self.booking.coordinator().ok_or_else(Failure::unexpected_answer)
    }

    pub(super) fn participants(&self) -> Outcome<Vec<(RunAddress, Participant)>> {
        Ok(self.coordinator()?.each_participant(self.address()))
    }

    pub(super) fn is_preparing(&self) -> bool {
        self.booking.coordinator().is_some_and(|it| it.decision.stage == Stage::Preparing)
    }

    pub(super) fn render(&self, view: &View) -> Outcome<api::Booking> {
        if self.booking.is_hidden() {
            return Err(Reason::UnknownBooking.because("no booking has that id"));
        }
        view.booking(&self.on, self.booking.to_wire())
    }
}

/// What came of gathering a coordinator's participants.
pub(super) enum Votes {
    All,
    /// By the participant at that index.
    Refused(u8, Refusal),
    /// For now: the same request may succeed later.
    Failed(Failure),
}

/// One call's way to the runs.
#[derive(Clone, Copy)]
pub(super) struct Driver<'a> {
    pub(super) router: &'a Router,
    pub(super) view: &'a View,
    pub(super) patience: Patience,
}

impl<'a> Driver<'a> {
    pub(super) fn new(router: &'a Router, view: &'a View, deadline: Instant) -> Driver<'a> {
        Driver { router, view, patience: deadline.into() }
    }

    /// For a step that the shards would take by themselves.
    pub(super) fn in_haste(self) -> Driver<'a> {
        let deadline = self.patience.deadline.min(Instant::now() + COURTESY);
        Driver { patience: Patience { deadline, skip_dead_shards: true }, ..self }
    }

    pub(super) async fn read_each(
        self,
        reads: Vec<(RunAddress, read::Kind)>,
    ) -> Vec<Outcome<Verdict>> {
        self.send(reads, |run, kind| pb::Read { run, kind }).await
    }

    pub(super) async fn write_each(
        self,
        writes: Vec<(RunAddress, write::Kind)>,
    ) -> Vec<Outcome<Verdict>> {
        self.send(writes, |run, kind| pb::Write { run, kind, ..Default::default() }).await
    }

    pub(super) async fn read(self, id: BookingId) -> Outcome<Verdict> {
        only(self.read_each(vec![(run_address(id.run), read::Kind::Booking(id.booking))]).await)
    }

    pub(super) async fn write(self, run: RunKey, kind: write::Kind) -> Outcome<Verdict> {
        only(self.write_each(vec![(run_address(run), kind)]).await)
    }

    async fn send<K, O: Operation>(
        self,
        questions: Vec<(RunAddress, K)>,
        operation: fn(Option<pb::RunRef>, Option<K>) -> O,
    ) -> Vec<Outcome<Verdict>> {
        let (mut tasks, mut runs) = (Vec::new(), Vec::new());
        for (address, kind) in questions {
            runs.push(RunKey::from_wire(address).map(|run| {
                let (on, named) = self.view.named(run);
                tasks.push(Task::new(run, None, &operation(Some(named), Some(kind))));
                (run, on)
            }));
        }
        let mut replies = self.router.shards.send(&tasks, self.patience).await.into_iter();
        let mut verdict = |(run, on)| {
            let answer = replies.next().ok_or_else(Failure::unexpected_answer)??.answer()?;
            Record::from_answer(run, on, answer)
        };
        runs.into_iter().map(|run| verdict(run?)).collect()
    }

    /// Writes to a booking. If a link stands in the way, finds out whether it still does.
    pub(super) async fn insist(self, id: BookingId, kind: write::Kind) -> Outcome<Verdict> {
        let verdict = self.write(id.run, kind.clone()).await?;
        let Err(Refusal { reason: Stock::InJourney | Stock::BeingReplaced, .. }) = verdict else {
            return Ok(verdict);
        };
        if let Ok(record) = self.read(id).await? {
            self.resolve(&mut [record]).await?;
        }
        self.write(id.run, kind).await
    }

    /// A restore puts the timetable in last. Until then a run that is absent may be yet to come.
    pub(super) fn check_restored(self) -> Outcome<()> {
        match self.view.file.version {
            0 => Err(Reason::Unavailable.because("a restore is unfinished; send it again")),
            _ => Ok(()),
        }
    }

    /// Asks the coordinator of each undecided participant, and passes on any news.
    pub(super) async fn resolve(self, records: &mut [Record]) -> Outcome<()> {
        let undecided = records.iter_mut().filter_map(|record| {
            let participation = *record.booking.links.as_ref()?.undecided()?;
            Some((record, participation))
        });
        let undecided: Vec<_> = undecided.collect();
        if !undecided.is_empty() {
            self.check_restored()?;
        }
        let reads = undecided.iter().map(|(_, participation)| {
            let coordinator = participation.participant.coordinator;
            (coordinator.run, read::Kind::Booking(booking_ref(coordinator)))
        });
        let coordinators = self.read_each(reads.collect()).await;

        let (mut behind, mut writes) = (Vec::new(), Vec::new());
        for ((record, participation), coordinator) in undecided.into_iter().zip(coordinators) {
            let decision = match coordinator? {
                Ok(coordinator) => coordinator.coordinator()?.decision,
                Err(_) => Decision::orphaned(participation.heard.at),
            };
            if decision.step > participation.heard.step {
                writes.push((
                    run_address(record.on.run),
                    notify(&participation.participant, &decision),
                ));
                behind.push(record);
            }
        }
        for (record, told) in behind.into_iter().zip(self.write_each(writes).await) {
            *record = told?.map_err(explain)?;
        }
        Ok(())
    }

    /// Tells a coordinator's participants its decision, and returns them.
    pub(super) async fn announce(self, coordinator: &Record) -> Outcome<Vec<Outcome<Verdict>>> {
        let decision = coordinator.coordinator()?.decision;
        let writes =
            coordinator.participants()?.into_iter().map(|(run, it)| (run, notify(&it, &decision)));
        Ok(self.write_each(writes.collect()).await)
    }

    /// So that what a decision frees is free when the caller hears of it, if all shards are up.
    pub(super) async fn hurry(self, record: &Record) {
        // This router may have prepared a participant after an abort was acknowledged.
        if record
            .booking
            .coordinator()
            .is_some_and(|it| it.unacknowledged != 0 || record.booking.is_hidden())
        {
            drop(self.in_haste().announce(record).await);
        }
    }

    /// Ends a preparation, unless another router has. Returns the coordinator as it then stands.
    pub(super) async fn decide(self, coordinator: &Record, votes: Votes) -> Outcome<Record> {
        let refusal = match &votes {
            Votes::All => None,
            Votes::Refused(index, refusal) => Some((*index, *refusal)),
            Votes::Failed(failure) if failure.reason == Reason::Unavailable => {
                return Err(failure.clone());
            }
            Votes::Failed(_) => Some((0, Stock::Overloaded.into())),
        };
        let id = BookingId::of(coordinator.address())?;
        let refusal = refusal.as_ref().map(ToWire::to_wire);
        let decide = write::Kind::Decide(write::Decide { coordinator: Some(id.booking), refusal });
        let coordinator = self.write(id.run, decide).await?.map_err(explain)?;
        if !coordinator.coordinator()?.is_abandoned() {
            return Ok(coordinator);
        }
        self.hurry(&coordinator).await;
        Err(match votes {
            Votes::Failed(failure) => failure,
            _ => Reason::Unavailable.because("it took too long, and was undone; send it again"),
        })
    }
}

impl Votes {
    /// The first refusal, or else the first failure.
    pub(super) fn of(verdicts: &[Outcome<Verdict>]) -> Votes {
        let mut votes = Votes::All;
        for (verdict, index) in verdicts.iter().zip(1..) {
            let failure = match verdict {
                Ok(Ok(_)) => continue,
                Ok(Err(refusal)) if refusal.reason == Stock::Overloaded => explain(*refusal),
                Ok(Err(refusal)) => return Votes::Refused(index, *refusal),
                Err(failure) => failure.clone(),
            };
            if matches!(votes, Votes::All) {
                votes = Votes::Failed(failure);
            }
        }
        votes
    }
}
