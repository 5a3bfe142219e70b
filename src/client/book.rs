//! `railstock book`: one booking, sent again under the same request id while its outcome is
//! unknown.

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use railstock_client::Client;
use railstock_proto::api::{BookRequest, Place};

use super::order::{Party, Terms, note_unknown_wishes};
use super::ride::RideArgs;
use super::{Connection, booking, clock, parse, resend};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    ride: RideArgs,
    #[command(flatten)]
    party: Party,
    /// This place or none, such as 3:12F or 2:7-lower; repeat it for a party
    #[arg(long = "seat", env = "RAILSTOCK_SEAT", value_name = "CAR:SEAT")]
    #[arg(value_parser = parse::place, value_delimiter = ',')]
    seats: Vec<Place>,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    wait: Wait,
    /// A confirmed booking to give up when this one is confirmed
    #[arg(long, env = "RAILSTOCK_REPLACES", value_name = "BOOKING")]
    replaces: Option<String>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Wait {
    /// If it is sold out, join the waitlist for this long, such as 6h or 2d
    #[arg(long, env = "RAILSTOCK_WAIT", value_name = "DURATION", value_parser = parse::duration)]
    wait: Option<SignedDuration>,
    /// Or until then: YYYY-MM-DDTHH:MM on the origin's clock, unless it has a UTC offset
    #[arg(long, env = "RAILSTOCK_WAIT_UNTIL", value_name = "TIME")]
    wait_until: Option<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let passengers = args.party.passengers(args.party.size(args.seats.len())?, &args.seats);
    let client = connection.client().await?;
    let ride = args.ride.resolve(&client).await?;
    let wait_until = args.wait.end(&ride.origin, &client).await?;
    let request = BookRequest {
        request_id: args.terms.request_id.unwrap_or_else(resend::random_id),
        ride: Some(ride),
        passengers,
        confirm: args.terms.confirm,
        hold_duration: args.terms.hold.map(clock::wire_duration),
        max_seat_changes: args.terms.max_seat_changes.unwrap_or(0),
        wait_until: wait_until.map(clock::wire_time),
        replaces: args.replaces.unwrap_or_default(),
        ..args.terms.details.into()
    };

    let mut advice = format!(
        "the booking may have been made; to find out, repeat this with --request-id {}",
        request.request_id
    );
    // The same --wait would end later, which makes it another request.
    if let (Some(_), Some(end)) = (args.wait.wait, wait_until) {
        advice += &format!(", and --wait-until {end} in place of --wait");
    }
    note_unknown_wishes(request.ride.clone(), &request.passengers, &client).await;
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("BookResponse", &response, |response| booking::text(&response.booking))
}

impl Wait {
    async fn end(&self, origin: &str, client: &Client) -> Result<Option<Timestamp>> {
        if let Some(wait) = self.wait {
            let end = clock::now(client).await?.checked_add(wait);
            return end.map(Some).context("--wait is too long");
        }
        let Some(text) = &self.wait_until else { return Ok(None) };
        if let Ok(end) = text.parse() {
            return Ok(Some(end));
        }
        let Ok(local) = text.parse() else {
            bail!("--wait-until must be a time, such as 2026-12-26T07:30, not {text:?}")
        };
        Ok(Some(clock::zone(origin, client).await?.to_timestamp(local)?))
    }
}
