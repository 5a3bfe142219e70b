//! Asks every shard for its open runs, and puts a timetable in force on the way.

use std::collections::BTreeMap;

use futures::future::join_all;
use railstock_net::{NodeClient, Retry, ShardClient};
use railstock_proto::internal as pb;
use railstock_shard::convert::FromWire;
use railstock_shard::{NamedRun, PlanRef, SLOTS, ShardId, Slot};
use railstock_stock::Name;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::failure::{Outcome, Reason};
use crate::limits::MAX_TIMEOUT;

pub(crate) struct OpenRun {
    pub(crate) train: Name,
    /// The one that a timetable last gave it. `None` if it is withdrawn.
    pub(crate) plan: Option<PlanRef>,
    pub(crate) has_bookings: bool,
    pub(crate) is_stopped: bool,
    /// For a run that is merged into it, or was.
    pub(crate) keeps_places: bool,
}

/// Returns the runs that have yet to arrive. Every shard then has the timetable of this version, and
/// lets no older one open a run.
pub(crate) async fn list_open_runs(
    client: &ShardClient,
    timetable_version: u64,
) -> Outcome<BTreeMap<RunKey, OpenRun>> {
    let deadline = Instant::now() + MAX_TIMEOUT;
    let mut retry = Retry::until(&client.env, deadline);
    let ask = |mut node: NodeClient, recipient| async move {
        node.list_open_runs(pb::ListOpenRunsRequest { recipient, timetable_version }).await
    };
    let (mut runs, mut listed) = (BTreeMap::new(), vec![false; SLOTS]);
    // A move hides its slots from both of its shards for a moment.
    while listed.contains(&false) {
        if !retry.pause().await {
            return Err(Reason::Unavailable.because("some runs are moving between shards"));
        }
        let topology = client.topology();
        let shards: Vec<_> = topology.iter().flat_map(|topology| topology.serving()).collect();
        let lists: Vec<_> =
            shards.iter().map(|it| client.on_leader(ShardId(it.id), deadline, ask)).collect();
        let (mut silent, mut cause) = (Vec::new(), None);
        for (shard, list) in shards.iter().zip(join_all(lists).await) {
            let list = list.unwrap_or_else(|error| {
                silent.push(shard.name.as_str());
                cause = Some(error);
                Default::default()
            });
            for open in list.runs {
                let NamedRun { key, plan, .. } = NamedRun::from_field(open.run)?;
                runs.insert(
                    key,
                    OpenRun {
                        train: open.train.into(),
                        plan,
                        has_bookings: open.bookings > 0,
                        is_stopped: open.stopped,
                        keeps_places: open.keeps_places,
                    },
                );
            }
            list.slots.into_iter().filter_map(Slot::new).for_each(|it| listed[it.index()] = true);
        }
        if let Some(cause) = cause {
            let shards = silent.join(", shard ");
            return Err(Reason::Unavailable
                .because(format_args!("shard {shards} did not answer ({cause})")));
        }
    }
    Ok(runs)
}
