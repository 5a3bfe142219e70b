//! `railstock journey book`: one party on every part, sent again while the outcome is unknown.

use anyhow::Result;
use railstock_proto::api::{BookJourneyRequest, Booking, Ride, book_journey_request};

use super::parts;
use crate::client::order::{Party, Terms, note_unknown_wishes};
use crate::client::{Connection, clock, output, resend};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Each is TRAIN ORIGIN DESTINATION [DATE] [KEY=VALUE]..., with the word "then" between two
    #[arg(value_name = "PART", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    party: Party,
    #[command(flatten)]
    terms: Terms,
}

pub(super) async fn run(Args { words, party, terms }: Args, connection: &Connection) -> Result<()> {
    let parts = parts::parse(&words)?;
    let described = parts.iter().map(|part| part.seats.len().max(part.wishes.len())).max();
    let size = party.size(described.unwrap_or(0))?;
    let client = connection.client().await?;

    let mut request = BookJourneyRequest {
        request_id: terms.request_id.unwrap_or_else(resend::random_id),
        parts: Vec::new(),
        confirm: terms.confirm,
        hold_duration: terms.hold.map(clock::wire_duration),
        ..terms.details.into()
    };
    let mut last_date = None;
    for part in parts {
        let date =
            clock::date_or_today(part.date.or(last_date), &part.ride.origin, &client).await?;
        last_date = Some(date.clone());
        let mut party = party.clone();
        party.class = part.class.or(party.class);
        if !part.wishes.is_empty() {
            party.wishes = part.wishes;
        }
        request.parts.push(book_journey_request::Part {
            ride: Some(Ride { date, ..part.ride }),
            passengers: party.passengers(size, &part.seats),
            max_seat_changes: terms.max_seat_changes.unwrap_or(0),
            ..book_journey_request::Part::default()
        });
    }

    for part in &request.parts {
        note_unknown_wishes(part.ride.clone(), &part.passengers, &client).await;
    }
    let advice = format!(
        "the journey may have been booked; to find out, repeat this with --request-id {}",
        request.request_id
    );
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("BookJourneyResponse", &response, |response| super::text(&response.journey))?;
    response.journey.map_or(Ok(()), |journey| warn_of_missed_trains(&journey.bookings))
}

/// The API takes parts in any order, so it would not notice a date left out after a night train.
fn warn_of_missed_trains(bookings: &[Booking]) -> Result<()> {
    for (earlier, later) in bookings.iter().zip(bookings.iter().skip(1)) {
        let (_, arrival) = clock::call(&earlier.destination)?;
        let (_, departure) = clock::call(&later.origin)?;
        if departure.timestamp() < arrival.timestamp() {
            output::note(&format!(
                "warning: {} leaves at {}, before {} arrives at {}",
                later.train,
                departure.strftime("%F %R"),
                earlier.train,
                arrival.strftime("%F %R"),
            ));
        }
    }
    Ok(())
}
