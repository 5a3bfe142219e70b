//! Serving reads of runs, the changes to their stocks, and the list of open runs.

use std::time::Duration;

use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::Slot;
use railstock_shard::convert::Malformed;
use railstock_stock::Time;

use crate::liveness::Heard;
use crate::replica::Replica;
use crate::state::{Reading, stock_changes};

const POLL_PERIOD: Duration = Duration::from_millis(5);

pub(super) async fn query(
    replica: &Replica,
    request: pb::QueryRequest,
) -> Result<pb::QueryResponse, CallError> {
    replica.identity.check(request.recipient)?;
    replica.read_index().await?;
    let reads = request.reads.iter().map(|read| pb::Read::decode(&**read));
    let reads = reads.collect::<Result<Vec<_>, _>>().map_err(Malformed::from)?;
    let now = time_of_reads(replica)?;
    let begin = || {
        let state = replica.machine.read();
        state
            .check_whole()
            .map_err(CallError::unavailable)
            .map(|()| Reading::begin(&state, &reads, now))
    };
    let mut reading = begin()?;
    if reading.needs_tick || (!reads.is_empty() && is_unlogged(replica, now)) {
        replica.tick().await?;
        reading = begin()?;
    }
    if !reading.needs_disk() {
        return reading.finish(|_, _| {}).map_err(CallError::unavailable);
    }
    let machine = replica.machine.clone();
    let keep = move |run, whole| machine.tend_cache(|state| state.keep(run, whole));
    replica.blocking(|| reading.finish(keep)).await
}

pub(super) async fn follow_stock(
    replica: &Replica,
    request: pb::FollowStockRequest,
) -> Result<pb::FollowStockResponse, CallError> {
    replica.identity.check(request.recipient)?;
    replica.read_index().await?;
    let (now, state) = (time_of_reads(replica)?, replica.machine.read());
    state.check_whole().map_err(CallError::unavailable)?;
    Ok(stock_changes(&state, &request, now))
}

fn time_of_reads(replica: &Replica) -> Result<Time, CallError> {
    Ok(replica.eligibility.check_clock()?.max(replica.machine.summary().clock.now()))
}

/// A time that a caller has seen the effect of must be in the log, or the next leader might go back
/// on it. Sales open and close, and rules lapse, on whole seconds, so one tick a second is enough.
fn is_unlogged(replica: &Replica, wall: Time) -> bool {
    let second = |time: Time| time.0.div_euclid(1_000);
    second(wall) > second(replica.machine.summary().clock.now())
        && replica.eligibility.check_room().is_ok()
}

pub(super) async fn list_open_runs(
    replica: &Replica,
    request: pb::ListOpenRunsRequest,
) -> Result<pb::ListOpenRunsResponse, CallError> {
    replica.identity.check(request.recipient)?;
    replica.read_index().await?;
    put_in_force(replica, request.timetable_version).await?;
    let machine = replica.machine.clone();
    let list = move || {
        let mut list = pb::ListOpenRunsResponse::default();
        Slot::all().for_each(|slot| machine.read().shard.list_runs_to_come(slot, &mut list));
        Ok(list)
    };
    replica.blocking(list).await
}

/// The fence follows the timetable onto the disks, so a router that it stops can always fetch that.
async fn put_in_force(replica: &Replica, version: u64) -> Result<(), CallError> {
    let has_it = |heard: &Heard| heard.presence.timetable_version.is_none_or(|has| has >= version);
    while *replica.identity.stored_timetable.borrow() < version
        || !replica.eligibility.has_majority(|id| replica.liveness.is(id, has_it))
    {
        replica.check_leads()?;
        tokio::time::sleep(POLL_PERIOD).await;
    }
    let can_fence = replica.machine.summary().version.fences_timetables();
    if can_fence && replica.shard().timetable_fence() < version {
        let outcome = replica.propose(Kind::FenceTimetable(version)).await?;
        return (outcome.verdict() == pb::Verdict::Done).then_some(()).ok_or(CallError::Busy);
    }
    // The list leaves out the runs that have arrived, so the shard's time must be fresh.
    let wall = replica.eligibility.check_clock()?;
    if is_unlogged(replica, wall) { replica.tick().await.map(drop) } else { Ok(()) }
}
