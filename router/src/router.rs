//! What the services share.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use railstock_net::ShardClient;
use railstock_net::transport::Peers;
use railstock_proto::internal as pb;
use railstock_shard::Topology;
use railstock_timetable::RunKey;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use crate::failure::{Outcome, Reason};
use crate::gate::Tokens;
use crate::inventory::{Listings, OwnPlans, StockCache, TransferSearches};
use crate::metrics::Metrics;
use crate::shards::{Operation, Shards, Task};
use crate::view::{Planned, View};
use crate::watch::Watching;

/// How long a call waits for a router that has only just started.
const WARM_UP: Duration = Duration::from_secs(2);

pub(crate) struct Router {
    pub(crate) cluster: Arc<ShardClient>,
    pub(crate) shards: Shards,
    pub(crate) tokens: Tokens,
    pub(crate) metrics: Metrics,
    pub(crate) cache: StockCache,
    pub(crate) listings: Listings,
    pub(crate) own_plans: OwnPlans,
    pub(crate) watching: Watching,
    pub(crate) transfer_searches: TransferSearches,
    /// An import or a restore takes much memory, so a router does one at a time.
    pub(crate) importing: Semaphore,
    view: watch::Sender<Option<Arc<View>>>,
}

impl Router {
    pub(crate) fn new(
        env: railstock_net::Env,
        seeds: Vec<String>,
        peers: Peers,
        tokens: Tokens,
    ) -> Router {
        let cluster = Arc::new(ShardClient::new(env, seeds, peers));
        Router {
            shards: Shards::new(cluster.clone()),
            cluster,
            tokens,
            metrics: Metrics::new(),
            cache: StockCache::new(),
            listings: Listings::new(),
            own_plans: OwnPlans::new(),
            watching: Watching::new(),
            transfer_searches: TransferSearches::new(),
            importing: Semaphore::new(1),
            view: watch::Sender::default(),
        }
    }

    pub(crate) async fn view(&self) -> Outcome<Arc<View>> {
        if let Some(view) = &*self.view.borrow() {
            return Ok(view.clone());
        }
        tokio::time::timeout(WARM_UP, self.view_from(0)).await.map_err(|_| {
            Reason::Unavailable.because(
                "this router has not found its cluster; check --join, and run `railstock cluster init`",
            )
        })
    }

    /// The router's copy, once it has one.
    pub(crate) async fn topology(&self) -> Outcome<Arc<Topology>> {
        self.view().await?;
        let topology = self.cluster.topology();
        topology.ok_or_else(|| Reason::Internal.because("the router has a view but no topology"))
    }

    /// Waits for a timetable of this version or later.
    pub(crate) async fn view_from(&self, version: u64) -> Arc<View> {
        let mut views = self.view.subscribe();
        loop {
            let view = views.borrow_and_update().clone();
            match view.filter(|view| view.file.version >= version) {
                Some(view) => return view,
                None => drop(views.changed().await),
            }
        }
    }

    /// Sends an operation that names no ride. Returns the run's plan too, unless the run is
    /// neither open nor in the timetable.
    pub(crate) async fn on_run<O: Operation>(
        &self,
        view: &View,
        run: RunKey,
        operation: impl FnOnce(Option<pb::RunRef>) -> O,
        deadline: Instant,
    ) -> Outcome<(Option<Planned>, pb::Answer)> {
        let (scheduled, named) = view.named(run);
        let task =
            Task::new(run, scheduled.as_ref().map(|on| on.plan.clone()), &operation(Some(named)));
        let mut answer = self.shards.send_one(task, deadline).await?.answer()?;
        Ok((Planned::returned(run, &mut answer)?.or(scheduled), answer))
    }

    /// Builds a view of each new timetable, while calls go on using the last.
    pub(crate) async fn follow_timetable(&self) -> Infallible {
        let mut changes = self.cluster.catalog.watch();
        let mut seen = None;
        loop {
            let catalog = changes.borrow_and_update().clone();
            let (cluster_id, version) = (catalog.cluster_id(), catalog.timetable.version);
            if let Some(cluster_id) = cluster_id
                && seen.replace(version) != Some(version)
            {
                match tokio::task::spawn_blocking(move || View::new(cluster_id, catalog.timetable))
                    .await
                {
                    Ok(Ok(view)) => {
                        tracing::info!(
                            version,
                            trains = view.timetable.summary().trains,
                            "timetable loaded"
                        );
                        self.view.send_replace(Some(Arc::new(view)));
                    }
                    Ok(Err(cause)) => tracing::error!(version, %cause, "cannot read the timetable"),
                    Err(cause) => tracing::error!(version, %cause, "cannot index the timetable"),
                }
            }
            changes.changed().await.ok();
        }
    }
}
