//! `railstock book`: one booking, sent again under the same request id while its outcome is unknown.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use jiff::SignedDuration;
use railstock_proto::v1::inventory_service_client::InventoryServiceClient;
use railstock_proto::v1::{BookRequest, BookResponse, Passenger, Place};
use tonic::transport::Channel;

use super::failure::Answer;
use super::ride::RideArgs;
use super::{Connection, booking};

const DEFAULT_CLASS: &str = "second";
const RESENDS: u32 = 5;
/// Doubles with each resend.
const FIRST_PAUSE: Duration = Duration::from_millis(200);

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
    #[arg(long, env = "RAILSTOCK_HOLD", value_name = "DURATION", value_parser = parse_hold)]
    #[arg(conflicts_with = "confirm")]
    hold: Option<prost_types::Duration>,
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
    #[arg(value_parser = parse_place, value_delimiter = ',')]
    seats: Vec<Place>,
    /// A seat letter or a feature such as window; one for all, or one for each passenger
    #[arg(long = "prefer", env = "RAILSTOCK_PREFER", value_name = "WISH", value_delimiter = ',')]
    wishes: Vec<String>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let passengers = args.party.passengers()?;
    let channel = connection.channel().await?;
    let request = BookRequest {
        request_id: args.request_id.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>())),
        ride: Some(args.ride.resolve(&channel).await?),
        passengers,
        confirm: args.confirm,
        hold_duration: args.hold,
        reference: args.reference.unwrap_or_default(),
        ..BookRequest::default()
    };
    let response = send(channel, request).await?;
    connection.show("BookResponse", &response, |response| booking::text(&response.booking))
}

async fn send(channel: Channel, request: BookRequest) -> Result<BookResponse> {
    let mut client = InventoryServiceClient::new(channel);
    let mut resends = 0;
    loop {
        let error = match client.book(request.clone()).await.answer() {
            Err(error) if error.outcome_is_unknown() => error,
            decided => return Ok(decided?),
        };
        if resends == RESENDS {
            return Err(anyhow::Error::new(error).context(format!(
                "the booking may have been made; to find out, repeat this with --request-id {}",
                request.request_id
            )));
        }
        let jitter = rand::random_range(0.5..1.5);
        tokio::time::sleep((FIRST_PAUSE * (1 << resends)).mul_f64(jitter)).await;
        resends += 1;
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

fn parse_place(text: &str) -> Result<Place, &'static str> {
    let (car, seat) = text.split_once(':').ok_or("write the car and the seat, such as 3:12F")?;
    Ok(Place { car: car.to_owned(), seat: seat.to_owned() })
}

fn parse_hold(text: &str) -> Result<prost_types::Duration, &'static str> {
    let hold: SignedDuration = text.parse().map_err(|_| "write a duration, such as 90s or 2h")?;
    Ok(prost_types::Duration { seconds: hold.as_secs(), nanos: hold.subsec_nanos() })
}
