//! The leader has the shard forget what is old. It says so in the log, so replicas agree even if
//! their settings do not. It goes by the witnessed time, so a wrong clock deletes nothing.

use railstock_net::CallError;
use railstock_proto::internal::command::Kind;

use crate::replica::Replica;

pub(super) async fn step(replica: &Replica) -> Result<(), CallError> {
    let keeping = &replica.config.keeping;
    // Runs that arrive may set the witnessed time back, so both are read under one lock.
    let (trim, delete) = {
        let shard = replica.shard();
        let now = shard.clock().advanced(replica.clock.now(), shard.version()).witnessed();
        let (until, arrived_by) = (now - keeping.feed_retention, now - keeping.retention);
        let trim = shard.feed().oldest_events().filter(|last| *last <= until);
        let delete = shard.deletable(arrived_by).next();
        (trim.map(|_| Kind::TrimFeed(until.0)), delete.map(|_| Kind::DeleteRuns(arrived_by.0)))
    };
    for command in [delete, trim].into_iter().flatten() {
        replica.propose(command).await?;
    }
    Ok(())
}
