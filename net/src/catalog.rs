//! A process's copy of the catalog, and how it keeps up with the first shard's.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_ok;
use parking_lot::Mutex;
use railstock_proto::internal as pb;
use railstock_shard::{Catalog, ShardId, Topology};
use railstock_stock::Time;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::connections::Connections;
use crate::error::CallError;
use crate::transport;

/// Long enough for the node's own wait, and for a national timetable to cross a slow link.
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_PAUSE: Duration = Duration::from_millis(50);
const OTHERS_PAUSE: Duration = Duration::from_millis(1_200);

/// What to fetch, if it is newer. A timetable is too large to be fetched twice at once.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    All,
    Topology,
}

pub struct CatalogCopy {
    /// The nodes to ask until the catalog names some.
    seeds: Vec<String>,
    /// A node of the first shard, which may have moved since the catalog was copied.
    sighting: Mutex<Option<String>>,
    catalog: watch::Sender<Catalog>,
    /// The clock of the node last heard from, and when that was.
    clock: Mutex<Option<(Time, Instant)>>,
}

impl CatalogCopy {
    pub(crate) fn new(seeds: Vec<String>) -> CatalogCopy {
        let (sighting, catalog, clock) = Default::default();
        CatalogCopy { seeds, sighting, catalog, clock }
    }

    pub fn get(&self) -> Catalog {
        self.catalog.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Catalog> {
        self.catalog.subscribe()
    }

    pub fn cluster_id(&self) -> Option<u64> {
        self.catalog.borrow().cluster_id()
    }

    pub fn topology(&self) -> Option<Arc<Topology>> {
        self.catalog.borrow().topology.clone()
    }

    pub fn addresses(&self, shard: ShardId) -> Vec<String> {
        let topology = self.topology();
        let shard = topology.as_ref().and_then(|topology| topology.shard(shard));
        shard.iter().flat_map(|shard| &shard.members).map(|member| member.address.clone()).collect()
    }

    /// The cluster's time, since routers keep none of their own.
    pub fn now(&self) -> Option<Time> {
        self.clock.lock().map(|(time, heard)| time + heard.elapsed())
    }

    /// Takes the parts of a catalog that are newer than the copy's. Returns false, and takes
    /// nothing, if it is another cluster's.
    pub fn offer(&self, offered: Catalog) -> bool {
        let mut ours = false;
        self.catalog.send_if_modified(|catalog| {
            ours = catalog.cluster_id().is_none_or(|id| offered.cluster_id() == Some(id));
            let topology = ours && offered.topology_version() > catalog.topology_version();
            let timetable = ours && offered.timetable.version > catalog.timetable.version;
            if topology {
                catalog.topology = offered.topology;
            }
            if timetable {
                catalog.timetable = offered.timetable;
            }
            topology || timetable
        });
        ours
    }

    pub fn saw_first_shard_at(&self, address: &str) {
        *self.sighting.lock() = Some(address.to_owned());
    }

    pub(crate) async fn follow(&self, nodes: &Connections) -> Infallible {
        tokio::join!(self.poll(nodes), self.poll_other_shards(nodes)).0
    }

    async fn poll(&self, nodes: &Connections) -> Infallible {
        let mut warned = false;
        let mut turn = 0;
        loop {
            turn += 1;
            let Err(cause) = self.poll_once(nodes, turn).await else {
                warned = false;
                continue;
            };
            if !std::mem::replace(&mut warned, true) {
                tracing::info!(cause = cause.to_string(), "waiting for a node of the cluster");
            }
            sleep(POLL_PAUSE).await;
        }
    }

    /// Long-polls the nodes in turn, so that none that is stale or cut off can hold the copy back.
    async fn poll_once(&self, nodes: &Connections, turn: usize) -> Result<(), CallError> {
        let mut sources = self.sources(turn).concat();
        // At the start the seeds are asked at once, since each that is gone takes seconds to give up on.
        if self.topology().is_none() && sources.len() > 1 {
            let mut probes = Vec::new();
            for address in sources {
                probes.push(Box::pin(async move {
                    self.ask(nodes, &address, Part::Topology).await.map(|_| address)
                }));
            }
            sources = vec![select_ok(probes).await?.0];
        }
        self.fetch_from_any(nodes, sources, Part::All).await
    }

    async fn fetch_from_any(
        &self,
        nodes: &Connections,
        addresses: Vec<String>,
        part: Part,
    ) -> Result<(), CallError> {
        let mut failure = CallError::unavailable("no node is known");
        for address in addresses {
            match self.fetch(nodes, &address, part).await {
                Ok(()) => return Ok(()),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// The first shard may have moved to addresses that only the others have heard of. They are
    /// asked beside it, so that those that are gone do not hold it up.
    async fn poll_other_shards(&self, nodes: &Connections) -> Infallible {
        let mut turn = 0;
        loop {
            turn += 1;
            sleep(OTHERS_PAUSE).await;
            if self.topology().is_some() {
                let [_, others] = self.sources(turn);
                let _ = self.fetch_from_any(nodes, others, Part::Topology).await;
            }
        }
    }

    /// The first shard's nodes, which hear of changes first, and every other. Each turn has another order.
    pub fn sources(&self, turn: usize) -> [Vec<String>; 2] {
        let mut first = self.addresses(ShardId::FIRST);
        first.extend(self.sighting.lock().clone().filter(|address| !first.contains(address)));
        let mut others = self.seeds.clone();
        if let Some(topology) = self.topology() {
            others.extend(topology.members().map(|member| member.address.clone()));
        }
        others.retain(|address| !first.contains(address));
        [first, others].map(|mut group| {
            let start = turn % group.len().max(1);
            group.rotate_left(start);
            group
        })
    }

    pub(crate) async fn fetch(
        &self,
        nodes: &Connections,
        address: &str,
        part: Part,
    ) -> Result<(), CallError> {
        let (known, news) = (self.topology(), self.ask(nodes, address, part).await?);
        *self.clock.lock() = Some((Time(news.now), Instant::now()));
        let topology = news.topology.map(Topology::try_from).transpose()?.map(Arc::new);
        let timetable = news.timetable.unwrap_or_default();
        self.offer(Catalog { topology: topology.or(known), timetable });
        Ok(())
    }

    async fn ask(
        &self,
        nodes: &Connections,
        address: &str,
        part: Part,
    ) -> Result<pb::GetCatalogResponse, CallError> {
        let known = self.get();
        let request = pb::GetCatalogRequest {
            cluster_id: known.cluster_id().unwrap_or_default(),
            topology_version: known.topology_version(),
            timetable_version: match part {
                Part::All => known.timetable.version,
                Part::Topology => u64::MAX,
            },
        };
        transport::within(FETCH_TIMEOUT, nodes.to(address)?.get_catalog(request)).await
    }
}
