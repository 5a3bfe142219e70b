//! The leader has the shard forget what is old. It says so in the log, so replicas agree even if
//! their settings do not. It goes by the witnessed time, so a wrong clock deletes nothing.

use railstock_net::CallError;
use railstock_proto::internal::command::Kind;

use crate::replica::Replica;

pub(super) async fn step(replica: &Replica) -> Result<(), CallError> {
    let state = replica.machine.summary();
    let now = state.clock.advanced(replica.clock.now(), state.version).witnessed();
    let until = now - replica.config.keeping.feed_retention;
    let is_due = replica.shard().feed().oldest_events().is_some_and(|last| last <= until);
    if is_due {
        replica.propose(Kind::TrimFeed(until.0)).await?;
    }
    let arrived_by = now - replica.config.keeping.retention;
    let is_due = replica.shard().deletable(arrived_by).next().is_some();
    if is_due {
        replica.propose(Kind::DeleteRuns(arrived_by.0)).await?;
    }
    Ok(())
}
