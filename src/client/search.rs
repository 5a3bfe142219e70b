//! `railstock search`: the trains between two places, with a column of counts for each class.

use anyhow::Result;
use railstock_proto::v1::inventory_service_client::InventoryServiceClient;
use railstock_proto::v1::{Availability, Offer, SaleState, SearchRequest};

use super::failure::Answer;
use super::output::{Table, printable};
use super::{Connection, clock};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A station's id or name, or a city
    origin: String,
    /// A station's id or name, or a city
    destination: String,
    /// The day of departure, YYYY-MM-DD [default: today at the origin]
    date: Option<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Args { origin, destination, date } = args;
    let channel = connection.channel().await?;
    let date = clock::date_or_today(date, &origin, &channel).await?;
    let asked = printable(&format!("from {origin} to {destination} on {date}"));

    let request = SearchRequest { origin, destination, date, max_staleness: None };
    let response = InventoryServiceClient::new(channel).search(request).await.answer()?;
    connection.show("SearchResponse", &response, |response| match &response.offers[..] {
        [] => Ok(format!("No trains {asked}.")),
        offers => Ok(format!("Trains {asked}\n\n{}", table(offers)?)),
    })
}

fn table(offers: &[Offer]) -> Result<Table> {
    const TRIP: [&str; 6] = ["Train", "From", "Departs", "To", "Arrives", "Takes"];
    let classes = classes(offers);
    let mut table = Table::new(TRIP.iter().chain(&classes).chain(&["Sale"]))
        .align_right(TRIP.len() - 1..TRIP.len() + classes.len());

    for offer in offers {
        let (origin, departure) = clock::call(&offer.origin)?;
        let (destination, arrival) = clock::call(&offer.destination)?;
        let minutes = arrival.duration_since(&departure).as_mins();
        let availability = offer.availability.as_ref();

        let mut row = vec![
            offer.train.clone(),
            origin.to_owned(),
            clock::time_of_day(&departure, &departure),
            destination.to_owned(),
            clock::time_of_day(&arrival, &departure),
            format!("{}h{:02}", minutes / 60, minutes % 60),
        ];
        row.extend(classes.iter().map(|class| count(availability, class)));
        row.push(sale(availability).to_owned());
        table.row(row);
    }
    Ok(table)
}

/// Every class on offer, in order of first appearance.
fn classes(offers: &[Offer]) -> Vec<&str> {
    let mut classes = Vec::new();
    for class in offers.iter().flat_map(|offer| &offer.availability).flat_map(|it| &it.classes) {
        if !classes.contains(&class.seat_class.as_str()) {
            classes.push(class.seat_class.as_str());
        }
    }
    classes
}

fn count(availability: Option<&Availability>, class: &str) -> String {
    let Some(availability) = availability else { return "?".to_owned() };
    let found = availability.classes.iter().find(|it| it.seat_class == class);
    found.map_or("-".to_owned(), |it| it.available.to_string())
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
