//! `railstock cluster`: the operator's commands.

mod check;
mod drain;
mod init;
mod set_clock;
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
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Init(args) => init::run(args).await,
        Command::Status(command) => command.run(status::run).await,
        Command::Drain(command) => command.run(drain::run).await,
        Command::SetClock(command) => command.run(set_clock::run).await,
        Command::Check(command) => command.run(check::run).await,
    }
}
