//! The arguments that name a ride, for the commands that take one.

use anyhow::Result;
use railstock_client::Client;
use railstock_proto::api::Ride;

use super::clock;

#[derive(clap::Args)]
pub(super) struct RideArgs {
    /// Any of the train's printed numbers, or its GTFS trip_id
    train: String,
    /// Where to board: a station's id or name
    origin: String,
    /// Where to alight
    destination: String,
    /// The day of boarding, YYYY-MM-DD [default: today at the origin]
    date: Option<String>,
    /// The time of boarding, where the train leaves the origin more than once that day
    #[arg(long, env = "RAILSTOCK_DEPARTURE", value_name = "HH:MM")]
    departure: Option<String>,
}

impl RideArgs {
    pub(super) async fn resolve(self, client: &Client) -> Result<Ride> {
        Ok(Ride {
            date: clock::date_or_today(self.date, &self.origin, client).await?,
            train: self.train,
            origin: self.origin,
            destination: self.destination,
            departure: self.departure.unwrap_or_default(),
            ..Default::default()
        })
    }
}
