//! The source's part in a move: once slots are frozen, install their runs at the target, then
//! release them. It needs nothing from the catalog, so it finishes even while that is down,
//! unless the target has yet to take up a version that the source has risen to.

use std::io;
use std::time::Duration;

use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::{Install, Kind};
use railstock_shard::ShardId;
use railstock_shard::records::Selection;
use tokio::time::Instant;

use crate::replica::Replica;
use crate::state::Image;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn step(replica: &Replica) -> Result<(), CallError> {
    let (r#move, image, clock, timetable_version) = {
        let state = replica.machine.read();
        let Some(r#move) = state.shard.outgoing() else { return Ok(()) };
        let runs = Selection::moving(&state.shard, &state.cache, r#move)?;
        let (clock, fence) = (state.shard.clock(), state.shard.timetable_fence());
        (r#move.clone(), Image::new(&state, runs), clock, fence)
    };
    replica.env.crash_point("handover-frozen");
    let (started, number, slots) = (Instant::now(), r#move.number, r#move.slots.len());
    let (target, deadline) = (ShardId(r#move.target), || Instant::now() + TIMEOUT);

    let encode = || {
        let records = image.into_records().collect::<io::Result<_>>()?;
        Ok(pb::Records { records }.encode_to_vec())
    };
    let runs = replica.blocking(encode).await?;
    let bytes = runs.len();
    let runs = replica.cluster.stage(target, runs.into(), deadline()).await?;
    replica.env.crash_point("handover-staged");
    let install = Install {
        r#move: Some(r#move),
        runs: Some(runs),
        clock: clock.now().0,
        leapt_millis: clock.leapt_millis(),
        timetable_version,
    };
    replica.cluster.commit(target, Kind::Install(install), deadline()).await?;
    replica.env.crash_point("handover-installed");
    replica.propose(Kind::Release(number)).await?;
    replica.env.crash_point("handover-released");
    tracing::info!(number, slots, bytes, took = ?started.elapsed(), "handed slots over");
    Ok(())
}
