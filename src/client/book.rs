//! `railstock book`: one booking, sent again under the same request id while its outcome is unknown.

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jiff::{SignedDuration, Timestamp};
use railstock_proto::v1::inventory_service_client::InventoryServiceClient;
use railstock_proto::v1::{BookRequest, Passenger, Place};
use tonic::transport::Channel;

use super::ride::RideArgs;
use super::{Connection, booking, clock, parse, resend};

const DEFAULT_CLASS: &str = "second";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    ride: RideArgs,
    #[command(flatten)]
    party: Party,
    /// Sell at once, with no hold
    #[arg(long, env = "RAILSTOCK_CONFIRM", value_parser = BoolishValueParser::new())]
    confirm: bool,
    /// How long to hold, such as 90s or 2h [default: 10m]
    #[arg(long, env = "RAILSTOCK_HOLD", value_name = "DURATION", value_parser = parse::duration)]
    #[arg(conflicts_with = "confirm")]
    hold: Option<SignedDuration>,
    #[command(flatten)]
    wait: Wait,
    /// Where no one seat is free all the way, allow this many changes of seat [default: 0]
    #[arg(long, env = "RAILSTOCK_MAX_SEAT_CHANGES", value_name = "N")]
    max_seat_changes: Option<u32>,
    /// The same id with the same arguments never books twice [default: random]
    #[arg(long, env = "RAILSTOCK_REQUEST_ID", value_name = "ID")]
    request_id: Option<String>,
    /// Your own order number, stored with the booking
    #[arg(long, env = "RAILSTOCK_REFERENCE", value_name = "TEXT")]
    reference: Option<String>,
}

#[derive(clap::Args)]
struct Party {
    /// A class from the fleet file, or "standing" [default: second, or the class of --seat]
    #[arg(long, env = "RAILSTOCK_CLASS")]
    class: Option<String>,
    /// How many travel [default: one for each --passenger or --seat, else 1]
    #[arg(long, env = "RAILSTOCK_COUNT", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    count: Option<u16>,
    /// A passenger's id; repeat it for a party
    #[arg(long = "passenger", env = "RAILSTOCK_PASSENGER", value_name = "ID")]
    passengers: Vec<String>,
    /// This place or none, such as 3:12F or 2:7-lower; repeat it for a party
    #[arg(long = "seat", env = "RAILSTOCK_SEAT", value_name = "CAR:SEAT")]
    #[arg(value_parser = parse::place, value_delimiter = ',')]
    seats: Vec<Place>,
    /// A seat letter or a feature such as window; one for all, or one for each passenger
    #[arg(long = "prefer", env = "RAILSTOCK_PREFER", value_name = "WISH", value_delimiter = ',')]
    wishes: Vec<String>,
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
    let passengers = args.party.passengers()?;
    let channel = connection.channel().await?;
    let ride = args.ride.resolve(&channel).await?;
    let wait_until = args.wait.end(&ride.origin, &channel).await?;
    let request = BookRequest {
        request_id: args.request_id.unwrap_or_else(resend::random_id),
        ride: Some(ride),
        passengers,
        confirm: args.confirm,
        hold_duration: args.hold.map(clock::wire_duration),
        reference: args.reference.unwrap_or_default(),
        max_seat_changes: args.max_seat_changes.unwrap_or(0),
        wait_until: wait_until.map(clock::wire_time),
        ..BookRequest::default()
    };

    let mut advice = format!(
        "the booking may have been made; to find out, repeat this with --request-id {}",
        request.request_id
    );
    // The same --wait would end later, which makes it another request.
    if let (Some(_), Some(end)) = (args.wait.wait, wait_until) {
        advice += &format!(", and --wait-until {end} in place of --wait");
    }
    let mut client = InventoryServiceClient::new(channel);
    let response =
        resend::until_decided(advice, async || client.book(request.clone()).await).await?;
    connection.show("BookResponse", &response, |response| booking::text(&response.booking))
}

impl Wait {
    async fn end(&self, origin: &str, channel: &Channel) -> Result<Option<Timestamp>> {
        if let Some(wait) = self.wait {
            let end = clock::now(channel).await?.checked_add(wait);
            return end.map(Some).context("--wait is too long");
        }
        let Some(text) = &self.wait_until else { return Ok(None) };
        if let Ok(end) = text.parse() {
            return Ok(Some(end));
        }
        let Ok(local) = text.parse() else {
            bail!("--wait-until must be a time, such as 2026-12-26T07:30, not {text:?}")
        };
        Ok(Some(clock::zone(origin, channel).await?.to_timestamp(local)?))
    }
}

impl Party {
    /// The nth `--passenger` gets the nth `--seat` and the nth `--prefer`.
    fn passengers(&self) -> Result<Vec<Passenger>> {
        let described = self.passengers.len().max(self.seats.len()).max(self.wishes.len()).max(1);
        let size = self.count.map_or(described, usize::from);
        ensure!(size >= described, "--count is {size}, but the other flags describe {described}");
        Ok((0..size).map(|index| self.passenger(index)).collect())
    }

    fn passenger(&self, index: usize) -> Passenger {
        let place = self.seats.get(index).cloned();
        // A place has a class of its own, which the default must not contradict.
        let default_class = if place.is_some() { "" } else { DEFAULT_CLASS };
        let wish =
            if self.wishes.len() == 1 { self.wishes.first() } else { self.wishes.get(index) };
        Passenger {
            id: self.passengers.get(index).cloned().unwrap_or_default(),
            seat_class: self.class.as_deref().unwrap_or(default_class).to_owned(),
            place,
            prefer: wish.cloned().unwrap_or_default(),
        }
    }
}
