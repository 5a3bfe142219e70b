//! Reads journeys, each with all of its parts as of one decision.

use foldhash::HashSet;
use futures::{StreamExt, stream};
use railstock_stock::{Address, Reason as Stock, Refusal, Stage};
use railstock_timetable::RunKey;

use super::driver::Driver;
use super::itinerary::Itinerary;
use super::record::{Record, RunResult};
use crate::failure::{Outcome, Reason};
use crate::ids::BookingId;
use crate::render::explain;

/// How many journeys of one run are read at a time.
const JOURNEYS_AT_ONCE: usize = 256;

type Participants = Vec<Outcome<RunResult>>;

/// Reads the journeys of these bookings, which marks their connections. Each comes with its
/// coordinator. One whose first run has been deleted is left out.
pub(crate) async fn get_each(
    driver: Driver<'_>,
    bookings: &[Record],
) -> Vec<(Address, Outcome<Itinerary>)> {
    let mut seen = HashSet::default();
    let ids =
        Vec::from_iter(bookings.iter().filter_map(Record::journey).filter(|it| seen.insert(*it)));
    let read = |id| async move { (id, async { get(driver, BookingId::of(id)?).await }.await) };
    let mut journeys: Vec<_> =
        stream::iter(ids).map(read).buffered(JOURNEYS_AT_ONCE).collect().await;
    journeys.retain(|(_, it)| !it.as_ref().is_err_and(|it| it.reason == Reason::UnknownBooking));
    journeys
}

/// Must follow a change of a run's times.
pub(crate) async fn mark_connections(driver: Driver<'_>, run: RunKey) -> Outcome<()> {
    let is_travelled = |it: &Record| it.booking.state.is_live() && it.journey().is_some();
    let journeys = get_each(driver, &driver.scan(run, is_travelled).await?).await;
    journeys.into_iter().try_for_each(|(_, journey)| journey.map(drop))
}

pub(crate) async fn get(driver: Driver<'_>, id: BookingId) -> Outcome<Itinerary> {
    assemble(driver, as_coordinator(driver.read(id).await?)?, None).await
}

/// A part is gone only once its run has been deleted.
fn existing(parts: Participants) -> Outcome<Vec<Record>> {
    parts.into_iter().filter_map(|part| part.map(Result::ok).transpose()).collect()
}

/// Brings the parts to one decision. `known` is the participants, if they have just been seen.
pub(super) async fn assemble(
    driver: Driver<'_>,
    mut coordinator: Record,
    mut known: Option<Participants>,
) -> Outcome<Itinerary> {
    driver.check_restored()?;
    loop {
        let mut parts = existing(match known.take() {
            Some(parts) => parts,
            None => driver.read_participants(&coordinator).await?,
        })?;
        let decision = coordinator.coordinator()?.decision;
        let participations = parts.iter().filter_map(|part| part.booking.links.as_ref()?.part);
        let heard: Vec<_> = participations.map(|participation| participation.heard.step).collect();
        // A journey has at most three decisions, so this ends. Only a rescue leaves one behind its parts.
        if heard.iter().any(|step| *step > decision.step) {
            coordinator = as_coordinator(driver.read(coordinator.id()).await?)?;
            if coordinator.coordinator()?.decision.step > decision.step {
                continue;
            }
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
        let journey = Itinerary::read(driver, parts).await?;
        if !journey.mark_connections(driver).await? {
            return Ok(journey);
        }
        coordinator = as_coordinator(driver.read(journey.id).await?)?;
    }
}

/// Accepts only the coordinator of a journey that callers can see.
pub(super) fn as_coordinator(result: RunResult) -> Outcome<Record> {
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
