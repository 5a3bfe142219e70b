//! The simulated cluster, as the scenario founds it, changes it and waits for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::join_all;
use hyper_util::rt::TokioIo;
use railstock_net::{Env, ShardClient};
use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_proto::api::{
    CheckClusterRequest, DrainShardRequest, GetStatusRequest, GetStatusResponse, Health, Role,
    SetClockRequest, SetReplicasRequest, ShardStatus,
};
use railstock_shard::Version;
use rand::seq::IndexedRandom;
use tokio::time::{Instant, sleep};
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use super::host::{Host, Machine, NodeSettings, address, guarded_address};
use super::world::Hosts;
use crate::harness::Target;
use crate::support::{Api, Inspector, PATIENCE, until_decided};

const ROUTERS: usize = 2;
const MOST_SHARDS: usize = 3;
/// Long enough for the world to act on a change to a host.
pub(super) const MOMENT: Duration = Duration::from_millis(10);
const SURVEY_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Cluster {
    /// Those of earlier clusters too, which are off for good.
    world: Hosts,
    hosts: Vec<Arc<Host>>,
    /// The scenario's own view of the world.
    env: Env,
    /// The founding nodes' addresses.
    join: Vec<String>,
    shards: Vec<(String, u8)>,
    pub(super) apis: Vec<Api>,
    folder: PathBuf,
    retention: Duration,
    pub(super) max_version: Version,
    /// Between the nodes of one shard.
    round_trip: Duration,
}

fn node_names(shard: &str, replicas: u8) -> impl Iterator<Item = String> {
    (1..=replicas).map(move |number| format!("{shard}-{number}"))
}

/// A shard is named after how many hosts came before it.
fn shard_name(earlier_hosts: usize) -> String {
    format!("s{earlier_hosts:02}")
}

impl Cluster {
    /// Founds a cluster whose shards have these numbers of replicas.
    pub(super) async fn found(
        seed: u64,
        world: Hosts,
        layout: &[u8],
        max_version: Version,
        retention: Duration,
        round_trip: Duration,
    ) -> Cluster {
        let env = Env::new(Machine(Arc::default()));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed-{seed}"));
        let (hosts, join, shards, apis) = Default::default();
        let mut cluster = Cluster {
            world,
            hosts,
            env,
            join,
            shards,
            apis,
            folder,
            retention,
            max_version,
            round_trip,
        };
        cluster.replace(layout).await;
        cluster
    }

    /// Switches every host off, and founds an empty cluster on new ones.
    pub(super) async fn replace(&mut self, layout: &[u8]) {
        self.hosts.drain(..).for_each(|host| host.kill());
        (self.join, self.shards, self.apis) = Default::default();
        let first = self.world.borrow().len();
        for replicas in layout {
            let shard = shard_name(first + self.join.len());
            self.join.extend(node_names(&shard, *replicas).map(|name| address(&name)));
        }
        layout.iter().for_each(|replicas| drop(self.add_shard(*replicas)));
        for name in (0..ROUTERS).map(|number| format!("router-{}", first + number)) {
            self.apis.push(Api::over(channel(&self.env, address(&name))));
            self.add_host(name, None);
        }
        sleep(MOMENT).await;

        let founding =
            railstock_net::found(self.env.clone(), &self.join, Default::default(), PATIENCE);
        founding.await.unwrap();
        self.settle().await;
    }

    pub(super) fn may_grow(&self) -> bool {
        self.shards.len() < MOST_SHARDS
    }

    /// Starts the nodes of a new shard, and returns its name. Slots then move to it by themselves.
    pub(super) fn add_shard(&mut self, replicas: u8) -> String {
        let shard = shard_name(self.world.borrow().len());
        self.shards.push((shard.clone(), replicas));
        self.add_nodes(&shard, replicas);
        shard
    }

    /// Starts those of a shard's first so many nodes that are not in use. One that was keeps its disk.
    fn add_nodes(&mut self, shard: &str, replicas: u8) {
        let size = |sizes: &[u64]| *sizes.choose(&mut rand::rng()).unwrap();
        for name in node_names(shard, replicas) {
            let known = self.world.borrow().iter().find(|host| host.name == name).cloned();
            match known {
                Some(_) if self.hosts.iter().any(|host| host.name == name) => {}
                Some(host) => {
                    host.state().is_off = false;
                    self.hosts.push(host);
                }
                None => {
                    let settings = NodeSettings {
                        shard: shard.into(),
                        replicas,
                        checkpoint_bytes: size(&[8 << 10, 64 << 10, 32 << 20]),
                        memory_budget_bytes: size(&[0, 16 << 10, 512 << 20]),
                        retention: self.retention,
                        has_slow_runs: rand::random_bool(0.2),
                        round_trip: self.round_trip,
                    };
                    self.add_host(name, Some(settings));
                }
            }
        }
    }

    /// Begins to give a shard this many voters. [`Cluster::stop_spares`] follows.
    pub(super) async fn set_replicas(&mut self, shard: &str, replicas: u8) {
        let request =
            SetReplicasRequest { shard: shard.into(), replicas: replicas.into(), keep: Vec::new() };
        until_decided(async || self.service().set_replicas(request.clone()).await).await.unwrap();
        self.shards.iter_mut().filter(|it| it.0 == shard).for_each(|it| it.1 = replicas);
        self.add_nodes(shard, replicas);
    }

    /// Waits until every shard has the voters that it should, and switches its other nodes off.
    pub(super) async fn stop_spares(&mut self) {
        let is_resized = |it: &ShardStatus| {
            it.nodes.is_empty()
                || (it.voters == it.replicas && it.nodes.iter().any(|it| it.role() == Role::Leader))
        };
        self.await_status(|status| {
            let has_heard = |(name, replicas): &(String, u8)| {
                status
                    .shards
                    .iter()
                    .all(|it| it.name != *name || it.replicas == u32::from(*replicas))
            };
            status.shards.iter().all(is_resized) && self.shards.iter().all(has_heard)
        })
        .await;
        for (shard, replicas) in &self.shards {
            let spares = Vec::from_iter(node_names(shard, 5).skip((*replicas).into()));
            self.hosts
                .extract_if(.., |host| spares.contains(&host.name))
                .for_each(|host| host.kill());
        }
    }

    fn add_host(&mut self, name: String, node: Option<NodeSettings>) {
        let host = Arc::new(Host { name, node, join: self.join.clone(), ..Host::default() });
        host.state().max_version = self.max_version;
        self.hosts.push(host.clone());
        self.world.borrow_mut().push(host);
    }

    /// Begins to empty a shard. Its nodes go on running, so that the feed can be read to its end.
    pub(super) async fn drain(&mut self, shard: &str) {
        let request = DrainShardRequest { shard: shard.into() };
        until_decided(async || self.service().drain_shard(request.clone()).await).await.unwrap();
        self.shards.retain(|(name, _)| name != shard);
    }

    /// The shards that have not been drained, oldest first.
    pub(super) fn shards(&self) -> impl Iterator<Item = &str> {
        self.shards.iter().map(|(name, _)| name.as_str())
    }

    pub(super) fn hosts(&self) -> Vec<Arc<Host>> {
        self.hosts.clone()
    }

    /// New connections to the routers that ask for tokens.
    pub(super) fn guarded_routers(&self) -> Vec<Channel> {
        let routers = self.hosts.iter().filter(|host| host.node.is_none());
        routers.map(|host| channel(&self.env, guarded_address(&host.name))).collect()
    }

    pub(super) fn nodes_of(&self, shard: &str) -> Vec<Arc<Host>> {
        let is_in = |host: &&Arc<Host>| host.node.as_ref().is_some_and(|it| it.shard == shard);
        self.hosts.iter().filter(is_in).cloned().collect()
    }

    pub(super) fn nodes_by_shard(&self) -> Vec<Vec<Arc<Host>>> {
        self.shards().map(|shard| self.nodes_of(shard)).collect()
    }

    pub(super) async fn status(&self) -> Result<GetStatusResponse, Status> {
        Ok(self.service().get_status(GetStatusRequest {}).await?.into_inner())
    }

    /// Has every shard accept the time that its clocks show, as an operator would.
    pub(super) async fn set_clocks(&self) {
        for shard in self.shards() {
            let request = SetClockRequest { shard: shard.into() };
            until_decided(async || self.service().set_clock(request.clone()).await).await.unwrap();
        }
    }

    pub(super) async fn check(&self) {
        let checked = self.service().check_cluster(CheckClusterRequest {}).await.unwrap();
        assert_eq!(checked.into_inner().problems, [""; 0]);
    }

    /// Waits until every shard is healthy on just its own nodes, and no slot has still to move.
    pub(super) async fn settle(&self) {
        self.await_status(|status| self.is_settled(status)).await;
    }

    async fn await_status(&self, is_wanted: impl Fn(&GetStatusResponse) -> bool) {
        // A move takes a dozen round trips, and a new shard takes many moves.
        let deadline = Instant::now() + PATIENCE + 500 * self.round_trip;
        loop {
            match self.status().await {
                Ok(status) if is_wanted(&status) => return,
                status => assert!(Instant::now() < deadline, "it did not settle: {status:#?}"),
            }
            sleep(SURVEY_INTERVAL).await;
        }
    }

    fn is_settled(&self, status: &GetStatusResponse) -> bool {
        let nodes = status.shards.iter().flat_map(|shard| &shard.nodes);
        let voters =
            nodes.clone().filter(|node| matches!(node.role(), Role::Leader | Role::Follower));
        let voters = BTreeSet::from_iter(voters.map(|node| node.address.clone()));
        let own = self.shards.iter().flat_map(|(shard, replicas)| node_names(shard, *replicas));
        status.health() == Health::Healthy
            && nodes.count() == voters.len()
            && voters == own.map(|name| address(&name)).collect()
            && status
                .shards
                .iter()
                .all(|it| it.nodes.is_empty() || it.version == self.max_version.number())
    }

    pub(super) fn service(&self) -> ClusterServiceClient<Channel> {
        ClusterServiceClient::new(self.apis[0].channel.clone())
    }
}

fn channel(env: &Env, address: String) -> Channel {
    let env = env.clone();
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap().timeout(PATIENCE);
    let connector = tower::service_fn(move |_| env.connect(address.clone()).map_ok(TokioIo::new));
    endpoint.connect_timeout(Duration::from_secs(1)).connect_with_connector_lazy(connector)
}

impl Target for Cluster {
    fn apis(&self) -> Vec<Api> {
        self.apis.clone()
    }

    fn folder(&self) -> &Path {
        std::fs::create_dir_all(&self.folder).unwrap();
        &self.folder
    }

    async fn inspector(&self) -> Inspector {
        self.settle().await;
        self.inspector_as_it_is().await
    }
}

impl Cluster {
    pub(super) async fn inspector_as_it_is(&self) -> Inspector {
        let client = ShardClient::new(self.env.clone(), Vec::new(), Default::default());
        let nodes = self.hosts.iter().filter(|host| host.node.is_some() && host.is_on());
        join_all(nodes.map(async |node| client.fetch_catalog(&address(&node.name)).await)).await;
        Inspector::new(self.env.clone(), (*client.topology().unwrap()).clone())
    }
}

/// A failure ends the process first, so its evidence stays.
impl Drop for Cluster {
    fn drop(&mut self) {
        std::fs::remove_dir(&self.folder).ok();
    }
}
