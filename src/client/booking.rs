//! `railstock booking`: a booking as text, which `book`, `confirm` and `cancel` also print.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use prost_types::Timestamp;
use railstock_proto::api::{
    Booking, BookingState, GetBookingRequest, Place, Seating, Ticket, TicketState,
};

use super::output::{Table, printable};
use super::{Connection, clock, details};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The id that `book` printed
    booking: String,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let request = GetBookingRequest { booking_id: args.booking };
    let response = client.call(request).await?;
    connection.show("GetBookingResponse", &response, |response| text(&response.booking))
}

pub(super) fn text(booking: &Option<Booking>) -> Result<String> {
    let booking = booking.as_ref().context("the router returned no booking")?;
    let mut notes = details::labelled(booking);
    notes.push(("Journey", &booking.journey_id));
    describe(booking, &notes)
}

/// With a line for each of `notes` that has a value.
pub(super) fn describe(booking: &Booking, notes: &[(&str, &String)]) -> Result<String> {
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
    // A replacement that ended unconfirmed has left the old booking as it was.
    let replaces = if booking.confirm_time.is_some() { "Replaces" } else { "Made to replace" };
    for (label, value) in notes.iter().chain(&[(replaces, &booking.replaces)]) {
        if !value.is_empty() {
            lines.push(format!("{label}: {value}"));
        }
    }
    let heading: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    Ok(format!("{}\n\n{}", heading.join("\n"), tickets(&booking.tickets)))
}

pub(super) fn state(booking: &Booking, zone: &TimeZone) -> Result<String> {
    match booking.state() {
        BookingState::Replaced => Ok(format!("replaced by {}", booking.replaced_by)),
        state => in_words(state, booking.expire_time, zone),
    }
}

/// The state of a booking or of a journey.
pub(super) fn in_words(
    state: BookingState,
    expiry: Option<Timestamp>,
    zone: &TimeZone,
) -> Result<String> {
    let until = |state| -> Result<String> {
        let expiry = clock::instant(expiry.context("the router gave no expiry")?)?;
        Ok(format!("{state} until {}", zone.to_datetime(expiry).strftime("%F %T")))
    };
    Ok(match state {
        BookingState::Held => until("held")?,
        BookingState::Waitlisted => until("waitlisted")?,
        BookingState::Confirmed => "confirmed".to_owned(),
        BookingState::Cancelled => "cancelled".to_owned(),
        BookingState::Expired => "expired".to_owned(),
        BookingState::Replaced => "replaced".to_owned(),
        BookingState::Displaced => "displaced: its places or its train were withdrawn".to_owned(),
        BookingState::Unspecified => "in a state that this version does not know".to_owned(),
    })
}

/// A line for each seat that a passenger takes, and one for a passenger who has none.
fn tickets(tickets: &[Ticket]) -> Table {
    let mut table = Table::new(["Ticket", "Passenger", "Class", "Car", "Seat", ""]);
    for ticket in tickets {
        let number = ticket.number.to_string();
        let passenger = if ticket.passenger_id.is_empty() { "-" } else { &ticket.passenger_id };
        let class = match ticket.product.as_str() {
            "" => ticket.seat_class.clone(),
            product => format!("{} ({product})", ticket.seat_class),
        };
        let mut row = |place: Option<&Place>, stretch: &str| {
            let (car, seat) = place.map_or(("-", "-"), |place| (&place.car, &place.seat));
            let remark =
                if ticket.state() == TicketState::Cancelled { "cancelled" } else { stretch };
            table.row([&number, passenger, &class, car, seat, remark]);
        };
        match &ticket.seatings[..] {
            [] => row(None, ""),
            [only] => row(only.place.as_ref(), ""),
            seatings => {
                for Seating { place, origin_id, destination_id, .. } in seatings {
                    row(place.as_ref(), &format!("{origin_id} to {destination_id}"));
                }
            }
        }
    }
    table
}
