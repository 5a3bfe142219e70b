//! `railstock cluster`: the operator's commands.

mod check;
mod drain;
mod init;
mod replay;
mod rescue;
mod resume;
mod set_clock;
mod set_replicas;
mod status;

use anyhow::Result;

use crate::client::Connected;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Found a cluster of the listed nodes, all of which must answer. Harmless when repeated
    Init(init::Args),
    /// Show the shards, their nodes and the moves under way, with a verdict
    Status(Connected<status::Args>),
    /// Move a shard's slots to the others, and take it off the ring
    Drain(Connected<drain::Args>),
    /// Have a shard take its leader's clock for the right time, after a jump either way
    SetClock(Connected<set_clock::Args>),
    /// Recount all stock from the bookings, compare the replicas, and check the slots' owners
    Check(Connected<check::Args>),
    /// Give shards 1, 3 or 5 voters while they sell. Start any further nodes first
    SetReplicas(Connected<set_replicas::Args>),
    /// Rebuild a shard that has lost most of its nodes, from a surviving one or from a backup
    Rescue(Connected<rescue::Args>),
    /// Give a rescued shard the bookings that a reader of the feed has seen
    Replay(Connected<replay::Args>),
    /// Let a rescued shard sell, and list the journeys that it has left incomplete
    Resume(Connected<resume::Args>),
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Init(args) => init::run(args).await,
        Command::Status(command) => command.run(status::run).await,
        Command::Drain(command) => command.run(drain::run).await,
        Command::SetClock(command) => command.run(set_clock::run).await,
        Command::Check(command) => command.run(check::run).await,
        Command::SetReplicas(command) => command.run(set_replicas::run).await,
        Command::Rescue(command) => command.run(rescue::run).await,
        Command::Replay(command) => command.run(replay::run).await,
        Command::Resume(command) => command.run(resume::run).await,
    }
}
