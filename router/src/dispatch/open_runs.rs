//! Asks every shard for its open runs, and puts a timetable in force on the way.

use std::collections::BTreeMap;

use railstock_net::{NodeClient, ShardClient};
use railstock_proto::internal as pb;
use railstock_shard::convert::FromWire;
use railstock_shard::{NamedRun, PlanRef};
use railstock_stock::Name;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::survey::{Coverage, survey};
use crate::failure::Outcome;
use crate::limits::MAX_TIMEOUT;

pub(crate) struct OpenRun {
    pub(crate) train: Name,
    /// The one that a timetable last gave it. `None` if it is withdrawn.
    pub(crate) plan: Option<PlanRef>,
    pub(crate) has_bookings: bool,
    pub(crate) is_stopped: bool,
    pub(crate) is_amended: bool,
    /// For a run that is merged into it, or was.
    pub(crate) keeps_places: bool,
}

/// Returns the runs that have yet to arrive. Every shard then has the timetable of this version, and
/// lets no older one open a run.
pub(crate) async fn list_open_runs(
    client: &ShardClient,
    timetable_version: u64,
) -> Outcome<BTreeMap<RunKey, OpenRun>> {
    let request = pb::ListOpenRunsRequest { timetable_version, ..Default::default() };
    list(client, request, Instant::now() + MAX_TIMEOUT).await
}

/// Returns those that have left the timetable with bookings, each with its train's numbers.
pub(crate) async fn list_withdrawn_runs(
    client: &ShardClient,
    deadline: Instant,
) -> Outcome<Vec<(RunKey, Name)>> {
    let request = pb::ListOpenRunsRequest { only_withdrawn: true, ..Default::default() };
    let runs = list(client, request, deadline).await?.into_iter();
    let withdrawn = runs.filter(|(_, it)| it.plan.is_none() && it.has_bookings);
    Ok(withdrawn.map(|(run, it)| (run, it.train)).collect())
}

async fn list(
    client: &ShardClient,
    request: pb::ListOpenRunsRequest,
    deadline: Instant,
) -> Outcome<BTreeMap<RunKey, OpenRun>> {
    let ask = |mut node: NodeClient, recipient| async move {
        node.list_open_runs(pb::ListOpenRunsRequest { recipient, ..request }).await
    };
    let mut runs = BTreeMap::new();
    let take = |list: pb::ListOpenRunsResponse| {
        for open in list.runs {
            let NamedRun { key, plan, .. } = NamedRun::from_field(open.run)?;
            runs.insert(
                key,
                OpenRun {
                    train: open.train.into(),
                    plan,
                    has_bookings: open.bookings > 0,
                    is_stopped: open.stopped,
                    is_amended: open.amended,
                    keeps_places: open.keeps_places,
                },
            );
        }
        Ok(Coverage { slots: list.slots, is_indexing: false })
    };
    survey(client, deadline, ask, take).await?;
    Ok(runs)
}
