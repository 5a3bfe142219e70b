//! `railstock book`: one booking, sent again under the same request id while its outcome is
//! unknown.

mod change;

use anyhow::Result;
use railstock_proto::api::{BookRequest, Place};

use self::change::Change;
use super::order::{Party, Terms, WaitLimit, note_unknown_wishes};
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
    wait: WaitLimit,
    #[command(flatten)]
    change: Change,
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
        replaces: args.change.replaces.unwrap_or_default(),
        replaces_tickets: args.change.replaces_tickets,
        ..args.terms.details.into()
    };

    let advice = format!(
        "the booking may have been made; to find out, repeat this with --request-id {}{}",
        request.request_id,
        args.wait.advice(wait_until)
    );
    note_unknown_wishes(request.ride.clone(), &request.passengers, &client).await;
    change::check(&request, args.change.yes, &client).await?;
    let response = resend::until_decided(client, request, advice).await?;
    connection.show("BookResponse", &response, |response| booking::text(&response.booking))
}
