//! openraft, set up for a shard: its log and state machine on the disk, and its calls to the other
//! replicas. Its types stay in memory, and `wire` turns them into ours.

mod instance;
mod log;
mod machine;
mod network;
mod storage;
mod types;
pub(crate) mod wire;

pub(crate) use self::instance::{Metrics, Raft, TRIPS_PER_CALL, config, metrics};
pub(crate) use self::log::Log;
pub(crate) use self::machine::{CHECKPOINT_SECONDS, Machine, Summary};
pub(crate) use self::network::Network;
pub(crate) use self::storage::open_storage;
pub(crate) use self::types::{LogId, Snapshot, Stamped, Transfer, index};
