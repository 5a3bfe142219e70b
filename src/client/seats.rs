//! `railstock seats`: each car seen from above, with its rows running across the screen.

use std::collections::BTreeMap;

use anyhow::Result;
use railstock_proto::api::get_seat_map_response::Seat;
use railstock_proto::api::{GetSeatMapRequest, GetSeatMapResponse, SaleState};

use super::Connection;
use super::output::{Table, printable};
use super::ride::RideArgs;

const FREE: &str = "o";
const TAKEN: &str = "x";
/// Rows in one block of the map, which then fits in 100 columns.
const ROWS_ACROSS: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    ride: RideArgs,
    /// Show what is free for this product
    #[arg(long, env = "RAILSTOCK_PRODUCT")]
    product: Option<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let ride = Some(args.ride.resolve(&client).await?);
    let request = GetSeatMapRequest { ride, product: args.product.unwrap_or_default() };
    let response = client.call(request).await?;
    connection.show("GetSeatMapResponse", &response, |response| Ok(map(response)))
}

fn car(seat: &Seat) -> &str {
    seat.place.as_ref().map_or("", |place| &place.car)
}

fn label(seat: &Seat) -> &str {
    seat.place.as_ref().map_or("", |place| &place.seat)
}

/// "F" of "12F", and "lower" of "12-lower". A plain number has none.
pub(super) fn letter(seat: &Seat) -> &str {
    label(seat).trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches('-')
}

/// A router of version 1 gives no row, but every label that it has starts with one.
fn row(seat: &Seat) -> u32 {
    let digits = label(seat).split(|c: char| !c.is_ascii_digit()).next();
    Some(seat.row).filter(|row| *row > 0).or_else(|| digits?.parse().ok()).unwrap_or(0)
}

fn map(response: &GetSeatMapResponse) -> String {
    let seats = &response.seats;
    if seats.is_empty() {
        return "This train has no seats or berths.".to_owned();
    }
    let mut blocks = Vec::new();
    for section in seats.chunk_by(|a, b| car(a) == car(b) && a.seat_class == b.seat_class) {
        let (car, class) = (car(&section[0]), &section[0].seat_class);
        let free = section.iter().filter(|seat| seat.free).count();
        let title = printable(&format!("Car {car}, {class}: {free} of {} free", section.len()));

        let rows: Vec<_> = section.chunk_by(|a, b| row(a) == row(b)).collect();
        let grids: Vec<_> = rows.chunks(ROWS_ACROSS).map(|rows| grid(rows).to_string()).collect();
        blocks.push(format!("{title}\n{}", grids.join("\n\n")));
    }
    let numbered =
        if seats.iter().any(|seat| letter(seat).is_empty()) { " or a number:" } else { "" };
    blocks.push(match response.sale_state() {
        SaleState::Closed => "The sale has closed, so no place is free.".to_owned(),
        SaleState::Suspended => "The sale is suspended, so no place is free.".to_owned(),
        SaleState::TrainCancelled => "The train is cancelled, so no place is free.".to_owned(),
        _ => format!("{FREE}{numbered} free for the whole ride, {TAKEN} not"),
    });
    blocks.join("\n\n")
}

/// A column for each row of seats, and a line for each letter or berth. Rows in compartments are
/// headed by the compartment's number, after a "c".
fn grid(rows: &[&[Seat]]) -> Table {
    // Sections of one class may have other letters in the same column.
    let lines =
        BTreeMap::from_iter(rows.iter().copied().flatten().map(|it| ((it.column, letter(it)), it)));
    let heads = rows.iter().map(|seats| match seats[0].compartment {
        0 => row(&seats[0]).to_string(),
        compartment if letter(&seats[0]).is_empty() => format!("c{compartment}"),
        compartment => format!("c{compartment}:{}", seats[0].row),
    });
    let mut table =
        Table::new([String::new()].into_iter().chain(heads)).align_right(1..=rows.len());
    let mut last = None;
    for (&(column, name), first) in &lines {
        if last.replace(column).is_some_and(|last| column > last + 1) {
            table.row([""]);
        }
        let marks = rows
            .iter()
            .map(|row| mark(row.iter().find(|it| (it.column, letter(it)) == (column, name))));
        let name =
            if name.is_empty() { first.features.first().map_or("", String::as_str) } else { name };
        table.row([name].into_iter().chain(marks));
    }
    table
}

fn mark(seat: Option<&Seat>) -> &str {
    match seat {
        Some(seat) if seat.free && letter(seat).is_empty() => label(seat),
        Some(seat) if seat.free => FREE,
        Some(_) => TAKEN,
        None => "",
    }
}
