//! Changes to one booking. In a change of ticket the new booking is the coordinator, and the old one
//! is a participant, which is prepared by locking it. Confirming or cancelling the new booking is a
//! further decision.

use std::slice;
use std::time::Duration;

use futures::future::join_all;
use railstock_proto::internal::write;
use railstock_shard::convert::ToWire;
use railstock_stock::{Claimed, Reason as Stock, Refusal, TicketUpdate, TicketUpdates};
use tokio::time::{Instant, sleep};

use super::assembly;
use super::commit::{Transaction, decide_each};
use super::driver::Driver;
use super::passengers::{self, ASK_AGAIN_AFTER, Application};
use super::record::{Record, RunResult, Votes};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::limits::JOURNEY_BOOKINGS;
use crate::render::explain;
use crate::request::order::unknown_ticket;

/// A new name is written within this time of its claim. If it fails, sales to that passenger may
/// have to wait as long.
const RENAMING: Duration = Duration::from_secs(5);

/// Why a booking that was prepared has been aborted.
#[derive(Clone, Copy)]
pub(crate) enum Veto {
    Passenger(Refusal),
    OldBooking(Refusal),
}

/// Whether the new tickets of a change may be for other passengers than the old.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Names {
    Any,
    Same,
}

/// Takes bookings that have been made, or found again, to where their caller may see them.
pub(crate) async fn complete(
    driver: Driver<'_>,
    records: Vec<Outcome<Record>>,
    names: Names,
) -> Vec<Outcome<Result<Record, Veto>>> {
    let mut all = Vec::from_iter(records.into_iter().map(|it| it.map(Transaction::new)));
    let mut preparing =
        Vec::from_iter(all.iter_mut().flatten().filter(|it| it.coordinator.is_preparing()));
    if !preparing.is_empty() {
        driver.crash_point("change-prepared");
        let locking = driver.shared_by(preparing.len());
        let changes = preparing.iter_mut().filter(|it| it.coordinator.booking.replaces().is_some());
        join_all(changes.map(|it| lock(locking, it, names))).await;
        driver.crash_point("change-locked");
        decide_each(driver, preparing).await;
        driver.crash_point("change-concluded");
    }
    let linked = all
        .iter_mut()
        .flatten()
        .filter(|it| it.failure.is_none() && it.coordinator.booking.links.is_some());
    join_all(linked.map(async |it| it.failure = pass_on(driver, &mut it.coordinator).await.err()))
        .await;

    let result = |Transaction { coordinator, failure, .. }| {
        failure.map_or(Ok(()), Err)?;
        Ok(match coordinator.booking.coordinator().and_then(|it| it.refusal) {
            Some((0, refusal)) => Err(Veto::Passenger(refusal)),
            Some((_, refusal)) => Err(Veto::OldBooking(refusal)),
            None => Ok(coordinator),
        })
    };
    all.into_iter().map(|it| it.and_then(result)).collect()
}

async fn lock(driver: Driver<'_>, change: &mut Transaction, names: Names) {
    let locked = async {
        let (_, old) =
            change.coordinator.participants()?.pop().ok_or_else(Failure::unexpected_answer)?;
        let id = BookingId::of(old.replaced.ok_or_else(Failure::unexpected_answer)?)?;
        let locked = driver.write_resolving(id, write::Kind::Lock(old.to_wire())).await?;
        if names == Names::Same
            && locked.as_ref().is_ok_and(|old| !has_same_names(old, &change.coordinator))
        {
            return Err(Reason::Overloaded.because("a ticket was renamed meanwhile; send it again"));
        }
        if let Some(journey) = locked.iter().find_map(Record::journey) {
            change.findings.journey = Some(journey);
            // This only bounds the work of reading the journey, so a shard that is down may skip it.
            let read =
                assembly::get(driver.of_no_seller().best_effort(), BookingId::of(journey)?).await;
            if read.is_ok_and(|it| it.size >= JOURNEY_BOOKINGS) {
                return Ok(Err(Stock::LimitExceeded.into()));
            }
        }
        Ok(locked)
    };
    let locked = locked.await;
    change.votes = Votes::of(&[locked]);
}

fn has_same_names(old: &Record, new: &Record) -> bool {
    let is_given_up = |at| new.booking.replaces().is_some_and(|(_, tickets)| tickets.has(at));
    let given_up = old.booking.active_tickets().filter(|(at, _)| is_given_up(*at));
    given_up.map(|(_, it)| &it.passenger).eq(new.booking.tickets.iter().map(|it| &it.passenger))
}

/// Confirms, extends or cancels any booking.
pub(crate) async fn amend(
    driver: Driver<'_>,
    id: BookingId,
    kind: write::Kind,
) -> Outcome<RunResult> {
    let mut result = driver.write_resolving(id, kind).await?;
    if let Ok(record) = &mut result
        && record.booking.links.is_some()
    {
        driver.crash_point("change-decided");
        pass_on(driver, record).await?;
    }
    Ok(result)
}

/// Tells of a booking that has just been written, and brings it up to date.
async fn pass_on(driver: Driver<'_>, record: &mut Record) -> Outcome<()> {
    let stage = record.booking.coordinator().map(|it| it.decision.stage);
    // An old booking that is only to stay locked can wait for the outbox.
    if stage.is_some_and(|stage| !stage.is_undecided()) {
        driver.try_to_notify(record).await;
        // A change may make a connection, or break one. Any later read of the journey marks it too.
        if let Some(id) = record.booking.links.as_ref().and_then(|it| it.journey)
            && let Ok(journey) = assembly::get(driver.best_effort(), BookingId::of(id)?).await
            && let Some(own) = journey.bookings().find(|it| it.id() == record.id())
        {
            *record = own.clone();
        }
    }
    driver.resolve(slice::from_mut(record)).await.map_err(Failure::in_doubt)
}

/// A refusal's subject is the position of the update at fault.
pub(crate) async fn update_tickets(
    driver: Driver<'_>,
    id: BookingId,
    mut asked: TicketUpdates,
) -> Outcome<RunResult> {
    if asked.updates.iter().any(|it| it.passenger.is_some()) {
        match claim_names(driver, id, &asked.updates).await? {
            Ok(claimed) => asked.claimed = claimed,
            Err(refusal) => return Ok(Err(refusal)),
        }
    }
    let update = write::UpdateTickets { booking: Some(id.booking), updates: Some(asked.to_wire()) };
    amend(driver, id, write::Kind::UpdateTickets(update)).await
}

/// Gives `None` if the booking's run keeps no records of passengers.
async fn claim_names(
    driver: Driver<'_>,
    id: BookingId,
    updates: &[TicketUpdate],
) -> Outcome<Result<Option<Claimed>, Refusal>> {
    let update_of = |ticket: usize| updates.iter().position(|it| it.number as usize == ticket + 1);
    // It first asks with a claim that binds nobody. Otherwise two calls that want one name would
    // renew their claims at each retry, and hold each other up for ever.
    let (began, mut is_binding) = (Instant::now(), false);
    loop {
        let mut record = driver.read(id).await?.map_err(explain)?;
        if !record.on.plan.plan.policy.keeps_records() {
            return Ok(Ok(None));
        }
        for (at, ticket) in record.booking.tickets.iter_mut().enumerate() {
            ticket.passenger =
                update_of(at).and_then(|it| updates[it].passenger.clone()).unwrap_or_default();
        }
        let claimed = Claimed { version: record.booking.version, until: record.read_at + RENAMING };
        let renaming = is_binding.then_some(claimed);
        let application = Application { renaming, ..Application::of(&record) };
        match passengers::ask(driver, &[application], began.elapsed()).await.remove(0) {
            Votes::AllPrepared if is_binding => return Ok(Ok(renaming)),
            Votes::AllPrepared => is_binding = true,
            Votes::Pending => sleep(ASK_AGAIN_AFTER).await,
            Votes::Refused(_, Refusal { reason, subject }) => {
                let subject = update_of(subject.into()).unwrap_or(0) as u8;
                return Ok(Err(Refusal { reason, subject }));
            }
            Votes::Failed(failure) => return Err(failure),
        }
    }
}

/// Words a refusal by the booking that was to be replaced.
pub(crate) fn explain_lock(refusal: Refusal) -> Failure {
    match refusal.reason {
        Stock::WrongState => {
            Reason::WrongState.because("only a confirmed booking can be replaced, or a displaced one that has not been cancelled")
        }
        Stock::UnknownTicket => unknown_ticket(),
        Stock::LimitExceeded => Reason::LimitExceeded.because(format_args!("its journey has had {JOURNEY_BOOKINGS} bookings; book a new one")),
        _ => explain(refusal).within("replaces"),
    }
}
