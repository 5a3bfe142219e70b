//! Loads a backup into a new cluster. The timetable goes in last, so nothing is on sale until
//! everything is there, and every step may be repeated, so a broken restore is simply run again.

use railstock_net::ShardClient;
use railstock_proto::api;
use railstock_proto::internal::command::{Kind, Tick};
use railstock_shard::{SLOTS, ShardId, Topology, Version};
use tonic::Streaming;

use super::load::{Upload, bad_file, put_timetable};
use crate::dispatch::list_open_runs;
use crate::failure::{Outcome, Reason};
use crate::services::cluster::topology::{edit, step_deadline};
use crate::view::holds_timetable;
use crate::views::Views;

pub(crate) async fn restore(
    client: &ShardClient,
    views: &Views,
    requests: Streaming<api::RestoreRequest>,
) -> Outcome<api::BackupSummary> {
    let topology = views.topology().await?;
    let (request, mut upload) = Upload::begin(client, requests, |it| &mut it.data).await?;
    if !upload.head.sources.is_empty() && !request.partial {
        return Err(bad_file(format_args!(
            "it is a partial backup, with {} of {SLOTS} slots, and may lack acknowledged sales; \
             partial (--partial) accepts that",
            SLOTS.saturating_sub(upload.head.missing_slots.len())
        )));
    }
    check_version(client, &topology, upload.version()).await?;

    let (backup, timetable) =
        (upload.head.backup, upload.head.timetable.take().unwrap_or_default());
    let has_timetable = holds_timetable(&timetable);
    // No slot moves until the restore ends.
    let topology = edit(client, Kind::BeginRestore(backup), step_deadline()).await?;
    let summary = upload.load(client, |slot, _| Some(topology.owner(slot))).await?;
    put_timetable(client, timetable, backup).await?;

    // The restore is done in any case, but the caller's next call should find it on every shard.
    if let Ok(view) = views.at_least(has_timetable.into(), step_deadline()).await {
        list_open_runs(client, view.file.version).await.ok();
    }
    tracing::info!(id = summary.id, bookings = summary.bookings, "restored a backup");
    Ok(summary)
}

/// Every shard must be able to read the backup's runs.
async fn check_version(client: &ShardClient, topology: &Topology, needed: Version) -> Outcome<()> {
    for shard in topology.serving().collect::<Vec<_>>() {
        let (tick, deadline) = (Kind::Tick(Tick::default()), step_deadline());
        let outcome = client.propose(ShardId(shard.id), tick, deadline).await?;
        let has = Version::from_wire(outcome.version);
        if has < needed {
            return Err(Reason::UpgradePending.because(format_args!(
                "the backup has version {needed}, and shard {} has only {has}; upgrade every node",
                shard.name
            )));
        }
    }
    Ok(())
}
