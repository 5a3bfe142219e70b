//! Reads and replaces the timetable that the first shard holds. A replacement names the version
//! that it was made from, so of two that race, only one succeeds.

use std::sync::Arc;

use prost::Message;
use railstock_net::{CallError, ShardClient};
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, PutTimetable};
use railstock_shard::convert::{ToWire, encode_timetable};
use railstock_shard::{PLAN_BYTES, ShardId};
use railstock_stock::Time;
use railstock_timetable::Timetable;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use crate::failure::{Outcome, Reason};
use crate::limits::{MAX_TIMEOUT, TIMETABLE_BYTES};
use crate::view::View;
use crate::views::Views;

/// No timetable has this version, so a put that names it replaces nothing.
const UNREACHED_VERSION: u64 = u64::MAX;

#[derive(Clone)]
pub(crate) struct StoredTimetable {
    pub(crate) client: Arc<ShardClient>,
    pub(crate) views: Arc<Views>,
}

impl StoredTimetable {
    /// The timetable in force, which this router's copy may lag behind, and the first shard's time.
    pub(crate) async fn latest(&self) -> Outcome<(Arc<View>, Time)> {
        let (mut view, deadline) = (self.views.current().await?, Instant::now() + MAX_TIMEOUT);
        loop {
            // This changes nothing, and succeeds only if the same timetable is in force.
            let upload = pb::Upload { id: xxh3_64(&view.file.data), ..Default::default() };
            let outcome = self
                .client
                .propose(ShardId::FIRST, put(UNREACHED_VERSION, upload), deadline)
                .await?;
            let differs = outcome.verdict() != pb::Verdict::Done;
            if outcome.topology.is_some_and(|topology| topology.restoring != 0) {
                return Err(CallError::Refused(outcome.message).into());
            }
            // A shard of version 1 does not say which version it has.
            let version = outcome.timetable_version.max(view.file.version + u64::from(differs));
            if version == view.file.version {
                return Ok((view, Time(outcome.now)));
            }
            view = self.views.at_least(version, deadline).await?;
        }
    }

    /// A change goes by which runs have bookings, and a shard that is being rescued does not know yet.
    pub(super) fn check_no_rescue(&self) -> Outcome<()> {
        let topology = self.client.topology();
        let mut shards = topology.iter().flat_map(|topology| topology.serving());
        shards.find(|it| it.rescue() != pb::RescueStage::Unspecified).map_or(Ok(()), |shard| {
            Err(Reason::WrongState.because(format_args!(
                "shard {} is being rescued; change the timetable after `railstock cluster resume`",
                shard.name
            )))
        })
    }

    /// Puts `new` in force, in one log entry. Returns false if another timetable has replaced
    /// `old`.
    pub(super) async fn replace(&self, old: &View, new: &View) -> Outcome<bool> {
        let (data, deadline) = (new.file.data.clone(), Instant::now() + MAX_TIMEOUT);
        let upload = self.client.stage(ShardId::FIRST, data, deadline).await?;
        let (command, deadline) = (put(old.file.version, upload), Instant::now() + MAX_TIMEOUT);
        if let Err(error) = self.client.commit(ShardId::FIRST, command, deadline).await {
            let overtaken = matches!(error, CallError::Refused(_))
                && self.latest().await?.0.file.version > old.file.version;
            return if overtaken { Ok(false) } else { Err(error.into()) };
        }
        tracing::info!(version = new.file.version, "replaced the timetable");
        Ok(true)
    }
}

fn put(replaces: u64, new: pb::Upload) -> Kind {
    Kind::PutTimetable(PutTimetable { replaces, timetable: Some(new), ..Default::default() })
}

/// The view that routers will have of `timetable`. It is `old` again if nothing differs.
pub(super) fn successor(old: &Arc<View>, timetable: &Timetable) -> Outcome<Arc<View>> {
    let mut plans = timetable.plans().iter();
    if let Some(plan) = plans.find(|plan| plan.to_wire().encoded_len() > PLAN_BYTES) {
        return Err(Reason::LimitExceeded.because(format_args!(
            "the stops, cars and rules of train {:?} are over {PLAN_BYTES} bytes once encoded",
            plan.train
        )));
    }
    let data = encode_timetable(timetable);
    if data.len() > TIMETABLE_BYTES {
        return Err(Reason::LimitExceeded
            .because(format_args!("the timetable is over {TIMETABLE_BYTES} bytes once encoded")));
    }
    if data == old.file.data {
        return Ok(old.clone());
    }
    let file = pb::TimetableFile { version: old.file.version + 1, data };
    Ok(Arc::new(View::new(old.cluster_id, file)?))
}
