//! Runs that come from elsewhere or leave: a move of slots, and a restore.
//!
//! A move freezes its slots at the source, installs them at the target, and releases them at the
//! source. From freeze to install nobody serves a slot, so it never has two owners. Each slot
//! remembers the number of the last move that brought it or took it, so a step that is repeated, or
//! that arrives after later moves, changes nothing.

use std::collections::BTreeMap;
use std::ops::Deref;

use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_proto::internal::command::{Adopt, Install};
use railstock_stock::Time;

use crate::declined::{Declined, refused};
use crate::records::Unpacked;
use crate::ring::Slot;
use crate::state::passengers::Table;
use crate::state::slots::slots_of;
use crate::state::uploads::Pieces;
use crate::state::{Runs, Shard};

/// The runs of a move, which a leader has unpacked before it logs their install. One may be large.
pub struct Arrival {
    pieces: Pieces,
    unpacked: Unpacked,
}

impl Arrival {
    /// `lock` gives the shard, which is held only briefly. `None` if the install would be refused.
    pub fn new<S: Deref<Target = Shard>>(
        upload: &pb::Upload,
        lock: impl Fn() -> S,
    ) -> Option<Self> {
        let version = lock().version;
        let pieces = lock().uploads.pieces_of(upload);
        let unpacked =
            Unpacked::new(pieces.join().ok()?, version, |hash| lock().plan(hash)).ok()?;
        Some(Arrival { pieces, unpacked })
    }
}

fn unpack(shard: &mut Shard, upload: pb::Upload) -> Result<Unpacked, Declined> {
    Ok(Unpacked::new(shard.uploads.take(upload)?, shard.version, |hash| shard.plan(hash))?)
}

/// It is busy until the move has been released, so that its sender learns of the end by repeating it.
pub(super) fn freeze(shard: &mut Shard, r#move: pb::Move) -> Result<(), Declined> {
    let slots = slots_of(&r#move)?;
    if shard.slots.have_seen(&slots, r#move.number) {
        return Ok(());
    }
    // A suspended shard's runs may still lack bookings.
    if shard.slots.outgoing.is_none() && !shard.is_suspended() {
        if !slots.iter().all(|slot| shard.slots.ownership(*slot) == Ownership::Owned) {
            return Err(refused("the shard does not own those slots"));
        }
        for slot in slots {
            shard.slots.freeze(slot);
            shard.table.index.stop_timers(slot);
        }
        shard.slots.outgoing = Some(r#move);
    }
    Err(Declined::Busy)
}

pub(super) fn install(
    shard: &mut Shard,
    install: Install,
    arrival: Option<Box<Arrival>>,
    runs: &mut dyn Runs,
) -> Result<(), Declined> {
    let (r#move, upload) = (install.r#move.unwrap_or_default(), install.runs.unwrap_or_default());
    let slots = slots_of(&r#move)?;
    if shard.slots.have_seen(&slots, r#move.number) {
        shard.uploads.discard(upload.id);
        return Ok(());
    }
    let unpacked = match arrival.filter(|it| it.pieces == shard.uploads.pieces_of(&upload)) {
        Some(arrival) => {
            shard.uploads.discard(upload.id);
            arrival.unpacked
        }
        None => unpack(shard, upload)?,
    };
    if !unpacked.slots().all(|slot| slots.contains(&slot)) {
        return Err(refused("a run is not in the slots that are moving"));
    }
    for slot in slots {
        shard.slots.settle(slot, Ownership::Owned, &r#move);
    }
    for (key, head, run) in unpacked.runs {
        shard.table.remove(key, runs);
        shard.owned_run(key, runs).put(head, run);
    }
    shard.table.timetable_fence = shard.table.timetable_fence.max(install.timetable_version);
    take_over(
        shard,
        unpacked.deleted,
        unpacked.passengers,
        Time(install.clock),
        install.leapt_millis,
    );
    Ok(())
}

pub(super) fn release(shard: &mut Shard, number: u64, runs: &mut dyn Runs) -> Result<(), Declined> {
    let Some(r#move) = shard.slots.outgoing.take_if(|it| it.number == number) else {
        return Ok(());
    };
    for slot in slots_of(&r#move)? {
        shard.slots.settle(slot, Ownership::Elsewhere, &r#move);
        shard.table.clear_slot(slot, runs);
    }
    Ok(())
}

/// Opens the runs of a backup.
pub(super) fn adopt(shard: &mut Shard, adopt: Adopt, runs: &mut dyn Runs) -> Result<(), Declined> {
    let unpacked = unpack(shard, adopt.runs.unwrap_or_default())?;
    if unpacked.slots().any(|slot| shard.slots.ownership(slot) != Ownership::Owned) {
        return Err(refused("the shard does not own the slot of a run"));
    }
    shard.suspended_at = shard.suspended_at.map(|time| time.min(Time(adopt.clock)));
    for (key, head, run) in unpacked.runs {
        // A late duplicate must not undo what has been sold or deleted since.
        let mut owned = shard.owned_run(key, runs);
        if owned.head().is_none() && !owned.table().deleted.has(key) {
            owned.put(head, run);
        }
    }
    take_over(shard, unpacked.deleted, unpacked.passengers, Time(adopt.clock), adopt.leapt_millis);
    Ok(())
}

/// Takes on the past of slots that have arrived.
fn take_over(
    shard: &mut Shard,
    deleted: Vec<(Slot, pb::DeletedRecord)>,
    passengers: BTreeMap<Slot, Table>,
    theirs: Time,
    leapt_millis: i64,
) {
    shard.clock.take_over(theirs, leapt_millis, shard.version);
    passengers.into_iter().for_each(|(slot, table)| shard.table.passengers.adopt(slot, table));
    for (slot, record) in deleted {
        shard.table.deleted.merge(slot, record, theirs.min(shard.clock.now));
    }
}
