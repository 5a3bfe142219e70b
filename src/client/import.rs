//! `railstock import`: streams a GTFS feed and a fleet file to a router, which checks and loads them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::civil::Date;
use jiff::tz::Offset;
use railstock_proto::v1::timetable_changes::Kind;
use railstock_proto::v1::timetable_service_client::TimetableServiceClient;
use railstock_proto::v1::{
    GetTimetableRequest, ImportTimetableRequest, ImportTimetableResponse, TimetableChanges,
    TimetableSummary,
};
use railstock_timetable::Feed;

use super::failure::{Answer, CallError};
use super::output::{self, Table, counted, printable};
use super::{Channel, Connection, clock};
use crate::demo;

const PIECE_BYTES: usize = 256 * 1024;
/// Of each table. `--json` has more.
const ROWS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A GTFS folder or zip
    #[arg(required_unless_present = "demo", requires = "fleet")]
    gtfs: Option<PathBuf>,
    /// What the trains are made of, and how they are sold
    #[arg(long, env = "RAILSTOCK_FLEET", value_name = "FILE")]
    fleet: Option<PathBuf>,
    /// In place of those, the railway of `railstock dev`, for a year from today
    #[arg(long, conflicts_with = "gtfs")]
    demo: bool,
    /// Do nothing if the cluster has a timetable
    #[arg(long, env = "RAILSTOCK_IF_EMPTY")]
    if_empty: bool,
    /// List what would change, and change nothing
    #[arg(long, env = "RAILSTOCK_DRY_RUN")]
    dry_run: bool,
    /// Go ahead even if some bookings lose their stop, their run or their places
    #[arg(long, env = "RAILSTOCK_ALLOW_DISPLACEMENT")]
    allow_displacement: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let given = args.gtfs.zip(args.fleet).map(|(gtfs, fleet)| Files::read(&gtfs, &fleet));
    let (given, channel) = (given.transpose()?, connection.channel().await?);
    let files = match given {
        Some(files) => files,
        None => Files::demo(today(&channel).await?)?,
    };
    if args.if_empty
        && let Some(timetable) = in_force(&channel).await?
    {
        let kept = ImportTimetableResponse { timetable: Some(timetable), ..Default::default() };
        output::note("The cluster has a timetable, so nothing was imported.");
        return connection.show("ImportTimetableResponse", &kept, |kept| text(kept, false));
    }

    let Args { dry_run, allow_displacement, .. } = args;
    let mut requests =
        vec![ImportTimetableRequest { dry_run, allow_displacement, ..Default::default() }];
    requests.extend(files.requests());
    let response = stream(channel, requests).await?;
    for warning in &response.warnings {
        output::note(&format!("warning: {warning}"));
    }
    connection.show("ImportTimetableResponse", &response, |response| text(response, dry_run))
}

/// Returns the last response, with the summary and the warnings. Shows progress on a terminal.
pub(crate) async fn send(channel: Channel, files: &Files) -> Result<ImportTimetableResponse> {
    stream(channel, files.requests()).await
}

pub(crate) async fn in_force(channel: &Channel) -> Result<Option<TimetableSummary>> {
    let mut client = TimetableServiceClient::new(channel.clone());
    let timetable = client.get_timetable(GetTimetableRequest {}).await.answer()?.timetable;
    Ok(timetable.filter(|timetable| timetable.version > 0))
}

/// In UTC, by the cluster's clock.
pub(crate) async fn today(channel: &Channel) -> Result<Date> {
    Ok(Offset::UTC.to_datetime(clock::now(channel).await?).date())
}

async fn stream(
    channel: Channel,
    requests: Vec<ImportTimetableRequest>,
) -> Result<ImportTimetableResponse> {
    let size = requests.iter().map(|request| request.data.len() as u64).sum();
    let bar = output::progress_bar("{bar:30} {bytes}/{total_bytes} {msg}", size)?;
    bar.set_message("sending");
    let sent = bar.clone();
    let requests = requests.into_iter().inspect(move |request| sent.inc(request.data.len() as u64));

    let mut client = TimetableServiceClient::new(channel);
    let mut responses = client.import_timetable(futures::stream::iter(requests)).await.answer()?;
    while let Some(response) = responses.message().await.map_err(CallError::from)? {
        if response.timetable.is_some() {
            bar.finish_and_clear();
            return Ok(response);
        }
        bar.set_message(printable(&response.stage));
    }
    bail!("the router ended the import without a summary; it is safe to import again")
}

pub(crate) struct Files {
    feed: Feed,
    fleet_name: String,
    fleet: Vec<u8>,
}

impl Files {
    pub(crate) fn read(gtfs: &Path, fleet: &Path) -> Result<Files> {
        let (feed, fleet_name) = (Feed::read(gtfs)?, fleet.display().to_string());
        let fleet = fs::read(fleet).with_context(|| format!("cannot read {fleet_name}"))?;
        Ok(Files { feed, fleet_name, fleet })
    }

    pub(crate) fn demo(today: Date) -> Result<Files> {
        Ok(Files { feed: demo::feed(today)?, fleet_name: "demo".into(), fleet: demo::FLEET.into() })
    }

    fn requests(&self) -> Vec<ImportTimetableRequest> {
        let gtfs = self.feed.files().flat_map(|(name, data)| pieces(name, false, data));
        gtfs.chain(pieces(&self.fleet_name, true, &self.fleet)).collect()
    }
}

/// An empty file is one empty piece, so that the router does not think it missing.
fn pieces(name: &str, fleet: bool, data: &[u8]) -> Vec<ImportTimetableRequest> {
    let piece = |data: &[u8]| ImportTimetableRequest {
        file_name: name.to_owned(),
        fleet,
        data: data.into(),
        ..Default::default()
    };
    if data.is_empty() { vec![piece(data)] } else { data.chunks(PIECE_BYTES).map(piece).collect() }
}

fn text(response: &ImportTimetableResponse, dry_run: bool) -> Result<String> {
    let timetable = response.timetable.as_ref().context("the router sent no summary")?;
    let mut paragraphs = vec![printable(&format!(
        "Timetable {} {} in force: {}, {}, {}, {} from {} to {}.",
        timetable.version,
        if dry_run { "would be" } else { "is" },
        counted(timetable.stations, "station", "stations"),
        counted(timetable.cities, "city", "cities"),
        counted(timetable.trains, "train", "trains"),
        counted(timetable.runs, "run", "runs"),
        timetable.first_date,
        timetable.last_date,
    ))];
    // All of a first timetable is new, which needs no listing.
    if let Some(changes) = response.changes.as_ref().filter(|_| dry_run || timetable.version > 1) {
        paragraphs.push(trains(changes));
        paragraphs.extend((changes.open_runs_affected > 0).then(|| open_runs(changes)));
    }
    paragraphs.extend(dry_run.then(|| "This was a dry run: nothing was changed.".to_owned()));
    Ok(paragraphs.join("\n\n"))
}

fn trains(changes: &TimetableChanges) -> String {
    if changes.trains.is_empty() {
        return "No train differs.".to_owned();
    }
    let mut table = Table::new(["Train", "Change", "Runs", "From", "To"]).align_right([2]);
    for train in changes.trains.iter().take(ROWS_SHOWN) {
        let kinds = train.kinds().map(words).collect::<Vec<_>>().join(", ");
        table.row([
            &train.train,
            &kinds,
            &train.runs.to_string(),
            &train.first_date,
            &train.last_date,
        ]);
    }
    format!(
        "Changes to {}: {} added, {} removed, {} altered.\n{table}{}",
        counted(changes.trains_affected, "train", "trains"),
        counted(changes.runs_added, "run", "runs"),
        changes.runs_removed,
        changes.runs_altered,
        more(changes.trains.len()),
    )
}

fn words(kind: Kind) -> &'static str {
    match kind {
        Kind::Added => "added",
        Kind::Removed => "removed",
        Kind::Renumbered => "other numbers",
        Kind::Retimed => "retimed",
        Kind::Stops => "other stops",
        Kind::Cars => "other cars",
        Kind::Rules => "other rules",
        Kind::Unspecified => "changed",
    }
}

fn open_runs(changes: &TimetableChanges) -> String {
    let mut table = Table::new(["Train", "Date", "Reseated", "Displaced", ""]).align_right([2, 3]);
    for open in changes.open_runs.iter().take(ROWS_SHOWN) {
        let date = open.run.as_ref().map_or("", |run| &run.service_date);
        let (reseated, displaced) = (open.reseated.to_string(), open.displaced.to_string());
        let remark = if open.withdrawn { "withdrawn" } else { "" };
        table.row([&open.train, date, &reseated, &displaced, remark]);
    }
    format!(
        "Changes to {}: {} reseated, {} displaced.\n{table}{}",
        counted(changes.open_runs_affected, "open run", "open runs"),
        counted(changes.bookings_reseated, "booking", "bookings"),
        changes.bookings_displaced,
        more(changes.open_runs.len()),
    )
}

fn more(rows: usize) -> &'static str {
    if rows > ROWS_SHOWN { "\nand more, which --json lists" } else { "" }
}
