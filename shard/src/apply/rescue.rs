//! A shard that has been founded anew, from its suspension until it sells again.

use railstock_proto::internal as pb;
use railstock_proto::internal::answer::{Kind, Replayed, replayed::Conflict};
use railstock_stock::{Booking, Reason};

use super::{moves, reshape};
use crate::answer::{answer, error, refused};
use crate::convert::Malformed;
use crate::declined::Declined;
use crate::named_run::NamedRun;
use crate::plan::HashedPlan;
use crate::ring::ShardId;
use crate::state::{Feed, OwnedRun, Shard};
use crate::topology::Topology;

/// Each incarnation counts feed positions and clock epochs in a range of its own, above those that
/// readers and routers may remember.
const FEED_BITS: u32 = 48;
const EPOCH_BITS: u32 = 16;

/// Follows the founding of a shard. It changes nothing unless that is a rescue.
pub(super) fn begin(shard: &mut Shard, id: ShardId, topology: &Topology) {
    let incarnation @ 1.. = topology.incarnation(id) else { return };
    for slot in topology.slots_to_rescue(id) {
        shard.slots.set(slot, pb::Ownership::Owned);
    }
    let (end, forgotten_until) = (u64::from(incarnation) << FEED_BITS, Some(shard.clock.now.0));
    shard.table.feed = Feed::new(pb::FeedRecord { end, forgotten_until });
    shard.clock.epoch = incarnation << EPOCH_BITS;
    shard.suspended_at = Some(shard.clock.now);
}

/// The target of an `outgoing` move may be selling its slots already, so they are frozen at once.
pub(super) fn end_suspension(
    shard: &mut Shard,
    outgoing: Option<pb::Move>,
) -> Result<(), Declined> {
    match shard.suspended_at.take().and(outgoing).map(|it| moves::freeze(shard, it)) {
        Some(Err(refusal @ Declined::Refused(_))) => Err(refusal),
        _ => Ok(()),
    }
}

pub(super) fn replay(
    run: &mut OwnedRun,
    named: &NamedRun,
    sent: Result<Option<HashedPlan>, Malformed>,
    bookings: Vec<Booking>,
) -> Result<pb::Answer, Malformed> {
    let (head, replayed) = match run.get() {
        Some((head, open)) => (*head, open.replay(bookings)),
        None if run.table().deleted.has(named.key) => {
            return Ok(refused(Reason::SaleClosed.into()));
        }
        None => match reshape::plan_named(run.table(), named, sent)?.map(reshape::untouched) {
            Some((head, untouched)) => (head, untouched.replay(bookings)),
            None => return Ok(error(pb::ShardError::NeedPlan)),
        },
    };
    if let Some(copy) = replayed.run {
        run.reshape(head.recounted(&copy), copy);
    }
    let conflicts = replayed.conflicts.into_iter();
    let conflicts =
        conflicts.map(|(number, it)| Conflict { booking: number.0, cause: it.to_string() });
    let (taken, conflicts) = (replayed.taken as u32, conflicts.collect());
    Ok(answer(Kind::Replayed(Replayed { taken, conflicts })))
}
