//! `railstock find`: the bookings of a passenger, or with a reference, on every run.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{ArgGroup, value_parser};
use railstock_client::Client;
use railstock_proto::api::{Booking, FindBookingsRequest, FindBookingsResponse};

use super::booking::state_name;
use super::output::{self, Table};
use super::sheet::{Sheet, text_cell};
use super::{Connection, clock};

const PAGE_SIZE: usize = 1_000;
/// Longer text can only be a reference.
const PASSENGER_ID_BYTES: usize = 128;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("key").required(true))]
pub(crate) struct Args {
    /// A passenger id or a reference, whole and in the same case
    #[arg(group = "key", value_parser = NonEmptyStringValueParser::new())]
    text: Option<String>,
    /// Instead, look only for this passenger id
    #[arg(long, env = "RAILSTOCK_PASSENGER", value_name = "ID", group = "key")]
    passenger: Option<String>,
    /// Instead, look only for this reference
    #[arg(long, env = "RAILSTOCK_REFERENCE", value_name = "TEXT", group = "key")]
    reference: Option<String>,
    /// Only this seller's bookings
    #[arg(long, env = "RAILSTOCK_SELLER", value_name = "NAME")]
    seller: Option<String>,
    /// Show at most this many, of the latest service dates
    #[arg(long, env = "RAILSTOCK_LIMIT", value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Print CSV, for a spreadsheet
    #[arg(long, env = "RAILSTOCK_CSV", value_parser = BoolishValueParser::new())]
    csv: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    ensure!(!(args.csv && connection.json), "give --csv or --json, not both");
    let (client, limit) = (connection.client().await?, args.limit as usize);
    let any = FindBookingsRequest { seller: args.seller.unwrap_or_default(), ..Default::default() };
    let id = args.passenger.or(args.text.clone().filter(|it| it.len() <= PASSENGER_ID_BYTES));
    let by_id = id.map(|passenger_id| FindBookingsRequest { passenger_id, ..any.clone() });
    let by_reference =
        args.reference.or(args.text).map(|reference| FindBookingsRequest { reference, ..any });

    let mut bookings = Vec::new();
    for request in by_id.into_iter().chain(by_reference) {
        bookings.extend(fetch(&client, request, limit + 1).await?);
    }
    bookings.sort_by_cached_key(order);
    bookings.dedup_by(|one, other| one.id == other.id);
    if bookings.len() > limit {
        bookings.truncate(limit);
        output::note(&format!("warning: there are more than {limit}; raise --limit to see them"));
    }
    let found = FindBookingsResponse { bookings, ..Default::default() };
    connection.show("FindBookingsResponse", &found, |found| match &found.bookings[..] {
        bookings if args.csv => csv(bookings),
        [] => Ok("No bookings found.".to_owned()),
        bookings => table(bookings),
    })
}

async fn fetch(
    client: &Client,
    mut request: FindBookingsRequest,
    count: usize,
) -> Result<Vec<Booking>> {
    let mut bookings = Vec::new();
    loop {
        request.page_size = (count - bookings.len()).min(PAGE_SIZE) as u32;
        let page = client.call(request.clone()).await?;
        bookings.extend(page.bookings);
        if page.next_page_token.is_empty() || bookings.len() >= count {
            return Ok(bookings);
        }
        request.page_token = page.next_page_token;
    }
}

/// The latest day first, and each day's rides in the order in which they are taken.
fn order(booking: &Booking) -> impl Ord + use<> {
    let date = booking.run.as_ref().map(|run| run.service_date.clone());
    let departure = booking.origin.as_ref().and_then(|call| call.time);
    let times = [departure, booking.create_time].map(|time| time.map(|it| (it.seconds, it.nanos)));
    (Reverse(date), times, booking.id.clone())
}

const COLUMNS: [&str; 10] = [
    "Booking",
    "State",
    "Date",
    "Departs",
    "Train",
    "From",
    "To",
    "Passengers",
    "Reference",
    "Seller",
];

/// A booking under [`COLUMNS`]. Text that users have written goes through `text`.
fn cells(booking: &Booking, text: fn(&str) -> String) -> Result<[String; COLUMNS.len()]> {
    let (origin, departure) = clock::call(&booking.origin)?;
    let ids = booking.tickets.iter().map(|ticket| ticket.passenger_id.as_str());
    Ok([
        booking.id.clone(),
        state_name(booking.state()),
        departure.date().to_string(),
        clock::time_of_day(&departure, &departure),
        text(&booking.train),
        text(origin),
        text(clock::call(&booking.destination)?.0),
        text(&Vec::from_iter(ids.filter(|id| !id.is_empty())).join(", ")),
        text(&booking.reference),
        text(&booking.seller),
    ])
}

fn table(bookings: &[Booking]) -> Result<String> {
    let mut table = Table::new(COLUMNS);
    for booking in bookings {
        table.row(cells(booking, str::to_owned)?);
    }
    Ok(table.to_string())
}

fn csv(bookings: &[Booking]) -> Result<String> {
    let mut sheet = Sheet::new(COLUMNS.map(str::to_lowercase))?;
    for booking in bookings {
        sheet.row(cells(booking, text_cell)?)?;
    }
    sheet.finish()
}
