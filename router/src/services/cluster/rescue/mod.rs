//! Brings back a shard that has lost its quorum for good. `docs/rescue.md` is the operator's page.
//!
//! The shard keeps its id, and becomes a new Raft group on empty nodes: its next **incarnation**.
//! Every call names the incarnation, so the old nodes and the new ones cannot mix.
//!
//! 1. `founding` chooses the nodes, and records them in the catalog. If that was lost too, `catalog`
//!    first makes it again.
//! 2. The shard's slots are loaded from a backup. A surviving replica is read as a partial backup.
//! 3. `replay` gives it the bookings that were `seen` in the feed. Until then it is suspended.
//! 4. `resume` lets it sell, and settles the transactions that cross into it.

mod catalog;
mod founding;
mod replay;
mod resume;
mod seen;

use std::sync::Arc;

use railstock_net::{Retry, ShardClient};
use railstock_proto::internal::RescueStage;
use railstock_proto::internal::command::{Kind, Rescue};
use railstock_proto::{api, internal as pb};
use railstock_shard::{ShardId, Slot, Topology};
use railstock_stock::Time;
use tokio::time::Instant;
use tonic::Streaming;

use self::founding::Founding;
use super::backup::load::{Upload, bad_file, put_timetable};
use super::topology::{edit, latest, serving, step_deadline};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::hex;
use crate::limits::{DEFAULT_TIMEOUT, LABEL_BYTES};
use crate::render::timestamp;
use crate::request::fields;
use crate::services::timetable::{OpenRuns, Options};
use crate::views::Views;

pub(super) struct Rescuer {
    pub(super) open_runs: OpenRuns,
    pub(super) views: Arc<Views>,
}

impl Rescuer {
    fn client(&self) -> &ShardClient {
        &self.open_runs.client
    }

    pub(super) async fn rescue(
        &self,
        requests: Streaming<api::RescueShardRequest>,
        note: &pb::Note,
    ) -> Outcome<api::RescueShardResponse> {
        let (client, known) = (self.client(), self.views.topology().await?);
        let (request, mut upload) = Upload::begin(client, requests, |it| &mut it.data).await?;
        if upload.head.cluster_id != known.cluster_id {
            let (its, own) = (hex(upload.head.cluster_id), hex(known.cluster_id));
            return Err(bad_file(format_args!(
                "it is a backup of cluster {its}, and this is {own}"
            )));
        }
        let founding =
            Founding::plan(client, &request, (upload.head.backup, upload.version())).await?;
        let (id, old_nodes) = (founding.shard, founding.old_nodes.clone());
        let new_nodes = founding.nodes.iter().map(|node| node.address.clone()).collect();
        let own =
            upload.head.sources.iter().find(|it| it.shard == request.shard && !it.node.is_empty());
        let unread = founding.survivor.as_ref().filter(|_| own.is_none());
        let unread = unread
            .map(|node| format!("{node} has survived, and may have later sales than this backup"));
        upload.head.clock = own.map_or(upload.head.clock, |source| source.clock);
        let warnings = unread.into_iter().collect();
        let (topology, is_real) = match request.validate_only {
            true => (founding.topology, false),
            false => (founding.carry_out(client).await?, true),
        };

        let slots = topology.slots_to_rescue(id);
        let missing = upload.head.missing_slots.iter().filter_map(|number| Slot::new(*number));
        let mut response = api::RescueShardResponse {
            time: Some(timestamp(Time(upload.head.clock))),
            slots: slots.len() as u32,
            missing_slots: missing.filter(|slot| slots.contains(slot)).count() as u32,
            new_nodes,
            old_nodes,
            warnings,
            ..Default::default()
        };
        let destination = |slot, export: &pb::SlotExport| {
            slots.get(&slot)?;
            response.runs += export.runs;
            response.bookings += export.bookings;
            is_real.then_some(id)
        };
        upload.load(client, destination).await?;
        if is_real {
            client.env.crash_point("rescue-loaded");
            self.end_loading(&topology, id, upload.head.timetable).await?;
            response.warnings.extend(self.replan(&topology, id, note).await);
            tracing::warn!(shard = request.shard, bookings = response.bookings, "rescued a shard");
        }
        Ok(response)
    }

    async fn end_loading(
        &self,
        topology: &Topology,
        id: ShardId,
        saved: Option<pb::TimetableFile>,
    ) -> Outcome<()> {
        if id == ShardId::FIRST {
            let (saved, copy) = (saved.unwrap_or_default(), self.client().catalog.get().timetable);
            put_timetable(
                self.client(),
                if saved.version > copy.version { saved } else { copy },
                0,
            )
            .await?;
        }
        self.advance(topology, id, RescueStage::Suspended).await
    }

    /// It waits for the shard too, which is founded a moment after its nodes hear of the rescue.
    async fn advance(&self, topology: &Topology, id: ShardId, stage: RescueStage) -> Outcome<()> {
        self.client().commit(id, Kind::Tick(Default::default()), step_deadline()).await?;
        let (shard, incarnation) = (id.0, topology.incarnation(id));
        let step = Rescue { shard, incarnation, stage: stage.into(), ..Default::default() };
        edit(self.client(), Kind::Rescue(step), step_deadline()).await.map(drop)
    }

    /// The timetable may have changed since the backup. Returns a warning if some run keeps its old plan.
    async fn replan(&self, topology: &Topology, id: ShardId, note: &pb::Note) -> Option<String> {
        let refused = async {
            let version = self.client().catalog.get().timetable.version;
            let view = self.views.at_least(version, step_deadline()).await?;
            let mut runs = self.open_runs.stale(&view, view.file.version).await?;
            runs.retain(|stale| topology.owner(Slot::of(stale.run)) == id);
            let effects = self.open_runs.replan(&runs, &view, Options::default(), note).await?;
            Ok::<_, Failure>(effects.iter().filter(|effect| effect.is_err()).count())
        };
        let cause = match refused.await {
            Ok(0) => return None,
            Ok(runs) => format!("{runs} would displace bookings"),
            Err(failure) => failure.message,
        };
        Some(format!(
            "some runs may keep an old plan ({cause}); if the resume says so too, then import the timetable again"
        ))
    }

    /// Finds a shard that has all its runs. A move that is still to bring some would undo a replay.
    async fn loaded(&self, name: &str) -> Outcome<(Topology, ShardId)> {
        let name = fields::required("shard", name, LABEL_BYTES)?;
        self.views.topology().await?;
        let mut retry = Retry::until(&self.client().env, Instant::now() + DEFAULT_TIMEOUT / 2);
        loop {
            let topology = latest(self.client(), step_deadline()).await?;
            let shard = serving(&topology, name)?;
            let (id, stage) = (ShardId(shard.id), shard.rescue());
            if shard.incarnation == 0 || stage == RescueStage::Loading {
                let cause =
                    format_args!("shard {name} has not been rescued, or that was interrupted");
                return Err(Reason::WrongState.because(cause));
            }
            if stage != RescueStage::Suspended || topology.moves.iter().all(|it| it.target != id.0)
            {
                return Ok((topology, id));
            }
            if !retry.pause().await {
                let cause = format_args!(
                    "slots are still on their way to shard {name}; see `railstock cluster status`"
                );
                return Err(Reason::Unavailable.because(cause));
            }
        }
    }
}
