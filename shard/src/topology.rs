//! Who is in the cluster, and where each slot is.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::OnceLock;

use railstock_proto::internal as pb;
use railstock_stock::Version;

use crate::convert::Malformed;
use crate::ring::{self, SLOTS, ShardId, Slot};

/// The numbers of voters that a shard may have.
pub const REPLICAS: [usize; 3] = [1, 3, 5];
const SHARD_NAME_BYTES: usize = 63;

pub fn check_shard_name(name: &str) -> Result<(), Malformed> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=SHARD_NAME_BYTES).contains(&name.len()) && name.chars().all(allowed) {
        return Ok(());
    }
    Err(Malformed::new(format_args!(
        "a shard's name is 1 to {SHARD_NAME_BYTES} letters, digits, '-', '_' or '.', not {name:?}"
    )))
}

/// A topology in which every slot has a known owner.
#[derive(Clone, Debug)]
pub struct Topology {
    wire: pb::Topology,
    wanted_owners: OnceLock<Vec<ShardId>>,
}

impl TryFrom<pb::Topology> for Topology {
    type Error = Malformed;

    fn try_from(wire: pb::Topology) -> Result<Topology, Malformed> {
        let topology = Topology { wire, wanted_owners: OnceLock::new() };
        let known = |id: &u32| topology.shard(ShardId(*id)).is_some();
        let whole = topology.owners.len() == SLOTS && topology.owners.iter().all(known);
        if !whole || !known(&ShardId::FIRST.0) || topology.cluster_id == 0 {
            return Err(Malformed::new("the slot table is incomplete"));
        }
        Ok(topology)
    }
}

impl Deref for Topology {
    type Target = pb::Topology;

    fn deref(&self) -> &pb::Topology {
        &self.wire
    }
}

impl Topology {
    pub fn to_wire(&self) -> pb::Topology {
        self.wire.clone()
    }

    /// The backup whose restore has begun and not ended.
    pub fn restoring(&self) -> Option<u64> {
        Some(self.restoring).filter(|backup| *backup != 0)
    }

    pub fn owner(&self, slot: Slot) -> ShardId {
        ShardId(self.owners[slot.index()])
    }

    /// Where the ring says that each slot should be.
    pub fn wanted_owners(&self) -> &[ShardId] {
        self.wanted_owners.get_or_init(|| ring_owners(&self.shards))
    }

    pub fn slots_of(&self, shard: &pb::Shard) -> u32 {
        self.owners.iter().filter(|owner| **owner == shard.id).count() as u32
    }

    /// How many slots are not yet where the ring wants them.
    pub fn slots_to_move(&self) -> u32 {
        let wanted = self.wanted_owners();
        self.owners.iter().zip(wanted.iter()).filter(|(now, then)| **now != then.0).count() as u32
    }

    pub fn shard(&self, id: ShardId) -> Option<&pb::Shard> {
        self.shards.iter().find(|shard| shard.id == id.0)
    }

    /// How many voters a shard should have.
    pub fn replicas(&self, id: ShardId) -> usize {
        self.shard(id)
            .map_or(0, |it| if it.replicas > 0 { it.replicas as _ } else { it.founders.len() })
    }

    /// How often a shard has been rescued.
    pub fn incarnation(&self, id: ShardId) -> u32 {
        self.shard(id).map_or(0, |shard| shard.incarnation)
    }

    pub fn is_being_rescued(&self, id: ShardId) -> bool {
        self.shard(id).is_some_and(|shard| shard.rescue() != pb::RescueStage::Unspecified)
    }

    /// A shard's slots, and those on their way to it, which their source may have released already.
    pub fn slots_to_rescue(&self, id: ShardId) -> BTreeSet<Slot> {
        let incoming = self.moves.iter().filter(|it| it.target == id.0).flat_map(|it| &it.slots);
        let own = Slot::all().filter(|slot| self.owner(*slot) == id);
        own.chain(incoming.filter_map(|number| Slot::new(*number))).collect()
    }

    /// Addresses a call to any replica of a shard.
    pub fn recipient(&self, id: ShardId) -> pb::Recipient {
        let (cluster_id, incarnation) = (self.cluster_id, self.incarnation(id));
        pb::Recipient { cluster_id, shard: id.0, incarnation, node_id: 0 }
    }

    /// The shards that are not drained.
    pub fn serving(&self) -> impl Iterator<Item = &pb::Shard> {
        self.shards.iter().filter(|shard| shard.state() != pb::ShardState::Drained)
    }

    /// The nodes of those shards.
    pub fn members(&self) -> impl Iterator<Item = &pb::Member> {
        self.serving().flat_map(|shard| &shard.members)
    }

    pub fn shard_named(&self, name: &str) -> Option<&pb::Shard> {
        self.serving().find(|shard| shard.name == name)
    }

    /// Whether a node would found a new shard. Its heartbeat may be from before it joined one that
    /// has been drained since.
    pub fn lacks_shard_of(&self, node: &pb::Presence) -> bool {
        let mut known = self.shards.iter().flat_map(|it| it.founders.iter().chain(&it.members));
        ShardId::from_wire(node.shard).is_none()
            && self.shard_named(&node.shard_name).is_none()
            && node.member.as_ref().is_some_and(|node| known.all(|it| it.id != node.id))
    }
}

/// The shard that the ring gives each slot to.
pub fn ring_owners(shards: &[pb::Shard]) -> Vec<ShardId> {
    let active = shards.iter().filter(|shard| shard.state() == pb::ShardState::Active);
    ring::spread(active.map(|shard| (ShardId(shard.id), shard.name.as_str())))
}

pub fn new_shard(id: ShardId, name: &str, founders: Vec<pb::Member>) -> pb::Shard {
    pb::Shard {
        id: id.0,
        name: name.to_owned(),
        state: pb::ShardState::Active.into(),
        members: founders.clone(),
        founders,
        ..Default::default()
    }
}

/// Gives a shard its next incarnation, on new nodes. It keeps its number of replicas.
pub fn refound(shard: &mut pb::Shard, founders: Vec<pb::Member>, backup: u64, version: Version) {
    if shard.replicas == 0 {
        shard.replicas = shard.founders.len() as u32;
    }
    let former = std::mem::replace(&mut shard.members, founders.clone()).into_iter();
    shard.former_addresses = former.map(|member| member.address).collect();
    (shard.founders, shard.rescued_from) = (founders, backup);
    (shard.incarnation, shard.first_version) = (shard.incarnation + 1, version.to_wire());
    shard.set_rescue(pb::RescueStage::Loading);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_node_can_found_a_drained_shard_again() {
        let member = |id| pb::Member { id, address: String::new() };
        let mut drained = new_shard(ShardId(2), "b", vec![member(2)]);
        drained.members = vec![member(3)];
        drained.set_state(pb::ShardState::Drained);
        let shards = vec![new_shard(ShardId::FIRST, "a", vec![member(1)]), drained];
        let owners = vec![ShardId::FIRST.0; SLOTS];
        let wire = pb::Topology { cluster_id: 1, shards, owners, ..Default::default() };
        let topology = Topology::try_from(wire).unwrap();

        let waits = |(id, name): (u64, &str)| {
            let (member, shard_name) = (Some(member(id)), name.to_owned());
            topology.lacks_shard_of(&pb::Presence { member, shard_name, ..Default::default() })
        };
        assert_eq!(
            [(2, "b"), (3, "b"), (4, "a"), (4, "b")].map(waits),
            [false, false, false, true]
        );
    }
}
