//! `railstock import`: streams a GTFS feed and a fleet file to a router, which checks and loads
//! them.

mod check;
mod files;
mod text;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::BoolishValueParser;
use jiff::civil::Date;
use jiff::tz::Offset;
use railstock_client::{Client, Error};
use railstock_proto::api::timetable_service_client::TimetableServiceClient;
use railstock_proto::api::{
    GetTimetableRequest, ImportTimetableRequest, ImportTimetableResponse, TimetableSummary,
};

pub(crate) use self::files::Files;
use self::text::{note_each, text};
use super::output::{self, printable};
use super::{Connection, clock};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A GTFS folder or zip [default: apply the fleet file to the trains that the cluster has]
    #[arg(required_unless_present_any = ["demo", "fleet"], requires = "fleet")]
    gtfs: Option<PathBuf>,
    /// What the trains are made of, and how they are sold
    #[arg(long, env = "RAILSTOCK_FLEET", value_name = "FILE")]
    fleet: Option<PathBuf>,
    /// In place of those, the railway of `railstock dev`, for a year from today
    #[arg(long, env = "RAILSTOCK_DEMO", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with = "gtfs")]
    demo: bool,
    /// Do nothing if the cluster has a timetable
    #[arg(long, env = "RAILSTOCK_IF_EMPTY", value_parser = BoolishValueParser::new())]
    if_empty: bool,
    /// List what would change, and change nothing
    #[arg(long, env = "RAILSTOCK_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
    /// Go ahead even if some bookings lose their stop, their run or their places
    #[arg(long, env = "RAILSTOCK_ALLOW_DISPLACEMENT", value_parser = BoolishValueParser::new())]
    allow_displacement: bool,
    /// Why, for the history of the runs that change
    #[arg(long, env = "RAILSTOCK_REASON", value_name = "TEXT")]
    reason: Option<String>,
    /// Leave out the trips that have problems, with a warning for each
    #[arg(long, env = "RAILSTOCK_SKIP_BAD_TRIPS", value_parser = BoolishValueParser::new())]
    skip_bad_trips: bool,
    /// Only list every problem in the files, which needs no cluster
    #[arg(long, env = "RAILSTOCK_CHECK", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with = "demo")]
    check: bool,
}

pub(super) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let given = match (&args.gtfs, &args.fleet) {
        (Some(gtfs), Some(fleet)) => Some(Files::read(gtfs, fleet)?),
        (None, Some(fleet)) if !args.demo => Some(Files::only_fleet(fleet)?),
        _ => None,
    };
    if let Some(files) = given.as_ref().filter(|_| args.check) {
        return check::run(files, args.skip_bad_trips, connection);
    }
    let client = connection.client().await?;
    let files = match given {
        Some(files) => files,
        None if args.demo => Files::demo(today(&client).await?)?,
        None => bail!("give --fleet, with a GTFS feed or without, or --demo"),
    };
    if args.if_empty
        && let Some(timetable) = in_force(&client).await?
    {
        let kept = ImportTimetableResponse { timetable: Some(timetable), ..Default::default() };
        output::note("The cluster has a timetable, so nothing was imported.");
        return connection.show("ImportTimetableResponse", &kept, |kept| text(kept, false));
    }

    let Args { dry_run, allow_displacement, skip_bad_trips, reason, .. } = args;
    let mut requests = vec![ImportTimetableRequest {
        dry_run,
        allow_displacement,
        skip_bad_trips,
        reason: reason.unwrap_or_default(),
        ..Default::default()
    }];
    requests.extend(files.requests());
    let response = stream(&client, requests).await?;
    note_each(&response);
    connection.show("ImportTimetableResponse", &response, |response| text(response, dry_run))
}

/// Returns the last response, with the summary and the warnings. Shows progress on a terminal.
pub(crate) async fn send(client: &Client, files: &Files) -> Result<ImportTimetableResponse> {
    stream(client, files.requests()).await
}

pub(crate) async fn in_force(client: &Client) -> Result<Option<TimetableSummary>> {
    let timetable = client.call(GetTimetableRequest::default()).await?.timetable;
    Ok(timetable.filter(|timetable| timetable.version > 0))
}

/// In UTC, by the cluster's clock.
pub(crate) async fn today(client: &Client) -> Result<Date> {
    Ok(Offset::UTC.to_datetime(clock::now(client).await?).date())
}

async fn stream(
    client: &Client,
    requests: Vec<ImportTimetableRequest>,
) -> Result<ImportTimetableResponse> {
    let size = requests.iter().map(|request| request.data.len() as u64).sum();
    let bar = output::progress_bar("{bar:30} {bytes}/{total_bytes} {msg}", size)?;
    bar.set_message("sending");
    let sent = bar.clone();
    let requests = requests.into_iter().inspect(move |request| sent.inc(request.data.len() as u64));

    let mut service = TimetableServiceClient::new(client.channel());
    let responses = service.import_timetable(futures::stream::iter(requests)).await;
    let mut responses = responses.map_err(Error::from)?.into_inner();
    while let Some(response) = responses.message().await.map_err(Error::from)? {
        if response.timetable.is_some() {
            bar.finish_and_clear();
            return Ok(response);
        }
        bar.suspend(|| note_each(&response));
        bar.set_message(printable(&response.stage));
    }
    bail!("the router ended the import without a summary; it is safe to import again")
}
