//! Journeys: bookings on several runs, sold on all or on none. The first part is the primary, so
//! each change to a journey is one write to that part's run.

mod book;
mod itinerary;

use railstock_cluster::convert::ToWire;
use railstock_cluster::faults::crash_point;
use railstock_proto::api;
use railstock_proto::internal::{read, write};
use railstock_stock::{BookingState, Reason as Stock, Refusal, Stage};
use tokio::time::Instant;

use super::links::{Courier, Record, Verdict};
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
        let courier = Courier::new(self, &view, deadline);
        courier.show(leading(courier.read(id).await?)?, None).await
    }

    pub(super) async fn confirm_journey(
        &self,
        request: &api::ConfirmJourneyRequest,
        deadline: Instant,
    ) -> Outcome<api::Journey> {
        let (id, view) = (journey_id(&request.journey_id)?, self.view().await?);
        let courier = Courier::new(self, &view, deadline);

        // The primary may not yet have heard that a part was displaced. A part that cannot be
        // reached must not keep a paid journey from being confirmed.
        let primary = leading(courier.read(id).await?)?;
        if primary.primary()?.decision.stage == Stage::Held {
            let parts = courier.in_haste().parts(&primary).await?;
            if parts
                .iter()
                .flatten()
                .flatten()
                .any(|it| it.booking.state == BookingState::Displaced)
            {
                let lost = write::Consult { primary: Some(id.booking), lost: true };
                courier
                    .hurry(&leading(courier.write(id.run, write::Kind::Consult(lost)).await?)?)
                    .await;
            }
        }
        courier.decide(id, write::Kind::ConfirmJourney(id.booking)).await
    }

    pub(super) async fn cancel_journey(
        &self,
        request: &api::CancelJourneyRequest,
        deadline: Instant,
    ) -> Outcome<api::Journey> {
        let (id, view) = (journey_id(&request.journey_id)?, self.view().await?);
        let (courier, unless_confirmed) =
            (Courier::new(self, &view, deadline), request.unless_confirmed);

        let primary = leading(courier.read(id).await?)?;
        if primary.primary()?.decision.stage == Stage::Confirmed && !unless_confirmed {
            let parts = courier.parts(&primary).await?.into_iter().collect::<Outcome<Vec<_>>>()?;
            let mut parts: Vec<_> = parts.into_iter().flatten().collect();
            courier.catch_up(&mut parts).await?;
            if let Some(at) = parts.iter().position(|part| part.booking.is_locked()) {
                return Err(explain(Stock::BeingReplaced.into()).in_part(at + 1));
            }
        }
        let cancellation = write::CancelJourney { primary: Some(id.booking), unless_confirmed };
        courier.decide(id, write::Kind::CancelJourney(cancellation)).await
    }
}

impl Courier<'_> {
    async fn decide(self, id: BookingId, decision: write::Kind) -> Outcome<api::Journey> {
        let primary = leading(self.insist(id, decision).await?)?;
        crash_point("journey-decided");
        let parts = self.announce(&primary).await?;
        // The decision stands, so no failure from here on may say that nothing was done.
        self.show(primary, Some(parts)).await.map_err(|failure| failure.in_doubt())
    }

    async fn parts(self, primary: &Record) -> Outcome<Vec<Outcome<Verdict>>> {
        let followers = primary.followers()?.into_iter();
        let reads =
            followers.map(|(run, follower)| (run, read::Kind::Follower(follower.to_wire())));
        Ok(self.read_each(reads.collect()).await)
    }

    /// The journey as of one decision. `known` is its later parts, if they have just been seen.
    async fn show(
        self,
        mut primary: Record,
        mut known: Option<Vec<Outcome<Verdict>>>,
    ) -> Outcome<api::Journey> {
        self.check_restored()?;
        loop {
            let parts = match known.take() {
                Some(parts) => parts,
                None => self.parts(&primary).await?,
            };
            let decision = primary.primary()?.decision;
            // A part is gone only once its run has been deleted.
            let parts = parts.into_iter().collect::<Outcome<Vec<_>>>()?.into_iter().flatten();
            let mut parts: Vec<_> = parts.collect();
            let ties = parts.iter().filter_map(|part| part.booking.links.as_ref()?.part);
            let heard: Vec<_> = ties.map(|tie| tie.heard.step).collect();
            // A journey has at most three decisions, so this ends.
            if heard.iter().any(|step| *step > decision.step) {
                primary = leading(self.read(BookingId::of(primary.address())?).await?)?;
                continue;
            }
            // A confirmed part is read without its primary, so it must hear of a refund before
            // a caller does.
            let is_refunded = decision.stage == Stage::Cancelled && decision.confirmed.is_some();
            if is_refunded && heard.iter().any(|step| *step < decision.step) {
                known = Some(self.announce(&primary).await?);
                continue;
            }
            parts.iter_mut().for_each(|part| part.booking.follow(decision));
            parts.insert(0, primary);
            // Only a part that is being replaced can be behind now.
            if parts.iter().any(|part| part.booking.is_locked()) {
                self.catch_up(&mut parts).await?;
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
    id.map(|JourneyId(primary)| primary).ok_or_else(unknown)
}

/// The primary of a journey that callers can see.
fn leading(verdict: Verdict) -> Outcome<Record> {
    let leads = |it: &Record| it.booking.primary().is_some_and(|it| it.is_journey());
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
    let (primary, decision) = (&parts[0], parts[0].primary()?.decision);
    let state = match decision.stage {
        Stage::Preparing | Stage::Held => api::BookingState::Held,
        Stage::Confirmed => api::BookingState::Confirmed,
        Stage::Cancelled | Stage::Aborted => api::BookingState::Cancelled,
        Stage::Expired => api::BookingState::Expired,
    };
    Ok(api::Journey {
        id: JourneyId(BookingId::of(primary.address())?).to_string(),
        state: state.into(),
        bookings: parts.iter().map(|part| part.render(view)).collect::<Outcome<_>>()?,
        expire_time: decision.expires.map(timestamp),
    })
}
