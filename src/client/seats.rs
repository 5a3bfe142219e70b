//! `railstock seats`: each car seen from above, with its rows running across the screen.

use anyhow::Result;
use railstock_proto::api::GetSeatMapRequest;
use railstock_proto::api::get_seat_map_response::Seat;
use railstock_proto::api::inventory_service_client::InventoryServiceClient;

use super::Connection;
use super::failure::Answer;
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
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let channel = connection.channel().await?;
    let request = GetSeatMapRequest { ride: Some(args.ride.resolve(&channel).await?) };
    let response = InventoryServiceClient::new(channel).get_seat_map(request).await.answer()?;
    connection.show("GetSeatMapResponse", &response, |response| Ok(map(&response.seats)))
}

/// A seat with its label taken apart: "12F" and "12-lower" are in row "12".
struct Spot<'a> {
    car: &'a str,
    row: &'a str,
    position: &'a str,
    seat: &'a Seat,
}

impl<'a> Spot<'a> {
    fn new(seat: &'a Seat) -> Option<Spot<'a>> {
        let place = seat.place.as_ref()?;
        let (row, position) = place.seat.split_at(place.seat.find(|c: char| !c.is_ascii_digit())?);
        Some(Spot { car: &place.car, row, position: position.trim_start_matches('-'), seat })
    }

    fn is_by_aisle(&self) -> bool {
        self.seat.features.iter().any(|feature| feature == "aisle")
    }
}

fn map(seats: &[Seat]) -> String {
    let spots: Vec<_> = seats.iter().filter_map(Spot::new).collect();
    if spots.is_empty() {
        return "This train has no seats or berths.".to_owned();
    }
    let mut blocks = Vec::new();
    for section in spots.chunk_by(|a, b| a.car == b.car && a.seat.seat_class == b.seat.seat_class) {
        let (car, class) = (section[0].car, &section[0].seat.seat_class);
        let free = section.iter().filter(|spot| spot.seat.free).count();
        let title = printable(&format!("Car {car}, {class}: {free} of {} free", section.len()));

        let rows: Vec<_> = section.chunk_by(|a, b| a.row == b.row).collect();
        let grids: Vec<_> = rows.chunks(ROWS_ACROSS).map(|rows| grid(rows).to_string()).collect();
        blocks.push(format!("{title}\n{}", grids.join("\n\n")));
    }
    blocks.push(format!("{FREE} free for the whole ride, {TAKEN} not"));
    blocks.join("\n\n")
}

/// A column for each row of seats, and a line for each letter or berth.
fn grid(rows: &[&[Spot]]) -> Table {
    let mut positions: Vec<&Spot> = Vec::new();
    for spot in rows.iter().copied().flatten() {
        if positions.iter().all(|known| known.position != spot.position) {
            positions.push(spot);
        }
    }

    let numbers = rows.iter().map(|row| row[0].row);
    let mut table = Table::new([""].into_iter().chain(numbers)).align_right(1..=rows.len());
    let mut aisle_follows = false;
    for spot in positions {
        // An aisle has a seat on either side of it.
        if aisle_follows && spot.is_by_aisle() {
            table.row([""]);
        }
        aisle_follows = spot.is_by_aisle() && !aisle_follows;
        let marks = rows.iter().map(|row| mark(row, spot.position));
        table.row([spot.position].into_iter().chain(marks));
    }
    table
}

fn mark<'a>(row: &[Spot], position: &str) -> &'a str {
    match row.iter().find(|spot| spot.position == position) {
        Some(spot) if spot.seat.free => FREE,
        Some(_) => TAKEN,
        None => "",
    }
}
