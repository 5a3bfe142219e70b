//! Which slots the shard owns, by its own log. A router's table is only a hint.

use railstock_cluster::convert::Malformed;
use railstock_cluster::faults::planted;
use railstock_cluster::{SLOTS, ShardId, Slot, Topology};
use railstock_proto::internal as pb;
use railstock_proto::internal::Tenure;

use super::writes::detour;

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
            let tenure = if owned { Tenure::Owned } else { Tenure::Elsewhere };
            pb::SlotRecord { tenure: tenure.into(), ..Default::default() }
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

    pub(super) fn tenure(&self, slot: Slot) -> Tenure {
        self.0[slot.index()].tenure()
    }

    pub(super) fn owned(&self) -> impl Iterator<Item = Slot> {
        Slot::all().filter(|slot| self.tenure(*slot) == Tenure::Owned)
    }

    /// Whether this move, or a later one, has already brought these slots or taken them.
    pub(super) fn have_seen(&self, slots: &[Slot], number: u64) -> bool {
        slots.iter().any(|slot| self.0[slot.index()].last_move >= number)
    }

    pub(super) fn freeze(&mut self, slot: Slot) {
        self.0[slot.index()].set_tenure(Tenure::Frozen);
    }

    pub(super) fn settle(&mut self, slot: Slot, tenure: Tenure, by: &pb::Move) {
        self.0[slot.index()] =
            pb::SlotRecord { tenure: tenure.into(), last_move: by.number, owner: by.target };
    }

    /// The answer for a slot that cannot be served here and now.
    pub(super) fn detour(&self, slot: Slot) -> Option<pb::Answer> {
        let record = &self.0[slot.index()];
        match record.tenure() {
            Tenure::Owned => None,
            _ if planted("skip-ownership-check") => None,
            Tenure::Frozen | Tenure::Unspecified => Some(detour(pb::Detour::Busy)),
            Tenure::Elsewhere => {
                Some(pb::Answer { owner: record.owner, ..detour(pb::Detour::NotOwned) })
            }
        }
    }
}
