//! A journey is bookings on several runs, sold on all of them or on none. Its first part is the
//! coordinator, so each later change to the journey is one write to that part's run.

use std::ops::Range;

use railstock_proto::internal::write;
use railstock_stock::{BookingState, Name, Passenger, Reason as Stock, Refusal, Stage, Time};

use super::assembly::{as_coordinator, assemble, get};
use super::change;
use super::commit::{self, Kind};
use super::driver::Driver;
use super::itinerary::Itinerary;
use super::record::Record;
use crate::failure::{Failure, Outcome};
use crate::ids::BookingId;
use crate::render::explain;
use crate::request::order::Order;
use crate::view::Resolved;

struct Journey;

impl Kind for Journey {
    const STEPS: [&str; 3] = ["journey-prepared", "journey-gathered", "journey-concluded"];

    fn blame(index: usize, failure: Failure) -> Failure {
        failure.in_part(index)
    }

    fn vet(orders: &[Order]) -> Outcome<Option<(u8, Refusal)>> {
        overlap(orders)
    }
}

pub(crate) async fn book(driver: Driver<'_>, orders: Vec<Order<'_>>) -> Outcome<Itinerary> {
    let (coordinator, parts) = commit::book_all::<Journey>(driver, orders).await?;
    let parts = parts.map(|parts| parts.into_iter().map(|part| Ok(Ok(part))).collect());
    assemble(driver, coordinator, parts).await.map_err(Failure::in_doubt)
}

pub(crate) async fn confirm(driver: Driver<'_>, id: BookingId) -> Outcome<Itinerary> {
    // The coordinator may not yet have heard that a part was displaced. A part that cannot be
    // reached must not keep a paid journey from being confirmed.
    let coordinator = as_coordinator(driver.read(id).await?)?;
    if coordinator.coordinator()?.decision.stage == Stage::Held {
        let parts = driver.best_effort().read_participants(&coordinator).await?;
        if parts.iter().flatten().flatten().any(|it| it.booking.state == BookingState::Displaced) {
            let lost = write::Kind::Query(write::Query {
                coordinator: Some(id.booking),
                lost: true,
                ready: 0,
            });
            driver.try_to_notify(&as_coordinator(driver.write(id.run, lost).await?)?).await;
        }
    }
    amend(driver, id, write::Kind::ConfirmJourney(id.booking)).await
}

pub(crate) async fn cancel(
    driver: Driver<'_>,
    id: BookingId,
    unless_confirmed: bool,
) -> Outcome<Itinerary> {
    let coordinator = as_coordinator(driver.read(id).await?)?;
    if coordinator.coordinator()?.decision.stage == Stage::Confirmed && !unless_confirmed {
        let journey = assemble(driver, coordinator, None).await?;
        if let Some(at) = journey.bookings().position(|it| it.booking.is_locked()) {
            return Err(explain(Stock::BeingReplaced.into()).in_part(at));
        }
        cancel_replacements(driver, &journey).await?;
    }
    let cancellation = write::CancelJourney { coordinator: Some(id.booking), unless_confirmed };
    let journey = amend(driver, id, write::Kind::CancelJourney(cancellation)).await?;
    // A change may have gone through meanwhile.
    match cancel_replacements(driver, &journey).await.map_err(Failure::in_doubt)? {
        true => get(driver, id).await.map_err(Failure::in_doubt),
        false => Ok(journey),
    }
}

/// The coordinator does not know of them, so they go first. Says whether there were any.
async fn cancel_replacements(driver: Driver<'_>, journey: &Itinerary) -> Outcome<bool> {
    let stands = |it: &&Record| {
        matches!(it.booking.state, BookingState::Confirmed | BookingState::Displaced)
    };
    let replacements = journey.bookings().filter(|it| it.booking.replaces().is_some());
    let ids = Vec::from_iter(replacements.filter(stands).map(Record::id));
    for id in &ids {
        let cancel = write::Cancel { booking: Some(id.booking), ..Default::default() };
        change::amend(driver, *id, write::Kind::Cancel(cancel)).await?.map_err(explain)?;
    }
    Ok(!ids.is_empty())
}

async fn amend(driver: Driver<'_>, id: BookingId, decision: write::Kind) -> Outcome<Itinerary> {
    let coordinator = as_coordinator(driver.write_resolving(id, decision).await?)?;
    driver.crash_point("journey-decided");
    let parts = driver.notify(&coordinator).await?;
    // The decision stands, so no failure from here on may say that nothing was done.
    assemble(driver, coordinator, Some(parts)).await.map_err(Failure::in_doubt)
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
