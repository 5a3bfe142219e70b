//! `railstock confirm`: a hold becomes a sale.

use anyhow::Result;
use railstock_proto::api::ConfirmRequest;

use super::{Connection, booking};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id that `book` printed
    booking: String,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let response = client.call(ConfirmRequest { booking_id: args.booking }).await?;
    connection.show("ConfirmResponse", &response, |response| booking::text(&response.booking))
}
