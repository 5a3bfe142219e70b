//! `railstock wait`: a place in the queues of several rides, of which the first with room is taken.

mod join;

use anyhow::{Context, Result};
use railstock_proto::api::{Booking, BookingState, CancelWaitRequest, GetWaitRequest, Wait};

use super::output::{Table, counted};
use super::{Connected, Connection, booking, clock, details, resend};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Wait for any one of up to 20 rides and classes, or take the first that has room now
    #[command(
        override_usage = "railstock wait join [OPTIONS] --wait DURATION OPTION [or OPTION]..."
    )]
    #[command(after_help = join::HELP)]
    Join(Box<Connected<join::Args>>),
    /// Show a wait as it stands now, with its booking once it is served
    Show(Connected<Args>),
    /// Leave every queue of a wait that has not been served
    Cancel(Connected<Args>),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id that `wait join` printed
    wait: String,
}

pub(super) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Join(command) => command.run(join::run).await,
        Command::Show(command) => command.run(show).await,
        Command::Cancel(command) => command.run(cancel).await,
    }
}

async fn show(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let response = client.call(GetWaitRequest { wait_id: args.wait }).await?;
    connection.show("GetWaitResponse", &response, |response| text(&response.wait))
}

async fn cancel(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let request = CancelWaitRequest { wait_id: args.wait };
    let advice = "the wait may have been cancelled; to find out, repeat this".to_owned();
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("CancelWaitResponse", &response, |response| text(&response.wait))
}

fn text(wait: &Option<Wait>) -> Result<String> {
    let wait = wait.as_ref().context("the router returned no wait")?;
    let first = wait.options.first().context("the wait has no options")?;
    let (_, departure) = clock::call(&first.origin)?;
    let state = match wait.booking {
        Some(_) => "served".to_owned(),
        None => booking::in_words(wait.state(), wait.expire_time, departure.time_zone())?,
    };
    let places = counted(first.tickets.len() as u64, "place", "places");
    let lines = [format!("Wait {} is {state}", wait.id), format!("Wanted: {places}")];
    let mut sections =
        vec![booking::heading(lines, &details::labelled(first)), options(wait)?.to_string()];
    if let Some(served) = &wait.booking {
        sections.push(booking::describe(served, &[])?);
    }
    Ok(sections.join("\n\n"))
}

fn options(wait: &Wait) -> Result<Table> {
    let mut table = Table::new(["Train", "Date", "From", "Departs", "To", "Class", "Position"]);
    for option in &wait.options {
        let (origin, departure) = clock::call(&option.origin)?;
        table.row([
            option.train.as_str(),
            &departure.date().to_string(),
            origin,
            &clock::board_time(&option.origin, &departure)?,
            clock::call(&option.destination)?.0,
            option.tickets.first().map_or("", |ticket| &ticket.seat_class),
            &position(option, wait),
        ]);
    }
    Ok(table)
}

/// An option's place in its queue, or why it has none.
fn position(option: &Booking, wait: &Wait) -> String {
    match option.state() {
        _ if wait.booking.as_ref().is_some_and(|it| it.id == option.id) => "served".to_owned(),
        BookingState::Displaced => "withdrawn".to_owned(),
        _ if option.waitlist_position > 0 => option.waitlist_position.to_string(),
        _ => "-".to_owned(),
    }
}
