//! The `railstock` binary: the servers, and the commands that call them. Each command is a module.

mod backup;
mod bench;
mod client;
mod cluster;
mod demo;
mod security;
mod server;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Every message is many small strings, often freed by another thread, which suits mimalloc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Run a router and its shards in one process, on a demo timetable unless one is given
    Dev(server::dev::Args),
    /// Run one replica of one shard
    Node(server::node::Args),
    /// Run a stateless router, which serves the public API
    Router(server::router::Args),
    /// Manage a cluster of nodes
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Write the timetable and every booking, as they are at one instant, to a file or to S3
    Backup(client::Connected<backup::Args>),
    /// Check that a backup is whole and sound, with no cluster
    Verify(backup::verify::Args),
    /// Load a backup into a newly founded cluster
    Restore(client::Connected<backup::restore::Args>),
    /// Measure a cluster under load, which makes real bookings, or generate a timetable for that
    #[command(subcommand)]
    Bench(bench::Command),
    /// Make the certificates and tokens of a cluster
    Secrets(security::secrets::Args),
    #[command(flatten)]
    Client(client::Command),
    /// Print the script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "railstock", &mut script);
    client::output::print(str::from_utf8(&script)?.trim_end())
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Dev(args) => server::dev::run(args).await,
        Command::Node(args) => server::node::run(args).await,
        Command::Router(args) => server::router::run(args).await,
        Command::Cluster(command) => cluster::run(command).await,
        Command::Backup(command) => command.run(backup::run).await,
        Command::Verify(args) => backup::verify::run(args).await,
        Command::Restore(command) => command.run(backup::restore::run).await,
        Command::Bench(command) => bench::run(command).await,
        Command::Secrets(args) => security::secrets::run(args),
        Command::Client(command) => client::run(command).await,
        Command::Completions { shell } => completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            client::output::note(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
