//! A journey is bookings on several runs, sold on all of them or on none. Its first part is the
//! coordinator, so each later change to the journey is one write to that part's run.
//!
//! Each operation returns the journey's parts as of one decision, with the coordinator first.

use std::ops::Range;

use railstock_proto::internal::{read, write};
use railstock_shard::convert::ToWire;
use railstock_stock::{BookingState, Name, Passenger, Reason as Stock, Refusal, Role, Stage, Time};

use super::driver::Driver;
use super::record::{Record, RunResult, Votes};
use crate::failure::{Failure, Outcome, Reason, only};
use crate::ids::BookingId;
use crate::render::{explain, explain_order};
use crate::request::order::Order;
use crate::view::Resolved;

type Participants = Vec<Outcome<RunResult>>;

/// It takes four rounds of writes: prepare the coordinator, prepare the other parts, decide, and notify.
pub(crate) async fn book(driver: Driver<'_>, mut orders: Vec<Order<'_>>) -> Outcome<Vec<Record>> {
    let prepared = only(driver.prepare(&mut orders[..1]).await);
    let mut coordinator = match prepared.map_err(|failure| of_part(0, failure))? {
        Ok(coordinator) => coordinator,
        Err(refusal) => return Err(refused(driver, &orders, 0, refusal)?),
    };
    let mut parts = None;
    if coordinator.is_preparing() {
        driver.crash_point("journey-prepared");
        // This is checked only now, so that a retry gets its first answer after a train is retimed.
        let votes = match overlap(&orders)? {
            Some((part, refusal)) => Votes::Refused(part, refusal),
            None => Votes::of(parts.insert(prepare(driver, &mut orders[1..], &coordinator).await?)),
        };
        driver.crash_point("journey-gathered");
        // Another router may have prepared what this one could not.
        parts.take_if(|_| !matches!(votes, Votes::AllPrepared));
        coordinator = driver.decide(&coordinator, votes).await?;
        driver.crash_point("journey-concluded");
    }
    driver.try_to_notify(&coordinator).await;
    if let Some((part, refusal)) = coordinator.coordinator()?.refusal {
        return Err(refused(driver, &orders, part.into(), refusal)?);
    }
    assemble(driver, coordinator, parts).await.map_err(Failure::in_doubt)
}

pub(crate) async fn get(driver: Driver<'_>, id: BookingId) -> Outcome<Vec<Record>> {
    assemble(driver, as_coordinator(driver.read(id).await?)?, None).await
}

pub(crate) async fn confirm(driver: Driver<'_>, id: BookingId) -> Outcome<Vec<Record>> {
    // The coordinator may not yet have heard that a part was displaced. A part that cannot be
    // reached must not keep a paid journey from being confirmed.
    let coordinator = as_coordinator(driver.read(id).await?)?;
    if coordinator.coordinator()?.decision.stage == Stage::Held {
        let parts = read_participants(driver.best_effort(), &coordinator).await?;
        if parts.iter().flatten().flatten().any(|it| it.booking.state == BookingState::Displaced) {
            let lost =
                write::Kind::Query(write::Query { coordinator: Some(id.booking), lost: true });
            driver.try_to_notify(&as_coordinator(driver.write(id.run, lost).await?)?).await;
        }
    }
    amend(driver, id, write::Kind::ConfirmJourney(id.booking)).await
}

pub(crate) async fn cancel(
    driver: Driver<'_>,
    id: BookingId,
    unless_confirmed: bool,
) -> Outcome<Vec<Record>> {
    let coordinator = as_coordinator(driver.read(id).await?)?;
    if coordinator.coordinator()?.decision.stage == Stage::Confirmed && !unless_confirmed {
        let mut parts = existing(read_participants(driver, &coordinator).await?)?;
        driver.resolve(&mut parts).await?;
        if let Some(at) = parts.iter().position(|part| part.booking.is_locked()) {
            return Err(explain(Stock::BeingReplaced.into()).in_part(at + 1));
        }
    }
    let cancellation = write::CancelJourney { coordinator: Some(id.booking), unless_confirmed };
    amend(driver, id, write::Kind::CancelJourney(cancellation)).await
}

async fn prepare(
    driver: Driver<'_>,
    orders: &mut [Order<'_>],
    coordinator: &Record,
) -> Outcome<Participants> {
    for (order, (_, participant)) in orders.iter_mut().zip(coordinator.participants()?) {
        order.set_role(Role::Part(participant));
    }
    let results = driver.prepare(orders).await.into_iter().zip(1..);
    Ok(results.map(|(result, part)| result.map_err(|it| of_part(part, it))).collect())
}

async fn amend(driver: Driver<'_>, id: BookingId, decision: write::Kind) -> Outcome<Vec<Record>> {
    let coordinator = as_coordinator(driver.write_resolving(id, decision).await?)?;
    driver.crash_point("journey-decided");
    let parts = driver.notify(&coordinator).await?;
    // The decision stands, so no failure from here on may say that nothing was done.
    assemble(driver, coordinator, Some(parts)).await.map_err(Failure::in_doubt)
}

async fn read_participants(driver: Driver<'_>, coordinator: &Record) -> Outcome<Participants> {
    let participants = coordinator.participants()?.into_iter();
    let reads = participants.map(|(run, it)| (run, read::Kind::Participant(it.to_wire())));
    Ok(driver.send_each(reads.collect()).await)
}

/// A part is gone only once its run has been deleted.
fn existing(parts: Participants) -> Outcome<Vec<Record>> {
    parts.into_iter().filter_map(|part| part.map(Result::ok).transpose()).collect()
}

/// Brings the parts to one decision. `known` is the participants, if they have just been seen.
async fn assemble(
    driver: Driver<'_>,
    mut coordinator: Record,
    mut known: Option<Participants>,
) -> Outcome<Vec<Record>> {
    driver.check_restored()?;
    loop {
        let mut parts = existing(match known.take() {
            Some(parts) => parts,
            None => read_participants(driver, &coordinator).await?,
        })?;
        let decision = coordinator.coordinator()?.decision;
        let participations = parts.iter().filter_map(|part| part.booking.links.as_ref()?.part);
        let heard: Vec<_> = participations.map(|participation| participation.heard.step).collect();
        // A journey has at most three decisions, so this ends.
        if heard.iter().any(|step| *step > decision.step) {
            coordinator = as_coordinator(driver.read(coordinator.id()).await?)?;
            continue;
        }
        // A confirmed part is read without its coordinator, so it must hear of a refund before a
        // caller does.
        let is_refunded = decision.stage == Stage::Cancelled && decision.confirmed.is_some();
        if is_refunded && heard.iter().any(|step| *step < decision.step) {
            known = Some(driver.notify(&coordinator).await?);
            continue;
        }
        parts.iter_mut().for_each(|part| part.booking.follow(decision));
        parts.insert(0, coordinator);
        // Only a part that is being replaced can be behind now.
        if parts.iter().any(|part| part.booking.is_locked()) {
            driver.resolve(&mut parts).await?;
        }
        return Ok(parts);
    }
}

/// Accepts only the coordinator of a journey that callers can see.
fn as_coordinator(result: RunResult) -> Outcome<Record> {
    let is_journey = |it: &Record| it.booking.coordinator().is_some_and(|it| it.is_journey());
    match result {
        Ok(record) if is_journey(&record) && !record.booking.is_hidden() => Ok(record),
        Ok(_) | Err(Refusal { reason: Stock::UnknownBooking, .. }) => {
            Err(Reason::UnknownBooking.because("no journey has that id"))
        }
        Err(Refusal { reason: Stock::WrongState, .. }) => Err(Reason::WrongState
            .because("the journey's state does not allow that; GetJourney shows it")),
        Err(refusal) => Err(explain(refusal)),
    }
}

/// Finds the first part with a passenger who is on an earlier part at that time.
fn overlap(orders: &[Order]) -> Outcome<Option<(u8, Refusal)>> {
    let mut earlier = Vec::new();
    for (order, part) in orders.iter().zip(0..) {
        let (Resolved { on, ride }, party) = (&order.ride.resolved, &order.request.passengers);
        let [origin, destination] = on.ends(ride.legs)?;
        let aboard = on.time(origin.departure_seconds)..on.time(destination.arrival_seconds);
        let is_elsewhere = |passenger: &Passenger| {
            let is_taken = |(id, time): &(&Name, Range<Time>)| {
                **id == passenger.id && time.start < aboard.end && aboard.start < time.end
            };
            earlier.iter().any(is_taken)
        };
        if let Some(position) = party.iter().position(is_elsewhere) {
            return Ok(Some((
                part,
                Refusal { reason: Stock::PartsOverlap, subject: position as u8 },
            )));
        }
        let named = party.iter().filter(|passenger| !passenger.id.is_empty());
        earlier.extend(named.map(|passenger| (&passenger.id, aboard.clone())));
    }
    Ok(None)
}

fn refused(driver: Driver, orders: &[Order], part: usize, refusal: Refusal) -> Outcome<Failure> {
    if refusal.reason == Stock::RequestIdReused {
        return Ok(explain(refusal));
    }
    let order = orders.get(part).ok_or_else(Failure::unexpected_answer)?;
    Ok(explain_order(driver.view, refusal, None, order)?.in_part(part))
}

/// An unknown outcome is the whole journey's, and not one part's.
fn of_part(part: usize, failure: Failure) -> Failure {
    if failure.reason == Reason::Unavailable { failure } else { failure.in_part(part) }
}
