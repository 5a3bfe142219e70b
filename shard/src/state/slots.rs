//! Which slots the shard owns, by its own log. A router's table is only a hint.

use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;

use crate::answer::error;
use crate::convert::Malformed;
use crate::ring::{SLOTS, ShardId, Slot};
use crate::topology::Topology;

pub(crate) fn slots_of(r#move: &pb::Move) -> Result<Vec<Slot>, Malformed> {
    let slots: Option<Vec<_>> = r#move.slots.iter().map(|number| Slot::new(*number)).collect();
    slots
        .filter(|slots| !slots.is_empty())
        .ok_or_else(|| Malformed::new("a move of no known slots"))
}

pub(crate) struct Slots {
    records: Vec<pb::SlotRecord>,
    /// A bit for each slot that is owned. Unlike the records, they stay in the processor's cache.
    owned: [u64; SLOTS / 64],
    /// The move for which slots are frozen.
    pub(crate) outgoing: Option<pb::Move>,
    /// A planted bug.
    pub(super) ignores_ownership: bool,
}

impl Default for Slots {
    fn default() -> Slots {
        let (records, owned) = (vec![Default::default(); SLOTS], [0; _]);
        Slots { records, owned, outgoing: None, ignores_ownership: false }
    }
}

impl Slots {
    pub(crate) fn found(&mut self, shard: ShardId, topology: &Topology) {
        for slot in Slot::all() {
            let owned = topology.owner(slot) == shard;
            self.set(slot, if owned { Ownership::Owned } else { Ownership::Elsewhere });
        }
    }

    pub(crate) fn load(&mut self, records: Vec<pb::SlotRecord>) -> Result<(), Malformed> {
        if records.len() != SLOTS {
            return Err(Malformed::new("a short slot list"));
        }
        self.records = records;
        Slot::all().for_each(|slot| self.set(slot, self.ownership(slot)));
        Ok(())
    }

    pub(crate) fn set(&mut self, slot: Slot, ownership: Ownership) {
        self.records[slot.index()].set_ownership(ownership);
        let (word, bit) = (&mut self.owned[slot.index() / 64], slot.index() % 64);
        *word = *word & !(1 << bit) | u64::from(ownership == Ownership::Owned) << bit;
    }

    pub(crate) fn records(&self) -> &[pb::SlotRecord] {
        &self.records
    }

    pub(crate) fn ownership(&self, slot: Slot) -> Ownership {
        self.records[slot.index()].ownership()
    }

    pub(crate) fn owned(&self) -> impl Iterator<Item = Slot> {
        Slot::all().filter(|slot| self.ownership(*slot) == Ownership::Owned)
    }

    /// Whether this move, or a later one, has already brought these slots or taken them.
    pub(crate) fn have_seen(&self, slots: &[Slot], number: u64) -> bool {
        slots.iter().any(|slot| self.records[slot.index()].last_move >= number)
    }

    pub(crate) fn freeze(&mut self, slot: Slot) {
        self.set(slot, Ownership::Frozen);
    }

    pub(crate) fn settle(&mut self, slot: Slot, ownership: Ownership, by: &pb::Move) {
        let record = &mut self.records[slot.index()];
        (record.last_move, record.owner) = (by.number, by.target);
        self.set(slot, ownership);
    }

    pub(crate) fn serves(&self, slot: Slot) -> bool {
        self.owned[slot.index() / 64] >> (slot.index() % 64) & 1 == 1 || self.ignores_ownership
    }

    /// The answer for a slot that cannot be served here and now.
    pub(crate) fn error(&self, slot: Slot) -> Option<pb::Answer> {
        (!self.serves(slot)).then(|| match self.ownership(slot) {
            Ownership::Elsewhere => {
                let owner = self.records[slot.index()].owner;
                pb::Answer { owner, ..error(pb::ShardError::NotOwned) }
            }
            _ => error(pb::ShardError::Busy),
        })
    }
}
