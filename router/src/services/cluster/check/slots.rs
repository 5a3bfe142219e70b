//! Checks that each slot has one owner, the one in the slot table.
//!
//! The shards are audited at different moments, all after the table was read, so a slot that moves
//! may be seen on two shards or on none. Its records then name a move that the table has not seen
//! end. Without such a move there is no excuse.

use std::collections::BTreeMap;

use railstock_proto::internal::{Ownership, SlotRecord};
use railstock_shard::{Slot, Topology};

use crate::services::cluster::topology::shard_name;

const SLOTS_NAMED: usize = 5;

pub(super) struct Coverage {
    pub(super) moving: u32,
    pub(super) problems: Vec<String>,
}

/// Takes each shard's id and records. A shard that could not be audited has no records.
/// `moves_began` says whether a move that the table lacks may have frozen some slots.
pub(super) fn compare(
    table: &Topology,
    moves_began: bool,
    shards: &[(u32, Vec<SlotRecord>)],
) -> Coverage {
    let is_moving = |record: &SlotRecord| {
        record.last_move > table.last_move
            || table.moves.iter().any(|moving| moving.number == record.last_move)
    };
    let mut moving = 0;
    let mut faults = BTreeMap::<String, Vec<Slot>>::new();
    for slot in Slot::all() {
        let records = || shards.iter().filter_map(|(id, all)| Some((*id, all.get(slot.index())?)));
        let in_transit =
            |record: &SlotRecord| is_moving(record) || record.ownership() == Ownership::Frozen;
        moving += u32::from(records().any(|(_, record)| in_transit(record)));

        let owner = table.owner(slot).0;
        // Freezing leaves no move's number in the record.
        let may_be_frozen =
            || moves_began || table.moves.iter().any(|it| it.slots.contains(&slot.number().into()));
        for (shard, record) in records() {
            let rival = |(other, theirs): (u32, &SlotRecord)| other < shard && theirs == record;
            let fault = match (record.ownership(), is_moving(record)) {
                (Ownership::Owned, true) if records().any(rival) => "and another both won",
                (Ownership::Owned | Ownership::Frozen, false) if shard != owner => {
                    "owns, against the slot table,"
                }
                (Ownership::Frozen, false) if !may_be_frozen() => "has frozen, for no move,",
                (Ownership::Elsewhere | Ownership::Unspecified, false) if shard == owner => {
                    "lacks, against the slot table,"
                }
                _ => continue,
            };
            let fault = format!("shard {} {fault}", shard_name(table, shard));
            faults.entry(fault).or_default().push(slot);
        }
    }
    let problems = faults.iter().map(|(fault, slots)| format!("{fault} {}", list(slots)));
    Coverage { moving, problems: problems.collect() }
}

fn list(slots: &[Slot]) -> String {
    let named: Vec<_> = slots.iter().take(SLOTS_NAMED).map(|it| it.number().to_string()).collect();
    match (slots.len(), named.join(", ")) {
        (1, named) => format!("slot {named}"),
        (..=SLOTS_NAMED, named) => format!("slots {named}"),
        (count, named) => format!("slots {named} and {} more", count - SLOTS_NAMED),
    }
}

#[cfg(test)]
mod tests {
    use Ownership::{Elsewhere, Frozen, Owned};
    use railstock_proto::internal as pb;
    use railstock_shard::SLOTS;

    use super::*;

    /// The problems if `a` and `b` have these ownerships and last moves for slot 7. The table gives
    /// every slot to `a`; move 1 has ended, move 2 is under way for other slots, and move 3 may
    /// have begun since.
    fn problems(moves_began: bool, a: (Ownership, u64), b: (Ownership, u64)) -> Vec<String> {
        let shard = |id, name: &str| pb::Shard { id, name: name.into(), ..Default::default() };
        let table = pb::Topology {
            cluster_id: 1,
            shards: vec![shard(1, "a"), shard(2, "b")],
            owners: vec![1; SLOTS],
            moves: vec![pb::Move { number: 2, ..Default::default() }],
            last_move: 2,
            ..Default::default()
        };
        let record = |(ownership, last_move): (Ownership, u64)| SlotRecord {
            ownership: ownership.into(),
            last_move,
            ..Default::default()
        };
        let records = |usual, seventh| {
            (0..SLOTS).map(|slot| record(if slot == 7 { seventh } else { (usual, 0) })).collect()
        };
        let shards = [(1, records(Owned, a)), (2, records(Elsewhere, b))];
        compare(&table.try_into().unwrap(), moves_began, &shards).problems
    }

    #[test]
    fn a_move_may_be_seen_at_any_step_on_either_side() {
        for number in [2, 3] {
            for source in [(Owned, 1), (Frozen, 1), (Elsewhere, number)] {
                for target in [(Elsewhere, 1), (Owned, number)] {
                    assert_eq!(problems(true, source, target), [""; 0], "{source:?} {target:?}");
                }
            }
        }
    }

    #[test]
    fn two_owners_or_none_is_a_problem() {
        let cases = [
            ((Owned, 1), (Owned, 1), "shard b owns, against the slot table, slot 7"),
            ((Elsewhere, 1), (Elsewhere, 1), "shard a lacks, against the slot table, slot 7"),
            ((Frozen, 1), (Elsewhere, 0), "shard a has frozen, for no move, slot 7"),
            ((Owned, 2), (Owned, 2), "shard b and another both won slot 7"),
        ];
        for (a, b, problem) in cases {
            assert_eq!(problems(false, a, b), [problem]);
        }
    }
}
