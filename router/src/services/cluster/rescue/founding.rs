//! Makes sure that a shard is lost, and founds it on empty nodes.

use std::time::Duration;

use futures::future::join_all;
use railstock_net::{ShardClient, transport};
use railstock_proto::internal::RescueStage;
use railstock_proto::internal::command::{Kind, Rescue, Tick};
use railstock_proto::{api, internal as pb};
use railstock_shard::{Clock, REPLICAS, ShardId, Topology, Version, refound};

use super::catalog;
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::hex;
use crate::limits::{LABEL_BYTES, TEXT_BYTES};
use crate::request::fields;
use crate::services::cluster::nodes::{self, Node, best_replica};
use crate::services::cluster::topology::{edit, serving, step_deadline, topology_at};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Founding {
    pub(super) shard: ShardId,
    /// As it is before the founding.
    pub(super) topology: Topology,
    pub(super) nodes: Vec<pb::Member>,
    pub(super) old_nodes: Vec<String>,
    /// The address of the old node that has most of the log, if any answers.
    pub(super) survivor: Option<String>,
    backup: u64,
    version: Version,
    /// An earlier call has founded the shard, and this one carries on.
    is_done: bool,
}

impl Founding {
    /// It changes nothing. It is given the id and the version of the backup.
    pub(super) async fn plan(
        client: &ShardClient,
        request: &api::RescueShardRequest,
        (backup, needed): (u64, Version),
    ) -> Outcome<Founding> {
        let name = fields::required("shard", &request.shard, LABEL_BYTES)?;
        fields::at_most("nodes", request.nodes.len(), REPLICAS[REPLICAS.len() - 1], "addresses")?;
        for address in &request.nodes {
            let endpoint = transport::endpoint(fields::required("nodes", address, TEXT_BYTES)?);
            endpoint.map_err(|cause| Reason::InvalidField.about("nodes", cause))?;
        }
        let nodes = nodes::survey(client, &request.nodes).await;
        let copy = client.topology().ok_or_else(Failure::unexpected_answer)?;
        let id = ShardId(serving(&copy, name)?.id);
        let (topology, version) = match id {
            ShardId::FIRST => {
                let supported = nodes.iter().map(|node| node.condition.supported_version).min();
                let version = Version::from_wire(supported.unwrap_or_default());
                (catalog::newest(client, &nodes).await?, version.min(Version::NEWEST))
            }
            _ => {
                let ticked =
                    client.commit(ShardId::FIRST, Kind::Tick(Tick::default()), step_deadline());
                let ticked = ticked.await.map_err(|cause| {
                    let cause = format_args!(
                        "the first shard does not answer ({cause}); bring that back first"
                    );
                    Reason::Unavailable.because(cause)
                })?;
                let version = Version::from_wire(ticked.version);
                (topology_at(client, ticked)?, version)
            }
        };
        if !version.changes_shards() || version < needed {
            return Err(Reason::UpgradePending.because(format_args!(
                "the cluster has version {version}, which is too low for a rescue; restore a backup into a new cluster"
            )));
        }
        if topology.restoring().is_some() {
            return Err(Reason::WrongState
                .because("a restore is unfinished; begin it again on a new cluster"));
        }

        let shard = serving(&topology, name)?;
        let is_done = has_quorum(shard, &nodes);
        if is_done && !topology.is_being_rescued(id) {
            return Err(Reason::WrongState.because(format_args!(
                "most voters of shard {name} answer, so it is not lost; see `railstock cluster status`"
            )));
        }
        if is_done && shard.rescued_from != backup {
            return Err(Reason::WrongState.because(format_args!(
                "shard {name} is being rescued from another backup, {}; go on with that one, or restart its nodes with empty folders to begin again",
                hex(shard.rescued_from)
            )));
        }
        let survivor =
            best_replica(&nodes, shard).filter(|_| !is_done).map(|it| it.member.address.clone());
        let (nodes, old_nodes) = match is_done {
            true => (shard.members.clone(), Vec::new()),
            false => {
                let empty = empty_nodes(shard, &nodes, &request.nodes, topology.replicas(id))?;
                check_clocks(&empty, &nodes)?;
                (empty, shard.members.iter().map(|member| member.address.clone()).collect())
            }
        };
        let topology = match id {
            ShardId::FIRST if !is_done => catalog::corrected(client, topology).await?,
            _ => topology,
        };
        Ok(Founding { shard: id, topology, nodes, old_nodes, survivor, backup, version, is_done })
    }

    /// From here on the old nodes cannot return.
    pub(super) async fn carry_out(self, client: &ShardClient) -> Outcome<Topology> {
        let Founding { shard, nodes: founders, backup, version, .. } = self;
        let topology = match shard {
            _ if self.is_done => self.topology,
            ShardId::FIRST => {
                let mut wire = self.topology.to_wire();
                let first = wire.shards.iter_mut().filter(|it| it.id == shard.0);
                first.for_each(|first| refound(first, founders.clone(), backup, version));
                Topology::try_from(wire)?
            }
            _ => {
                let (incarnation, stage) =
                    (self.topology.incarnation(shard) + 1, RescueStage::Loading.into());
                let step = Rescue { shard: shard.0, incarnation, stage, founders, backup };
                edit(client, Kind::Rescue(step), step_deadline()).await?
            }
        };
        client.catalog.offer(topology.clone().into());
        // The new nodes may know of no other, and the first shard's have no catalog to follow yet.
        let request = &pb::FoundRequest { topology: Some(topology.to_wire()) };
        let addresses =
            topology.members().map(|member| member.address.clone()).chain(self.old_nodes);
        let tell = |address: String| async move {
            transport::within(ANSWER_TIMEOUT, client.node(&address)?.found(request.clone())).await
        };
        join_all(Vec::from_iter(addresses.map(tell))).await;
        client.env.crash_point("rescue-founded");
        Ok(topology)
    }
}

fn has_quorum(shard: &pb::Shard, nodes: &[Node]) -> bool {
    let known = best_replica(nodes, shard).map(|node| node.condition.voters.clone());
    let voters = known.filter(|voters| !voters.is_empty());
    let voters = voters.unwrap_or_else(|| shard.members.iter().map(|member| member.id).collect());
    2 * nodes.iter().filter(|node| voters.contains(&node.member.id)).count() > voters.len()
}

/// A founder with a wrong clock could not load the backup, and by then the old nodes would be gone.
fn check_clocks(founders: &[pb::Member], nodes: &[Node]) -> Outcome<()> {
    let members = nodes.iter().filter(|node| node.condition.last_log_id.is_some());
    let Some(usual) = Clock::usual(members.filter_map(|node| node.clock)) else { return Ok(()) };
    let is_astray = |node: &&Node| {
        founders.contains(&node.member) && node.clock.is_some_and(|it| !Clock::agree(it, usual))
    };
    nodes.iter().find(is_astray).map_or(Ok(()), |node| {
        Err(Reason::WrongState.because(format_args!(
            "the clock of {} is over {:?} from those of the cluster's nodes; correct the wrong one",
            node.member.address,
            Clock::TOLERANCE
        )))
    })
}

/// Those that are `wanted`, or else any, up to the shard's number of replicas.
fn empty_nodes(
    shard: &pb::Shard,
    nodes: &[Node],
    wanted: &[String],
    replicas: usize,
) -> Outcome<Vec<pb::Member>> {
    let is_empty = |node: &&Node| {
        node.shard_name == shard.name
            && node.condition.last_log_id.is_none()
            && [0, shard.id].contains(&node.condition.shard)
    };
    let mut empty = Vec::from_iter(nodes.iter().filter(is_empty).map(|node| node.member.clone()));
    let remedy = format!("start one with --shard {} and an empty folder", shard.name);
    if let Some(address) = wanted.iter().find(|it| empty.iter().all(|node| node.address != **it)) {
        let cause = format_args!("no empty node of the shard advertises {address}; {remedy}");
        return Err(Reason::WrongState.because(cause));
    }
    empty.retain(|node| wanted.is_empty() || wanted.contains(&node.address));
    empty.sort_by(|a, b| a.address.cmp(&b.address));
    empty.truncate(replicas);
    Some(empty).filter(|empty| !empty.is_empty()).ok_or_else(|| {
        Reason::WrongState.because(format_args!(
            "no empty node of the shard answers; {remedy}, and name it in nodes (--nodes) if it has a new address"
        ))
    })
}
