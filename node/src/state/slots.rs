//! Which slots the shard owns, by its own log. A router's table is only a hint.

use railstock_cluster::convert::Malformed;
use railstock_cluster::{SLOTS, ShardId, Slot, Topology};
use railstock_proto::internal as pb;
use railstock_proto::internal::Tenure;

use super::writes::detour;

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

    /// The answer for a slot that cannot be served here and now.
    pub(super) fn detour(&self, slot: Slot) -> Option<pb::Answer> {
        let record = &self.0[slot.index()];
        match record.tenure() {
            Tenure::Owned => None,
            Tenure::Frozen | Tenure::Unspecified => Some(detour(pb::Detour::Busy)),
            Tenure::Elsewhere => {
                Some(pb::Answer { owner: record.owner, ..detour(pb::Detour::NotOwned) })
            }
        }
    }
}
