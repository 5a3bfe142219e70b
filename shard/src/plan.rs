//! Plans travel once, and are then known by their hash.

use std::sync::Arc;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::Plan;
use xxhash_rust::xxh3::xxh3_64;

use crate::convert::{FromWire, Malformed, ToWire};

/// The most that one log entry may hold.
pub const ENTRY_BYTES: usize = 1 << 20;

/// The most that a plan may take once encoded: it must fit in a log entry beside its write.
pub const PLAN_BYTES: usize = ENTRY_BYTES / 2;

#[derive(Clone, Debug)]
pub struct HashedPlan {
    pub hash: u64,
    pub plan: Arc<Plan>,
}

impl HashedPlan {
    pub fn new(plan: Arc<Plan>) -> HashedPlan {
        HashedPlan { hash: xxh3_64(&plan.to_wire().encode_to_vec()), plan }
    }
}

impl PartialEq for HashedPlan {
    fn eq(&self, other: &HashedPlan) -> bool {
        self.hash == other.hash
    }
}

impl FromWire<pb::Plan> for HashedPlan {
    fn from_wire(wire: pb::Plan) -> Result<HashedPlan, Malformed> {
        let hash = xxh3_64(&wire.encode_to_vec());
        Ok(HashedPlan { hash, plan: Arc::new(Plan::from_wire(wire)?) })
    }
}
