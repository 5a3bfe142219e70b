//! The simulated cluster, as the scenario founds it, changes it and waits for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use hyper_util::rt::TokioIo;
use railstock_net::{Env, ShardClient};
use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_proto::api::{DrainShardRequest, GetStatusRequest, GetStatusResponse, Health, Role};
use railstock_shard::Version;
use rand::seq::IndexedRandom;
use tokio::time::{Instant, sleep};
use tonic::transport::{Channel, Endpoint};

use super::host::{Host, Machine, NodeSettings, address};
use super::world::Hosts;
use crate::harness::Target;
use crate::support::railway::Files;
use crate::support::{Api, Inspector, PATIENCE, until_decided};

const ROUTERS: [&str; 2] = ["router-1", "router-2"];
/// Long enough for the world to act on a change to a host.
pub(super) const MOMENT: Duration = Duration::from_millis(10);
const SURVEY_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Cluster {
    hosts: Hosts,
    /// The scenario's own view of the world.
    env: Env,
    /// The founding nodes' addresses.
    join: Vec<String>,
    shards: Vec<(String, u8)>,
    apis: Vec<Api>,
    folder: PathBuf,
    pub(super) max_version: Version,
}

fn node_names(shard: &str, replicas: u8) -> impl Iterator<Item = String> {
    (1..=replicas).map(move |number| format!("{shard}-{number}"))
}

impl Cluster {
    /// Founds a cluster of these shards and numbers of replicas, with the test railway on sale.
    pub(super) async fn selling(
        seed: u64,
        hosts: Hosts,
        shards: &[(&str, u8)],
        version: Version,
    ) -> Cluster {
        let env = Env::new(Machine(Arc::default()));
        let names = shards.iter().flat_map(|(shard, replicas)| node_names(shard, *replicas));
        let join: Vec<_> = names.map(|name| address(&name)).collect();
        let apis = ROUTERS.map(|name| Api { channel: channel(&env, name) }).into();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed-{seed}"));
        let mut cluster =
            Cluster { hosts, env, join, shards: Vec::new(), apis, folder, max_version: version };
        shards.iter().for_each(|(shard, replicas)| cluster.add_shard(shard, *replicas));
        ROUTERS.into_iter().for_each(|name| cluster.add_host(name.into(), None));
        sleep(MOMENT).await;

        let founding =
            railstock_net::found(cluster.env.clone(), &cluster.join, Default::default(), PATIENCE);
        founding.await.unwrap();
        cluster.settle().await;
        cluster.apis[0].import(&Files::new().with_shuttles()).await.unwrap();
        for api in &cluster.apis {
            api.has_timetable().await;
        }
        cluster
    }

    /// Starts the nodes of a new shard. Slots then move to it by themselves.
    pub(super) fn add_shard(&mut self, shard: &str, replicas: u8) {
        self.shards.push((shard.into(), replicas));
        let size = |sizes: &[u64]| *sizes.choose(&mut rand::rng()).unwrap();
        for name in node_names(shard, replicas) {
            let settings = NodeSettings {
                shard: shard.into(),
                replicas,
                checkpoint_bytes: size(&[8 << 10, 64 << 10, 32 << 20]),
                memory_budget_bytes: size(&[0, 16 << 10, 512 << 20]),
            };
            self.add_host(name, Some(settings));
        }
    }

    fn add_host(&self, name: String, node: Option<NodeSettings>) {
        let host = Host { name, node, join: self.join.clone(), ..Host::default() };
        host.state().max_version = self.max_version;
        self.hosts.borrow_mut().push(Arc::new(host));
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
        self.hosts.borrow().clone()
    }

    /// Waits until every shard is healthy on just its own nodes, and no slot has still to move.
    pub(super) async fn settle(&self) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.service().get_status(GetStatusRequest {}).await.map(|it| it.into_inner()) {
                Ok(status) if self.is_settled(&status) => return,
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

    fn service(&self) -> ClusterServiceClient<Channel> {
        ClusterServiceClient::new(self.apis[0].channel.clone())
    }
}

fn channel(env: &Env, router: &str) -> Channel {
    let (env, address) = (env.clone(), address(router));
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
        let client = ShardClient::new(self.env.clone(), self.join.clone(), Default::default());
        tokio::time::timeout(Duration::from_secs(1), client.follow_catalog()).await.unwrap_err();
        Inspector::new(self.env.clone(), (*client.topology().unwrap()).clone())
    }
}

/// A failure ends the process first, so its evidence stays.
impl Drop for Cluster {
    fn drop(&mut self) {
        std::fs::remove_dir(&self.folder).ok();
    }
}
