//! A booking as text, for `book`, `confirm` and `cancel`.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use railstock_proto::v1::{Booking, BookingState, Ticket, TicketState};

use super::clock;
use super::output::{Table, printable};

pub(super) fn text(booking: &Option<Booking>) -> Result<String> {
    let booking = booking.as_ref().context("the router returned no booking")?;
    let (origin, departure) = clock::call(&booking.origin)?;
    let (destination, arrival) = clock::call(&booking.destination)?;

    let mut lines = vec![
        format!("Booking {} is {}", booking.id, state(booking, departure.time_zone())?),
        format!(
            "{} on {}: {origin} {} to {destination} {}",
            booking.train,
            departure.date(),
            clock::time_of_day(&departure, &departure),
            clock::time_of_day(&arrival, &departure),
        ),
    ];
    if !booking.reference.is_empty() {
        lines.push(format!("Reference: {}", booking.reference));
    }
    let heading: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    Ok(format!("{}\n\n{}", heading.join("\n"), tickets(&booking.tickets)))
}

fn state(booking: &Booking, zone: &TimeZone) -> Result<String> {
    Ok(match booking.state() {
        BookingState::Held => {
            let expiry = clock::instant(booking.expire_time.context("a hold has no expiry")?)?;
            format!("held until {}", zone.to_datetime(expiry).strftime("%F %T"))
        }
        BookingState::Confirmed => "confirmed".to_owned(),
        BookingState::Cancelled => "cancelled".to_owned(),
        BookingState::Expired => "expired".to_owned(),
        BookingState::Unspecified => "in a state that this version does not know".to_owned(),
    })
}

fn tickets(tickets: &[Ticket]) -> Table {
    let mut table = Table::new(["Ticket", "Passenger", "Class", "Car", "Seat", ""]);
    for ticket in tickets {
        let number = ticket.number.to_string();
        let passenger = if ticket.passenger_id.is_empty() { "-" } else { &ticket.passenger_id };
        let remark = if ticket.state() == TicketState::Cancelled { "cancelled" } else { "" };
        for seating in &ticket.seatings {
            let place = seating.place.as_ref();
            let (car, seat) = place.map_or(("-", "-"), |place| (&place.car, &place.seat));
            table.row([&number, passenger, &ticket.seat_class, car, seat, remark]);
        }
    }
    table
}
