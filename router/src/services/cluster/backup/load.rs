//! Receives a backup file, and brings its runs and its timetable to shards. Every step may be repeated.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use foldhash::HashMap;
use futures::StreamExt;
use futures::stream::BoxStream;
use prost::Message;
use railstock_net::ShardClient;
use railstock_proto::internal::backup_frame::{Head, Part};
use railstock_proto::internal::command::{Adopt, Kind, PutTimetable};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::decode_timetable;
use railstock_shard::{ENTRY_BYTES, ShardId, Slot, Version};
use tokio::time::timeout;
use tonic::{Status, Streaming};

use super::file::{BackupError, BackupReader};
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::STREAM_TIMEOUT;
use crate::services::cluster::topology::step_deadline;
use crate::view::holds_timetable;

/// This makes a batch one log entry, unless a single slot is larger.
const BATCH_BYTES: usize = ENTRY_BYTES * 3 / 4;

pub(crate) fn bad_file(cause: impl std::fmt::Display) -> Failure {
    Reason::InvalidField.about("data", cause)
}

async fn receive<T>(
    requests: &mut (impl StreamExt<Item = Result<T, Status>> + Unpin),
) -> Outcome<Option<T>> {
    let stalled = |_| Reason::LimitExceeded.because("the file stopped arriving");
    let request = timeout(STREAM_TIMEOUT, requests.next()).await.map_err(stalled)?;
    request.transpose().map_err(|it| bad_file(format_args!("it did not arrive: {}", it.message())))
}

/// A backup file that is arriving.
pub(crate) struct Upload {
    pub(crate) head: Head,
    pieces: BoxStream<'static, Result<Vec<u8>, Status>>,
    file: BackupReader,
}

impl Upload {
    /// Reads as far as the file's head, and also gives the first request. `data` takes a request's bytes.
    pub(crate) async fn begin<R: Default + Send + 'static>(
        client: &ShardClient,
        mut requests: Streaming<R>,
        data: fn(&mut R) -> &mut Vec<u8>,
    ) -> Outcome<(R, Upload)> {
        let mut first = receive(&mut requests).await?.unwrap_or_default();
        let pieces = requests.map(move |it| Ok(std::mem::take(data(&mut it?)))).boxed();
        let mut upload = Upload { head: Head::default(), pieces, file: BackupReader::default() };
        upload.file.feed(data(&mut first));
        let Some(Part::Head(head)) = upload.next().await? else {
            return Err(bad_file(BackupError::Truncated(0)));
        };
        if let Some(timetable) = head.timetable.clone().filter(holds_timetable) {
            let decoded = client.env.blocking(move || decode_timetable(&timetable.data).map(drop));
            let unreadable =
                |cause| bad_file(format_args!("its timetable cannot be read: {cause}"));
            decoded.await?.map_err(unreadable)?;
        }
        Ok((first, Upload { head, ..upload }))
    }

    pub(crate) fn version(&self) -> Version {
        self.file.version()
    }

    /// Reads the rest of the file, and sends each slot to the shard that `destination` names, if any.
    pub(crate) async fn load(
        &mut self,
        client: &ShardClient,
        mut destination: impl FnMut(Slot, &pb::SlotExport) -> Option<ShardId>,
    ) -> Outcome<api::BackupSummary> {
        let (mut plans, mut batches) = (HashMap::default(), BTreeMap::<_, Batch>::new());
        let times = (self.head.clock, self.head.leapt_millis);
        while let Some(part) = self.next().await? {
            match part {
                Part::Plan(plan) => plans.extend(plan.record.map(|record| (plan.hash, record))),
                Part::Slot(export) => {
                    let slot = Slot::new(export.slot);
                    let Some(shard) = slot.and_then(|it| destination(it, &export)) else {
                        continue;
                    };
                    let batch = batches.entry(shard).or_default();
                    if batch.bytes > 0 && batch.bytes + export.encoded_len() > BATCH_BYTES {
                        std::mem::take(batch).send(client, shard, times).await?;
                    }
                    batch.add(export, &plans);
                }
                Part::Head(_) | Part::End(_) => {}
            }
        }
        for (shard, batch) in batches {
            batch.send(client, shard, times).await?;
        }
        self.file.finish().map_err(bad_file)
    }

    /// The next sound part, or `None` once the whole file has come.
    async fn next(&mut self) -> Outcome<Option<Part>> {
        loop {
            if let Some(part) = self.file.next_part().map_err(bad_file)? {
                return Ok(Some(part));
            }
            match receive(&mut self.pieces).await? {
                Some(piece) => self.file.feed(&piece),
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

impl Batch {
    fn add(&mut self, export: pb::SlotExport, plans: &HashMap<u64, pb::Record>) {
        self.bytes += export.encoded_len();
        self.records.extend(export.records);
        for hash in export.plan_hashes {
            if let Some(plan) = plans.get(&hash).filter(|_| self.plans.insert(hash)) {
                self.bytes += plan.encoded_len();
                self.records.push(plan.clone());
            }
        }
    }

    async fn send(
        mut self,
        client: &ShardClient,
        shard: ShardId,
        (clock, leapt_millis): (i64, i64),
    ) -> Outcome<()> {
        self.records.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let data = pb::Records { records: self.records }.encode_to_vec().into();
        let adopt = |runs| Kind::Adopt(Adopt { runs: Some(runs), clock, leapt_millis });
        deliver(client, shard, data, adopt).await
    }
}

/// Gives a first shard that has no timetable this one, with its version. That ends the restore of
/// the backup `restored`, if one is under way.
pub(crate) async fn put_timetable(
    client: &ShardClient,
    pb::TimetableFile { version, data }: pb::TimetableFile,
    restored: u64,
) -> Outcome<()> {
    deliver(client, ShardId::FIRST, data, |upload| {
        let timetable = Some(upload);
        Kind::PutTimetable(PutTimetable {
            timetable,
            restored,
            restored_version: version,
            replaces: 0,
        })
    })
    .await
}

async fn deliver(
    client: &ShardClient,
    shard: ShardId,
    data: Bytes,
    command: impl FnOnce(pb::Upload) -> Kind,
) -> Outcome<()> {
    let deadline = step_deadline();
    let upload = client.stage(shard, data, deadline).await?;
    client.commit(shard, command(upload), deadline).await?;
    Ok(())
}
