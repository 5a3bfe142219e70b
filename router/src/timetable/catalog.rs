//! Reading and replacing the timetable that the first shard holds.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Kind, PutTimetable};
use railstock_shard::convert::{ToWire, encode_timetable};
use railstock_shard::{PLAN_BYTES, ShardId};
use railstock_timetable::Timetable;
use tokio::time::{Instant, timeout};
use xxhash_rust::xxh3::xxh3_64;

use crate::failure::{Outcome, Reason};
use crate::limits::{PATIENCE, TIMETABLE_BYTES};
use crate::router::Router;
use crate::view::View;

/// How long a router may take to hear of another's import.
const NEWS_PATIENCE: Duration = Duration::from_secs(3);

/// The timetable in force, which this router's copy may lag behind.
pub(super) async fn latest(router: &Router) -> Outcome<Arc<View>> {
    let (mut view, deadline) = (router.view().await?, Instant::now() + PATIENCE);
    loop {
        // Putting the timetable that is in force succeeds. No other can replace this version.
        let upload = pb::Upload { id: xxh3_64(&view.file.data), ..Default::default() };
        let refusal = match put(router, u64::MAX, upload, deadline).await {
            Ok(()) => return Ok(view),
            Err(status) if matches!(status, CallError::Refused(_)) => status,
            Err(status) => return Err(status.into()),
        };
        let (mut catalog, version) = (router.cluster.catalog.watch(), view.file.version);
        let news = catalog.wait_for(|catalog| catalog.timetable.version > version);
        if timeout(NEWS_PATIENCE, news).await.is_err() {
            return Err(refusal.into());
        }
        view = loaded(router, version + 1).await?;
    }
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

/// Puts `new` in force, in one log entry. Returns false if another timetable has replaced `old`.
pub(super) async fn replace(router: &Router, old: &View, new: &View) -> Outcome<bool> {
    let (data, deadline) = (new.file.data.clone(), Instant::now() + PATIENCE);
    let upload = router.cluster.stage(ShardId::FIRST, data, deadline).await?;
    if let Err(status) = put(router, old.file.version, upload, Instant::now() + PATIENCE).await {
        let overtaken = matches!(status, CallError::Refused(_))
            && latest(router).await?.file.version > old.file.version;
        return if overtaken { Ok(false) } else { Err(status.into()) };
    }
    loaded(router, new.file.version).await?;
    tracing::info!(version = new.file.version, "replaced the timetable");
    Ok(true)
}

async fn put(
    router: &Router,
    replaces: u64,
    upload: pb::Upload,
    deadline: Instant,
) -> Result<(), CallError> {
    let put = PutTimetable { replaces, timetable: Some(upload), restored: 0 };
    router.cluster.commit(ShardId::FIRST, Kind::PutTimetable(put), deadline).await.map(drop)
}

async fn loaded(router: &Router, version: u64) -> Outcome<Arc<View>> {
    let view = timeout(PATIENCE, router.view_from(version)).await;
    view.map_err(|_| CallError::unavailable("the catalog did not come back").into())
}
