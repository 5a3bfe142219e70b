//! `railstock watch`: the feed, a line for each change. It resumes by itself when its router goes.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use railstock_client::{Error, Feed};
use railstock_proto::api::{Booking, WatchBookingsResponse};
use tonic::Code;

use super::output::{self, printable};
use super::{Connection, booking, clock};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Resume from a cursor that an earlier watch printed [default: from now]
    #[arg(long, env = "RAILSTOCK_CURSOR")]
    cursor: Option<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let cursor = args.cursor.unwrap_or_default();
    let feed = Feed::new(&connection.client_of_all(1).await?, &cursor);
    let mut watch = Watch { feed, json: connection.json, cursor, connected: false };
    let outcome = tokio::select! {
        outcome = watch.persist() => outcome,
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    };
    if outcome.is_ok() && !watch.cursor.is_empty() {
        output::note(&format!("To resume: railstock watch --cursor {}", watch.cursor));
    }
    outcome
}

struct Watch {
    feed: Feed,
    json: bool,
    /// After all that has been printed.
    cursor: String,
    connected: bool,
}

impl Watch {
    async fn persist(&mut self) -> Result<()> {
        loop {
            let Err(error) = self.follow().await else { return Ok(()) };
            let may_pass = error.downcast_ref().map(Error::code) == Some(Code::Unavailable);
            if !may_pass || self.cursor.is_empty() {
                return Err(error);
            }
            if std::mem::take(&mut self.connected) {
                output::note(&format!("warning: {error}\nTrying again until it answers."));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Ends well when nobody reads the output any more.
    async fn follow(&mut self) -> Result<()> {
        loop {
            let response = self.feed.next().await?;
            if !std::mem::replace(&mut self.connected, true) && !self.json {
                output::note(&format!("Watching from cursor {}", response.cursor));
            }
            match io::stdout().lock().write_all(self.text(&response)?.as_bytes()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                written => written.context("cannot write to stdout")?,
            }
            self.cursor = response.cursor;
        }
    }

    fn text(&self, response: &WatchBookingsResponse) -> Result<String> {
        if !self.json {
            return response.bookings.iter().map(line).collect();
        }
        let json = output::json("WatchBookingsResponse", response)?;
        Ok(json.lines().map(str::trim_start).chain(["\n"]).collect())
    }
}

fn line(booking: &Booking) -> Result<String> {
    let (origin, departure) = clock::call(&booking.origin)?;
    let (destination, _) = clock::call(&booking.destination)?;
    let seatings = booking.tickets.iter().flat_map(|ticket| &ticket.seatings);
    let places = seatings.filter_map(|seating| seating.place.as_ref());
    let places: String = places.map(|place| format!(" {}:{}", place.car, place.seat)).collect();
    let mut line = format!(
        "{} v{}  {} on {}: {origin} to {destination}{places}  {}",
        booking.id,
        booking.version,
        booking.train,
        departure.date(),
        booking::state(booking, departure.time_zone())?,
    );
    for (station, call) in [(origin, &booking.origin), (destination, &booking.destination)] {
        if clock::is_disrupted(call) {
            line += &format!("; {station} {}", clock::board_time(call, &departure)?);
        }
    }
    for ticket in booking.tickets.iter().filter(|it| !it.replaced_by.is_empty()) {
        line += &format!("; ticket {} replaced by {}", ticket.number, ticket.replaced_by);
    }
    if booking.misconnected {
        line += "; missed connection";
    }
    Ok(printable(&line) + "\n")
}
