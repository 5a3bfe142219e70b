//! `railstock stations`: all of them, or those like some text.

use anyhow::Result;
use railstock_proto::api::{
    FindStationsRequest, ListStationsRequest, ListStationsResponse, Station,
};

use super::Connection;
use super::output::Table;

const PAGE_SIZE: u32 = 1_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Part of an id, a name or a city [default: list every station]
    text: Option<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    if let Some(query) = args.text {
        let request = FindStationsRequest { query, limit: PAGE_SIZE };
        let found = client.call(request).await?;
        return connection.show("FindStationsResponse", &found, |found| Ok(text(&found.stations)));
    }

    let mut all = ListStationsResponse::default();
    loop {
        let request = ListStationsRequest { page_size: PAGE_SIZE, page_token: all.next_page_token };
        let page = client.call(request).await?;
        all.stations.extend(page.stations);
        all.next_page_token = page.next_page_token;
        if all.next_page_token.is_empty() {
            return connection.show("ListStationsResponse", &all, |all| Ok(text(&all.stations)));
        }
    }
}

fn text(stations: &[Station]) -> String {
    if stations.is_empty() {
        return "No stations found.".to_owned();
    }
    let mut table = Table::new(["Id", "Name", "City", "Time zone"]);
    for station in stations {
        table.row([&station.id, &station.name, &station.city, &station.time_zone]);
    }
    table.to_string()
}
