//! The runs that have been written to keep their own plans. This finds those that a timetable has
//! left behind, and gives them their new ones.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use railstock_net::ShardClient;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind, Rejection, Replanned};
use railstock_stock::Name;
use railstock_timetable::{ImportOptions, RunKey};
use tokio::time::Instant;

use crate::dispatch::{Dispatcher, OpenRun, Task, list_open_runs};
use crate::failure::{Failure, Outcome};
use crate::limits::MAX_TIMEOUT;
use crate::transaction::{Record, Transactions, assembly, passengers};
use crate::view::{Planned, View};

/// These are few enough for the sales behind them not to wait long.
const REPLANS_AT_ONCE: usize = 128;
pub(crate) const SCANS_AT_ONCE: usize = 16;
const ENTERED_AT_ONCE: usize = 100;

/// An open run to which the timetable gives another plan, or none.
#[derive(Clone)]
pub(crate) struct StaleRun {
    pub(crate) run: RunKey,
    pub(crate) train: Name,
    pub(crate) wanted: Option<Planned>,
}

/// What came of giving one run its new plan.
pub(crate) type Effect = Result<Replanned, Rejection>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) validate_only: bool,
    pub(crate) allow_displacement: bool,
}

#[derive(Clone)]
pub(crate) struct OpenRuns {
    pub(crate) client: Arc<ShardClient>,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) transactions: Transactions,
}

impl OpenRuns {
    /// Those that have bookings, and are still to arrive.
    pub(crate) async fn booked(&self, in_force: &View) -> Outcome<Vec<RunKey>> {
        let open = list_open_runs(&self.client, in_force.file.version).await?.into_iter();
        Ok(open.filter(|(_, it)| it.has_bookings).map(|(run, _)| run).collect())
    }

    /// Enters the bookings that were made before the railway kept records of its passengers. Returns
    /// how many tickets found no room there.
    pub(crate) async fn enter_passengers(&self, in_force: &View) -> Outcome<usize> {
        let booked = self.booked(in_force).await?;
        let enter = |run| async move {
            let is_named = |Record { booking, .. }: &Record| {
                !booking.state.has_ended()
                    && booking.tickets.iter().any(|it| !it.passenger.is_empty())
            };
            let (driver, mut left_out) = (|| self.transactions.for_step(in_force), 0);
            for some in driver().scan(run, is_named).await?.chunks(ENTERED_AT_ONCE) {
                left_out += passengers::enter(driver(), some).await?;
            }
            Ok(left_out)
        };
        let each = stream::iter(booked).map(enter).buffer_unordered(SCANS_AT_ONCE);
        each.try_fold(0, |all, more| async move { Ok(all + more) }).await
    }

    /// Must follow the retiming of these runs.
    pub(crate) async fn mark_connections(&self, in_force: &View, runs: Vec<RunKey>) -> Outcome<()> {
        let mark = |run| assembly::mark_connections(self.transactions.for_step(in_force), run);
        stream::iter(runs).map(mark).buffer_unordered(SCANS_AT_ONCE).try_collect().await
    }

    /// What an import must know of the runs that have neither arrived nor been withdrawn.
    pub(crate) async fn survey(&self, in_force: &View) -> Outcome<ImportOptions> {
        let mut options =
            ImportOptions { previous_version: in_force.file.version, ..Default::default() };
        let open = list_open_runs(&self.client, in_force.file.version).await?.into_iter();
        for (run, open) in open.filter(|(_, it)| it.plan.is_some()) {
            options.booked.extend(open.has_bookings.then_some(run));
            options.stopped.extend(open.is_stopped.then_some(run));
            options.amended.extend(open.is_amended.then_some(run));
        }
        Ok(options)
    }

    /// The runs that keep places for merged ones.
    pub(crate) async fn keepers(&self, in_force: &View) -> Outcome<Vec<RunKey>> {
        let open = list_open_runs(&self.client, in_force.file.version).await?.into_iter();
        Ok(open.filter(|(_, it)| it.keeps_places).map(|(run, _)| run).collect())
    }

    /// The stale runs that have yet to arrive, by train id and date. Every shard first takes the
    /// timetable of version `in_force`.
    pub(crate) async fn stale(&self, view: &View, in_force: u64) -> Outcome<Vec<StaleRun>> {
        let stale = list_open_runs(&self.client, in_force).await?.into_iter().filter_map(
            |(run, OpenRun { train, plan, .. })| {
                let wanted = view.run(run);
                (wanted.as_ref().map(Planned::plan_ref) != plan).then_some(StaleRun {
                    run,
                    train,
                    wanted,
                })
            },
        );
        Ok(stale.collect())
    }

    /// Returns an effect for each run. `view` has the plans that they want.
    pub(crate) async fn replan(
        &self,
        runs: &[StaleRun],
        view: &View,
        Options { validate_only, allow_displacement }: Options,
        note: &pb::Note,
    ) -> Outcome<Vec<Effect>> {
        let task = |stale: &StaleRun| {
            let (timetable_version, withdraw) = (view.file.version, stale.wanted.is_none());
            let note = Some(note.clone());
            let replan =
                pb::write::Replan { timetable_version, withdraw, allow_displacement, note };
            let kind = Some(pb::write::Kind::Replan(replan));
            let write = pb::Write { validate_only, kind, ..Default::default() };
            Task::new(view, stale.run, write)
        };
        let mut effects = Vec::with_capacity(runs.len());
        for some in runs.chunks(REPLANS_AT_ONCE) {
            let (tasks, deadline) = (some.iter().map(task).collect(), Instant::now() + MAX_TIMEOUT);
            for answer in self.dispatcher.ask_each(tasks, deadline.into()).await {
                effects.push(match answer?.kind {
                    Kind::Replanned(moved) => Ok(moved),
                    Kind::Rejection(rejection) => Err(rejection),
                    _ => return Err(Failure::unexpected_answer()),
                });
            }
        }
        Ok(effects)
    }
}
