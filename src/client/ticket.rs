//! `railstock ticket`: gives tickets other passengers or other seats, within their booking.

use anyhow::{Result, ensure};
use railstock_proto::api::update_tickets_request::Update;
use railstock_proto::api::{Place, UpdateTicketsRequest};

use super::{Connection, booking, parse, resend};

const HELP: &str =
    "The nth ticket gets the nth --passenger and the nth --seat. All of it is done, or none.

Examples:
  railstock ticket BOOKING 2 --passenger bo
  railstock ticket BOOKING 1,2 --seat 2:4D,2:4A";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The id that `book` printed
    booking: String,
    /// The tickets' numbers, with commas
    #[arg(required = true, value_delimiter = ',')]
    tickets: Vec<u32>,
    /// The passenger's id, or '' for nobody in particular; one for each ticket
    #[arg(long = "passenger", env = "RAILSTOCK_PASSENGER", value_name = "ID")]
    passengers: Vec<String>,
    /// The place to move to, in the ticket's class, such as 3:12F; one for each ticket
    #[arg(long = "seat", env = "RAILSTOCK_SEAT", value_name = "CAR:SEAT")]
    #[arg(value_parser = parse::place, value_delimiter = ',')]
    seats: Vec<Place>,
    /// Do it only if the booking is still at this version
    #[arg(long, env = "RAILSTOCK_EXPECTED_VERSION", value_name = "N")]
    expected_version: Option<u64>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Args { booking, tickets, passengers, seats, expected_version } = args;
    ensure!(passengers.len() + seats.len() > 0, "give a change to make: --passenger or --seat");
    for (flag, given) in [("--passenger", passengers.len()), ("--seat", seats.len())] {
        let wanted = tickets.len();
        ensure!(
            [0, wanted].contains(&given),
            "give one {flag} for each ticket: {wanted}, not {given}"
        );
    }
    let (mut passengers, mut seats) = (passengers.into_iter(), seats.into_iter());
    let updates = tickets.into_iter().map(|ticket_number| Update {
        ticket_number,
        passenger_id: passengers.next(),
        place: seats.next(),
    });
    let request =
        UpdateTicketsRequest { booking_id: booking, updates: updates.collect(), expected_version };
    let advice = "the tickets may have been changed; to find out, repeat this".to_owned();
    let response = resend::until_decided(connection.client().await?, request, advice).await?;
    connection.show("UpdateTicketsResponse", &response, |response| booking::text(&response.booking))
}
