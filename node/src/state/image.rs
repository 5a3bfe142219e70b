//! A state, or a part of one, as records.
//!
//! Taking an image only shares the runs' pages, so it is quick. The encoding happens later, while
//! the runs go on selling.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashSet;
use prost::Message;
use railstock_cluster::convert::{ToWire, each_to_wire};
use railstock_cluster::{ENTRY_BYTES, Slot};
use railstock_proto::internal as pb;
use railstock_stock::{Page, Plan, RememberedRefusal};

use super::State;
use super::key::{Key, Part};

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
pub(crate) struct Image(Vec<(Bytes, Option<Value>)>);

impl From<Vec<pb::Record>> for Image {
    fn from(records: Vec<pb::Record>) -> Image {
        Image(records.into_iter().map(|r| (r.key, Some(Value::Encoded(r.value)))).collect())
    }
}

impl Image {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// In key order.
    pub(crate) fn into_changes(mut self) -> impl Iterator<Item = (Bytes, Option<Bytes>)> {
        self.0.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.0.into_iter().map(|(key, value)| (key, value.map(Value::encode)))
    }

    pub(crate) fn into_records(self) -> impl Iterator<Item = pb::Record> {
        self.into_changes().filter_map(|(key, value)| Some(pb::Record { key, value: value? }))
    }

    /// The records in groups of a size to send.
    pub(crate) fn into_batches(self) -> impl Iterator<Item = Vec<pb::Record>> {
        let mut records = self.into_records();
        std::iter::from_fn(move || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while bytes < ENTRY_BYTES / 4
                && let Some(record) = records.next()
            {
                bytes += record.encoded_len();
                batch.push(record);
            }
            (!batch.is_empty()).then_some(batch)
        })
    }
}

impl State {
    pub(crate) fn image(&self) -> Image {
        let pieces = self.parcels.pieces.keys().map(|(parcel, index)| Key::Piece(*parcel, *index));
        let rest = pieces.chain([Key::Shard, Key::Timetable]);
        self.image_of(self.keys_of_runs(Slot::all()).into_iter().chain(rest))
    }

    /// The runs in some slots, and their plans.
    pub(super) fn image_of_slots(&self, slots: Vec<Slot>) -> Image {
        self.image_of(self.keys_of_runs(slots.into_iter()))
    }

    /// What has changed since the last call.
    pub(crate) fn take_changes(&mut self) -> Image {
        let mut keys = std::mem::take(&mut self.runs.changed);
        keys.extend(self.parcels.changed.drain(..));
        keys.extend(std::mem::take(&mut self.timetable_changed).then_some(Key::Timetable));
        self.image_of(keys.into_iter().chain([Key::Shard]))
    }

    /// The keys of the runs in some slots, and of their plans.
    fn keys_of_runs(&self, slots: impl Iterator<Item = Slot>) -> Vec<Key> {
        let (mut keys, mut plans) = (Vec::new(), HashSet::default());
        for (key, open) in slots.flat_map(|slot| self.runs.in_slot(slot)) {
            plans.insert(Key::Plan(open.plan_hash));
            keys.extend(open.keys(key));
        }
        keys.extend(plans);
        keys
    }

    pub(super) fn image_of(&self, keys: impl IntoIterator<Item = Key>) -> Image {
        Image(keys.into_iter().map(|key| (key.encode(), self.value(key))).collect())
    }

    fn value(&self, key: Key) -> Option<Value> {
        Some(match key {
            Key::Shard => Value::of(&pb::ShardRecord {
                position: Some(self.position.clone()),
                shard: self.shard.map_or(0, |shard| shard.0),
                clock: self.clock.0,
                slots: self.slots.records().to_vec(),
                topology: self.catalog.topology.as_ref().map(|topology| topology.to_wire()),
                outgoing: self.outgoing.clone(),
                paused_for: self.paused_for,
                resumed: self.resumed.clone(),
            }),
            Key::Plan(hash) => Value::Plan(self.runs.plan(hash)?.plan),
            Key::Run(key, part) => {
                let open = self.runs.get(key)?;
                let history = open.run.history();
                match part {
                    Part::Head => Value::of(&pb::RunRecord {
                        plan_hash: open.plan_hash,
                        day_start: open.run.stock().day_start().0,
                        bookings: open.run.booking_count() as u32,
                        scheduled_hash: Some(open.scheduled_hash)
                            .filter(|hash| *hash != open.plan_hash),
                        timetable_version: open.timetable_version,
                        revision: history.revision,
                        refused_passengers: history.refused_passengers,
                    }),
                    Part::Refusals if open.run.refusal_count() == 0 => return None,
                    Part::Refusals => Value::Refusals(open.run.refusals().cloned().collect()),
                    Part::Updates if history.updates.is_empty() => return None,
                    Part::Updates => {
                        Value::of(&pb::UpdatesRecord { updates: each_to_wire(&history.updates) })
                    }
                    Part::Page(page) => Value::Page(open.run.pages().get(page as usize)?.clone()),
                }
            }
            Key::Piece(parcel, index) => Value::of(self.parcels.pieces.get(&(parcel, index))?),
            Key::Timetable if self.catalog.timetable.version == 0 => return None,
            Key::Timetable => Value::Timetable(self.catalog.timetable.clone()),
        })
    }
}
