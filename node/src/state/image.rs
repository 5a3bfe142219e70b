//! A state, or a part of one, as records: a shelf, and the changes since.
//!
//! Taking an image only shares the pages that have changed, so it is quick. The encoding and the
//! reading happen later, while the runs go on selling.

use std::collections::BTreeSet;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::convert::{ToWire, each_to_wire};
use railstock_shard::{ENTRY_BYTES, Slot, Version};
use railstock_stock::{Page, Plan, RememberedRefusal};

use super::State;
use super::key::{Key, Part};
use crate::shelf::{EVERYTHING, Label, Shelf};

enum Value {
    Encoded(Bytes),
    Plan(Arc<Plan>),
    Page(Page),
    Refusals(Vec<RememberedRefusal>),
    Timetable(pb::TimetableFile),
}

impl Value {
    fn of(message: &impl Message) -> Value {
        Value::Encoded(message.encode_to_vec().into())
    }

    fn encode(self) -> Bytes {
        match self {
            Value::Encoded(bytes) => return bytes,
            Value::Plan(plan) => plan.to_wire().encode_to_vec(),
            Value::Page(page) => {
                pb::BookingsRecord { bookings: each_to_wire(&*page) }.encode_to_vec()
            }
            Value::Refusals(refusals) => {
                pb::RefusalsRecord { refusals: each_to_wire(&refusals) }.encode_to_vec()
            }
            Value::Timetable(timetable) => timetable.encode_to_vec(),
        }
        .into()
    }
}

/// Keys and their values. `None` is a record that does not exist.
#[derive(Default)]
pub(crate) struct Changes(Vec<(Key, Option<Value>)>);

impl Changes {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// In key order.
    pub(crate) fn encode(self) -> impl Iterator<Item = (Label, Option<Bytes>)> + Send {
        let mut changes: Vec<_> = self.0.into_iter().map(|(key, it)| (key.encode(), it)).collect();
        changes.sort_unstable_by_key(|(label, _)| u128::from_be_bytes(*label));
        changes.dedup_by_key(|(label, _)| *label);
        changes.into_iter().map(|(label, value)| (label, value.map(Value::encode)))
    }
}

#[derive(Default)]
pub(crate) struct Image {
    shelf: Shelf,
    /// The parts of the shelf that belong to it, in order.
    ranges: Vec<RangeInclusive<Label>>,
    changes: Changes,
}

impl Image {
    /// In key order. It blocks.
    pub(crate) fn into_records(self) -> impl Iterator<Item = io::Result<pb::Record>> + Send {
        let Image { shelf, ranges, changes } = self;
        let stored: Vec<_> = ranges.into_iter().map(|range| shelf.labels(range)).collect();
        let mut stored = stored.into_iter().flatten().peekable();
        let mut changes = std::iter::once(changes).flat_map(Changes::encode).peekable();
        let record = |label: Label, value| pb::Record { key: label.to_vec().into(), value };
        std::iter::from_fn(move || {
            while let Some((label, value)) =
                changes.next_if(|(label, _)| stored.peek().is_none_or(|next| label <= next))
            {
                stored.next_if_eq(&label);
                if let Some(value) = value {
                    return Some(Ok(record(label, value)));
                }
            }
            let label = stored.next()?;
            Some(shelf.get(&label).map(|value| record(label, value.unwrap_or_default())))
        })
    }

    /// The records in groups of a size to send.
    pub(crate) fn into_batches(self) -> impl Iterator<Item = io::Result<Vec<pb::Record>>> + Send {
        let mut records = self.into_records();
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let batch = std::iter::from_fn(|| {
                let record = (bytes < ENTRY_BYTES / 4).then(|| records.next())??;
                bytes += record.as_ref().map_or(0, Message::encoded_len);
                Some(record)
            });
            let batch: io::Result<Vec<_>> = batch.collect();
            batch.map(|batch| (!batch.is_empty()).then_some(batch)).transpose()
        })
    }
}

impl State {
    pub(crate) fn image(&self) -> Image {
        self.image_of(vec![EVERYTHING], self.unsaved())
    }

    /// Every run and every plan.
    pub(super) fn image_of_runs(&self) -> Image {
        let keys = self.unsaved().filter(|key| matches!(key, Key::Plan(_)) || key.slot().is_some());
        self.image_of(Key::of_runs().into(), keys)
    }

    /// The runs in some slots, and their plans.
    pub(super) fn image_of_slots(
        &self,
        slots: impl IntoIterator<Item = Slot>,
    ) -> io::Result<Image> {
        let slots: BTreeSet<_> = slots.into_iter().collect();
        let mut plans = BTreeSet::new();
        for slot in &slots {
            plans.extend(self.runs.tiers.heads(*slot)?.iter().map(|(_, head)| head.plan_hash));
        }
        let is_wanted = |key: &Key| key.slot().is_some_and(|slot| slots.contains(&slot));
        let keys = self.unsaved().filter(is_wanted).chain(plans.into_iter().map(Key::Plan));
        let keys = keys.chain([Key::Version]);
        Ok(self.image_of(slots.iter().copied().map(Key::of_slot).collect(), keys))
    }

    fn image_of(
        &self,
        ranges: Vec<RangeInclusive<Label>>,
        keys: impl Iterator<Item = Key>,
    ) -> Image {
        Image { shelf: self.runs.tiers.shelf.clone(), ranges, changes: self.values(keys) }
    }

    /// What has changed since the last call. [`State::shelve`] must come before the next.
    pub(crate) fn take_changes(&mut self) -> Changes {
        self.saving = self.changed().collect();
        self.runs.mark_taken();
        self.uploads.changed.clear();
        self.timetable_changed = false;
        self.values(self.saving.iter().copied())
    }

    /// Takes the shelf that has the changes last taken.
    pub(crate) fn shelve(&mut self, shelf: Shelf) {
        self.saving = Vec::new();
        self.runs.mark_saved(shelf);
    }

    fn changed(&self) -> impl Iterator<Item = Key> {
        let timetable = self.timetable_changed.then_some(Key::Timetable);
        let rest =
            self.uploads.changed.iter().copied().chain(timetable).chain([Key::Version, Key::Shard]);
        self.runs.changed().chain(rest)
    }

    /// The keys for which the shelf may be out of date.
    fn unsaved(&self) -> impl Iterator<Item = Key> {
        self.saving.iter().copied().chain(self.changed())
    }

    fn values(&self, keys: impl Iterator<Item = Key>) -> Changes {
        Changes(keys.map(|key| (key, self.value(key))).collect())
    }

    pub(super) fn version_record(&self) -> Option<pb::Record> {
        let value = pb::VersionRecord { version: self.version.to_wire() }.encode_to_vec().into();
        (self.version > Version::FIRST)
            .then(|| pb::Record { key: Key::Version.encode().to_vec().into(), value })
    }

    /// For a key that is unsaved, so its run is hot if it is open.
    fn value(&self, key: Key) -> Option<Value> {
        Some(match key {
            Key::Version => Value::Encoded(self.version_record()?.value),
            Key::Shard => Value::of(&pb::ShardRecord {
                position: Some(self.position.clone()),
                shard: self.shard.map_or(0, |shard| shard.0),
                clock: self.clock.0,
                slots: self.slots.records().to_vec(),
                topology: self.catalog.topology.as_ref().map(|topology| topology.to_wire()),
                outgoing: self.outgoing.clone(),
                paused_for: self.paused_for,
                resumed: self.resumed.clone(),
                feed: Some(self.runs.feed.record),
            }),
            Key::Plan(hash) => Value::Plan(self.runs.plan(hash)?.plan),
            Key::Retired(hash) => {
                Value::of(&pb::RetiredRecord { feed_end: *self.runs.plans.retired.get(&hash)? })
            }
            Key::Run(key, part) => {
                let open = self.runs.get(key)?;
                let history = open.run.history();
                match part {
                    Part::Head => Value::of(&open.head()),
                    Part::Refusals if open.run.refusal_count() == 0 => return None,
                    Part::Refusals => Value::Refusals(open.run.refusals().cloned().collect()),
                    Part::Updates if history.updates.is_empty() => return None,
                    Part::Updates => {
                        Value::of(&pb::UpdatesRecord { updates: each_to_wire(&history.updates) })
                    }
                    Part::Page(page) => Value::Page(open.run.pages().get(page as usize)?.clone()),
                }
            }
            Key::Deleted(slot) => Value::of(self.runs.deleted.get(&slot)?),
            Key::Piece(upload, index) => Value::of(self.uploads.pieces.get(&(upload, index))?),
            Key::Timetable if self.catalog.timetable.version == 0 => return None,
            Key::Timetable => Value::Timetable(self.catalog.timetable.clone()),
            Key::Segment(first) => Value::of(&self.runs.feed.segment(first)?),
            Key::Events(first) => Value::Encoded(self.runs.feed.events(first)?),
        })
    }
}
