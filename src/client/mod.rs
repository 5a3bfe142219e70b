//! The public API at a terminal. Each command builds a request, calls a router, and shows the
//! response as text or as JSON.

mod book;
mod booking;
mod cancel;
mod clock;
mod confirm;
mod connection;
mod details;
pub(crate) mod failure;
mod find;
mod health;
pub(crate) mod import;
mod journey;
mod manifest;
mod operations;
mod order;
pub(crate) mod output;
pub(crate) mod parse;
mod parts;
mod plan;
mod reaccommodate;
mod report;
pub(crate) mod resend;
mod ride;
mod rules;
mod run;
mod search;
mod seats;
mod selection;
mod sheet;
mod stations;
mod ticket;
mod train;
mod wait;
mod watch;

use anyhow::Result;

pub(crate) use connection::{Connected, Connection};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Replace the timetable with a GTFS feed and a fleet file, all or nothing
    Import(Connected<import::Args>),
    /// List the trains between two stations or cities, with what is left
    Search(Connected<search::Args>),
    /// Hold or sell places on a train, for a whole party or for nobody
    Book(Box<Connected<book::Args>>),
    /// Turn a hold into a sale
    Confirm(Connected<confirm::Args>),
    /// Cancel a booking, or some of its tickets
    Cancel(Connected<cancel::Args>),
    /// Show a booking as it stands now
    Booking(Connected<booking::Args>),
    /// Name or rename a ticket's passenger, or move it to another seat
    Ticket(Connected<ticket::Args>),
    /// Find bookings by passenger id or reference, on every run
    Find(Connected<find::Args>),
    /// Book, confirm, cancel or show rides on several trains that are sold together
    #[command(subcommand)]
    Journey(journey::Command),
    /// Join, show or cancel a wait for any one of several rides
    #[command(subcommand)]
    Wait(wait::Command),
    /// Show which seats and berths are free for a ride
    Seats(Connected<seats::Args>),
    /// List the stations, or find some by id, name or city
    Stations(Connected<stations::Args>),
    /// Show a train's stops and the days on which it runs
    Train(Connected<train::Args>),
    /// Show one run's cars, rules, load and history, or change, delay or cancel it
    Run(Box<Connected<run::Args>>),
    /// List who is in which place on a run, by car and by station
    Manifest(Connected<manifest::Args>),
    /// Make the same changes to many runs, chosen by number, dates and weekdays
    Runs(Box<Connected<run::batch::Args>>),
    /// Move the passengers of cancelled, curtailed or late runs to later trains
    Reaccommodate(Connected<reaccommodate::Args>),
    /// Show how full each run is and what demand it has not met
    Report(Connected<report::Args>),
    /// Forecast the demand for runs, and show or set the quotas that fill them best
    Plan(Connected<plan::Args>),
    /// Follow every change to every booking, until interrupted
    Watch(Connected<watch::Args>),
    /// Succeed only if a router, or a node, is ready
    Health(Connected<health::Args>),
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Import(command) => command.run(import::run).await,
        Command::Search(command) => command.run(search::run).await,
        Command::Book(command) => command.run(book::run).await,
        Command::Confirm(command) => command.run(confirm::run).await,
        Command::Cancel(command) => command.run(cancel::run).await,
        Command::Booking(command) => command.run(booking::run).await,
        Command::Ticket(command) => command.run(ticket::run).await,
        Command::Find(command) => command.run(find::run).await,
        Command::Journey(command) => journey::run(command).await,
        Command::Wait(command) => wait::run(command).await,
        Command::Seats(command) => command.run(seats::run).await,
        Command::Stations(command) => command.run(stations::run).await,
        Command::Train(command) => command.run(train::run).await,
        Command::Run(command) => command.run(run::run).await,
        Command::Manifest(command) => command.run(manifest::run).await,
        Command::Runs(command) => command.run(run::batch::run).await,
        Command::Reaccommodate(command) => command.run(reaccommodate::run).await,
        Command::Report(command) => command.run(report::run).await,
        Command::Plan(command) => command.run(plan::run).await,
        Command::Watch(command) => command.run(watch::run).await,
        Command::Health(command) => command.run(health::run).await,
    }
}
