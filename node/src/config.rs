//! What a node is told when it starts.

use std::path::PathBuf;
use std::time::Duration;

use railstock_net::Env;
use railstock_net::transport::Peers;
use railstock_shard::Version;

use crate::clock::Clock;

#[derive(Clone, Debug)]
pub struct Config {
    pub env: Env,
    pub data: PathBuf,
    pub shard: String,
    /// Where others reach this node.
    pub advertise: String,
    /// Nodes to ask for the catalog.
    pub join: Vec<String>,
    pub peers: Peers,
    pub clock: Clock,
    /// How much log may follow a checkpoint before the next is taken.
    pub checkpoint_bytes: u64,
    /// How many nodes the shard has, if it is new. `None`: as many as the first shard.
    pub replicas: Option<u8>,
    /// Writes are refused when the disk has less free. `None` suits the size of the disk.
    pub disk_reserve_bytes: Option<u64>,
    /// The longest round trip to another node of the shard, by which Raft's timeouts grow.
    pub round_trip: Duration,
    pub keeping: Keeping,
    /// The shard's version does not rise above this.
    pub max_version: Version,
}

/// How much a node keeps, and for how long. A shard goes by its leader's times.
#[derive(Clone, Copy, Debug)]
pub struct Keeping {
    /// The budget for the runs that are whole in memory. The stock of the others comes on top.
    pub memory_budget_bytes: u64,
    /// How long after its arrival a run is deleted.
    pub retention: Duration,
    pub feed_retention: Duration,
}

impl Config {
    pub const CHECKPOINT_BYTES: u64 = 32 << 20;
    /// Beyond this, the timeouts that do not grow with it would be too short.
    pub const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(200);
}
