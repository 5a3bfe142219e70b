//! `railstock import`: streams a GTFS feed and a fleet file to a router, which checks and loads them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use railstock_proto::v1::timetable_service_client::TimetableServiceClient;
use railstock_proto::v1::{ImportTimetableRequest, ImportTimetableResponse};
use railstock_timetable::Feed;
use tonic::transport::Channel;

use super::Connection;
use super::failure::{Answer, CallError};
use super::output::{self, counted, printable};

const PIECE_BYTES: usize = 256 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A GTFS folder or zip
    gtfs: PathBuf,
    /// What the trains are made of, and how they are sold
    #[arg(long, env = "RAILSTOCK_FLEET", value_name = "FILE")]
    fleet: PathBuf,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let feed = Feed::read(&args.gtfs)?;
    let fleet_name = args.fleet.display().to_string();
    let fleet = fs::read(&args.fleet).with_context(|| format!("cannot read {fleet_name}"))?;

    let response = send(connection.channel().await?, &feed, &fleet_name, &fleet).await?;
    for warning in &response.warnings {
        output::note(&format!("warning: {warning}"));
    }
    connection.show("ImportTimetableResponse", &response, summary)
}

/// Returns the last response, with the summary and the warnings. Shows progress on a terminal.
pub(crate) async fn send(
    channel: Channel,
    feed: &Feed,
    fleet_name: &str,
    fleet: &[u8],
) -> Result<ImportTimetableResponse> {
    let files = feed.files().flat_map(|(name, data)| pieces(name, false, data));
    let requests: Vec<_> = files.chain(pieces(fleet_name, true, fleet)).collect();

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

/// An empty file is one empty piece, so that the router does not think it missing.
fn pieces(name: &str, fleet: bool, data: &[u8]) -> Vec<ImportTimetableRequest> {
    let piece = |data: &[u8]| ImportTimetableRequest {
        file_name: name.to_owned(),
        fleet,
        data: data.into(),
    };
    if data.is_empty() { vec![piece(data)] } else { data.chunks(PIECE_BYTES).map(piece).collect() }
}

fn summary(response: &ImportTimetableResponse) -> Result<String> {
    let timetable = response.timetable.as_ref().context("the router sent no summary")?;
    Ok(printable(&format!(
        "Timetable {} is in force: {}, {}, {}, {} from {} to {}.",
        timetable.version,
        counted(timetable.stations, "station", "stations"),
        counted(timetable.cities, "city", "cities"),
        counted(timetable.trains, "train", "trains"),
        counted(timetable.runs, "run", "runs"),
        timetable.first_date,
        timetable.last_date,
    )))
}
