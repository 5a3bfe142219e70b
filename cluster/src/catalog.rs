//! A process's copy of the catalog, and how it keeps up with the first shard's.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use railstock_proto::internal as pb;
use railstock_stock::Time;
use tonic::Status;

use crate::{Cluster, ShardId, Topology, transport};

/// Long enough for the node's own wait, and for a national timetable to cross a slow link.
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// The two parts are versioned apart, so that a move does not resend the timetable.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// `None` until the process has found its cluster.
    pub topology: Option<Arc<Topology>>,
    /// Version 0 until the first import.
    pub timetable: pb::TimetableFile,
}

impl From<Topology> for Catalog {
    fn from(topology: Topology) -> Catalog {
        Catalog { topology: Some(Arc::new(topology)), ..Catalog::default() }
    }
}

impl Catalog {
    pub fn cluster_id(&self) -> u64 {
        self.topology.as_ref().map_or(0, |topology| topology.cluster_id)
    }

    pub fn topology_version(&self) -> u64 {
        self.topology.as_ref().map_or(0, |topology| topology.version)
    }
}

impl Cluster {
    /// Takes the parts of a catalog that are newer than the copy's. Returns false, and takes
    /// nothing, if it is another cluster's.
    pub fn offer(&self, offered: Catalog) -> bool {
        let mut ours = false;
        self.catalog.send_if_modified(|catalog| {
            ours = [0, offered.cluster_id()].contains(&catalog.cluster_id());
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

    /// Keeps the copy fresh, for ever. It takes nodes in turn, so that none that is stale or cut
    /// off can hold it back.
    pub async fn follow_catalog(&self) -> Infallible {
        let mut warned = false;
        let mut turn = 0;
        loop {
            turn += 1;
            let Err(cause) = self.fetch_from_any(turn).await else {
                warned = false;
                continue;
            };
            if !std::mem::replace(&mut warned, true) {
                tracing::info!(
                    cause = transport::cause(&cause),
                    "waiting for a node of the cluster"
                );
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn fetch_from_any(&self, turn: usize) -> Result<(), Status> {
        let mut failure = Status::unavailable("no node is known");
        for address in self.sources(turn) {
            match self.fetch_catalog(&address).await {
                Ok(()) => return Ok(()),
                Err(status) => failure = status,
            }
        }
        Err(failure)
    }

    /// The first shard's nodes, which hear of changes first, then every other.
    fn sources(&self, turn: usize) -> Vec<String> {
        let mut first = self.addresses(ShardId::FIRST);
        first.extend(self.sighting.lock().clone().filter(|address| !first.contains(address)));
        let mut others = self.seeds.clone();
        if let Some(topology) = self.topology() {
            let members = topology.serving().flat_map(|shard| &shard.members);
            others.extend(members.map(|member| member.address.clone()));
        }
        others.retain(|address| !first.contains(address));
        // The first shard may have moved to addresses that only the others have heard of.
        let own_turn = !others.is_empty() && turn % 4 == 3;
        for (group, turn) in [(&mut first, turn - turn / 4), (&mut others, turn / 4)] {
            let start = turn % group.len().max(1);
            group.rotate_left(start);
        }
        if own_turn { [others, first].concat() } else { [first, others].concat() }
    }

    async fn fetch_catalog(&self, address: &str) -> Result<(), Status> {
        let known = self.catalog();
        let request = pb::GetCatalogRequest {
            cluster_id: known.cluster_id(),
            topology_version: known.topology_version(),
            timetable_version: known.timetable.version,
        };
        let mut node = self.node(address)?;
        let news = transport::within(FETCH_TIMEOUT, node.get_catalog(request)).await?;
        *self.clock.lock() = Some((Time(news.now), tokio::time::Instant::now()));
        let topology = news.topology.map(Topology::try_from).transpose()?.map(Arc::new);
        let timetable = news.timetable.unwrap_or_default();
        self.offer(Catalog { topology: topology.or(known.topology), timetable });
        Ok(())
    }

    /// The clock of the node last heard from. Routers keep no time of their own.
    pub fn now(&self) -> Option<Time> {
        self.clock.lock().map(|(time, heard)| time + heard.elapsed())
    }
}
