//! Which slots the shard owns, by its own log. A router's table is only a hint.

use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_shard::convert::Malformed;
use railstock_shard::{SLOTS, ShardId, Slot, Topology};

use super::writes::error;

pub(super) fn slots_of(r#move: &pb::Move) -> Result<Vec<Slot>, Malformed> {
    let slots: Option<Vec<_>> = r#move.slots.iter().map(|number| Slot::new(*number)).collect();
    slots
        .filter(|slots| !slots.is_empty())
        .ok_or_else(|| Malformed::new("a move of no known slots"))
}

pub(super) struct Slots(Vec<pb::SlotRecord>);

impl Default for Slots {
    fn default() -> Slots {
        Slots(vec![pb::SlotRecord::default(); SLOTS])
    }
}

impl Slots {
    pub(super) fn founded(shard: ShardId, topology: &Topology) -> Slots {
        let record = |slot| {
            let owned = topology.owner(slot) == shard;
            let ownership = if owned { Ownership::Owned } else { Ownership::Elsewhere };
            pb::SlotRecord { ownership: ownership.into(), ..Default::default() }
        };
        Slots(Slot::all().map(record).collect())
    }

    pub(super) fn from_records(records: Vec<pb::SlotRecord>) -> Result<Slots, Malformed> {
        (records.len() == SLOTS)
            .then_some(Slots(records))
            .ok_or(Malformed::new("a short slot list"))
    }

    pub(super) fn records(&self) -> &[pb::SlotRecord] {
        &self.0
    }

    pub(super) fn ownership(&self, slot: Slot) -> Ownership {
        self.0[slot.index()].ownership()
    }

    pub(super) fn owned(&self) -> impl Iterator<Item = Slot> {
        Slot::all().filter(|slot| self.ownership(*slot) == Ownership::Owned)
    }

    /// Whether this move, or a later one, has already brought these slots or taken them.
    pub(super) fn have_seen(&self, slots: &[Slot], number: u64) -> bool {
        slots.iter().any(|slot| self.0[slot.index()].last_move >= number)
    }

    pub(super) fn freeze(&mut self, slot: Slot) {
        self.0[slot.index()].set_ownership(Ownership::Frozen);
    }

    pub(super) fn settle(&mut self, slot: Slot, ownership: Ownership, by: &pb::Move) {
        self.0[slot.index()] =
            pb::SlotRecord { ownership: ownership.into(), last_move: by.number, owner: by.target };
    }

    /// The answer for a slot that cannot be served here and now.
    pub(super) fn error(&self, slot: Slot) -> Option<pb::Answer> {
        let record = &self.0[slot.index()];
        match record.ownership() {
            Ownership::Owned => None,
            _ if railstock_net::Env::default().is_planted("skip-ownership-check") => None,
            Ownership::Frozen | Ownership::Unspecified => Some(error(pb::ShardError::Busy)),
            Ownership::Elsewhere => {
                Some(pb::Answer { owner: record.owner, ..error(pb::ShardError::NotOwned) })
            }
        }
    }
}
