//! What the handlers of OperationsService work with.

use std::sync::Arc;

use railstock_proto::api;
use railstock_shard::Slot;
use railstock_stock::Name;
use railstock_timetable::RunKey;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::run::render_run;
use crate::dispatch::{Dispatcher, list_withdrawn_runs};
use crate::failure::{Outcome, Reason};
use crate::services::timetable::StoredTimetable;
use crate::transaction::Transactions;
use crate::view::View;

#[derive(Clone)]
pub(crate) struct Operations {
    pub(crate) stored: StoredTimetable,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) transactions: Transactions,
    /// It has a permit for each call that may work on many runs.
    pub(crate) batches: Arc<Semaphore>,
}

impl Operations {
    pub(super) fn batch_turn(&self) -> Outcome<OwnedSemaphorePermit> {
        let busy = |_| Reason::Overloaded.because("this router is busy with other batches of runs");
        self.batches.clone().try_acquire_owned().map_err(busy)
    }

    pub(super) fn is_being_rescued(&self, run: RunKey) -> bool {
        let topology = self.stored.client.topology();
        topology.is_some_and(|it| it.is_being_rescued(it.owner(Slot::of(run))))
    }

    /// Every shard reads all of its runs' heads for this, so it takes a turn as a batch does.
    pub(super) async fn withdrawn_runs(&self, deadline: Instant) -> Outcome<Vec<(RunKey, Name)>> {
        let _turn = self.batch_turn()?;
        list_withdrawn_runs(&self.stored.client, deadline).await
    }

    pub(super) async fn run(
        &self,
        view: &View,
        run: RunKey,
        deadline: Instant,
    ) -> Outcome<api::Run> {
        render_run(view, &self.dispatcher.overview(view, run, deadline).await?)
    }
}
