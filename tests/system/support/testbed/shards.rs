//! The shards of a testbed: who leads them, adding and draining them, and waiting for calm.
//!
//! It asks the nodes themselves, so that it works whatever has become of the routers.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use railstock_net::transport;
use railstock_proto::internal::node_service_client::NodeServiceClient;
use railstock_proto::internal::{Condition, DescribeRequest, Member, Shard, ShardState};
use railstock_shard::{Slot, Topology};

use super::{Id, Inspector, Testbed};
use crate::support::railway::{Day, LAST_DAY};
use crate::support::{Outcome, PATIENCE, eventually, railstock, run, sale};

/// A node that takes longer, as a paused one does, counts as silent this time round.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
const SURVEY_INTERVAL: Duration = Duration::from_millis(100);

/// What a node says of itself.
struct Report {
    node: Id,
    member: Member,
    condition: Condition,
    topology: Option<Topology>,
}

impl Testbed {
    /// Starts the nodes of a new shard. Slots then move to it by themselves.
    pub(crate) fn add_shard(&mut self, shard: &str, replicas: usize) {
        for node in self.place_shard(shard, replicas) {
            self.start(node);
        }
    }

    /// Begins to empty a shard. Its nodes go on running until they are retired.
    pub(crate) fn drain(&self, shard: &str) {
        self.command(&["cluster", "drain", shard, "--no-wait"]).success();
    }

    /// Fails unless `cluster check` passes.
    pub(crate) fn check(&self) {
        self.command(&["cluster", "check"]).success();
    }

    /// Runs a client command against the first router.
    pub(crate) fn command(&self, args: &[&str]) -> Outcome {
        run(railstock(args).args(["--addr", self.address(self.routers()[0])]))
    }

    /// Sells until the running nodes of a lone shard have dropped the log that a stopped one would
    /// need next, so that it must be sent a snapshot.
    pub(crate) async fn outgrow_the_log(&self) {
        let ends = self.conditions().await.into_iter().filter_map(|it| it.last_log_id);
        let (end, api) = (ends.map(|id| id.index).max().unwrap(), self.apis().remove(0));
        let mut days = (2..LAST_DAY - 30).cycle();
        eventually("the log has been trimmed", async || {
            let ride = Day::from_today(days.next()?).ride("G11", "VI1", "VI2");
            api.batch_book((0..300).map(|_| sale(&ride)).collect()).await.ok();
            self.conditions().await.iter().all(|it| it.purged_index > end).then_some(())
        })
        .await;
    }

    /// Waits until the shard has a leader that a majority follows.
    pub(crate) async fn leader(&self, shard: &str) -> Id {
        eventually(&format!("shard {shard} has a leader"), async || {
            leader_among(&self.survey(&self.replicas(shard)).await).map(|leader| leader.node)
        })
        .await
    }

    /// Waits until every shard has a leader, and its voters are just its nodes. Slots may be moving.
    pub(crate) async fn recover(&self) {
        persist("recover", async || self.health().await.map(drop)).await;
    }

    /// Waits until the cluster has recovered, and every slot is where the ring wants it.
    pub(crate) async fn settle(&self) {
        persist("settle", async || balance(&self.health().await?)).await;
    }

    /// Waits until the cluster has settled, and returns a way to look inside it.
    pub(crate) async fn inspector(&self) -> Inspector {
        self.settle().await;
        Inspector::new(
            Default::default(),
            eventually("all nodes answer", async || self.health().await.ok()).await,
        )
    }

    /// Of those that answer.
    pub(crate) async fn conditions(&self) -> Vec<Condition> {
        self.survey(&self.nodes()).await.into_iter().map(|report| report.condition).collect()
    }

    /// The latest topology, or what is amiss.
    async fn health(&self) -> Result<Topology, String> {
        let reports = self.survey(&self.nodes()).await;
        let topologies = reports.iter().filter_map(|report| report.topology.as_ref());
        let topology = topologies.max_by_key(|it| it.version).ok_or("no node is in a cluster")?;
        for node in self.nodes() {
            let name = self.hosts[node.0].shard.as_ref();
            let is_known = topology.shards.iter().any(|shard| Some(&shard.name) == name);
            require(is_known, format_args!("the shard of {} has not joined", self.name(node)))?;
        }
        for shard in topology.serving() {
            let health = self.shard_health(shard, &reports);
            health.map_err(|amiss| format!("shard {}: {amiss}", shard.name))?;
        }
        Ok(topology.clone())
    }

    fn shard_health(&self, shard: &Shard, reports: &[Report]) -> Result<(), String> {
        let report_of = |node| {
            let report = reports.iter().find(|report| report.node == node);
            report.ok_or_else(|| format!("{} does not answer", self.name(node)))
        };
        let replicas = self.replicas(&shard.name).into_iter().map(report_of);
        let replicas = replicas.collect::<Result<Vec<_>, _>>()?;
        let leader = leader_among(replicas.iter().copied()).ok_or("it has no leader")?;
        for Report { node, member, condition, .. } in &replicas {
            let (name, voters) = (self.name(*node), &condition.voters);
            let are_its_nodes = voters.len() == replicas.len()
                && replicas.iter().all(|replica| voters.contains(&replica.member.id));
            require(are_its_nodes, format_args!("{name} has other voters: {voters:x?}"))?;
            require(condition.term == leader.condition.term, format_args!("{name} is behind"))?;
            require(shard.members.contains(member), format_args!("the catalog lacks {name}"))?;
        }
        Ok(())
    }

    /// The reports of those that answer.
    async fn survey(&self, nodes: &[Id]) -> Vec<Report> {
        join_all(nodes.iter().map(|&node| self.ask(node))).await.into_iter().flatten().collect()
    }

    async fn ask(&self, node: Id) -> Option<Report> {
        let mut client = NodeServiceClient::new(
            transport::channel(&Default::default(), self.address(node), &Default::default())
                .unwrap(),
        );
        let answer = transport::within(ANSWER_TIMEOUT, client.describe(DescribeRequest {}));
        let answer = answer.await.ok()?;
        let topology = answer.topology.map(|topology| topology.try_into().unwrap());
        Some(Report { node, member: answer.member?, condition: answer.condition?, topology })
    }
}

/// As `eventually`, but it says what was still amiss when it gave up, and waits on while that changes.
async fn persist(goal: &str, check: impl AsyncFn() -> Result<(), String>) {
    let (mut deadline, mut seen) = (Instant::now(), HashSet::new());
    while let Err(amiss) = check().await {
        if seen.insert(amiss.clone()) {
            deadline = Instant::now() + PATIENCE;
        }
        assert!(Instant::now() < deadline, "the cluster did not {goal}: {amiss}");
        tokio::time::sleep(SURVEY_INTERVAL).await;
    }
}

fn balance(topology: &Topology) -> Result<(), String> {
    let owners = Slot::all().map(|slot| topology.owner(slot));
    let misplaced =
        owners.zip(topology.wanted_owners()).filter(|(is, wanted)| is != *wanted).count();
    require(misplaced == 0, format_args!("{misplaced} slots have still to move"))?;
    let is_draining = topology.serving().any(|shard| shard.state() == ShardState::Draining);
    require(topology.moves.is_empty() && !is_draining, "the last move has not ended")
}

fn leader_among<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Option<&'a Report> {
    reports.into_iter().filter(|it| it.condition.leads).max_by_key(|it| it.condition.term)
}

fn require(holds: bool, otherwise: impl ToString) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_string()) }
}
