//! What the handlers of OperationsService work with.

use std::sync::Arc;

use railstock_proto::api;
use railstock_timetable::RunKey;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::run::render_run;
use crate::dispatch::Dispatcher;
use crate::failure::Outcome;
use crate::services::timetable::StoredTimetable;
use crate::transaction::Transactions;
use crate::view::View;

#[derive(Clone)]
pub(crate) struct Operations {
    pub(crate) stored: StoredTimetable,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) transactions: Transactions,
    /// Each BatchUpdateRuns holds a permit.
    pub(crate) batches: Arc<Semaphore>,
}

impl Operations {
    pub(super) async fn run(
        &self,
        view: &View,
        run: RunKey,
        deadline: Instant,
    ) -> Outcome<api::Run> {
        render_run(view, &self.dispatcher.overview(view, run, deadline).await?)
    }
}
