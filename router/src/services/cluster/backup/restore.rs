//! Loads a backup into a new cluster. The timetable goes in last, so nothing is on sale until
//! everything is there, and every step may be repeated, so a broken restore is simply run again.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use railstock_net::ShardClient;
use railstock_proto::internal::backup_frame::{Head, Part};
use railstock_proto::internal::command::{Adopt, Kind, PutTimetable, Tick};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::decode_timetable;
use railstock_shard::{ENTRY_BYTES, ShardId, Slot, Topology, Version};
use tokio::time::{Instant, timeout};
use tonic::Streaming;

use super::file::{BackupError, BackupReader};
use crate::dispatch::list_open_runs;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::{MAX_TIMEOUT, STREAM_TIMEOUT};
use crate::services::cluster::topology::topology_at;
use crate::view::holds_timetable;
use crate::views::Views;

/// This makes a batch one log entry, unless a single slot is larger.
const BATCH_BYTES: usize = ENTRY_BYTES * 3 / 4;

pub(crate) async fn restore(
    client: &ShardClient,
    views: &Views,
    pieces: Streaming<api::RestoreRequest>,
) -> Outcome<api::BackupSummary> {
    views.current().await?;

    let mut upload = Upload { pieces, file: BackupReader::default() };
    let Some(Part::Head(head)) = upload.next().await? else {
        return Err(bad_file(BackupError::Truncated(0)));
    };
    let timetable = head.timetable.clone().unwrap_or_default();
    let has_timetable = holds_timetable(&timetable);
    if has_timetable {
        let data = timetable.data.clone();
        let decoded = client.env.blocking(move || decode_timetable(&data).map(drop)).await?;
        decoded.map_err(|cause| bad_file(format_args!("its timetable cannot be read: {cause}")))?;
    }
    check_version(client, &*views.topology().await?, upload.file.version()).await?;

    let mut restore = Restore::begin(client, head).await?;
    while let Some(part) = upload.next().await? {
        match part {
            Part::Plan(plan) => restore.plans.extend(plan.record.map(|record| (plan.hash, record))),
            Part::Slot(slot) => restore.add(slot).await?,
            Part::Head(_) | Part::End(_) => {}
        }
    }
    let summary = upload.file.finish().map_err(bad_file)?;
    restore.finish(timetable).await?;

    // The restore is done in any case, but the caller's next call should find it on every shard.
    if let Ok(view) = views.at_least(has_timetable.into(), Instant::now() + MAX_TIMEOUT).await {
        list_open_runs(client, view.file.version).await.ok();
    }
    tracing::info!(id = summary.id, bookings = summary.bookings, "restored a backup");
    Ok(summary)
}

fn bad_file(cause: impl std::fmt::Display) -> Failure {
    Reason::InvalidField.about("data", cause)
}

/// Every shard must be able to read the backup's runs.
async fn check_version(client: &ShardClient, topology: &Topology, needed: Version) -> Outcome<()> {
    for shard in topology.serving().collect::<Vec<_>>() {
        let (tick, deadline) = (Kind::Tick(Tick::default()), Instant::now() + MAX_TIMEOUT);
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

struct Upload {
    pieces: Streaming<api::RestoreRequest>,
    file: BackupReader,
}

impl Upload {
    /// The next sound part, or `None` once the whole file has come.
    async fn next(&mut self) -> Outcome<Option<Part>> {
        loop {
            if let Some(part) = self.file.next_part().map_err(bad_file)? {
                return Ok(Some(part));
            }
            let stalled = |_| Reason::LimitExceeded.because("the file stopped arriving");
            let broken = |cause: &str| bad_file(format_args!("it did not arrive: {cause}"));
            let piece = timeout(STREAM_TIMEOUT, self.pieces.message()).await.map_err(stalled)?;
            match piece.map_err(|error| broken(error.message()))? {
                Some(piece) => self.file.feed(&piece.data),
                None => return self.file.finish().map(|_| None).map_err(bad_file),
            }
        }
    }
}

/// Slots that wait to be sent to one shard.
#[derive(Default)]
struct Batch {
    records: Vec<pb::Record>,
    plans: BTreeSet<u64>,
    bytes: usize,
}

struct Restore<'a> {
    client: &'a ShardClient,
    head: Head,
    /// No slot moves until the restore ends.
    topology: Topology,
    plans: HashMap<u64, pb::Record>,
    batches: BTreeMap<ShardId, Batch>,
}

impl Restore<'_> {
    async fn begin(client: &ShardClient, head: Head) -> Outcome<Restore<'_>> {
        let begin = Kind::BeginRestore(head.backup);
        let outcome = client.commit(ShardId::FIRST, begin, Instant::now() + MAX_TIMEOUT).await?;
        let topology = topology_at(client, outcome)?;
        Ok(Restore { client, head, topology, plans: HashMap::default(), batches: BTreeMap::new() })
    }

    async fn add(&mut self, export: pb::SlotExport) -> Outcome<()> {
        let slot = Slot::new(export.slot).ok_or_else(|| bad_file("it has an unknown slot"))?;
        let shard = self.topology.owner(slot);
        let mut batch = self.batches.remove(&shard).unwrap_or_default();
        if batch.bytes > 0 && batch.bytes + export.encoded_len() > BATCH_BYTES {
            self.adopt(shard, std::mem::take(&mut batch)).await?;
        }
        batch.bytes += export.encoded_len();
        batch.records.extend(export.records);
        for hash in export.plan_hashes {
            if let Some(plan) = self.plans.get(&hash).filter(|_| batch.plans.insert(hash)) {
                batch.bytes += plan.encoded_len();
                batch.records.push(plan.clone());
            }
        }
        self.batches.insert(shard, batch);
        Ok(())
    }

    async fn adopt(&self, shard: ShardId, Batch { mut records, .. }: Batch) -> Outcome<()> {
        records.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let data = pb::Records { records }.encode_to_vec().into();
        let Head { clock, leapt_millis, .. } = self.head;
        self.deliver(shard, data, |runs| {
            Kind::Adopt(Adopt { runs: Some(runs), clock, leapt_millis })
        })
        .await
    }

    async fn finish(mut self, timetable: pb::TimetableFile) -> Outcome<()> {
        while let Some((shard, batch)) = self.batches.pop_first() {
            self.adopt(shard, batch).await?;
        }
        let (restored, restored_version) = (self.head.backup, timetable.version);
        self.deliver(ShardId::FIRST, timetable.data, |upload| {
            let timetable = Some(upload);
            Kind::PutTimetable(PutTimetable { timetable, restored, restored_version, replaces: 0 })
        })
        .await
    }

    async fn deliver(
        &self,
        shard: ShardId,
        data: Bytes,
        command: impl FnOnce(pb::Upload) -> Kind,
    ) -> Outcome<()> {
        let deadline = Instant::now() + MAX_TIMEOUT;
        let upload = self.client.stage(shard, data, deadline).await?;
        self.client.commit(shard, command(upload), deadline).await?;
        Ok(())
    }
}
