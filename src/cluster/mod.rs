//! `railstock cluster`: the operator's commands.

mod init;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Found a cluster of the listed nodes, all of which must answer. Harmless when repeated
    Init(init::Args),
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Init(args) => init::run(args).await,
    }
}
