//! The runs that have been written to keep their own plans. This finds those that a timetable has
//! left behind, and gives them their new ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use railstock_net::{NodeClient, Retry, ShardClient};
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind, Rejection, Replanned};
use railstock_shard::convert::FromWire;
use railstock_shard::{NamedRun, PlanRef, SLOTS, ShardId, Slot};
use railstock_stock::Name;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::dispatch::{Dispatcher, Task};
use crate::failure::{Failure, Outcome};
use crate::limits::MAX_TIMEOUT;
use crate::view::{Planned, View};

/// A shard may have some hundred thousand runs to list.
const LISTING_TIMEOUT: Duration = Duration::from_secs(5);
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
    /// The stale runs that have yet to arrive, by train id and date.
    pub(super) async fn stale(&self, view: &View) -> Outcome<Vec<StaleRun>> {
        let stale = self.list().await?.into_iter().filter_map(|(run, (train, plan))| {
            let wanted = view.run(run);
            (wanted.as_ref().map(Planned::plan_ref) != plan).then_some(StaleRun {
                run,
                train,
                wanted,
            })
        });
        Ok(stale.collect())
    }

    /// Asks every shard, and again for as long as a move hides some slots.
    async fn list(&self) -> Outcome<BTreeMap<RunKey, (Name, Option<PlanRef>)>> {
        let deadline = Instant::now() + MAX_TIMEOUT;
        let mut retry = Retry::until(&self.client.env, deadline);
        let ask = |mut node: NodeClient, recipient| async move {
            node.list_open_runs(pb::ListOpenRunsRequest { recipient }).await
        };
        let (mut runs, mut listed) = (BTreeMap::new(), vec![false; SLOTS]);
        loop {
            let mut lists = Vec::new();
            for shard in self.client.topology().iter().flat_map(|topology| topology.serving()) {
                let shard = ShardId(shard.id);
                lists.push(self.client.on_leader_within(shard, deadline, LISTING_TIMEOUT, ask));
            }
            for list in try_join_all(lists).await? {
                for open in list.runs {
                    let NamedRun { key, plan, .. } = NamedRun::from_field(open.run)?;
                    runs.insert(key, (open.train.into(), plan));
                }
                for slot in list.slots.into_iter().filter_map(Slot::new) {
                    listed[slot.index()] = true;
                }
            }
            if !listed.contains(&false) {
                return Ok(runs);
            }
            if !retry.pause().await {
                return Err(Failure::unknown_outcome("some runs are moving between shards"));
            }
        }
    }

    /// Returns an effect for each run. `timetable_version` is that of the plans that they want.
    pub(super) async fn replan(
        &self,
        runs: &[StaleRun],
        timetable_version: u64,
        Options { validate_only, allow_displacement }: Options,
    ) -> Outcome<Vec<Effect>> {
        let task = |stale: &StaleRun| {
            let withdraw = stale.wanted.is_none();
            let replan = pb::write::Replan { timetable_version, withdraw, allow_displacement };
            let kind = Some(pb::write::Kind::Replan(replan));
            let write = pb::Write { validate_only, kind, ..Default::default() };
            Task::new(stale.run, stale.wanted.clone(), write)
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
