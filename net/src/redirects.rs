//! Where slots have gone, by the word of the shards that had them.
//!
//! The slot table lags behind a move, and stands still while the first shard is down.

use foldhash::HashMap;
use railstock_shard::{ShardId, Slot, Topology};

#[derive(Default)]
pub struct Redirects(HashMap<Slot, ShardId>);

impl Redirects {
    pub fn owner(&self, topology: &Topology, slot: Slot) -> ShardId {
        let redirected = self.0.get(&slot).filter(|to| topology.shard(**to).is_some());
        redirected.copied().unwrap_or_else(|| topology.owner(slot))
    }

    pub fn learn(&mut self, slot: Slot, owner: ShardId) {
        self.0.insert(slot, owner);
    }

    /// For a shard that does not answer, which may have left the ring since it was named.
    pub fn forget(&mut self, shard: ShardId) {
        self.0.retain(|_, to| *to != shard);
    }
}
