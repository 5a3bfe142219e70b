//! Prepares a coordinator's participants, and ends its preparation.

use futures::future::join_all;
use railstock_proto::internal::write;
use railstock_shard::convert::ToWire;
use railstock_stock::{Findings, Reason as Stock, Refusal, Role};
use railstock_timetable::RunKey;
use tokio::time::{Instant, sleep};

use super::driver::Driver;
use super::passengers::{self, ASK_AGAIN_AFTER, Application};
use super::record::{Record, RunResult, Votes};
use crate::failure::{Failure, Outcome, Reason, only};
use crate::render::{explain, explain_order};
use crate::request::order::Order;

/// A transaction whose participants have voted, all but its passengers' records.
pub(super) struct Transaction {
    /// Once it is decided, as it then stands, which may be by another router's decision.
    pub(super) coordinator: Record,
    /// Its parts or options, in order.
    pub(super) others: Vec<Record>,
    pub(super) is_hold: bool,
    pub(super) votes: Votes,
    pub(super) findings: Findings,
    /// Why it is still undecided, or has been abandoned.
    pub(super) failure: Option<Failure>,
}

impl Transaction {
    pub(super) fn new(coordinator: Record) -> Transaction {
        Transaction {
            is_hold: coordinator.booking.coordinator().is_some_and(|it| it.hold.is_some()),
            coordinator,
            others: Vec::new(),
            votes: Votes::AllPrepared,
            findings: Findings::default(),
            failure: None,
        }
    }

    fn needs_consent(&self) -> bool {
        matches!(self.votes, Votes::AllPrepared | Votes::Pending)
    }

    fn application(&self) -> Application<'_> {
        let bookings = [&self.coordinator].into_iter().chain(&self.others).collect();
        Application { bookings, is_hold: self.is_hold, renaming: None }
    }

    fn decision(&self) -> (RunKey, write::Kind) {
        let refusal = match self.votes {
            Votes::AllPrepared => None,
            Votes::Refused(index, refusal) => Some((index, refusal)),
            // This refusal abandons the transaction, and is not replayed to a retry.
            Votes::Pending | Votes::Failed(_) => Some((0, Stock::Overloaded.into())),
        };
        let decide = write::Decide {
            coordinator: Some(self.coordinator.id().booking),
            refusal: refusal.as_ref().map(ToWire::to_wire),
            findings: (self.findings != Findings::default()).then(|| self.findings.to_wire()),
        };
        (self.coordinator.on.run, write::Kind::Decide(decide))
    }
}

pub(super) async fn decide_each(driver: Driver<'_>, mut undecided: Vec<&mut Transaction>) {
    let began = Instant::now();
    loop {
        let asking = driver.shared_by(undecided.len());
        let applications =
            undecided.iter().filter(|it| it.needs_consent()).map(|it| it.application());
        let votes = passengers::ask(asking, &Vec::from_iter(applications), began.elapsed()).await;
        undecided
            .iter_mut()
            .filter(|it| it.needs_consent())
            .zip(votes)
            .for_each(|(it, votes)| it.votes = votes);
        // Those that are pending may be waiting for the others.
        let voted = undecided.extract_if(.., |it| !matches!(it.votes, Votes::Pending)).collect();
        write_decisions(driver, voted).await;
        if undecided.is_empty() {
            return;
        }
        sleep(ASK_AGAIN_AFTER).await;
    }
}

async fn write_decisions(driver: Driver<'_>, mut all: Vec<&mut Transaction>) {
    // A vote that is unknown leaves the coordinator to a retry.
    all.retain_mut(|it| {
        if let Votes::Failed(failure @ Failure { reason: Reason::Unavailable, .. }) = &it.votes {
            it.failure = Some(failure.clone());
        }
        it.failure.is_none()
    });
    let written = driver.send_each(all.iter().map(|it| it.decision()).collect()).await;
    for (transaction, result) in all.iter_mut().zip(written) {
        match result.and_then(|it| it.map_err(explain)) {
            Ok(coordinator) => transaction.coordinator = coordinator,
            Err(failure) => transaction.failure = Some(failure),
        }
    }
    all.retain(|it| it.coordinator.booking.coordinator().is_some_and(|it| it.is_abandoned()));
    join_all(all.iter().map(|it| driver.try_to_notify(&it.coordinator))).await;
    for abandoned in all {
        abandoned.failure = Some(match &abandoned.votes {
            Votes::Failed(failure) => failure.clone(),
            _ => Reason::Unavailable.because("it took too long, and was undone; send it again"),
        });
    }
}

/// What is particular to a transaction that makes a booking on each of several runs.
pub(super) trait Kind {
    /// Its crash points: after the coordinator is prepared, the others are, and it is decided.
    const STEPS: [&str; 3];

    /// Says which item of the request the participant at `index` is.
    fn blame(index: usize, failure: Failure) -> Failure;

    /// A refusal that needs no participant to be asked.
    fn vet(_: &[Order]) -> Outcome<Option<(u8, Refusal)>> {
        Ok(None)
    }

    fn findings(_prepared: &[Record]) -> Outcome<Findings> {
        Ok(Findings::default())
    }
}

/// Takes four rounds of writes: prepare the coordinator, which is the first order, prepare the others,
/// decide, and notify. Returns the coordinator, and the others if this attempt has prepared them.
pub(super) async fn book_all<K: Kind>(
    driver: Driver<'_>,
    mut orders: Vec<Order<'_>>,
) -> Outcome<(Record, Option<Vec<Record>>)> {
    let prepared = only(driver.prepare(&mut orders[..1]).await);
    let mut coordinator = match prepared.map_err(|failure| of_item::<K>(0, failure))? {
        Ok(coordinator) => coordinator,
        Err(refusal) => return Err(refused::<K>(driver, &orders, 0, refusal)?),
    };
    let mut known = None;
    if coordinator.is_preparing() {
        driver.crash_point(K::STEPS[0]);
        // This is checked only now, so that a retry gets its first answer after a train is retimed.
        let (votes, others) = match K::vet(&orders)? {
            Some((index, refusal)) => (Votes::Refused(index, refusal), Vec::new()),
            None => {
                let results = prepare::<K>(driver, &mut orders[1..], &coordinator).await?;
                (Votes::of(&results), Vec::from_iter(results.into_iter().flatten().flatten()))
            }
        };
        driver.crash_point(K::STEPS[1]);
        // Another router may have prepared what this one could not.
        known = matches!(votes, Votes::AllPrepared).then(|| others.clone());
        let findings = K::findings(&others)?;
        let mut transaction =
            Transaction { others, votes, findings, ..Transaction::new(coordinator) };
        // A wait's coordinator has no hold of its own.
        transaction.is_hold = orders[0].request.hold.is_some();
        decide_each(driver, vec![&mut transaction]).await;
        coordinator = transaction.failure.map_or(Ok(transaction.coordinator), Err)?;
        driver.crash_point(K::STEPS[2]);
    }
    // These are newer, and so show a delay that came while nobody could see the transaction.
    let known = driver.try_to_notify(&coordinator).await.or(known);
    match coordinator.coordinator()?.refusal {
        Some((index, refusal)) => Err(refused::<K>(driver, &orders, index.into(), refusal)?),
        None => Ok((coordinator, known)),
    }
}

async fn prepare<K: Kind>(
    driver: Driver<'_>,
    orders: &mut [Order<'_>],
    coordinator: &Record,
) -> Outcome<Vec<Outcome<RunResult>>> {
    for (order, (_, participant)) in orders.iter_mut().zip(coordinator.participants()?) {
        order.set_role(Role::Part(participant));
    }
    let results = driver.prepare(orders).await.into_iter().zip(1..);
    Ok(results.map(|(result, index)| result.map_err(|it| of_item::<K>(index, it))).collect())
}

fn refused<K: Kind>(
    driver: Driver,
    orders: &[Order],
    index: usize,
    refusal: Refusal,
) -> Outcome<Failure> {
    if refusal.reason == Stock::RequestIdReused {
        return Ok(explain(refusal));
    }
    let order = orders.get(index).ok_or_else(Failure::unexpected_answer)?;
    Ok(K::blame(index, explain_order(driver.view, refusal, None, order)?))
}

/// An unknown outcome is the whole transaction's, and not one item's.
fn of_item<K: Kind>(index: usize, failure: Failure) -> Failure {
    if failure.reason == Reason::Unavailable { failure } else { K::blame(index, failure) }
}
