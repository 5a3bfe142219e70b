//! The runs that have been written to keep their own plans. This finds those that a timetable has
//! left behind, and gives them their new ones.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind as Answer, Rejection, Replanned};
use railstock_shard::convert::{FromWire, run_ref};
use railstock_shard::{SLOTS, ShardId, Slot};
use railstock_stock::{Name, Time};
use railstock_timetable::RunKey;
use tokio::time::{Instant, sleep};

use crate::failure::{Failure, Outcome};
use crate::limits::PATIENCE;
use crate::router::Router;
use crate::shards::Task;
use crate::view::{Planned, View};

/// A shard may have some hundred thousand runs to list.
const LISTING_PATIENCE: Duration = Duration::from_secs(5);
const MOVE_PAUSE: Duration = Duration::from_millis(50);
/// Few enough for the sales behind them not to wait long.
const REPLANS_AT_ONCE: usize = 128;

/// An open run to which the timetable gives another plan, or none.
#[derive(Clone)]
pub(super) struct StaleRun {
    pub(super) run: RunKey,
    pub(super) train: Name,
    pub(super) wanted: Option<Planned>,
}

pub(super) type Verdict = Result<Replanned, Rejection>;

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub(super) validate_only: bool,
    pub(super) allow_displacement: bool,
}

/// Those that have yet to arrive, by train id and date.
pub(super) async fn stale(router: &Router, view: &View) -> Outcome<Vec<StaleRun>> {
    let stale = list(router).await?.into_iter().filter_map(|(run, open)| {
        let (has, wanted) = (open.run.unwrap_or_default(), view.run(run));
        let is_current = wanted.as_ref().map_or(has.plan_hash == 0, |it| it.run_ref() == has);
        (!is_current).then(|| StaleRun { run, train: open.train.into(), wanted })
    });
    Ok(stale.collect())
}

/// Asks every shard, and again for as long as a move hides some slots.
async fn list(router: &Router) -> Outcome<BTreeMap<RunKey, pb::list_open_runs_response::OpenRun>> {
    let deadline = Instant::now() + PATIENCE;
    let (mut runs, mut listed) = (BTreeMap::new(), vec![false; SLOTS]);
    while Instant::now() < deadline {
        let topology = router.cluster.topology();
        let shards = topology.iter().flat_map(|topology| topology.serving());
        let lists =
            Vec::from_iter(shards.map(|shard| list_on(router, ShardId(shard.id), deadline)));
        for list in try_join_all(lists).await? {
            for open in list.runs {
                runs.insert(RunKey::from_field(open.run)?, open);
            }
            for slot in list.slots.into_iter().filter_map(Slot::new) {
                listed[slot.index()] = true;
            }
        }
        if !listed.contains(&false) {
            return Ok(runs);
        }
        sleep(MOVE_PAUSE).await;
    }
    Err(CallError::unavailable("some runs are moving between shards").into())
}

async fn list_on(
    router: &Router,
    shard: ShardId,
    deadline: Instant,
) -> Result<pb::ListOpenRunsResponse, CallError> {
    let cluster = &router.cluster;
    let list = cluster.on_leader_within(
        shard,
        deadline,
        LISTING_PATIENCE,
        |mut node, recipient| async move {
            node.list_open_runs(pb::ListOpenRunsRequest { recipient }).await
        },
    );
    list.await
}

/// One verdict for each run. `timetable_version` is that of the plans that they want.
pub(super) async fn replan(
    router: &Router,
    runs: &[StaleRun],
    timetable_version: u64,
    options: Options,
) -> Outcome<Vec<Verdict>> {
    let mut verdicts = Vec::with_capacity(runs.len());
    for some in runs.chunks(REPLANS_AT_ONCE) {
        let tasks = Vec::from_iter(some.iter().map(|run| run.task(timetable_version, options)));
        for reply in router.shards.send(&tasks, (Instant::now() + PATIENCE).into()).await {
            verdicts.push(match reply?.answer()?.kind {
                Some(Answer::Replanned(moved)) => Ok(moved),
                Some(Answer::Rejection(rejection)) => Err(rejection),
                _ => return Err(Failure::unexpected_answer()),
            });
        }
    }
    Ok(verdicts)
}

impl StaleRun {
    fn task(&self, timetable_version: u64, options: Options) -> Task {
        let (run, wanted) = (self.run, self.wanted.as_ref());
        let Options { validate_only, allow_displacement } = options;
        let replan =
            pb::write::Replan { timetable_version, withdraw: wanted.is_none(), allow_displacement };
        let operation = pb::Write {
            run: Some(wanted.map_or_else(|| run_ref(run, 0, Time(0)), Planned::run_ref)),
            validate_only,
            kind: Some(pb::write::Kind::Replan(replan)),
            ..Default::default()
        };
        Task::new(run, wanted.map(|it| it.plan.clone()), &operation)
    }
}
