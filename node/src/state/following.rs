//! Telling a router how to bring its copies of stocks up to date. The work grows with the sales
//! since it last asked, and not with its searches or its copies.

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::follow_stock_response::Change;
use railstock_shard::NamedRun;
use railstock_shard::convert::ToWire;
use railstock_stock::Time;

use super::local::State;

/// Past this, a router is told only to fetch the runs again.
const EXCERPT_BYTES: usize = 4 << 20;

pub(crate) fn stock_changes(
    state: &State,
    request: &pb::FollowStockRequest,
    now: Time,
) -> pb::FollowStockResponse {
    let (shard, index) = (&state.shard, state.index());
    let changed = state.cache.journal.after(request.after).filter(|_| request.after <= index);
    let (has_gap, mut bytes) = (changed.is_none(), 0);
    let changes = changed.into_iter().flatten().map(|(key, words)| {
        let known = words.zip(state.cache.resident(key)).filter(|_| bytes < EXCERPT_BYTES);
        let stock = known.map(|(words, resident)| resident.stock().excerpt(words).to_wire());
        bytes += stock.as_ref().map_or(0, Message::encoded_len);
        let run = Some(NamedRun::new(key, None).to_wire());
        Change { run, words: words.unwrap_or_default().0, stock }
    });
    let is_exact = shard.paused_for().is_none()
        && !shard.is_suspended()
        && request.timetable_version >= shard.timetable_fence();
    let overdue =
        shard.next_due().filter(|due| *due <= now).map_or(0, |due| now.0.abs_diff(due.0) + 1);
    pb::FollowStockResponse {
        index,
        now: now.0,
        has_gap,
        changes: changes.collect(),
        lag_millis: is_exact.then_some(overdue),
    }
}
