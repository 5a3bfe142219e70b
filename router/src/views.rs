//! The router's current [`View`]. It follows the catalog, and builds a view of each new timetable
//! while calls go on using the last.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use railstock_net::ShardClient;
use railstock_shard::Topology;
use railstock_stock::Time;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::failure::{Outcome, Reason};
use crate::view::View;

/// How long a call waits for a router that has only just started.
const WARM_UP: Duration = Duration::from_secs(2);

pub(crate) struct Views {
    client: Arc<ShardClient>,
    /// It is `None` until the router has found its cluster.
    current: watch::Sender<Option<Arc<View>>>,
}

impl Views {
    pub(crate) fn new(client: Arc<ShardClient>) -> Views {
        Views { client, current: watch::Sender::default() }
    }

    pub(crate) fn get(&self) -> Option<Arc<View>> {
        self.current.borrow().clone()
    }

    pub(crate) async fn at_least(&self, version: u64, deadline: Instant) -> Outcome<Arc<View>> {
        let view = self.wait_for(|view| view.file.version >= version);
        let late = |_| Reason::Unavailable.because("this router has yet to get the new timetable");
        tokio::time::timeout_at(deadline, view).await.map_err(late)
    }

    pub(crate) async fn current(&self) -> Outcome<Arc<View>> {
        if let Some(view) = self.get() {
            return Ok(view);
        }
        tokio::time::timeout(WARM_UP, self.wait_for(|_| true)).await.map_err(|_| {
            Reason::Unavailable.because(
                "this router has not found its cluster; check --join, and run `railstock cluster init`",
            )
        })
    }

    /// The router's copy of the topology. It waits as [`Views::current`] does.
    pub(crate) async fn topology(&self) -> Outcome<Arc<Topology>> {
        self.current().await?;
        let topology = self.client.topology();
        topology.ok_or_else(|| Reason::Internal.because("the router has a view but no topology"))
    }

    /// What it takes to tell a ride's shard, once the router has found its cluster.
    pub(crate) fn routing(&self) -> Option<(Arc<View>, Arc<Topology>)> {
        self.get().zip(self.client.topology())
    }

    /// The cluster's time, which is known once there is a view.
    pub(crate) fn now(&self) -> Option<Time> {
        self.client.catalog.now()
    }

    pub(crate) async fn wait_for(&self, is_wanted: impl Fn(&View) -> bool) -> Arc<View> {
        let mut views = self.current.subscribe();
        loop {
            let view = views.borrow_and_update().clone();
            match view.filter(|view| is_wanted(view)) {
                Some(view) => return view,
                None => drop(views.changed().await),
            }
        }
    }

    pub(crate) async fn follow(&self) -> Infallible {
        let mut changes = self.client.catalog.watch();
        let mut seen = None;
        loop {
            let catalog = changes.borrow_and_update().clone();
            let version = catalog.timetable.version;
            if let Some(cluster_id) = catalog.cluster_id()
                && seen.replace(version) != Some(version)
            {
                let build = move || View::new(cluster_id, catalog.timetable);
                match self.client.env.blocking(build).await {
                    Ok(Ok(view)) => {
                        let trains = view.timetable.summary().trains;
                        tracing::info!(version, trains, "timetable loaded");
                        self.current.send_replace(Some(Arc::new(view)));
                    }
                    Ok(Err(cause)) => tracing::error!(version, %cause, "cannot read the timetable"),
                    Err(cause) => tracing::error!(version, %cause, "cannot index the timetable"),
                }
            }
            changes.changed().await.ok();
        }
    }
}
