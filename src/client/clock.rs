//! Dates and times as a passenger sees them: on the station's clock, never on this machine's.

use anyhow::{Context, Result};
use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use railstock_client::Client;
use railstock_proto::api::{
    Call, FindStationsRequest, GetTimetableRequest, GetTrainRequest, ListStationsRequest,
};

/// `date`, or else today at `station` by the cluster's clock, which may be replaying another year.
pub(super) async fn date_or_today(
    date: Option<String>,
    station: &str,
    client: &Client,
) -> Result<String> {
    if let Some(date) = date {
        return Ok(date);
    }
    Ok(zone(station, client).await?.to_datetime(now(client).await?).date().to_string())
}

/// Today where `train` starts, or with no train, at the timetable's first station.
pub(super) async fn service_date_today(train: Option<&str>, client: &Client) -> Result<Date> {
    let station = if let Some(train) = train {
        let request = GetTrainRequest { train: train.to_owned(), ..GetTrainRequest::default() };
        let schedules = client.call(request).await?.schedules;
        schedules.into_iter().flat_map(|it| it.stops).next().map(|stop| stop.station_id)
    } else {
        let request = ListStationsRequest { page_size: 1, ..ListStationsRequest::default() };
        client.call(request).await?.stations.pop().map(|station| station.id)
    };
    let station = station.context("there is no timetable; load one with `railstock import`")?;
    Ok(zone(&station, client).await?.to_datetime(now(client).await?).date())
}

/// The cluster's clock.
pub(super) async fn now(client: &Client) -> Result<Timestamp> {
    let now = client.call(GetTimetableRequest::default()).await?.now;
    instant(now.context("the router did not tell the time")?)
}

pub(super) async fn zone(station: &str, client: &Client) -> Result<TimeZone> {
    let request = FindStationsRequest { query: station.to_owned(), limit: 1 };
    Ok(match client.call(request).await?.stations.first() {
        Some(station) => TimeZone::get(&station.time_zone)?,
        // Any zone will do: the call that follows says what is wrong with the station.
        None => TimeZone::UTC,
    })
}

pub(super) fn instant(time: prost_types::Timestamp) -> Result<Timestamp> {
    Ok(Timestamp::new(time.seconds, time.nanos)?)
}

pub(super) fn wire_time(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}

pub(super) fn duration(duration: prost_types::Duration) -> SignedDuration {
    SignedDuration::new(duration.seconds, duration.nanos)
}

pub(super) fn wire_duration(duration: SignedDuration) -> prost_types::Duration {
    prost_types::Duration { seconds: duration.as_secs(), nanos: duration.subsec_nanos() }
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

/// When the train is expected at a call, which is as planned unless it is late.
pub(super) fn expected(call: &Option<Call>) -> Result<ZonedDateTime> {
    match call.as_ref().filter(|it| !it.expected_local_time.is_empty()) {
        Some(late) => local(&late.expected_local_time),
        None => Ok(self::call(call)?.1),
    }
}

/// Whether the train is late at a call, or skips it.
pub(super) fn is_disrupted(call: &Option<Call>) -> bool {
    call.as_ref().is_some_and(|it| it.skipped || it.expected_time.is_some())
}

/// A call's time as a departure board has it: "07:27", "07:27 (expected 07:52)" or "07:27 (skipped)".
pub(super) fn board_time(call: &Option<Call>, start: &ZonedDateTime) -> Result<String> {
    let planned = time_of_day(&self::call(call)?.1, start);
    Ok(match call.as_ref().filter(|_| is_disrupted(call)) {
        None => planned,
        Some(Call { skipped: true, .. }) => format!("{planned} (skipped)"),
        Some(_) => format!("{planned} (expected {})", time_of_day(&expected(call)?, start)),
    })
}

/// "3h05", or "-0h10".
pub(super) fn hours(duration: SignedDuration) -> String {
    let (sign, minutes) = (if duration.as_mins() < 0 { "-" } else { "" }, duration.as_mins().abs());
    format!("{sign}{}h{:02}", minutes / 60, minutes % 60)
}

/// "07:27", or "07:27+1" on the day after `start`.
pub(super) fn time_of_day(time: &ZonedDateTime, start: &ZonedDateTime) -> String {
    let shown = time.strftime("%H:%M");
    match time.date().duration_since(start.date()).as_hours() / 24 {
        0 => shown.to_string(),
        days => format!("{shown}{days:+}"),
    }
}
