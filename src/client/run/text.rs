//! A run as text: its state, cars, rules and load, and whom an update has moved.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use railstock_proto::api::{Booking, Car, Run, Ticket, UpdateRunResponse};

use crate::client::output::{Table, counted, or_dash, printable};
use crate::client::rules::{self, place, stretch};
use crate::client::{booking, clock, operations};

pub(super) fn update(response: &UpdateRunResponse, dry_run: bool) -> Result<String> {
    let mut blocks = vec![run(&response.run)?];
    for (fate, places, bookings) in [
        ("reseated", "New place", &response.reseated),
        ("displaced", "Old place", &response.displaced),
    ] {
        if !bookings.is_empty() {
            let count = counted(bookings.len() as u64, "booking", "bookings");
            let tense = if dry_run { "would be " } else { "" };
            blocks.push(format!("{count} {tense}{fate}:\n{}", moved(bookings, places)?));
        }
    }
    if dry_run {
        blocks.push("This was a dry run: nothing has changed.".to_owned());
    }
    Ok(blocks.join("\n\n"))
}

pub(super) fn run(run: &Option<Run>) -> Result<String> {
    let run = run.as_ref().context("the router returned no run")?;
    let date = &run.id.as_ref().context("a run has no id")?.service_date;
    let state = operations::state(run.state());
    let heading = format!(
        "{}\nLoad {}, {} waiting, {} refused",
        printable(&format!("{} on {date} is {state}, at revision {}", run.train, run.revision)),
        operations::percent(operations::load(&run.legs, None)),
        counted(run.waitlisted, "party", "parties"),
        counted(run.refused_passengers, "passenger", "passengers"),
    );
    let mut blocks = vec![heading, cars(run).to_string()];
    if !run.rules.is_empty() {
        blocks.push(rules::table(&run.rules).to_string());
    }
    blocks.push(legs(run)?.to_string());
    Ok(blocks.join("\n\n"))
}

/// Neighbours that are alike share a line.
fn cars(run: &Run) -> Table {
    let mut table = Table::new(["Cars", "Type", ""]);
    let coupling =
        |car: &Car| stretch(station_name(run, &car.origin), station_name(run, &car.destination));
    for alike in run.cars.chunk_by(|a, b| a.r#type == b.r#type && coupling(a) == coupling(b)) {
        let labels: Vec<_> = alike.iter().map(|car| car.label.as_str()).collect();
        table.row([&labels.join(", "), &alike[0].r#type, &coupling(&alike[0])]);
    }
    table
}

pub(super) fn station_name<'a>(run: &'a Run, id: &'a str) -> &'a str {
    let mut calls = run.legs.iter().flat_map(|leg| [&leg.origin, &leg.destination]).flatten();
    calls.find(|call| call.station_id == id).map_or(id, |call| &call.station_name)
}

/// A column for each class, of places taken out of those that the leg has. Arrivals are shown only if
/// some call is not as the timetable has it.
fn legs(run: &Run) -> Result<Table> {
    let is_disrupted =
        run.legs.iter().flat_map(|leg| [&leg.origin, &leg.destination]).any(clock::is_disrupted);
    let ride = &["From", "Departs", "To", "Arrives"][..if is_disrupted { 4 } else { 3 }];
    let classes = run.legs.iter().flat_map(|leg| leg.capacity.keys());
    let classes: BTreeSet<_> = classes.map(String::as_str).collect();
    let mut table = Table::new(ride.iter().chain(&classes).chain(&["Load", ""]))
        .align_right(ride.len()..=ride.len() + classes.len());

    let start = operations::departure(run)?;
    for leg in &run.legs {
        let mut row = Vec::new();
        for call in [&leg.origin, &leg.destination] {
            row.extend([clock::call(call)?.0.to_owned(), clock::board_time(call, &start)?]);
        }
        row.truncate(ride.len());
        row.extend(classes.iter().map(|&class| {
            let [taken, capacity] =
                [&leg.taken, &leg.capacity].map(|it| it.get(class).unwrap_or(&0));
            format!("{taken}/{capacity}")
        }));
        row.push(operations::percent(operations::load(std::slice::from_ref(leg), None)));
        row.extend(leg.cancelled.then(|| "cancelled".to_owned()));
        table.row(row);
    }
    Ok(table)
}

/// A line for each passenger, so that staff can tell them.
fn moved(bookings: &[Booking], places_heading: &str) -> Result<Table> {
    let mut table = Table::new(["Booking", "Reference", "From", "To", "Passenger", places_heading]);
    for booking in bookings {
        let (origin, _) = clock::call(&booking.origin)?;
        let (destination, _) = clock::call(&booking.destination)?;
        for ticket in booking::active_tickets(booking) {
            let (id, reference, places) = (&booking.id, &booking.reference, places_of(ticket));
            table.row(
                [id, reference, origin, destination, &ticket.passenger_id, &places].map(or_dash),
            );
        }
    }
    Ok(table)
}

fn places_of(ticket: &Ticket) -> String {
    let places = ticket.seatings.iter().filter_map(|seating| seating.place.as_ref());
    places.map(place).collect::<Vec<_>>().join(" then ")
}
