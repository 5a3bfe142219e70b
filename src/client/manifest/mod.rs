//! `railstock manifest`: who is in which place on a run, for its crew and its stations.

mod lines;
mod text;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use railstock_client::Client;
use railstock_proto::api::{Call, GetRunRequest, ListBookingsRequest, Run, RunId};
use serde::Serialize;

use self::lines::{Line, Movement};
use super::Connection;
use super::operations::RunArgs;
use super::output::{self, counted, printable};

const PAGE_SIZE: u32 = 1_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// Only the places in this car. Repeat it, or separate with commas
    #[arg(long = "car", env = "RAILSTOCK_CAR", value_name = "LABEL", value_delimiter = ',')]
    cars: Vec<String>,
    /// Only those who board, alight or are on board at this station, by its id or name
    #[arg(long, env = "RAILSTOCK_STATION")]
    station: Option<String>,
    /// Only some of those at the station
    #[arg(long, env = "RAILSTOCK_ONLY", value_name = "WHO", requires = "station")]
    only: Option<Only>,
    /// Print CSV, for a spreadsheet
    #[arg(long, env = "RAILSTOCK_CSV", value_parser = BoolishValueParser::new())]
    csv: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    /// Those who join the train
    Boarding,
    /// Those who leave it
    Alighting,
    /// Everyone who is on it as it leaves, in the place that they then have
    OnBoard,
}

impl Only {
    fn admits(self, movement: Movement) -> bool {
        use Movement::*;
        matches!(
            (self, movement),
            (Only::Boarding, Boards)
                | (Only::Alighting, Alights)
                | (Only::OnBoard, Boards | Stays | MovesIn)
        )
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'a> {
    train: &'a str,
    service_date: &'a str,
    station: Option<&'a str>,
    places: Vec<Line>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    ensure!(!(args.csv && connection.json), "give --csv or --json, not both");
    let client = connection.client().await?;
    let run = args.run.find(&client).await?;
    let ends = run.legs.iter().map(|leg| &leg.origin);
    let calls = Vec::from_iter(ends.chain(run.legs.last().map(|leg| &leg.destination)).flatten());
    check_cars(&run, &args.cars)?;
    let stops = args.station.as_ref().map(|it| stops_at(&run, &calls, it)).transpose()?;

    let mut places = fetch(&client, run.id.clone(), &calls).await?;
    for merged in client.call(GetRunRequest { run: run.id.clone() }).await?.merged_runs {
        places.extend(fetch(&client, Some(merged), &calls).await?);
    }
    if !args.cars.is_empty() {
        places.retain(|line| args.cars.iter().any(|car| car.eq_ignore_ascii_case(&line.car)));
    }
    places.sort_by_cached_key(|line| order(&run, line));
    if let Some(stops) = &stops {
        places = places.iter().flat_map(|line| at_stops(line, stops, args.only)).collect();
    }
    let manifest = Manifest {
        train: &run.train,
        service_date: &run.id.as_ref().context("a run has no id")?.service_date,
        station: stops.map(|stops| stops[0].station_name.as_str()),
        places,
    };
    output::print(&match () {
        () if connection.json => output::to_json(&manifest)?,
        () if args.csv => text::csv(&manifest.places)?,
        () => describe(&manifest),
    })
}

fn check_cars(run: &Run, wanted: &[String]) -> Result<()> {
    let labels = Vec::from_iter(run.cars.iter().map(|car| car.label.as_str()));
    for car in wanted {
        let is_known = labels.iter().any(|label| label.eq_ignore_ascii_case(car));
        ensure!(is_known, "{} has no car {car:?}; its cars are {}", run.train, labels.join(", "));
    }
    Ok(())
}

/// There is at least one, and there are several where the train comes back to the station.
fn stops_at<'a>(run: &Run, calls: &[&'a Call], station: &str) -> Result<Vec<&'a Call>> {
    let calls = calls.iter().copied();
    let by_id = calls.clone().find(|call| call.station_id == station);
    let named = by_id.or_else(|| {
        calls.clone().find(|call| call.station_name.to_lowercase() == station.to_lowercase())
    });
    let names = Vec::from_iter(calls.clone().map(|call| call.station_name.as_str())).join(", ");
    let named = named
        .with_context(|| format!("{} does not call at {station:?}, only at {names}", run.train))?;
    let is_there = |call: &&Call| match by_id {
        Some(_) => call.station_id == named.station_id,
        None => call.station_name == named.station_name,
    };
    Ok(calls.filter(is_there).collect())
}

async fn fetch(client: &Client, run: Option<RunId>, calls: &[&Call]) -> Result<Vec<Line>> {
    let mut request = ListBookingsRequest { run, page_size: PAGE_SIZE, ..Default::default() };
    let mut lines = Vec::new();
    loop {
        let page = client.call(request.clone()).await?;
        lines.extend(page.bookings.iter().flat_map(|booking| lines::of_booking(booking, calls)));
        if page.next_page_token.is_empty() {
            return Ok(lines);
        }
        request.page_token = page.next_page_token;
    }
}

/// As a conductor walks the train: by car, by seat with 2A before 10A, and standing tickets last.
fn order(run: &Run, line: &Line) -> impl Ord + use<> {
    let car = run.cars.iter().position(|car| car.label == line.car).unwrap_or(usize::MAX);
    let row = line.seat.split(|it: char| !it.is_ascii_digit()).next().map(str::parse::<u32>);
    (car, row.and_then(Result::ok), line.seat.clone(), line.stops)
}

/// The line once for each of the stops at which something that is wanted happens to it.
fn at_stops(line: &Line, stops: &[&Call], only: Option<Only>) -> impl Iterator<Item = Line> {
    let movements = stops.iter().filter_map(|call| line.movement_at(call.stop_index));
    let wanted = movements.filter(move |movement| only.is_none_or(|it| it.admits(*movement)));
    wanted.map(|movement| Line { at_station: Some(movement), ..line.clone() })
}

fn describe(Manifest { train, service_date, station, places }: &Manifest) -> String {
    let mut tickets = Vec::from_iter(places.iter().map(|line| (&line.booking_id, line.ticket)));
    tickets.sort_unstable();
    tickets.dedup();
    let at = station.map(|name| format!(" at {name}")).unwrap_or_default();
    let count = counted(tickets.len() as u64, "ticket", "tickets");
    let heading = printable(&format!("{train} on {service_date}{at}: {count}"));
    if places.is_empty() {
        heading
    } else {
        format!("{heading}\n\n{}", text::table(places, *station))
    }
}
