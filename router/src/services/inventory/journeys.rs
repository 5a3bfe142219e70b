//! The calls on journeys. Each reads its request, has the transaction driver do the work, and
//! renders the parts that come back.

use std::sync::Arc;

use railstock_proto::api;
use railstock_stock::Stage;
use railstock_stock::limits::PARTS;

use super::retries::as_first_sold;
use crate::dispatch::Dispatcher;
use crate::failure::Outcome;
use crate::ids::JourneyId;
use crate::render::timestamp;
use crate::request::{fields, messages, order};
use crate::services::rpc::Context;
use crate::transaction::itinerary::Itinerary;
use crate::transaction::{Record, Transactions, assembly, journey};
use crate::view::{Planned, View};
use crate::views::Views;

pub(super) struct Journeys {
    pub(super) views: Arc<Views>,
    pub(super) dispatcher: Arc<Dispatcher>,
    pub(super) transactions: Transactions,
}

impl Journeys {
    pub(super) async fn book(&self, request: &[u8], call: &Context) -> Outcome<api::Journey> {
        let request: &messages::BookJourneyRequest = &messages::read_request(request)?;
        let view = self.views.current().await?;
        let rides = Vec::from_iter(request.parts.iter().take(PARTS).map(|part| part.ride.as_ref()));
        let orders = |earlier: &[Planned]| order::of_journey(&view, &call.seller, request, earlier);
        let orders =
            as_first_sold(&self.dispatcher, &view, call, request.request_id, &rides, orders).await;
        render(&view, &journey::book(self.transactions.driver(&view, call), orders?).await?)
    }

    pub(super) async fn get(&self, id: &str, call: &Context) -> Outcome<api::Journey> {
        let (id, view) = (fields::journey_id(id)?, self.views.current().await?);
        render(&view, &assembly::get(self.transactions.driver(&view, call), id).await?)
    }

    pub(super) async fn confirm(&self, id: &str, call: &Context) -> Outcome<api::Journey> {
        let (id, view) = (fields::journey_id(id)?, self.views.current().await?);
        render(&view, &journey::confirm(self.transactions.driver(&view, call), id).await?)
    }

    pub(super) async fn cancel(
        &self,
        id: &str,
        unless_confirmed: bool,
        call: &Context,
    ) -> Outcome<api::Journey> {
        let (id, view) = (fields::journey_id(id)?, self.views.current().await?);
        let driver = self.transactions.driver(&view, call);
        render(&view, &journey::cancel(driver, id, unless_confirmed).await?)
    }
}

fn render(view: &View, journey: &Itinerary) -> Outcome<api::Journey> {
    let Itinerary { id, decision, .. } = *journey;
    let state = match decision.stage {
        Stage::Preparing | Stage::Held => api::BookingState::Held,
        Stage::Confirmed => api::BookingState::Confirmed,
        Stage::Cancelled | Stage::Aborted => api::BookingState::Cancelled,
        Stage::Expired => api::BookingState::Expired,
    };
    Ok(api::Journey {
        id: JourneyId::of(id).to_string(),
        state: state.into(),
        bookings: journey.bookings().map(|part| part.render(view)).collect::<Outcome<_>>()?,
        expire_time: decision.expires.map(timestamp),
        misconnected: journey.bookings().any(Record::is_misconnected),
    })
}
