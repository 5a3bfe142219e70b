//! The node's two gRPC services. A [`CallError`](railstock_net::CallError) becomes a status only here.

mod export;
mod feed;
mod node;
mod raft;
mod reads;

pub(crate) use self::node::NodeService;
pub(crate) use self::raft::RaftService;
