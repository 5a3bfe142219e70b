//! The steps of two-phase commit that every kind of transaction shares.

use std::sync::Arc;
use std::time::Duration;

use railstock_net::Env;
use railstock_proto::internal::{answer, read, write};
use railstock_shard::convert::{ToWire, notify};
use railstock_stock::{Decision, Name, Participant, Reason as Stock, Refusal};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::record::{Record, RunResult};
use crate::dispatch::{Answer, Deadline, Dispatcher, Operation, Reply, RideDispatcher, Task};
use crate::failure::{Outcome, Reason, only};
use crate::ids::BookingId;
use crate::limits::{ITEMS, MAX_TIMEOUT};
use crate::render::explain;
use crate::request::order::Order;
use crate::services::rpc::Context;
use crate::view::View;

/// How long a call waits for a step that it could do without.
const BEST_EFFORT_TIMEOUT: Duration = Duration::from_millis(500);

static NO_SELLER: Name = Name::new_static("");

/// What every call's driver works with.
#[derive(Clone)]
pub(crate) struct Transactions {
    env: Env,
    dispatcher: Arc<Dispatcher>,
    rides: Arc<RideDispatcher>,
}

impl Transactions {
    pub(crate) fn new(env: Env, dispatcher: Arc<Dispatcher>, rides: Arc<RideDispatcher>) -> Self {
        Transactions { env, dispatcher, rides }
    }

    pub(crate) fn driver<'a>(&'a self, view: &'a View, call: &'a Context) -> Driver<'a> {
        Driver { shared: self, view, seller: &call.seller.name, deadline: call.deadline.into() }
    }

    /// For one step of a long piece of the railway's own work.
    pub(crate) fn for_step<'a>(&'a self, view: &'a View) -> Driver<'a> {
        let deadline = (Instant::now() + MAX_TIMEOUT).into();
        Driver { shared: self, view, seller: &NO_SELLER, deadline }
    }
}

/// Takes the steps of one call.
#[derive(Clone, Copy)]
pub(crate) struct Driver<'a> {
    shared: &'a Transactions,
    pub(crate) view: &'a View,
    /// Only its bookings are found.
    seller: &'a Name,
    deadline: Deadline,
}

impl Driver<'_> {
    /// For a step that the shards would take by themselves.
    pub(super) fn best_effort(self) -> Self {
        Driver { deadline: self.deadline.best_effort(BEST_EFFORT_TIMEOUT), ..self }
    }

    /// See [`Deadline::halved`].
    pub(crate) fn halved(self) -> Self {
        Driver { deadline: self.deadline.halved(), ..self }
    }

    /// For a step of so many transactions, none of which may use up the others' time.
    pub(super) fn shared_by(self, transactions: usize) -> Self {
        if transactions > 1 { self.halved() } else { self }
    }

    /// It finds every seller's bookings.
    pub(super) fn of_no_seller(self) -> Self {
        Driver { seller: &NO_SELLER, ..self }
    }

    pub(crate) fn crash_point(self, name: &str) {
        self.shared.env.crash_point(name);
    }

    pub(super) async fn ask_each(
        self,
        operations: impl IntoIterator<Item = (RunKey, impl Operation)>,
    ) -> Vec<Outcome<Answer>> {
        let task = |(run, operation)| Task::new(self.view, run, operation).of_seller(self.seller);
        let tasks = operations.into_iter().map(task).collect();
        self.shared.dispatcher.ask_each(tasks, self.deadline).await
    }

    pub(super) async fn send_each(
        self,
        operations: Vec<(RunKey, impl Operation)>,
    ) -> Vec<Outcome<RunResult>> {
        let answers = self.ask_each(operations).await;
        answers.into_iter().map(|answer| Record::from_answer(answer?)).collect()
    }

    pub(crate) async fn read_each(
        self,
        ids: impl IntoIterator<Item = BookingId>,
    ) -> Vec<Outcome<RunResult>> {
        self.send_each(
            ids.into_iter().map(|id| (id.run, read::Kind::Booking(id.booking))).collect(),
        )
        .await
    }

    pub(super) async fn read_participants(
        self,
        coordinator: &Record,
    ) -> Outcome<Vec<Outcome<RunResult>>> {
        let participants = coordinator.participants()?.into_iter();
        let reads = participants.map(|(run, it)| (run, read::Kind::Participant(it.to_wire())));
        Ok(self.send_each(reads.collect()).await)
    }

    /// Those of a run's bookings that are wanted, as the run has them.
    pub(crate) async fn scan(
        self,
        run: RunKey,
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Outcome<Vec<Record>> {
        let (mut wanted, mut next) = (Vec::new(), Some(0));
        while let Some(first) = next.take() {
            let page = read::Bookings { first, limit: ITEMS as u32, ..Default::default() };
            let answer = only(self.ask_each([(run, read::Kind::Bookings(page))]).await)?;
            let on = answer.on.ok_or_else(|| self.view.unknown_run())?;
            let answer::Kind::Bookings(page) = answer.kind else { break };
            for booking in &page.bookings {
                let record = Record::new(on.clone(), booking)?;
                next = page.more.then_some(record.booking.number.0 + 1);
                wanted.extend(is_wanted(&record).then_some(record));
            }
        }
        Ok(wanted)
    }

    pub(crate) async fn read(self, id: BookingId) -> Outcome<RunResult> {
        only(self.read_each([id]).await)
    }

    pub(super) async fn write(self, run: RunKey, kind: write::Kind) -> Outcome<RunResult> {
        only(self.send_each(vec![(run, kind)]).await)
    }

    /// Writes to a booking. If a transaction stands in the way, it finds out whether that has been
    /// decided meanwhile, and tries once more.
    pub(super) async fn write_resolving(
        self,
        id: BookingId,
        kind: write::Kind,
    ) -> Outcome<RunResult> {
        let result = self.write(id.run, kind.clone()).await?;
        let Err(Refusal { reason: Stock::InJourney | Stock::BeingReplaced, .. }) = result else {
            return Ok(result);
        };
        if let Ok(record) = self.read(id).await? {
            self.resolve(&mut [record]).await?;
        }
        self.write(id.run, kind).await
    }

    /// Takes the places of each order, which must have its role.
    pub(crate) async fn prepare(self, orders: &mut [Order<'_>]) -> Vec<Outcome<RunResult>> {
        let replies = self.shared.rides.book(self.view, orders.iter_mut().collect(), self.deadline);
        let replies = replies.await;
        let result = |(order, reply): (&Order, Outcome<Reply>)| {
            let on = &order.ride.resolved.on;
            Record::from_answer(reply?.answer(on.run, Some(on.clone()))?)
        };
        orders.iter().zip(replies).map(result).collect()
    }

    /// Sends a coordinator's decision to its participants, and returns them.
    pub(super) async fn notify(self, coordinator: &Record) -> Outcome<Vec<Outcome<RunResult>>> {
        let decision = coordinator.coordinator()?.decision;
        let participants = coordinator.participants()?.into_iter();
        let writes = participants.map(|(run, it)| (run, notify(&it, &decision))).collect();
        Ok(self.send_each(writes).await)
    }

    /// Gets ahead of the outbox, so that a decision is in effect everywhere when the caller hears of it.
    /// It leaves a shard that is down to the outbox. Returns the participants if it told them all.
    pub(super) async fn try_to_notify(self, record: &Record) -> Option<Vec<Record>> {
        let coordinator = record.booking.coordinator()?;
        // This router may have prepared a participant after an abort was acknowledged.
        if coordinator.unacknowledged == 0 && !record.booking.is_hidden() {
            return None;
        }
        let told = self.best_effort().notify(record).await.ok()?;
        told.into_iter().map(|it| it.ok()?.ok()).collect()
    }

    /// Brings each undecided participant up to date, by reading its coordinator and passing on any
    /// newer decision.
    pub(crate) async fn resolve(self, records: &mut [Record]) -> Outcome<()> {
        let behind = self.behind(records).await?;
        let writes = behind
            .iter()
            .map(|(record, participant, decision)| (record.on.run, notify(participant, decision)));
        let notified = self.send_each(writes.collect()).await;
        for ((record, ..), notified) in behind.into_iter().zip(notified) {
            *record = notified?.map_err(explain)?;
        }
        Ok(())
    }

    /// Keeps the bookings that callers can see, with each hidden part as it will be once it has
    /// heard of its journey. It writes nothing, so it suits the bookings of a dry run too.
    pub(crate) async fn reveal(self, records: &mut Vec<Record>) -> Outcome<()> {
        let hidden = records.iter_mut().filter(|record| record.booking.is_hidden());
        for (record, _, decision) in self.behind(Vec::from_iter(hidden)).await? {
            record.booking.follow(decision);
        }
        records.retain(|record| !record.booking.is_hidden());
        Ok(())
    }

    /// The undecided participants whose coordinators have a newer decision.
    async fn behind<'r>(
        self,
        records: impl IntoIterator<Item = &'r mut Record>,
    ) -> Outcome<Vec<(&'r mut Record, Participant, Decision)>> {
        let (mut undecided, mut reads) = (Vec::new(), Vec::new());
        for record in records {
            if let Some(&participation) =
                record.booking.links.as_ref().and_then(|it| it.undecided())
            {
                self.check_restored()?;
                let coordinator = BookingId::of(participation.participant.coordinator)?;
                reads.push(coordinator);
                undecided.push((record, participation));
            }
        }
        // A caller that is no seller may be replacing a seller's booking.
        let coordinators = self.of_no_seller().read_each(reads).await;

        let mut behind = Vec::new();
        for ((record, participation), coordinator) in undecided.into_iter().zip(coordinators) {
            // A rescue may have set it back to before a decision that was heard, and it is then lost.
            let is_set_back = |it: &Record| it.is_uncommitted() && participation.heard.step > 0;
            let decision = match coordinator?.ok().filter(|it| !is_set_back(it)) {
                Some(coordinator) => coordinator.coordinator()?.decision,
                None => participation.heard.without_coordinator(),
            };
            if decision.step > participation.heard.step {
                behind.push((record, participation.participant, decision));
            }
        }
        Ok(behind)
    }

    /// A restore puts the timetable in last. Until then, a run that is absent may be yet to come.
    pub(super) fn check_restored(self) -> Outcome<()> {
        match self.view.has_timetable() {
            true => Ok(()),
            false => Err(Reason::Unavailable.because("a restore is unfinished; send it again")),
        }
    }
}
