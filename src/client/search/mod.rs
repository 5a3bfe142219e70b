//! `railstock search`: the trains between two places, with a column of counts for each class.

mod transfers;

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::ZonedDateTime;
use railstock_proto::api::{Availability, Call, Offer, SaleState, SearchRequest};

use super::output::{Table, printable};
use super::{Connection, clock};

const TRIP: [&str; 6] = ["Train", "From", "Departs", "To", "Arrives", "Takes"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A station's id or name, or a city
    origin: String,
    /// A station's id or name, or a city
    destination: String,
    /// The day of departure, YYYY-MM-DD [default: today at the origin]
    date: Option<String>,
    /// Count for this product too; repeat it for more
    #[arg(
        long = "product",
        env = "RAILSTOCK_PRODUCT",
        value_name = "PRODUCT",
        value_delimiter = ','
    )]
    products: Vec<String>,
    #[command(flatten)]
    transfers: transfers::Flags,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Args { origin, destination, date, products, transfers } = args;
    let client = connection.client().await?;
    let date = clock::date_or_today(date, &origin, &client).await?;
    let asked = printable(&format!("from {origin} to {destination} on {date}"));

    let request = SearchRequest { origin, destination, date, max_staleness: None, products };
    if transfers.wanted {
        let response = client.call(transfers.request(request)).await?;
        let text = |response: &_| transfers::text(response, &asked);
        return connection.show("SearchTransfersResponse", &response, text);
    }
    let response = client.call(request).await?;
    connection.show("SearchResponse", &response, |response| match &response.offers[..] {
        [] if !response.hint.is_empty() => {
            Ok(format!("No trains {asked}. {}", printable(&response.hint)))
        }
        [] => Ok(format!("No trains {asked}. Add --transfers to allow a change of train.")),
        offers => Ok(format!("Trains {asked}\n\n{}", table(offers)?)),
    })
}

fn table(offers: &[Offer]) -> Result<Table> {
    let classes = classes(offers);
    let mut table = Table::new(TRIP.iter().chain(&classes).chain(&["Sale"]))
        .align_right(TRIP.len() - 1..TRIP.len() + classes.len());
    for offer in offers {
        let (_, departure) = clock::call(&offer.origin)?;
        table.row(trip(offer, &departure)?.into_iter().chain(left(offer, &classes)));
        add_products(&mut table, offer, &classes, [0, TRIP.len()]);
    }
    Ok(table)
}

/// The cells under [`TRIP`], with days counted from `start`.
fn trip(offer: &Offer, start: &ZonedDateTime) -> Result<[String; TRIP.len()]> {
    let (origin, _) = clock::call(&offer.origin)?;
    let (destination, _) = clock::call(&offer.destination)?;
    Ok([
        offer.train.clone(),
        origin.to_owned(),
        clock::board_time(&offer.origin, start)?,
        destination.to_owned(),
        clock::board_time(&offer.destination, start)?,
        between(&offer.origin, &offer.destination)?,
    ])
}

/// The time that is expected to pass from one call to another.
fn between(first: &Option<Call>, last: &Option<Call>) -> Result<String> {
    Ok(clock::hours(clock::expected(last)?.duration_since(&clock::expected(first)?)))
}

/// A count for each class, and then the state of the sale.
fn left(offer: &Offer, classes: &[&str]) -> impl Iterator<Item = String> {
    let availability = offer.availability.as_ref();
    let counts = classes.iter().map(move |class| count(availability, class, None));
    counts.chain([sale(availability).to_owned()])
}

/// Adds a line for each product, with its name in the column of trains, and its counts from `first` on.
fn add_products(table: &mut Table, offer: &Offer, classes: &[&str], [train, first]: [usize; 2]) {
    let availability = offer.availability.as_ref();
    let counted =
        availability.into_iter().flat_map(|it| &it.classes).flat_map(|it| it.by_product.keys());
    for product in BTreeSet::from_iter(counted) {
        let mut cells = vec![String::new(); first];
        cells[train] = format!("  {product}");
        cells.extend(classes.iter().map(|class| count(availability, class, Some(product))));
        table.row(cells);
    }
}

/// Every class on offer, in order of first appearance.
fn classes<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> Vec<&'a str> {
    let mut classes = Vec::new();
    for class in offers.into_iter().flat_map(|offer| &offer.availability).flat_map(|it| &it.classes)
    {
        if !classes.contains(&class.seat_class.as_str()) {
            classes.push(class.seat_class.as_str());
        }
    }
    classes
}

fn count(availability: Option<&Availability>, class: &str, product: Option<&String>) -> String {
    let Some(availability) = availability else { return "?".to_owned() };
    let found = availability.classes.iter().find(|it| it.seat_class == class);
    let count =
        found.and_then(|it| product.map_or(Some(&it.available), |name| it.by_product.get(name)));
    count.map_or("-".to_owned(), u32::to_string)
}

fn sale(availability: Option<&Availability>) -> &'static str {
    match availability.map(Availability::sale_state) {
        Some(SaleState::Open) => "open",
        Some(SaleState::NotYetOpen) => "not yet open",
        Some(SaleState::Closed) => "closed",
        Some(SaleState::Suspended) => "suspended",
        Some(SaleState::TrainCancelled) => "train cancelled",
        Some(SaleState::Unspecified) => "unknown",
        None => "no answer",
    }
}
