//! Journeys: bookings on several runs, sold on all or on none. The first part is the coordinator, so
//! each change to a journey is one write to that part's run.

mod book;
mod itinerary;

use railstock_proto::api;
use railstock_proto::internal::{read, write};
use railstock_shard::convert::ToWire;
use railstock_stock::{BookingState, Reason as Stock, Refusal, Stage};
use tokio::time::Instant;

use super::links::{Driver, Record, Verdict};
use super::refusals::explain;
use crate::failure::{Outcome, Reason};
use crate::ids::{BookingId, JourneyId};
use crate::render::timestamp;
use crate::router::Router;
use crate::view::View;
use crate::{fields, limits};

impl Router {
    pub(super) async fn get_journey(
        &self,
        request: &api::GetJourneyRequest,
        deadline: Instant,
    ) -> Outcome<api::Journey> {
        let (id, view) = (journey_id(&request.journey_id)?, self.view().await?);
        let driver = Driver::new(self, &view, deadline);
        driver.show(leading(driver.read(id).await?)?, None).await
    }

    pub(super) async fn confirm_journey(
        &self,
        request: &api::ConfirmJourneyRequest,
        deadline: Instant,
    ) -> Outcome<api::Journey> {
        let (id, view) = (journey_id(&request.journey_id)?, self.view().await?);
        let driver = Driver::new(self, &view, deadline);

        // The coordinator may not yet have heard that a part was displaced. A part that cannot be
        // reached must not keep a paid journey from being confirmed.
        let coordinator = leading(driver.read(id).await?)?;
        if coordinator.coordinator()?.decision.stage == Stage::Held {
            let parts = driver.in_haste().parts(&coordinator).await?;
            if parts
                .iter()
                .flatten()
                .flatten()
                .any(|it| it.booking.state == BookingState::Displaced)
            {
                let lost = write::Query { coordinator: Some(id.booking), lost: true };
                driver
                    .hurry(&leading(driver.write(id.run, write::Kind::Query(lost)).await?)?)
                    .await;
            }
        }
        driver.amend_journey(id, write::Kind::ConfirmJourney(id.booking)).await
    }

    pub(super) async fn cancel_journey(
        &self,
        request: &api::CancelJourneyRequest,
        deadline: Instant,
    ) -> Outcome<api::Journey> {
        let (id, view) = (journey_id(&request.journey_id)?, self.view().await?);
        let (driver, unless_confirmed) =
            (Driver::new(self, &view, deadline), request.unless_confirmed);

        let coordinator = leading(driver.read(id).await?)?;
        if coordinator.coordinator()?.decision.stage == Stage::Confirmed && !unless_confirmed {
            let parts =
                driver.parts(&coordinator).await?.into_iter().collect::<Outcome<Vec<_>>>()?;
            let mut parts: Vec<_> = parts.into_iter().flatten().collect();
            driver.resolve(&mut parts).await?;
            if let Some(at) = parts.iter().position(|part| part.booking.is_locked()) {
                return Err(explain(Stock::BeingReplaced.into()).in_part(at + 1));
            }
        }
        let cancellation = write::CancelJourney { coordinator: Some(id.booking), unless_confirmed };
        driver.amend_journey(id, write::Kind::CancelJourney(cancellation)).await
    }
}

impl Driver<'_> {
    async fn amend_journey(self, id: BookingId, decision: write::Kind) -> Outcome<api::Journey> {
        let coordinator = leading(self.insist(id, decision).await?)?;
        railstock_net::Env::default().crash_point("journey-decided");
        let parts = self.announce(&coordinator).await?;
        // The decision stands, so no failure from here on may say that nothing was done.
        self.show(coordinator, Some(parts)).await.map_err(|failure| failure.in_doubt())
    }

    async fn parts(self, coordinator: &Record) -> Outcome<Vec<Outcome<Verdict>>> {
        let participants = coordinator.participants()?.into_iter();
        let reads = participants
            .map(|(run, participant)| (run, read::Kind::Participant(participant.to_wire())));
        Ok(self.read_each(reads.collect()).await)
    }

    /// The journey as of one decision. `known` is its later parts, if they have just been seen.
    async fn show(
        self,
        mut coordinator: Record,
        mut known: Option<Vec<Outcome<Verdict>>>,
    ) -> Outcome<api::Journey> {
        self.check_restored()?;
        loop {
            let parts = match known.take() {
                Some(parts) => parts,
                None => self.parts(&coordinator).await?,
            };
            let decision = coordinator.coordinator()?.decision;
            // A part is gone only once its run has been deleted.
            let parts = parts.into_iter().collect::<Outcome<Vec<_>>>()?.into_iter().flatten();
            let mut parts: Vec<_> = parts.collect();
            let participations = parts.iter().filter_map(|part| part.booking.links.as_ref()?.part);
            let heard: Vec<_> =
                participations.map(|participation| participation.heard.step).collect();
            // A journey has at most three decisions, so this ends.
            if heard.iter().any(|step| *step > decision.step) {
                coordinator = leading(self.read(BookingId::of(coordinator.address())?).await?)?;
                continue;
            }
            // A confirmed part is read without its coordinator, so it must hear of a refund before
            // a caller does.
            let is_refunded = decision.stage == Stage::Cancelled && decision.confirmed.is_some();
            if is_refunded && heard.iter().any(|step| *step < decision.step) {
                known = Some(self.announce(&coordinator).await?);
                continue;
            }
            parts.iter_mut().for_each(|part| part.booking.follow(decision));
            parts.insert(0, coordinator);
            // Only a part that is being replaced can be behind now.
            if parts.iter().any(|part| part.booking.is_locked()) {
                self.resolve(&mut parts).await?;
            }
            return render(self.view, &parts);
        }
    }
}

fn journey_id(text: &str) -> Outcome<BookingId> {
    let id = JourneyId::parse(fields::required("journey_id", text, limits::TEXT_BYTES)?);
    let hint = BookingId::parse(text).map_or("", |_| ", but a booking's");
    let unknown =
        || Reason::UnknownBooking.because(format_args!("{text:?} is not a journey id{hint}"));
    id.map(|JourneyId(coordinator)| coordinator).ok_or_else(unknown)
}

/// The coordinator of a journey that callers can see.
fn leading(verdict: Verdict) -> Outcome<Record> {
    let leads = |it: &Record| it.booking.coordinator().is_some_and(|it| it.is_journey());
    match verdict {
        Ok(record) if leads(&record) && !record.booking.is_hidden() => Ok(record),
        Ok(_) | Err(Refusal { reason: Stock::UnknownBooking, .. }) => {
            Err(Reason::UnknownBooking.because("no journey has that id"))
        }
        Err(Refusal { reason: Stock::WrongState, .. }) => Err(Reason::WrongState
            .because("the journey's state does not allow that; GetJourney shows it")),
        Err(refusal) => Err(explain(refusal)),
    }
}

fn render(view: &View, parts: &[Record]) -> Outcome<api::Journey> {
    let (coordinator, decision) = (&parts[0], parts[0].coordinator()?.decision);
    let state = match decision.stage {
        Stage::Preparing | Stage::Held => api::BookingState::Held,
        Stage::Confirmed => api::BookingState::Confirmed,
        Stage::Cancelled | Stage::Aborted => api::BookingState::Cancelled,
        Stage::Expired => api::BookingState::Expired,
    };
    Ok(api::Journey {
        id: JourneyId(BookingId::of(coordinator.address())?).to_string(),
        state: state.into(),
        bookings: parts.iter().map(|part| part.render(view)).collect::<Outcome<_>>()?,
        expire_time: decision.expires.map(timestamp),
    })
}
