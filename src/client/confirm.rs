//! `railstock confirm`: a hold becomes a sale.

use anyhow::Result;
use railstock_proto::api::ConfirmRequest;
use railstock_proto::api::inventory_service_client::InventoryServiceClient;

use super::failure::Answer;
use super::{Connection, booking};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id that `book` printed
    booking: String,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let mut client = InventoryServiceClient::new(connection.channel().await?);
    let response = client.confirm(ConfirmRequest { booking_id: args.booking }).await.answer()?;
    connection.show("ConfirmResponse", &response, |response| booking::text(&response.booking))
}
