//! `railstock cluster resume`: the last step of a rescue.

use anyhow::Result;
use railstock_proto::api::{ResumeShardRequest, ResumeShardResponse};

use crate::client::Connection;
use crate::client::output::{self, Table, counted, or_dash, printable};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shard's name. Replay first: it takes no replay once it sells
    shard: String,
}

pub(super) async fn run(Args { shard }: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let response = client.call(ResumeShardRequest { shard: shard.clone() }).await?;
    response.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    connection.show("ResumeShardResponse", &response, |response| Ok(text(&shard, response)))
}

fn text(shard: &str, response: &ResumeShardResponse) -> String {
    let sells = printable(&format!("Shard {shard} sells."));
    if response.unsettled.is_empty() {
        return sells;
    }
    let mut table = Table::new(["Booking", "Journey", "Because"]);
    for it in &response.unsettled {
        table.row([&it.booking_id, or_dash(&it.journey_id), &it.cause]);
    }
    let count = counted(response.unsettled_count, "booking needs", "bookings need");
    format!("{table}\n\n{sells} {count} somebody to look after the passengers.")
}
