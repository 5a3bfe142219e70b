//! `railstock train`: each of a train's schedules, with its calendar, places and stops. It also
//! lists and lifts the marks of edits that outlast imports.

mod kept;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use jiff::civil::Date;
use railstock_proto::api::schedule::Stop;
use railstock_proto::api::{GetTrainRequest, Schedule};

use super::output::{Table, printable};
use super::{Connection, clock};

/// Stretches of days to spell out. `--json` has every date.
const STRETCHES_SHOWN: usize = 6;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Any of the train's printed numbers, or its GTFS trip_id
    #[arg(required_unless_present = "kept")]
    number: Option<String>,
    /// Only what runs on this service date, YYYY-MM-DD [default: every schedule]
    date: Option<String>,
    /// List the edits of all trains that are marked to outlast imports
    #[arg(long, env = "RAILSTOCK_KEPT", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with_all = ["number", "lift"])]
    kept: bool,
    /// Lift the train's marks, on every date or on DATE, so that the next import undoes its edits
    #[arg(long, env = "RAILSTOCK_LIFT", value_parser = BoolishValueParser::new())]
    lift: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let Some(train) = args.number else { return kept::list(connection).await };
    if args.lift {
        return kept::lift(train, args.date, connection).await;
    }
    let request = GetTrainRequest { train, service_date: args.date.unwrap_or_default() };
    let client = connection.client().await?;
    let response = client.call(request).await?;
    connection.show("GetTrainResponse", &response, |response| match &response.schedules[..] {
        [] => Ok("The train does not run on that date.".to_owned()),
        schedules => Ok(schedules.iter().map(text).collect::<Result<Vec<_>>>()?.join("\n\n")),
    })
}

fn text(schedule: &Schedule) -> Result<String> {
    let mut places: Vec<_> = schedule.capacity.iter().collect();
    places.sort();
    let places: Vec<_> = places.iter().map(|(class, count)| format!("{count} {class}")).collect();
    let heading = [
        format!("{} on {} (trip {})", schedule.train, schedule.shown_date, schedule.trip_id),
        format!("Runs: {}", calendar(&schedule.service_dates)?),
        format!("Places: {}", places.join(", ")),
    ];
    Ok(format!(
        "{}\n\n{}",
        heading.map(|line| printable(&line)).join("\n"),
        stops(&schedule.stops)?
    ))
}

/// Consecutive days are written as one stretch.
fn calendar(dates: &[String]) -> Result<String> {
    let dates = dates.iter().map(|date| date.parse()).collect::<Result<Vec<Date>, _>>()?;
    let mut stretches = dates.chunk_by(|day, next| day.tomorrow().ok() == Some(*next));
    let mut shown = Vec::new();
    for stretch in stretches.by_ref().take(STRETCHES_SHOWN) {
        shown.push(match stretch {
            [first, .., last] => format!("{first} to {last}"),
            _ => stretch[0].to_string(),
        });
    }
    if let Some(last) = stretches.flatten().last() {
        shown.push(format!("and other days up to {last}"));
    }
    Ok(shown.join(", "))
}

fn stops(stops: &[Stop]) -> Result<Table> {
    let start = clock::local(&stops.first().context("a schedule has no stops")?.departure)?;
    let time = |text| clock::local(text).map(|time| clock::time_of_day(&time, &start));

    let mut table = Table::new(["Station", "Id", "Arrives", "Departs", ""]);
    for (index, stop) in stops.iter().enumerate() {
        let (is_first, is_last) = (index == 0, index == stops.len() - 1);
        let arrival = if is_first { String::new() } else { time(&stop.arrival)? };
        let departure = if is_last { String::new() } else { time(&stop.departure)? };
        let remark = match (stop.boarding || is_last, stop.alighting || is_first) {
            (true, true) => "",
            (true, false) => "no alighting",
            (false, true) => "no boarding",
            (false, false) => "no boarding or alighting",
        };
        table.row([&stop.station_name, &stop.station_id, &arrival, &departure, remark]);
    }
    Ok(table)
}
