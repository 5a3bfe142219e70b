//! A change of ticket. The new booking is the coordinator, and the old one is its only participant,
//! which is prepared by locking it. Confirming or cancelling the new booking is a further decision.

use railstock_proto::internal::write;
use railstock_shard::convert::ToWire;
use railstock_stock::Reason as Stock;

use super::driver::Driver;
use super::record::{Record, Votes};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;
use crate::render::explain;

/// Takes a booking that Book has made, or found again, to where its caller may see it.
pub(crate) async fn complete(driver: Driver<'_>, mut record: Record) -> Outcome<Record> {
    if record.is_preparing() {
        driver.crash_point("change-prepared");
        let (_, participant) =
            record.participants()?.pop().ok_or_else(Failure::unexpected_answer)?;
        let old = BookingId::of(participant.replaced.ok_or_else(Failure::unexpected_answer)?)?;
        let locked = driver.write_resolving(old, write::Kind::Lock(participant.to_wire())).await;
        driver.crash_point("change-locked");
        record = driver.decide(&record, Votes::of(&[locked])).await?;
        driver.crash_point("change-concluded");
    }
    let coordinator = record.booking.coordinator();
    // An old booking that is only to stay locked can wait for the outbox.
    if coordinator.is_some_and(|coordinator| !coordinator.decision.stage.is_undecided()) {
        driver.try_to_notify(&record).await;
    }
    match coordinator.and_then(|coordinator| coordinator.refusal) {
        Some((_, refusal)) if refusal.reason == Stock::WrongState => {
            Err(Reason::WrongState.because("only a confirmed booking can be replaced"))
        }
        Some((_, refusal)) => Err(explain(refusal).within("replaces")),
        None => resolved(driver, record).await,
    }
}

/// Confirms, extends or cancels any booking, and passes the news on if it is in a transaction.
pub(crate) async fn amend(driver: Driver<'_>, id: BookingId, kind: write::Kind) -> Outcome<Record> {
    let record = driver.write_resolving(id, kind).await?.map_err(explain)?;
    if record.booking.links.is_none() {
        return Ok(record);
    }
    driver.crash_point("change-decided");
    driver.try_to_notify(&record).await;
    resolved(driver, record).await
}

async fn resolved(driver: Driver<'_>, mut written: Record) -> Outcome<Record> {
    driver.resolve(std::slice::from_mut(&mut written)).await.map_err(Failure::in_doubt)?;
    Ok(written)
}
