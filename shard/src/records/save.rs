//! Turning a shard into records.
//!
//! Taking them only shares the pages that have changed, so it is quick. The encoding happens later,
//! while the runs go on selling.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{ListedRefusal, Page, Plan, RefusalPage, Run, Version};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::convert::{Malformed, ToWire, each_to_wire};
use crate::key::{Key, Part, RecordKey};
use crate::ring::ShardId;
use crate::state::slots::slots_of;
use crate::state::{Runs, Shard};

/// A record's share of the state's hash, which is their wrapping sum. Replicas of different
/// releases compare that, so it can never change.
pub fn hash(record: &pb::Record) -> u64 {
    xxh3_64_with_seed(&record.value, xxh3_64(&record.key))
}

enum Value {
    Encoded(Bytes),
    Plan(Arc<Plan>),
    Page(Arc<Page>),
    RefusalList(Vec<ListedRefusal>),
    RefusalPage(Arc<RefusalPage>),
    Claims(pb::ClaimsRecord),
    Timetable(pb::TimetableFile),
}

impl Value {
    fn of(message: &impl Message) -> Value {
        Value::Encoded(message.encode_to_vec().into())
    }

    fn encode(self) -> Edit {
        let kept = if let Value::Page(page) = &self { page.omitted_bytes() } else { 0 };
        let bytes = match self {
            Value::Encoded(added) => return Edit { kept, added },
            Value::Plan(plan) => plan.to_wire().encode_to_vec(),
            Value::Page(page) => page.bytes().to_vec(),
            Value::RefusalList(refusals) => {
                pb::RefusalListRecord { refusals: each_to_wire(&refusals) }.encode_to_vec()
            }
            Value::RefusalPage(page) => page.to_wire().encode_to_vec(),
            Value::Claims(page) => page.encode_to_vec(),
            Value::Timetable(timetable) => timetable.encode_to_vec(),
        };
        Edit { kept, added: bytes.into() }
    }
}

/// A record's new value: the first `kept` bytes of what the checkpoint has, and then `added`.
pub struct Edit {
    pub kept: usize,
    pub added: Bytes,
}

/// Keys and their values. `None` is a record that does not exist.
#[derive(Default)]
pub struct Changes(Vec<(Key, Option<Value>)>);

impl Changes {
    fn new(shard: &Shard, runs: &dyn Runs, keys: impl Iterator<Item = Key>) -> Changes {
        Changes(keys.map(|key| (key, value(shard, runs, key))).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Gives them in key order.
    pub fn encode(self) -> impl Iterator<Item = (RecordKey, Option<Edit>)> + Send {
        let mut changes: Vec<_> = self.0.into_iter().map(|(key, it)| (key.encode(), it)).collect();
        changes.sort_unstable_by_key(|(key, _)| u128::from_be_bytes(*key));
        changes.dedup_by_key(|(key, _)| *key);
        changes.into_iter().map(|(key, value)| (key, value.map(Value::encode)))
    }
}

/// What the next checkpoint must write. [`mark_saved`] must come before the next call.
pub fn take_changes(shard: &mut Shard, runs: &dyn Runs) -> Changes {
    shard.saving = changed(shard).collect();
    let table = &mut shard.table;
    (table.changed, table.plans.changed, table.deleted.changed) = Default::default();
    table.passengers.changed = Default::default();
    table.feed.mark_taken();
    (shard.uploads.changed, shard.catalog.timetable_changed) = Default::default();
    Changes::new(shard, runs, shard.saving.iter().copied())
}

/// Notes that a checkpoint has the changes last taken.
pub fn mark_saved(shard: &mut Shard) {
    shard.saving = Vec::new();
    shard.table.feed.mark_saved();
}

/// How many records of runs have changed since changes were last taken, and how many records a
/// checkpoint is writing.
pub fn unsaved_counts(shard: &Shard) -> [usize; 2] {
    [shard.table.changed.len() + shard.table.passengers.changed.len(), shard.saving.len()]
}

/// A part of the state: some ranges of the last checkpoint, in order, with changes on top.
#[derive(Default)]
pub struct Selection {
    pub ranges: Vec<RangeInclusive<RecordKey>>,
    pub changes: Changes,
}

impl Selection {
    pub fn everything(shard: &Shard, runs: &dyn Runs) -> Selection {
        let ranges = vec![[u8::MIN; _]..=[u8::MAX; _]];
        Selection { ranges, changes: Changes::new(shard, runs, unsaved(shard)) }
    }

    /// Every run and every plan, for a backup.
    pub(super) fn all_runs(shard: &Shard, runs: &dyn Runs) -> Selection {
        let keys = unsaved(shard).filter(|key| matches!(key, Key::Plan(_)) || key.slot().is_some());
        Selection { ranges: Key::of_runs().into(), changes: Changes::new(shard, runs, keys) }
    }

    /// The runs in the slots of a move, with their plans and their version.
    pub fn moving(
        shard: &Shard,
        runs: &dyn Runs,
        r#move: &pb::Move,
    ) -> Result<Selection, Malformed> {
        let slots = BTreeSet::from_iter(slots_of(r#move)?);
        let heads = slots.iter().flat_map(|slot| shard.heads(*slot));
        let plans: BTreeSet<_> = heads.map(|(_, head)| head.plan.hash).collect();
        let keys = unsaved(shard).filter(|key| key.slot().is_some_and(|it| slots.contains(&it)));
        let keys = keys.chain(plans.into_iter().map(Key::Plan)).chain([Key::Version]);
        let ranges = slots.iter().copied().map(Key::of_slot).collect();
        Ok(Selection { ranges, changes: Changes::new(shard, runs, keys) })
    }
}

fn changed(shard: &Shard) -> impl Iterator<Item = Key> {
    let table = &shard.table;
    let noted = table.changed.iter().chain(&table.plans.changed).chain(&table.deleted.changed);
    let timetable = shard.catalog.timetable_changed.then_some(Key::Timetable);
    let others = table.feed.changed().chain(timetable).chain([Key::Version, Key::Shard]);
    noted.chain(&table.passengers.changed).chain(&shard.uploads.changed).copied().chain(others)
}

/// The keys for which the last checkpoint may be out of date.
fn unsaved(shard: &Shard) -> impl Iterator<Item = Key> {
    shard.saving.iter().copied().chain(changed(shard))
}

/// Version 1 has no such record.
pub(super) fn version_value(version: Version) -> Option<Bytes> {
    let record = pb::VersionRecord { version: version.to_wire() };
    (version > Version::FIRST).then(|| record.encode_to_vec().into())
}

/// For a key that is unsaved, so its run is in memory if it is open.
fn value(shard: &Shard, runs: &dyn Runs, key: Key) -> Option<Value> {
    let (table, catalog) = (&shard.table, shard.catalog());
    Some(match key {
        Key::Version => Value::Encoded(version_value(shard.version)?),
        Key::Shard => Value::of(&pb::ShardRecord {
            position: Some(shard.position.clone()),
            shard: ShardId::to_wire(shard.id),
            clock: shard.clock.now.0,
            leapt_millis: shard.clock.leapt_millis,
            clock_epoch: shard.clock.epoch,
            timetable_version: table.timetable_fence,
            slots: shard.slots().to_vec(),
            topology: catalog.topology.as_ref().map(|topology| topology.to_wire()),
            outgoing: shard.outgoing().cloned(),
            paused_for: shard.pause.backup,
            resumed: shard.pause.resumed.clone(),
            suspended_at: shard.suspended_at.map(|time| time.0),
            feed: Some(table.feed.record),
        }),
        Key::Plan(hash) => Value::Plan(shard.plan(hash)?.plan),
        Key::Retired(hash) => {
            Value::of(&pb::RetiredRecord { feed_end: *table.plans.retired.get(&hash)? })
        }
        Key::Run(key, part) => {
            let head = shard.head(key)?;
            let run: &Run = runs.get(key).expect("a node keeps a run until a checkpoint has it");
            let updates = &run.history().updates;
            match part {
                Part::Head => Value::of(&head.to_wire()),
                Part::RefusalList if head.refusals.listed == 0 => return None,
                Part::RefusalList => Value::RefusalList(run.refusals().list.to_vec()),
                Part::RefusalPage(page) => {
                    Value::RefusalPage(run.refusals().pages.get(page)?.clone())
                }
                Part::Updates if updates.is_empty() => return None,
                Part::Updates => Value::of(&pb::UpdatesRecord { updates: each_to_wire(updates) }),
                Part::Revision(index) => {
                    let record = run.history().revisions.records().get(index as usize)?;
                    Value::Encoded(Bytes::from_owner(record.clone()))
                }
                Part::Demand if run.history().refused.0.is_empty() => return None,
                Part::Demand => Value::of(&run.history().refused.to_wire()),
                Part::Page(page) => Value::Page(run.page(page)?.clone()),
            }
        }
        Key::Deleted(slot) => Value::of(table.deleted.by_slot.get(&slot)?),
        Key::Claims(slot, page) => Value::Claims(table.passengers.page(slot, page)?),
        Key::Piece(upload, index) => Value::of(shard.uploads.pieces.get(&(upload, index))?),
        Key::Timetable if !catalog.has_timetable() => return None,
        Key::Timetable => Value::Timetable(catalog.timetable.clone()),
        Key::Segment(first) => Value::of(&table.feed.segment(first)?),
        Key::Events(first) => Value::Encoded(table.feed.events(first)?),
    })
}
