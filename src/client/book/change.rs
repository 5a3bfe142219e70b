//! `railstock book --replaces`: its flags, and the warning before a change leaves anybody without a
//! ticket.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use railstock_client::{Client, Code};
use railstock_proto::api::{BookRequest, Booking, BookingState, GetBookingRequest, Ticket};

use crate::client::booking;
use crate::client::output::{self, counted};

#[derive(clap::Args)]
pub(super) struct Change {
    /// A confirmed or displaced booking to give up when this one is confirmed
    #[arg(long, env = "RAILSTOCK_REPLACES", value_name = "BOOKING")]
    pub(super) replaces: Option<String>,
    /// With --replaces, give up only the ticket with this number; repeat it for several [default: all]
    #[arg(long = "replaces-ticket", env = "RAILSTOCK_REPLACES_TICKET", value_name = "N")]
    #[arg(value_delimiter = ',', requires = "replaces")]
    pub(super) replaces_tickets: Vec<u32>,
    /// Do not ask before a change that leaves somebody without a ticket
    #[arg(long, env = "RAILSTOCK_YES", value_parser = BoolishValueParser::new())]
    pub(super) yes: bool,
}

/// Warns if `request` gives up more than it books. It fails only if a person is there to ask, and does
/// not agree, so that scripts go on.
pub(super) async fn check(request: &BookRequest, yes: bool, client: &Client) -> Result<()> {
    let Some(warning) = warning(request, client).await else { return Ok(()) };
    output::note(&format!("warning: {warning}"));
    if yes || !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(());
    }
    eprint!("Make this change? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    let is_agreed = ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    ensure!(is_agreed, "the change was not made");
    Ok(())
}

async fn warning(request: &BookRequest, client: &Client) -> Option<String> {
    if request.replaces.is_empty() {
        return None;
    }
    match client.call(GetBookingRequest { booking_id: request.replaces.clone() }).await {
        Ok(response) => losses(&response.booking?, request),
        // Book refuses these too, and names the field.
        Err(error) if matches!(error.code(), Code::NotFound | Code::InvalidArgument) => None,
        Err(error) => Some(format!("cannot tell whether this change drops anybody: {error}")),
    }
}

/// Says who and what would be left without a ticket, and how to avoid that.
fn losses(old: &Booking, request: &BookRequest) -> Option<String> {
    if !matches!(old.state(), BookingState::Confirmed | BookingState::Displaced) {
        return None;
    }
    let BookRequest { passengers, replaces_tickets: chosen, .. } = request;
    let is_given_up = |it: &&Ticket| chosen.is_empty() || chosen.contains(&it.number);
    let given_up = Vec::from_iter(booking::active_tickets(old).filter(is_given_up));
    let (moved, dropped): (Vec<&Ticket>, Vec<_>) = (given_up.iter())
        .filter(|ticket| !ticket.passenger_id.is_empty())
        .partition(|ticket| passengers.iter().any(|it| it.id == ticket.passenger_id));
    let booked: usize = passengers.iter().map(|it| 1 + it.extra_classes.len()).sum();
    if dropped.is_empty() && booked >= given_up.len() {
        return None;
    }

    let count = counted(given_up.len() as u64, "ticket", "tickets");
    let mut lines = vec![format!("this change gives up {count} of {}, and books {booked}", old.id)];
    if !dropped.is_empty() {
        let names = dropped.iter().map(|it| format!("{} (ticket {})", it.passenger_id, it.number));
        lines.push(format!("Left without a ticket: {}.", Vec::from_iter(names).join(", ")));
        lines.push("Passengers are not copied: name each who moves with --passenger.".to_owned());
    }
    if booked < given_up.len() {
        let example = if moved.is_empty() { &given_up[..booked] } else { &moved[..] };
        let numbers = Vec::from_iter(example.iter().map(|it| it.number.to_string())).join(",");
        lines.push(format!(
            "To change only some tickets and keep the rest, name them, as in --replaces-ticket {numbers}."
        ));
    }
    Some(lines.join("\n"))
}
