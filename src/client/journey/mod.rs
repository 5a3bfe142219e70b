//! `railstock journey`: places on several trains, taken, sold and given back together.

mod book;

use anyhow::{Context, Result};
use railstock_proto::api::{
    CancelJourneyRequest, ConfirmJourneyRequest, GetJourneyRequest, Journey,
};

use super::{Connected, Connection, booking, clock, details, resend};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Hold or sell places on 2 to 8 rides, all or none
    #[command(override_usage = "railstock journey book [OPTIONS] PART then PART [then PART]...")]
    #[command(after_help = book::HELP)]
    Book(Box<Connected<book::Args>>),
    /// Turn a journey's hold into a sale
    Confirm(Connected<Args>),
    /// Cancel every booking of a journey that still stands
    Cancel(Connected<Args>),
    /// Show a journey as it stands now
    Show(Connected<Args>),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id that `journey book` printed
    journey: String,
}

pub(super) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Book(command) => command.run(book::run).await,
        Command::Confirm(command) => command.run(confirm).await,
        Command::Cancel(command) => command.run(cancel).await,
        Command::Show(command) => command.run(show).await,
    }
}

async fn confirm(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let request = ConfirmJourneyRequest { journey_id: args.journey };
    let advice = "the journey may have been confirmed; to find out, repeat this".to_owned();
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("ConfirmJourneyResponse", &response, |response| text(&response.journey))
}

async fn cancel(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let request = CancelJourneyRequest { journey_id: args.journey, unless_confirmed: false };
    let advice = "the journey may have been cancelled; to find out, repeat this".to_owned();
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("CancelJourneyResponse", &response, |response| text(&response.journey))
}

async fn show(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let request = GetJourneyRequest { journey_id: args.journey };
    let response = client.call(request).await?;
    connection.show("GetJourneyResponse", &response, |response| text(&response.journey))
}

fn text(journey: &Option<Journey>) -> Result<String> {
    let journey = journey.as_ref().context("the router returned no journey")?;
    let first = journey.bookings.first().context("the journey has no bookings")?;
    let (_, departure) = clock::call(&first.origin)?;
    let state = booking::in_words(journey.state(), journey.expire_time, departure.time_zone())?;

    let missed = if journey.misconnected { ", and misses a connection" } else { "" };
    let title = format!("Journey {} is {state}{missed}", journey.id);
    let mut sections = vec![booking::heading([title], &details::labelled(first))];
    for part in &journey.bookings {
        sections.push(booking::describe(part, &[])?);
    }
    Ok(sections.join("\n\n"))
}
