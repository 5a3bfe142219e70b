//! `railstock journey book`: one party on every part, sent again while the outcome is unknown.

use anyhow::{Result, ensure};
use railstock_proto::api::{BookJourneyRequest, Booking, book_journey_request};

use crate::client::order::{Party, Terms, note_unknown_wishes};
use crate::client::parts::{self, Syntax};
use crate::client::{Connection, clock, output, resend};

pub(super) const HELP: &str = "\
A part with no DATE has that of the part before it, and the first is today at its origin.

Keys, for one part alone:
  class=CLASS          In place of --class
  prefer=WISH,...      In place of --prefer
  seat=CAR:SEAT,...    These places or none
  departure=HH:MM      Where the train leaves the origin more than once that day

Example:
  railstock journey book X1 Amberley Dunlin 2026-12-27 class=first then R7 Dunlin Fenmere departure=11:15 --count 2";

const SYNTAX: Syntax = Syntax {
    article: "a",
    noun: "part",
    separator: "then",
    keys: &["class", "prefer", "seat", "departure"],
};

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
    ensure!(
        words.iter().any(|word| word == SYNTAX.separator),
        "a journey has at least two parts, with the word \"then\" between them; `book` sells one ride"
    );
    let mut parts = parts::parse(&words, &SYNTAX)?;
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
    parts::fill_dates(&mut parts, &client).await?;
    for part in parts {
        let mut party = party.clone();
        party.class = part.class.or(party.class);
        if !part.wishes.is_empty() {
            party.wishes = part.wishes;
        }
        request.parts.push(book_journey_request::Part {
            ride: Some(part.ride),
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
