//! `railstock booking`: a booking as text, which `book`, `confirm` and `cancel` also print.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use prost_types::Timestamp;
use railstock_proto::api::{
    Booking, BookingState, GetBookingRequest, Place, Seating, Ticket, TicketState,
};

use super::output::{Table, or_dash, printable};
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
    notes.extend([("Journey", &booking.journey_id), ("Wait", &booking.wait_id)]);
    describe(booking, &notes)
}

/// With a line for each of `notes` that has a value.
pub(super) fn describe(booking: &Booking, notes: &[(&str, &String)]) -> Result<String> {
    let (origin, departure) = clock::call(&booking.origin)?;
    let (destination, _) = clock::call(&booking.destination)?;

    let mut lines = vec![
        format!("Booking {} is {}", booking.id, state(booking, departure.time_zone())?),
        format!(
            "{} on {}: {origin} {} to {destination} {}",
            booking.train,
            departure.date(),
            clock::board_time(&booking.origin, &departure)?,
            clock::board_time(&booking.destination, &departure)?,
        ),
    ];
    if booking.misconnected {
        lines.push("Missed connection: the train before it arrives too late".to_owned());
    }
    if booking.waitlist_position > 0 {
        lines.push(format!("Waitlist position: {}", booking.waitlist_position));
    }
    // A replacement that ended unconfirmed has left the old booking as it was.
    let replaces = if booking.confirm_time.is_some() { "Replaces" } else { "Made to replace" };
    let changes =
        [(replaces, &replaced(booking)), ("Being replaced by", &booking.pending_replacement)];
    let notes = [notes, &changes].concat();
    Ok(format!("{}\n\n{}", heading(lines, &notes), tickets(&booking.tickets)))
}

/// The id of the booking that it replaces, with the tickets if that is only some of them.
fn replaced(booking: &Booking) -> String {
    let numbers = Vec::from_iter(booking.replaces_tickets.iter().map(u32::to_string));
    match numbers.len() {
        0 => booking.replaces.clone(),
        1 => format!("{}, ticket {}", booking.replaces, numbers[0]),
        _ => format!("{}, tickets {}", booking.replaces, numbers.join(", ")),
    }
}

/// `lines`, and then a line for each of `notes` that has a value.
pub(super) fn heading(
    lines: impl IntoIterator<Item = String>,
    notes: &[(&str, &String)],
) -> String {
    let notes = notes.iter().filter(|(_, value)| !value.is_empty());
    let lines = lines.into_iter().chain(notes.map(|(label, value)| format!("{label}: {value}")));
    Vec::from_iter(lines.map(|line| printable(&line))).join("\n")
}

/// The tickets that have not been cancelled, replaced or declined one by one.
pub(super) fn active_tickets(booking: &Booking) -> impl Iterator<Item = &Ticket> {
    booking
        .tickets
        .iter()
        .filter(|ticket| ticket.state() != TicketState::Cancelled && !ticket.declined)
}

pub(super) fn state(booking: &Booking, zone: &TimeZone) -> Result<String> {
    match booking.state() {
        BookingState::Replaced => Ok(format!("replaced by {}", booking.replaced_by)),
        state => in_words(state, booking.expire_time, zone),
    }
}

/// The state of a booking, a journey or a wait.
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

/// One word, for a column.
pub(super) fn state_name(state: BookingState) -> String {
    state.as_str_name().trim_start_matches("BOOKING_STATE_").to_lowercase()
}

/// A line for each seat that a passenger takes, and one for a passenger who has none.
fn tickets(tickets: &[Ticket]) -> Table {
    let mut table = Table::new(["Ticket", "Passenger", "Class", "Car", "Seat", ""]);
    for ticket in tickets {
        let number = ticket.number.to_string();
        let passenger = or_dash(&ticket.passenger_id);
        let class = match ticket.product.as_str() {
            "" => ticket.seat_class.clone(),
            product => format!("{} ({product})", ticket.seat_class),
        };
        let mut row = |place: Option<&Place>, stretch: &str| {
            let (car, seat) = place.map_or(("-", "-"), |place| (&place.car, &place.seat));
            let remark = match ticket.state() {
                _ if !ticket.replaced_by.is_empty() => {
                    &format!("replaced by {}", ticket.replaced_by)
                }
                TicketState::Cancelled => "cancelled",
                _ if ticket.declined => "cancelled, and gets no other train",
                _ => stretch,
            };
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
