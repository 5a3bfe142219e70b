//! `railstock report`: a line for each run, with how full it is and the demand that it has not met.

use std::slice;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use jiff::ToSpan;
use jiff::civil::Date;
use railstock_proto::api::{Call, Run};
use serde::Serialize;

use super::operations::{self, percent};
use super::output::{self, Table};
use super::sheet::{Sheet, text_cell};
use super::{Connection, clock, parse};

const MAX_DAYS: i64 = 366;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first service date, YYYY-MM-DD [default: today]
    #[arg(value_parser = parse::date)]
    from: Option<Date>,
    /// The last service date [default: FROM]
    #[arg(value_parser = parse::date)]
    to: Option<Date>,
    /// Only the runs with this printed number
    #[arg(long, env = "RAILSTOCK_TRAIN", value_name = "NUMBER")]
    train: Option<String>,
    /// Only the runs that have this class, with loads for it alone
    #[arg(long, env = "RAILSTOCK_CLASS")]
    class: Option<String>,
    /// Only the N runs with the most waiting and refused, and then the fullest legs
    #[arg(long, env = "RAILSTOCK_TOP", value_name = "N")]
    top: Option<usize>,
    /// Print CSV, for a spreadsheet
    #[arg(long, env = "RAILSTOCK_CSV", value_parser = BoolishValueParser::new())]
    csv: bool,
}

/// Loads are shares, from 0 to 1. A run with nobody on it has no busiest leg.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    service_date: String,
    train: String,
    departure: String,
    state: &'static str,
    load_factor: Option<f64>,
    busiest_origin: Option<String>,
    busiest_destination: Option<String>,
    busiest_load: Option<f64>,
    waitlisted: u32,
    refused_passengers: u64,
}

#[derive(Serialize)]
struct Report {
    runs: Vec<Line>,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    ensure!(!(args.csv && connection.json), "give --csv or --json, not both");
    let (train, class) = (args.train.as_deref(), args.class.as_deref());
    let client = connection.client().await?;
    let from = match args.from {
        Some(from) => from,
        None => clock::service_date_today(train, &client).await?,
    };
    let to = args.to.unwrap_or(from);
    let days = to.duration_since(from).as_hours() / 24 + 1;
    ensure!(days > 0, "the last date, {to}, is before the first, {from}");
    ensure!(days <= MAX_DAYS, "a report covers at most {MAX_DAYS} days, not {days}");

    let mut lines = Vec::new();
    let bar = output::progress_bar("{bar:30} {pos}/{len} days", days as u64)?;
    for date in from.series(1.day()).take(days as usize) {
        operations::each_run(&client, operations::listing(date, train), |run| {
            if class.is_none() || operations::load(&run.legs, class).is_some() {
                lines.push(Line::new(run, class)?);
            }
            Ok(())
        })
        .await?;
        bar.inc(1);
    }
    drop(bar);

    lines.sort_by(|a, b| a.order().cmp(&b.order()));
    if let Some(count) = args.top {
        lines.sort_by(|a, b| b.unmet().cmp(&a.unmet()).then(b.peak().total_cmp(&a.peak())));
        lines.truncate(count);
    }
    output::print(&match lines[..] {
        _ if connection.json => output::to_json(&Report { runs: lines })?,
        _ if args.csv => csv(&lines)?,
        [] => format!("No runs from {from} to {to}."),
        _ => table(&lines).to_string(),
    })
}

impl Line {
    fn new(run: Run, class: Option<&str>) -> Result<Line> {
        let legs = run.legs.iter();
        let loads =
            legs.filter_map(|leg| Some((leg, operations::load(slice::from_ref(leg), class)?)));
        // Reversed, because the last of equals wins and the first is wanted.
        let busiest =
            loads.filter(|(_, load)| *load > 0.0).rev().max_by(|a, b| a.1.total_cmp(&b.1));
        let station = |call: &Option<Call>| call.as_ref().map(|call| call.station_name.clone());
        Ok(Line {
            departure: operations::departure(&run)?.strftime("%H:%M").to_string(),
            state: operations::state(run.state()),
            load_factor: operations::load(&run.legs, class),
            busiest_origin: busiest.and_then(|(leg, _)| station(&leg.origin)),
            busiest_destination: busiest.and_then(|(leg, _)| station(&leg.destination)),
            busiest_load: busiest.map(|(_, load)| load),
            waitlisted: run.waitlisted,
            refused_passengers: run.refused_passengers,
            service_date: run.id.context("a run has no id")?.service_date,
            train: run.train,
        })
    }

    fn order(&self) -> [&str; 3] {
        [&self.service_date, &self.departure, &self.train]
    }

    fn unmet(&self) -> u64 {
        self.refused_passengers.saturating_add(self.waitlisted.into())
    }

    fn peak(&self) -> f64 {
        self.busiest_load.unwrap_or(0.0)
    }
}

fn table(lines: &[Line]) -> Table {
    let header =
        ["Date", "Train", "Departs", "Load", "Busiest leg", "Peak", "Waiting", "Refused", ""];
    let mut table = Table::new(header).align_right([3, 5, 6, 7]);
    for line in lines {
        let busiest = match (&line.busiest_origin, &line.busiest_destination) {
            (Some(origin), Some(destination)) => format!("{origin} to {destination}"),
            _ => "-".to_owned(),
        };
        table.row([
            line.service_date.as_str(),
            &line.train,
            &line.departure,
            &percent(line.load_factor),
            &busiest,
            &percent(line.busiest_load),
            &line.waitlisted.to_string(),
            &line.refused_passengers.to_string(),
            if line.state == "running" { "" } else { line.state },
        ]);
    }
    table
}

fn csv(lines: &[Line]) -> Result<String> {
    let mut sheet = Sheet::new([
        "service_date",
        "train",
        "departure",
        "state",
        "load_factor",
        "busiest_origin",
        "busiest_destination",
        "busiest_load",
        "waitlisted",
        "refused_passengers",
    ])?;
    let share = |load: Option<f64>| load.map(|load| format!("{load:.4}")).unwrap_or_default();
    for line in lines {
        sheet.row([
            line.service_date.as_str(),
            &text_cell(&line.train),
            &line.departure,
            line.state,
            &share(line.load_factor),
            &text_cell(line.busiest_origin.as_deref().unwrap_or_default()),
            &text_cell(line.busiest_destination.as_deref().unwrap_or_default()),
            &share(line.busiest_load),
            &line.waitlisted.to_string(),
            &line.refused_passengers.to_string(),
        ])?;
    }
    sheet.finish()
}
