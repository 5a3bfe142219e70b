//! The calls on waits for several rides. Each reads its request, has the transaction driver do the
//! work, and renders the options that come back.

use std::sync::Arc;

use railstock_proto::api;
use railstock_stock::limits::OPTIONS;
use railstock_stock::{BookingState, Stage};

use super::retries::as_first_sold;
use crate::dispatch::Dispatcher;
use crate::failure::Outcome;
use crate::ids::WaitId;
use crate::render::{public_state, timestamp};
use crate::request::messages::{JoinWaitlistRequest, read_request};
use crate::request::{fields, order};
use crate::services::rpc::Context;
use crate::transaction::Transactions;
use crate::transaction::wait::{self, Wait};
use crate::view::{Planned, View};
use crate::views::Views;

pub(super) struct Waits {
    pub(super) views: Arc<Views>,
    pub(super) dispatcher: Arc<Dispatcher>,
    pub(super) transactions: Transactions,
}

impl Waits {
    pub(super) async fn join(&self, request: &[u8], call: &Context) -> Outcome<api::Wait> {
        let request: &JoinWaitlistRequest = &read_request(request)?;
        let view = self.views.current().await?;
        let rides = Vec::from_iter(request.options.iter().take(OPTIONS).map(|it| it.ride.as_ref()));
        let orders = |earlier: &[Planned]| order::of_wait(&view, &call.seller, request, earlier);
        let orders =
            as_first_sold(&self.dispatcher, &view, call, request.request_id, &rides, orders).await;
        render(&view, &wait::join(self.transactions.driver(&view, call), orders?).await?)
    }

    pub(super) async fn get(&self, id: &str, call: &Context) -> Outcome<api::Wait> {
        let (id, view) = (fields::wait_id(id)?, self.views.current().await?);
        render(&view, &wait::get(self.transactions.driver(&view, call), id).await?)
    }

    pub(super) async fn cancel(&self, id: &str, call: &Context) -> Outcome<api::Wait> {
        let (id, view) = (fields::wait_id(id)?, self.views.current().await?);
        render(&view, &wait::cancel(self.transactions.driver(&view, call), id).await?)
    }
}

fn render(view: &View, wait: &Wait) -> Outcome<api::Wait> {
    let state = match wait.decision.stage {
        _ if let Some(served) = wait.served() => served.booking.state,
        Stage::Preparing | Stage::Held if wait.is_displaced => BookingState::Displaced,
        Stage::Preparing | Stage::Held => BookingState::Waitlisted,
        Stage::Confirmed => BookingState::Confirmed,
        Stage::Cancelled | Stage::Aborted => BookingState::Cancelled,
        Stage::Expired => BookingState::Expired,
    };
    Ok(api::Wait {
        id: WaitId::of(wait.id).to_string(),
        state: public_state(state).into(),
        booking: wait.served().map(|it| it.render(view)).transpose()?,
        options: wait.options.iter().map(|it| it.render(view)).collect::<Outcome<_>>()?,
        expire_time: wait.decision.expires.map(timestamp),
    })
}
