//! Building a state from a shelf, and runs from an upload.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::convert::{FromWire, Malformed};
use railstock_shard::{HashedPlan, ShardId, Slot, Topology, Version};
use railstock_stock::{Plan, Time};
use railstock_timetable::RunKey;

use super::feed::Feed;
use super::key::{Key, Part};
use super::open_run::{Assembly, OpenRun};
use super::slots::{Slots, slots_of};
use super::{Declined, State, refused};
use crate::error::corrupt;
use crate::shelf::{EVERYTHING, Shelf};

/// What a move or a restore brings.
#[derive(Default)]
pub(super) struct Unpacked {
    pub(super) runs: Vec<(RunKey, OpenRun)>,
    pub(super) deleted: Vec<(Slot, pb::DeletedRecord)>,
}

impl Unpacked {
    pub(super) fn slots(&self) -> impl Iterator<Item = Slot> {
        let of_runs = self.runs.iter().map(|(key, _)| Slot::of(*key));
        of_runs.chain(self.deleted.iter().map(|(slot, _)| *slot))
    }
}

fn plan_from(value: Bytes) -> Result<Arc<Plan>, Malformed> {
    Plan::from_wire(pb::Plan::decode(value)?).map(Arc::new)
}

impl State {
    /// Of a run it reads only the head, unless the run has messages. It blocks.
    pub(crate) fn open(shelf: Shelf) -> io::Result<State> {
        let mut state = State::default();
        state.runs.tiers.shelf = shelf.clone();
        for label in shelf.labels(EVERYTHING) {
            match Key::decode(&label).map_err(corrupt)? {
                Key::Run(_, Part::Page(_) | Part::Refusals | Part::Updates) | Key::Events(_) => {}
                key => state.load(key, shelf.get(&label)?.unwrap_or_default()).map_err(corrupt)?,
            }
        }

        let runs = &mut state.runs;
        runs.feed.segments.make_contiguous().sort_by_key(|(first, _)| *first);
        if let Some((first, _)) = runs.feed.segments.back() {
            let tail = shelf.get(&Key::Events(*first).encode())?;
            runs.feed.tail = tail.ok_or_else(|| corrupt("the last events are missing"))?.into();
        }
        runs.index.with_messages.clone().into_iter().try_for_each(|key| runs.page_in(key))?;
        let frozen = state.outgoing.as_ref().map(slots_of).transpose().map_err(corrupt)?;
        frozen.into_iter().flatten().try_for_each(|slot| runs.stop_timers(slot))?;
        Ok(state)
    }

    /// Records must come in key order.
    fn load(&mut self, key: Key, value: Bytes) -> Result<(), Malformed> {
        let runs = &mut self.runs;
        match key {
            Key::Version => {
                let number = pb::VersionRecord::decode(value)?.version;
                let later = || Malformed::new(format_args!("it has version {number}"));
                self.version = Version::known(number).ok_or_else(later)?;
            }
            Key::Shard => self.load_shard(Message::decode(value)?)?,
            Key::Plan(hash) => runs.plans.load(hash, plan_from(value)?),
            Key::Retired(hash) => {
                runs.plans.retired.insert(hash, pb::RetiredRecord::decode(value)?.feed_end);
            }
            Key::Run(key, Part::Head) => {
                let head = pb::RunRecord::decode(value)?;
                let missing = || Malformed::new(format_args!("the plan of {key:?} is missing"));
                let HashedPlan { hash, plan } = runs.plan(head.plan_hash).ok_or_else(missing)?;
                runs.plans.acquire(hash, &plan);
                runs.index.update(key, None, Some(&head));
            }
            Key::Deleted(slot) => drop(runs.deleted.insert(slot, Message::decode(value)?)),
            Key::Piece(upload, index) => {
                self.uploads.pieces.insert((upload, index), Message::decode(value)?);
            }
            Key::Timetable => self.catalog.timetable = Message::decode(value)?,
            Key::Segment(first) => runs.feed.segments.push_back((first, Message::decode(value)?)),
            Key::Run(..) | Key::Events(_) => {}
        }
        Ok(())
    }

    fn load_shard(&mut self, record: pb::ShardRecord) -> Result<(), Malformed> {
        self.position = record.position.unwrap_or_default();
        self.shard = (record.shard != 0).then_some(ShardId(record.shard));
        self.clock = Time(record.clock);
        (self.outgoing, self.paused_for, self.resumed) =
            (record.outgoing, record.paused_for, record.resumed);
        self.runs.feed = Feed::new(record.feed.unwrap_or_default());
        self.slots = Slots::from_records(record.slots)?;
        self.catalog.topology = record.topology.map(Topology::try_from).transpose()?.map(Arc::new);
        Ok(())
    }

    pub(super) fn unpack(&mut self, upload: pb::Upload) -> Result<Unpacked, Declined> {
        let records = pb::Records::decode(self.uploads.take(upload)?).map_err(Malformed::from)?;
        let (mut plans, mut runs) = (HashMap::default(), BTreeMap::<_, Assembly>::new());
        let mut unpacked = Unpacked::default();
        for pb::Record { key, value } in records.records {
            match Key::decode(&key)? {
                Key::Version => {
                    let record = pb::VersionRecord::decode(value).map_err(Malformed::from)?;
                    if Version::from_wire(record.version) > self.version {
                        return Err(refused("the runs are of a later version than the shard"));
                    }
                }
                Key::Plan(hash) => {
                    let plan =
                        self.plan(hash).map_or_else(|| plan_from(value), |it| Ok(it.plan))?;
                    plans.insert(hash, HashedPlan { hash, plan });
                }
                Key::Run(key, part) => runs.entry(key).or_default().add(part, value)?,
                Key::Deleted(slot) => {
                    unpacked.deleted.push((slot, Message::decode(value).map_err(Malformed::from)?));
                }
                _ => return Err(refused("a record is not of a run")),
            }
        }
        for (key, assembly) in runs {
            unpacked.runs.push((key, assembly.finish(|hash| plans.get(&hash).cloned())?));
        }
        Ok(unpacked)
    }
}
