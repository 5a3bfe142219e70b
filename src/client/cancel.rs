//! `railstock cancel`: gives back a booking's places, or those of some of its tickets.

use anyhow::Result;
use railstock_proto::api::CancelRequest;

use super::{Connection, booking};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id that `book` printed
    booking: String,
    /// Only the ticket with this number; repeat it for several [default: all]
    #[arg(long = "ticket", env = "RAILSTOCK_TICKET", value_name = "N", value_delimiter = ',')]
    tickets: Vec<u32>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let request = CancelRequest {
        booking_id: args.booking,
        all: args.tickets.is_empty(),
        ticket_numbers: args.tickets,
        unless_confirmed: false,
    };
    let client = connection.client().await?;
    let response = client.call(request).await?;
    connection.show("CancelResponse", &response, |response| booking::text(&response.booking))
}
