//! `railstock cluster replay`: sends a rescued shard what readers of the feed have seen.

mod files;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use railstock_client::{Client, Error};
use railstock_proto::api::update_run_request::{Change, change};
use railstock_proto::api::{
    Booking, GetRunRequest, ReplayBookingsRequest, ReplayBookingsResponse, RunId, RunState,
    UpdateRunRequest,
};

use crate::client::output::{self, Table, counted};
use crate::client::{Connection, failure, resend};

/// A request ends with the booking that takes it past this, and the rest of that one's journey.
const TICKETS_AT_ONCE: usize = 900;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shard's name
    shard: String,
    /// What `railstock watch --json` printed, since before the rescue's backup. Give all sellers' files at once
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub(super) async fn run(Args { shard, files }: Args, connection: &Connection) -> Result<()> {
    let mut latest = BTreeMap::new();
    for path in &files {
        files::read(path, &mut latest).with_context(|| format!("cannot read {path:?}"))?;
    }
    let client = connection.client().await?;
    let mut journeys = BTreeMap::<&str, Vec<_>>::new();
    for part in latest.values().filter(|it| !it.journey_id.is_empty() && it.replaces.is_empty()) {
        journeys.entry(&part.journey_id).or_default().push(part);
    }

    // A booking may have been sold a place that another gives up in a later request.
    let (mut total, mut waiting) =
        (ReplayBookingsResponse::default(), Vec::from_iter(latest.values()));
    loop {
        let round = send(&client, &shard, waiting, &journeys).await?;
        total = ReplayBookingsResponse {
            replayed: total.replayed + round.replayed,
            conflicts: round.conflicts,
        };
        waiting = total.conflicts.iter().filter_map(|it| latest.get(&it.booking_id)).collect();
        if round.replayed == 0 || waiting.is_empty() {
            break;
        }
    }
    connection.show("ReplayBookingsResponse", &total, |total| Ok(text(total, latest.len())))?;
    let runs = total.conflicts.iter().flat_map(|it| &it.run);
    let mut failure = "some bookings could not be replayed, and their runs do not sell".to_owned();
    for run in
        BTreeMap::from_iter(runs.map(|it| ((&it.train_id, &it.service_date), it))).into_values()
    {
        if let Err(error) = suspend(&client, run).await {
            failure += &format!(
                "\nBut {} on {} is not, so replay again: {error}",
                run.train_id, run.service_date
            );
        }
    }
    ensure!(total.conflicts.is_empty(), failure::Shown(failure));
    Ok(())
}

async fn send(
    client: &Client,
    shard: &str,
    mut bookings: Vec<&Booking>,
    journeys: &BTreeMap<&str, Vec<&Booking>>,
) -> Result<ReplayBookingsResponse> {
    // A run's bookings go together, and in the order in which they were made.
    bookings.sort_by_cached_key(|it| {
        let run = it.run.clone().unwrap_or_default();
        (run.train_id, run.service_date, it.create_time.map(|time| (time.seconds, time.nanos)))
    });
    let bar = output::progress_bar("{bar:30} {pos}/{len} bookings", bookings.len() as u64)?;
    let (mut bookings, mut replayed, mut conflicts) =
        (bar.wrap_iter(bookings.into_iter()), 0, BTreeMap::new());
    loop {
        let (mut request, mut ids, mut tickets) = (Vec::new(), BTreeSet::new(), 0);
        while tickets < TICKETS_AT_ONCE
            && let Some(booking) = bookings.next()
        {
            let parts = journeys.get(&*booking.journey_id).into_iter().flatten().copied();
            for booking in [booking].into_iter().chain(parts).filter(|it| ids.insert(&it.id)) {
                tickets += booking.tickets.len().max(1);
                request.push(booking.clone());
            }
        }
        let answer =
            client.call(ReplayBookingsRequest { shard: shard.into(), bookings: request }).await?;
        replayed += answer.replayed;
        conflicts.retain(|id, _| !ids.contains(id));
        conflicts.extend(answer.conflicts.into_iter().map(|it| (it.booking_id.clone(), it)));
        if bookings.len() == 0 {
            return Ok(ReplayBookingsResponse {
                replayed,
                conflicts: conflicts.into_values().collect(),
            });
        }
    }
}

/// Its places that the feed has as sold would otherwise go on sale with the shard.
async fn suspend(client: &Client, run: &RunId) -> Result<(), Error> {
    // A run that is cancelled, or that the timetable lacks, sells nothing.
    let found =
        match client.call(GetRunRequest { run: Some(run.clone()), ..Default::default() }).await {
            Err(error) if error.reason() == Some("UNKNOWN_TRAIN") => None,
            found => found?.run,
        };
    if found.is_some_and(|run| run.state() == RunState::Running) {
        let request = UpdateRunRequest {
            request_id: resend::random_id(),
            run: Some(run.clone()),
            changes: vec![Change {
                kind: Some(change::Kind::SetState(RunState::Suspended.into())),
            }],
            reason: "a booking could not be replayed after a rescue".into(),
            ..Default::default()
        };
        client.call(request).await?;
    }
    Ok(())
}

fn text(total: &ReplayBookingsResponse, seen: usize) -> String {
    let summary = format!(
        "Replayed {}. The files have {seen}, on all shards.",
        counted(total.replayed, "booking", "bookings")
    );
    if total.conflicts.is_empty() {
        return summary;
    }
    let mut table = Table::new(["Not replayed", "Because"]);
    total.conflicts.iter().for_each(|it| table.row([&it.booking_id, &it.cause]));
    format!("{table}\n\n{summary}")
}
