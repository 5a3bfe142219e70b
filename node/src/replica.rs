//! The running replica, and the two things that everything else is built from: putting a command
//! in the log, and waiting until the state is safe to read.

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use openraft::ReadPolicy;
use prost::Message;
use railstock_net::traces::step;
use railstock_net::{CallError, Env, ShardClient};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::Malformed;
use railstock_shard::{ENTRY_BYTES, Job, Shard, ShardId, Topology, Version};
use railstock_stock::Time;
use tracing::Instrument;

use crate::clock::Clock;
use crate::config::Config;
use crate::eligibility::{Eligibility, disk_full};
use crate::error::Error;
use crate::identity::Identity;
use crate::jobs::Jobs;
use crate::liveness::{Heard, Liveness};
use crate::raft::{self, Log, Machine, Metrics, Raft, Stamped, wire};
use crate::space::Space;

const POLL_PERIOD: Duration = Duration::from_millis(5);

pub(crate) struct Replica {
    pub(crate) env: Env,
    pub(crate) identity: Arc<Identity>,
    pub(crate) config: Config,
    pub(crate) cluster: Arc<ShardClient>,
    pub(crate) liveness: Arc<Liveness>,
    pub(crate) eligibility: Eligibility,
    pub(crate) space: Space,
    pub(crate) clock: Clock,
    pub(crate) raft: Raft,
    pub(crate) log: Log,
    pub(crate) machine: Machine,
    pub(crate) jobs: Jobs,
    /// Searches of the index take turns, so that a log entry never waits for more than one.
    pub(crate) search_turn: tokio::sync::Mutex<()>,
    /// Where the log ended a few seconds ago.
    pub(crate) old_log_index: AtomicU64,
}

impl Replica {
    /// Holds the state's lock for as long as it lives.
    pub(crate) fn shard(&self) -> impl Deref<Target = Shard> {
        self.machine.shard()
    }

    pub(crate) fn metrics(&self) -> Metrics {
        raft::metrics(&self.raft)
    }

    /// Runs work that reads the disk, for a call.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, CallError> {
        let done = self.env.blocking(work).await;
        done.map_err(CallError::unavailable)?.map_err(CallError::unavailable)
    }

    /// The shard's voters and learners, each where it was last heard from.
    pub(crate) fn members(&self) -> Vec<pb::Member> {
        let mut members = wire::members(self.metrics().membership_config.membership());
        let topology = self.cluster.topology();
        let listed = topology.iter().flat_map(|topology| &topology.shards).flat_map(|s| &s.members);
        for member in &mut members {
            let listed = || listed.clone().find(|m| m.id == member.id).map(|m| m.address.clone());
            if let Some(address) = self.liveness.address(member.id).or_else(listed) {
                member.address = address;
            }
        }
        members
    }

    pub(crate) fn supported_version(&self) -> Version {
        self.config.max_version.max(self.machine.summary().version)
    }

    /// A node with a log must stop for good once its shard has been rescued. An empty one may join again.
    pub(crate) fn check_not_superseded(&self) -> io::Result<()> {
        let latest = self.identity.shard().map_or(0, |shard| self.cluster.incarnation(shard));
        if self.identity.incarnation() < latest && self.log.last_id().is_some() {
            let (shard, folder) = (self.identity.shard_name.clone(), self.config.data.clone());
            return Err(io::Error::other(Error::Superseded { shard, folder }));
        }
        Ok(())
    }

    /// A node that could not apply the log is turned away, so it never becomes a member.
    pub(crate) fn heard(&self, presence: pb::Presence) -> Result<(), CallError> {
        let (needed, has) =
            (self.machine.summary().version, Version::from_wire(presence.supported_version));
        if has < needed {
            return Err(CallError::Refused(format!(
                "the cluster has version {needed}, and this node supports only {has}; \
                 upgrade it, and give it no lower --max-version"
            )));
        }
        if self.newer_topology_for(&presence).is_some() {
            return Ok(());
        }
        if let Some(member) =
            presence.member.as_ref().filter(|_| presence.shard == ShardId::FIRST.0)
        {
            self.cluster.catalog.saw_first_shard_at(&member.address);
        }
        // Another process with this node's id says nothing of this one.
        if presence.member.as_ref().is_some_and(|member| member.id != self.identity.node_id) {
            self.liveness.note(presence);
        }
        Ok(())
    }

    /// The topology, if by that the node is of an incarnation that a rescue has ended.
    pub(crate) fn newer_topology_for(&self, node: &pb::Presence) -> Option<Arc<Topology>> {
        self.cluster.topology().filter(|it| node.incarnation < it.incarnation(ShardId(node.shard)))
    }

    /// The live nodes that could apply the log. The version may have risen since they were heard.
    pub(crate) fn capable_nodes(&self) -> Vec<Heard> {
        let (version, mut live) = (self.machine.summary().version, self.liveness.live());
        live.retain(|heard| Version::from_wire(heard.presence.supported_version) >= version);
        live
    }

    /// Those of them whose shard is not in the cluster yet.
    pub(crate) fn waiting_nodes(&self) -> Vec<pb::Presence> {
        let Some(topology) = self.cluster.topology() else { return Vec::new() };
        let (leads, now) = (self.raft.is_leader(), self.clock.now());
        let nodes = self.capable_nodes().into_iter().map(|heard| pb::Presence {
            clock_astray: leads && !heard.agrees_with(now),
            ..heard.presence
        });
        nodes.filter(|node| topology.lacks_shard_of(node)).collect()
    }

    /// The time that the next entry would give the shard.
    pub(crate) fn now(&self) -> Time {
        self.clock.now().max(self.machine.summary().clock.now())
    }

    /// Puts the time in the log, and runs some of the timers that are then due.
    pub(crate) async fn tick(&self) -> Result<pb::Outcome, CallError> {
        self.propose(Kind::Tick(Default::default())).await
    }

    /// Stamps a command and waits until it is applied. After an error it may still take effect.
    pub(crate) async fn propose(&self, command: Kind) -> Result<pb::Outcome, CallError> {
        let screened = self.jobs.screen(&self.machine, command, self.now());
        let (command, screened) = screened.map_err(|_| unsupported())?;
        let outcome = match &command {
            Kind::Writes(batch) if batch.writes.is_empty() => {
                self.read_index().await?;
                self.eligibility.check_clock()?;
                pb::Outcome {
                    now: self.now().0,
                    clock_epoch: self.machine.summary().clock.epoch(),
                    verdict: pb::Verdict::Done.into(),
                    ..Default::default()
                }
            }
            _ => self.commit(command).await.map_err(|error| match error {
                // That promises that nothing is written, and a job may have taken some of the writes.
                CallError::DiskFull(cause) if screened.has_answers() => {
                    CallError::Unavailable(cause)
                }
                error => error,
            })?,
        };
        let (machine, now, blocks) =
            (self.machine.clone(), Time(outcome.now), screened.has_dry_runs());
        let try_out = move |job: Job| {
            let detached = machine.read().detach(job, now)?;
            Ok(detached.decide()?.answers.remove(0))
        };
        let complete = move || screened.complete(outcome, try_out);
        if blocks {
            self.blocking(complete).await
        } else {
            complete().map_err(CallError::unavailable)
        }
    }

    /// The fence follows the timetable onto the disks, so a router that it stops can always fetch that.
    pub(crate) async fn raise_fence(&self, version: u64) -> Result<(), CallError> {
        let has_it = |it: &Heard| it.presence.timetable_version.is_none_or(|has| has >= version);
        while *self.identity.stored_timetable.borrow() < version
            || !self.eligibility.has_majority(|id| self.liveness.is(id, has_it))
        {
            self.check_leads()?;
            tokio::time::sleep(POLL_PERIOD).await;
        }
        let can_fence = self.machine.summary().version.fences_timetables();
        if can_fence && self.shard().timetable_fence() < version {
            let outcome = self.propose(Kind::FenceTimetable(version)).await?;
            return (outcome.verdict() == pb::Verdict::Done).then_some(()).ok_or(CallError::Busy);
        }
        Ok(())
    }

    /// As [`Replica::propose`], for a command that needs no screening.
    pub(crate) async fn commit(&self, command: Kind) -> Result<pb::Outcome, CallError> {
        let sets_members = matches!(command, Kind::SetMembers(_));
        let command = pb::Command { kind: Some(command) }.encode_to_vec();
        if command.len() > ENTRY_BYTES {
            return Err(Malformed::new("the command does not fit in a log entry").into());
        }
        self.check_leads()?;
        let time = match self.eligibility.check_clock() {
            // The clocks that dispute this one may be those of the nodes that it takes off the list.
            Err(_) if sets_members => Stamped::NO_TIME,
            checked => checked?,
        };
        if !self.space.fits(command.len()) {
            return Err(disk_full());
        }
        let stamped = Stamped { time, command: command.into() };
        let written = self.raft.client_write(stamped).instrument(step("commit")).await;
        // Even an error that names a new leader may follow a write that took effect.
        written.map(|it| it.data).map_err(|_| CallError::unavailable("the leader changed"))
    }

    /// Waits until the state has every write that was acknowledged before this call.
    pub(crate) async fn read_index(&self) -> Result<(), CallError> {
        let confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex);
        let confirmed = confirmed.instrument(step("confirm the lead")).await;
        confirmed.map(drop).map_err(|_| self.redirect())
    }

    pub(crate) fn check_leads(&self) -> Result<(), CallError> {
        if self.raft.is_leader() { Ok(()) } else { Err(self.redirect()) }
    }

    fn redirect(&self) -> CallError {
        let leader = self.metrics().current_leader;
        let leader = self.members().into_iter().find(|member| Some(member.id) == leader);
        CallError::NotLeader(leader.map(|member| member.address))
    }
}

/// The answer to a command that this release, or the shard's version, does not have.
pub(crate) fn unsupported() -> CallError {
    CallError::Unsupported("upgrade every node first, so that the version rises".into())
}
