//! The runs that have been written to keep their own plans. This finds those that a timetable has
//! left behind, and gives them their new ones.

use std::sync::Arc;

use railstock_net::ShardClient;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind, Rejection, Replanned};
use railstock_stock::Name;
use railstock_timetable::{ImportOptions, RunKey};
use tokio::time::Instant;

use crate::dispatch::{Dispatcher, OpenRun, Task, list_open_runs};
use crate::failure::{Failure, Outcome};
use crate::limits::MAX_TIMEOUT;
use crate::view::{Planned, View};

/// These are few enough for the sales behind them not to wait long.
const REPLANS_AT_ONCE: usize = 128;

/// An open run to which the timetable gives another plan, or none.
#[derive(Clone)]
pub(super) struct StaleRun {
    pub(super) run: RunKey,
    pub(super) train: Name,
    pub(super) wanted: Option<Planned>,
}

/// What came of giving one run its new plan.
pub(super) type Effect = Result<Replanned, Rejection>;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub(super) validate_only: bool,
    pub(super) allow_displacement: bool,
}

pub(super) struct OpenRuns {
    pub(super) client: Arc<ShardClient>,
    pub(super) dispatcher: Arc<Dispatcher>,
}

impl OpenRuns {
    /// What an import must know of the runs that have neither arrived nor been withdrawn.
    pub(super) async fn survey(&self, in_force: &View) -> Outcome<ImportOptions> {
        let mut options =
            ImportOptions { previous_version: in_force.file.version, ..Default::default() };
        let open = list_open_runs(&self.client, in_force.file.version).await?.into_iter();
        for (run, open) in open.filter(|(_, it)| it.plan.is_some()) {
            options.booked.extend(open.has_bookings.then_some(run));
            options.stopped.extend(open.is_stopped.then_some(run));
        }
        Ok(options)
    }

    /// The runs that keep places for merged ones.
    pub(super) async fn keepers(&self, in_force: &View) -> Outcome<Vec<RunKey>> {
        let open = list_open_runs(&self.client, in_force.file.version).await?.into_iter();
        Ok(open.filter(|(_, it)| it.keeps_places).map(|(run, _)| run).collect())
    }

    /// The stale runs that have yet to arrive, by train id and date. Every shard first takes the
    /// timetable of version `in_force`.
    pub(super) async fn stale(&self, view: &View, in_force: u64) -> Outcome<Vec<StaleRun>> {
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
    pub(super) async fn replan(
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
