//! `railstock search --transfers`: itineraries with one change of train, a line for each train.

use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use jiff::SignedDuration;
use railstock_proto::api::search_transfers_request::Bookable;
use railstock_proto::api::{
    Itinerary, SearchRequest, SearchTransfersRequest, SearchTransfersResponse,
};

use super::{TRIP, add_products, between, classes, left, trip};
use crate::client::output::{Table, printable};
use crate::client::{clock, parse};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// List the ways with one change of train instead, shortest first
    #[arg(long = "transfers", env = "RAILSTOCK_TRANSFERS", value_parser = BoolishValueParser::new())]
    pub(super) wanted: bool,
    /// With --transfers, the least time for a change, such as 30m [default: the feed's, else 15m]
    #[arg(long, env = "RAILSTOCK_MIN_CONNECTION", value_name = "DURATION")]
    #[arg(value_parser = parse::duration, requires = "wanted")]
    min_connection: Option<SignedDuration>,
    /// With --transfers, how many to list, at most 100 [default: 20]
    #[arg(long, env = "RAILSTOCK_LIMIT", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..), requires = "wanted")]
    limit: Option<u32>,
    /// With --transfers, leave out trains that are not on sale or have no place left, for the first --product if there is one
    #[arg(long, env = "RAILSTOCK_BOOKABLE", value_parser = BoolishValueParser::new(), requires = "wanted")]
    bookable: bool,
}

impl Flags {
    pub(super) fn request(&self, search: SearchRequest) -> SearchTransfersRequest {
        let SearchRequest { origin, destination, date, max_staleness, products } = search;
        let min_connection = self.min_connection.map(clock::wire_duration);
        let limit = self.limit.unwrap_or_default();
        let product = products.first().cloned().unwrap_or_default();
        let only_bookable = self.bookable.then(|| Bookable { product, ..Default::default() });
        SearchTransfersRequest {
            origin,
            destination,
            date,
            max_staleness,
            min_connection,
            limit,
            only_bookable,
            products,
        }
    }
}

pub(super) fn text(response: &SearchTransfersResponse, asked: &str) -> Result<String> {
    Ok(match &response.itineraries[..] {
        [] => format!("No itineraries with one change {asked}. {}", printable(&response.hint))
            .trim_end()
            .into(),
        itineraries => format!("Itineraries with one change {asked}\n\n{}", table(itineraries)?),
    })
}

fn table(itineraries: &[Itinerary]) -> Result<Table> {
    const WHOLE: [&str; 2] = ["#", "Total"];
    let classes = classes(itineraries.iter().flat_map(|itinerary| &itinerary.offers));
    let header = WHOLE.iter().chain(&TRIP).chain(&["Wait"]).chain(&classes).chain(&["Sale"]);
    let wait_column = WHOLE.len() + TRIP.len();
    let mut table = Table::new(header)
        .align_right((0..WHOLE.len()).chain(wait_column - 1..=wait_column + classes.len()));

    for (number, itinerary) in (1..).zip(itineraries) {
        let [first, second] = &itinerary.offers[..] else {
            bail!("the router sent an itinerary that is not of two trains");
        };
        let (_, start) = clock::call(&first.origin)?;
        let whole = [number.to_string(), between(&first.origin, &second.destination)?];
        let wait = between(&first.destination, &second.origin)?;
        for (offer, (whole, wait)) in [(first, (whole, wait)), (second, Default::default())] {
            let cells = whole.into_iter().chain(trip(offer, &start)?).chain([wait]);
            table.row(cells.chain(left(offer, &classes)));
            add_products(&mut table, offer, &classes, [WHOLE.len(), wait_column + 1]);
        }
    }
    Ok(table)
}
