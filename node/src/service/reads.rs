//! Serving reads of runs, the changes to their stocks, and lists of runs.

use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal as pb;
use railstock_shard::convert::{FromWire, Malformed};
use railstock_shard::{Slot, search_key};
use railstock_stock::{RunAddress, Time};
use railstock_timetable::RunKey;

use crate::replica::Replica;
use crate::state::{Reading, stock_changes};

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
    replica.raise_fence(request.timetable_version).await?;
    // The list leaves out the runs that have arrived, so the shard's time must be fresh.
    if is_unlogged(replica, replica.eligibility.check_clock()?) {
        replica.tick().await?;
    }
    let (machine, only_withdrawn) = (replica.machine.clone(), request.only_withdrawn);
    let list = move || {
        let mut list = pb::ListOpenRunsResponse::default();
        Slot::all().for_each(|slot| {
            machine.read().shard.list_runs_to_come(slot, only_withdrawn, &mut list)
        });
        Ok(list)
    };
    replica.blocking(list).await
}

pub(super) async fn find_runs(
    replica: &Replica,
    request: pb::FindRunsRequest,
) -> Result<pb::FindRunsResponse, CallError> {
    let pb::FindRunsRequest { recipient, criterion, seller, first, limit } = request;
    replica.identity.check(recipient)?;
    let criterion = criterion.and_then(|it| it.kind);
    let key = criterion.as_ref().and_then(search_key);
    let key = key.ok_or_else(|| Malformed::new("a search has no key"))?;
    let first = first.map(|it| RunKey::from_wire(RunAddress::from_wire(it)?)).transpose()?;
    replica.read_index().await?;
    let _turn = replica.search_turn.lock().await;
    let state = replica.machine.read();
    state.check_whole().map_err(CallError::unavailable)?;
    Ok(state.cache.search.find_runs(&state.shard, key, &seller, first, limit as usize))
}
