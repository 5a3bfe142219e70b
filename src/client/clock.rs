//! Dates and times as a passenger sees them: on the station's clock, never on this machine's.

use anyhow::{Context, Result};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use railstock_proto::v1::timetable_service_client::TimetableServiceClient;
use railstock_proto::v1::{Call, FindStationsRequest, GetTimetableRequest};
use tonic::transport::Channel;

use super::failure::Answer;

/// `date`, or else today at `station` by the cluster's clock, which may be replaying another year.
pub(super) async fn date_or_today(
    date: Option<String>,
    station: &str,
    channel: &Channel,
) -> Result<String> {
    if let Some(date) = date {
        return Ok(date);
    }
    let mut client = TimetableServiceClient::new(channel.clone());
    let now = client.get_timetable(GetTimetableRequest {}).await.answer()?.now;
    let now = instant(now.context("the router did not tell the time")?)?;

    let request = FindStationsRequest { query: station.to_owned(), limit: 1 };
    let zone = match client.find_stations(request).await.answer()?.stations.first() {
        Some(station) => TimeZone::get(&station.time_zone)?,
        // Any date will do: the call that follows says what is wrong with the station.
        None => TimeZone::UTC,
    };
    Ok(zone.to_datetime(now).date().to_string())
}

pub(super) fn instant(time: prost_types::Timestamp) -> Result<Timestamp> {
    Ok(Timestamp::new(time.seconds, time.nanos)?)
}

/// Reads RFC 3339, keeping its offset.
pub(super) fn local(text: &str) -> Result<ZonedDateTime> {
    let offset = Pieces::parse(text)?.to_numeric_offset().context("a time has no UTC offset")?;
    Ok(text.parse::<Timestamp>()?.to_zoned_datetime(TimeZone::fixed(offset)))
}

/// The station's name and the local time of a call.
pub(super) fn call(call: &Option<Call>) -> Result<(&str, ZonedDateTime)> {
    let call = call.as_ref().context("the router named no station")?;
    Ok((&call.station_name, local(&call.local_time)?))
}

/// "07:27", or "07:27+1" on the day after `start`.
pub(super) fn time_of_day(time: &ZonedDateTime, start: &ZonedDateTime) -> String {
    let shown = time.strftime("%H:%M");
    match time.date().duration_since(start.date()).as_hours() / 24 {
        0 => shown.to_string(),
        days => format!("{shown}{days:+}"),
    }
}
