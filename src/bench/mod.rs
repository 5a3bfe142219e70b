//! `railstock bench`: a load generator for any router, and timetables to run it on.
//!
//! It finds what is on sale (`targets`), starts operations (`pace`, `workload`), counts the answers
//! (`tally`), and then checks that the cluster holds what it said (`audit`). All of that runs on
//! one thread, without locks, because it often shares its cores with what it measures.

mod args;
mod audit;
mod generate;
mod pace;
mod report;
mod tally;
mod targets;
mod terms;
mod wire;
mod workload;

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use tokio::task::{LocalSet, block_in_place};

use self::args::Args;
use self::report::Report;
use self::targets::Targets;
use self::workload::{Load, Workload};
use crate::client::failure::Shown;
use crate::client::output::{self, counted};
use crate::client::{Connected, Connection};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a GTFS folder and a fleet file for `railstock import`; by default, a nation's
    Generate(generate::Args),
    /// Sell one place at a time on random rides (makes real bookings)
    Book(Connected<Args>),
    /// Ask what is left on random rides
    Lookup(Connected<Args>),
    /// Search between two stations that a train serves
    Search(Connected<Args>),
    /// Search for ways with one change between two random stations
    Transfers(Connected<Args>),
    /// Find the bookings of a random passenger, after a book with the same --passenger-ids
    Find(Connected<Args>),
    /// Rush one train as its sale opens, until it is long sold out (makes real bookings)
    Hot(Connected<Args>),
    /// Mostly reads, mostly of popular trains; four holds in ten go unpaid (makes real bookings)
    Mix(Connected<Args>),
    /// Sell a place and cancel it (makes real bookings)
    Churn(Connected<Args>),
    /// Hold a place and confirm it (makes real bookings)
    Confirm(Connected<Args>),
    /// Sell journeys of two parts (makes real bookings)
    Journey(Connected<Args>),
    /// Call the router's health check, which costs what an empty gRPC call costs
    Ping(Connected<Args>),
}

pub(crate) async fn run(command: Command) -> Result<()> {
    let (workload, command) = match command {
        Command::Generate(args) => return generate::run(&args),
        Command::Book(command) => (Workload::Book, command),
        Command::Lookup(command) => (Workload::Lookup, command),
        Command::Search(command) => (Workload::Search, command),
        Command::Transfers(command) => (Workload::Transfers, command),
        Command::Find(command) => (Workload::Find, command),
        Command::Hot(command) => (Workload::Hot, command),
        Command::Mix(command) => (Workload::Mix, command),
        Command::Churn(command) => (Workload::Churn, command),
        Command::Confirm(command) => (Workload::Confirm, command),
        Command::Journey(command) => (Workload::Journey, command),
        Command::Ping(command) => (Workload::Ping, command),
    };
    let on_this_thread = async |args: Args, connection: &Connection| {
        block_in_place(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            LocalSet::new().block_on(&runtime, measure(workload, args, connection))
        })
    };
    command.run(on_this_thread).await
}

async fn measure(workload: Workload, args: Args, connection: &Connection) -> Result<()> {
    ensure!(args.batch == 1 || workload.has_batches(), "--batch is only for book and lookup");
    match (workload, args.passenger_ids) {
        (Workload::Find, None) => bail!("find needs --passenger-ids, as book was given it"),
        (Workload::Find | Workload::Book, _) | (_, None) => {}
        _ => bail!("--passenger-ids is only for book and find"),
    }
    let client = connection.client_of_all(args.connections.into()).await?.with_stream(args.stream);
    let targets = match workload {
        Workload::Find | Workload::Ping => Targets::default(),
        _ => Targets::discover(&client, &args).await?,
    };
    let load = Rc::new(Load::new(workload, args, client, targets)?);
    let Load { args, client, targets, .. } = &*load;
    if workload.writes() {
        let runs = counted(targets.runs() as u64, "run", "runs");
        output::note(&format!("Making real bookings on {runs} at {}.", connection.addr));
    }

    let terms_before = if args.raft_terms { Some(terms::read(client).await?) } else { None };
    if let Some(start) = args.start_at {
        let wait = Duration::try_from(start.duration_since(Timestamp::now()));
        let late = || format!("--start-at {start} had passed when the generator was ready");
        tokio::time::sleep(wait.ok().with_context(late)?).await;
    }
    let paced = pace::drive(&load).await?;
    let mut report = Report::new(&load, paced);
    if let Some(before) = terms_before {
        report.raft_terms = Some(terms::compare(&before, &terms::read(client).await?));
    }
    if !args.no_audit {
        report.audit = Some(audit::run(client, targets, &load.ledger.take()).await);
    }

    output::print(&if connection.json { output::to_json(&report)? } else { report.to_string() })?;
    for warning in &report.warnings {
        output::note(&format!("warning: {warning}"));
    }
    let passed = report.audit.as_ref().is_none_or(|audit| audit.passed);
    ensure!(passed, Shown("the audit failed".into()));
    let succeeded = report.calls.values().any(|call| call.succeeded > 0);
    ensure!(succeeded, Shown("no call succeeded".into()));
    Ok(())
}
