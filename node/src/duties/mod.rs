//! What a node does unasked. Each duty is a loop that looks at how things stand and takes the next
//! step, so a crash or a change of leader needs no recovery of its own.

mod catalog;
mod timers;
mod trimming;

use std::convert::Infallible;
use std::io;

use crate::Config;
use crate::replica::Replica;

/// Returns only if the disk fails.
pub(crate) async fn perform(replica: &Replica, config: &Config) -> io::Result<Infallible> {
    tokio::select! {
        failure = catalog::keep(replica) => failure,
        never = replica.cluster.follow_catalog() => match never {},
        never = catalog::publish(replica) => match never {},
        never = timers::run(replica) => match never {},
        never = trimming::run(replica, config.checkpoint_bytes) => match never {},
    }
}
