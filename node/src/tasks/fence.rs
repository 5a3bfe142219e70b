//! The leader raises the timetable fence unasked, since routers sell by a timetable once it is
//! stored, even if its import is cut short.

use railstock_net::CallError;

use crate::replica::Replica;

pub(super) async fn step(replica: &Replica) -> Result<(), CallError> {
    let stored = *replica.identity.stored_timetable.borrow();
    replica.raise_fence(stored).await
}
