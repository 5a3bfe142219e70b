//! `railstock wait join`: one party for every option, sent again while the outcome is unknown.

use anyhow::{Context, Result};
use railstock_proto::api::{JoinWaitlistRequest, Passenger, WaitOption};

use crate::client::order::{DEFAULT_CLASS, Party, Terms, WaitLimit};
use crate::client::parts::{self, Part, Syntax};
use crate::client::{Connection, clock, resend};

pub(super) const HELP: &str = "\
An option with no DATE has that of the option before it, and the first is today at its origin.

Keys, for one option alone:
  class=CLASS          In place of --class
  departure=HH:MM      Where the train leaves the origin more than once that day

Example:
  railstock wait join X1 Amberley Juniper 2026-12-27 or X1 Amberley Juniper class=first or X3 Amberley Juniper --wait 1d";

const SYNTAX: Syntax =
    Syntax { article: "an", noun: "option", separator: "or", keys: &["class", "departure"] };

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Each is TRAIN ORIGIN DESTINATION [DATE] [KEY=VALUE]..., with the word "or" between two
    #[arg(value_name = "OPTION", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    limit: WaitLimit,
    #[command(flatten)]
    party: Party,
    #[command(flatten)]
    terms: Terms,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Args { words, limit, party, terms } = args;
    let mut parts = parts::parse(&words, &SYNTAX)?;
    let passengers = party.passengers(party.size(0)?, &[]).into_iter();
    let client = connection.client().await?;
    parts::fill_dates(&mut parts, &client).await?;
    let end = limit.end(&parts[0].ride.origin, &client).await?;
    let end = end.context("say how long to wait, with --wait or --wait-until")?;

    let option = |part: Part| WaitOption {
        ride: Some(part.ride),
        seat_class: part.class.or(party.class.clone()).unwrap_or(DEFAULT_CLASS.to_owned()),
    };
    let request = JoinWaitlistRequest {
        request_id: terms.request_id.unwrap_or_else(resend::random_id),
        options: parts.into_iter().map(option).collect(),
        // A passenger's own class would override that of every option.
        passengers: passengers.map(|it| Passenger { seat_class: String::new(), ..it }).collect(),
        wait_until: Some(clock::wire_time(end)),
        confirm: terms.confirm,
        hold_duration: terms.hold.map(clock::wire_duration),
        max_seat_changes: terms.max_seat_changes.unwrap_or(0),
        ..terms.details.into()
    };
    let advice = format!(
        "the wait may have begun; to find out, repeat this with --request-id {}{}",
        request.request_id,
        limit.advice(Some(end))
    );
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("JoinWaitlistResponse", &response, |response| super::text(&response.wait))
}
