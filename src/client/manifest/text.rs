//! A manifest as a table, and as CSV.

use anyhow::Result;

use super::lines::Line;
use crate::client::output::Table;
use crate::client::sheet::{Sheet, text_cell};

/// The column for what happens at a station is headed by its name.
pub(super) fn table(lines: &[Line], station: Option<&str>) -> Table {
    let station = station.map(|name| format!("At {name}"));
    let header = ["Car", "Seat", "Class", "Passenger", "From", "To"].into_iter();
    let mut table = Table::new(header.chain(station.as_deref()).chain(["Booking", ""]));
    for line in lines {
        let cells = [
            &line.car,
            &line.seat,
            &line.seat_class,
            &line.passenger_id,
            &line.origin,
            &line.destination,
        ];
        let cells = cells.into_iter().map(|cell| if cell.is_empty() { "-" } else { cell });
        let remarks = [
            (line.state != "confirmed").then(|| line.state.clone()),
            line.previous_place.as_ref().map(|place| format!("from {place}")),
            line.next_place.as_ref().map(|place| format!("then {place}")),
        ];
        let remarks = Vec::from_iter(remarks.into_iter().flatten()).join(", ");
        table
            .row(cells.chain(line.at_station.map(Into::into)).chain([&*line.booking_id, &remarks]));
    }
    table
}

pub(super) fn csv(lines: &[Line]) -> Result<String> {
    let mut sheet = Sheet::new([
        "car",
        "seat",
        "seat_class",
        "passenger_id",
        "origin",
        "destination",
        "state",
        "at_station",
        "previous_place",
        "next_place",
        "booking_id",
        "ticket",
        "product",
        "reference",
        "seller",
    ])?;
    for line in lines {
        sheet.row([
            text_cell(&line.car).as_str(),
            &text_cell(&line.seat),
            &text_cell(&line.seat_class),
            &text_cell(&line.passenger_id),
            &text_cell(&line.origin),
            &text_cell(&line.destination),
            &line.state,
            line.at_station.map_or("", Into::into),
            &text_cell(line.previous_place.as_deref().unwrap_or_default()),
            &text_cell(line.next_place.as_deref().unwrap_or_default()),
            &line.booking_id,
            &line.ticket.to_string(),
            &text_cell(&line.product),
            &text_cell(&line.reference),
            &text_cell(&line.seller),
        ])?;
    }
    sheet.finish()
}
