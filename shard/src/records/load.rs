//! Building a shard from the records of a checkpoint.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_stock::{Time, Version};

use super::assembly::plan_from;
use crate::convert::Malformed;
use crate::head::Head;
use crate::key::{Key, Part, RecordKey};
use crate::ring::ShardId;
use crate::state::slots::slots_of;
use crate::state::{Clock, Feed, Pause, Shard};
use crate::topology::Topology;

/// `keys` must be in order. Of a run it reads only the head, and of the feed only the last segment.
pub fn load<E: From<Malformed>>(
    keys: impl Iterator<Item = RecordKey>,
    read: impl Fn(Key) -> Result<Bytes, E>,
) -> Result<Shard, E> {
    let mut shard = Shard::default();
    for key in keys {
        match Key::decode(&key)? {
            Key::Run(_, part) if part != Part::Head => {}
            Key::Events(_) => {}
            key => add(&mut shard, key, read(key)?)?,
        }
    }
    let feed = &mut shard.table.feed;
    feed.segments.make_contiguous().sort_by_key(|(first, _)| *first);
    if let Some((first, _)) = feed.segments.back() {
        feed.tail.0 = read(Key::Events(*first))?.into();
    }
    for slot in shard.outgoing().map(slots_of).transpose()?.unwrap_or_default() {
        shard.table.index.stop_timers(slot);
    }
    Ok(shard)
}

fn add(shard: &mut Shard, key: Key, value: Bytes) -> Result<(), Malformed> {
    let table = &mut shard.table;
    match key {
        Key::Version => {
            let number = pb::VersionRecord::decode(value)?.version;
            let later = || Malformed::new(format_args!("it has version {number}"));
            shard.version = Version::known(number).ok_or_else(later)?;
        }
        Key::Shard => add_shard_record(shard, Message::decode(value)?)?,
        Key::Plan(hash) => table.plans.load(hash, plan_from(value)?),
        Key::Retired(hash) => {
            table.plans.retired.insert(hash, pb::RetiredRecord::decode(value)?.feed_end);
        }
        Key::Run(key, Part::Head) => {
            let head = Head::from(pb::RunRecord::decode(value)?);
            let missing = || Malformed::new(format_args!("the plan of {key:?} is missing"));
            let known = table.plans.get(head.plan.hash).ok_or_else(missing)?;
            table.plans.acquire(known.hash, &known.plan);
            table.index.set(key, Some(head));
        }
        Key::Deleted(slot) => drop(table.deleted.by_slot.insert(slot, Message::decode(value)?)),
        Key::Claims(slot, _) => table.passengers.table(slot).add_page(Message::decode(value)?)?,
        Key::Piece(upload, index) => {
            shard.uploads.pieces.insert((upload, index), Message::decode(value)?);
        }
        Key::Timetable => shard.catalog.current.timetable = Message::decode(value)?,
        Key::Segment(first) => table.feed.segments.push_back((first, Message::decode(value)?)),
        Key::Run(..) | Key::Events(_) => {}
    }
    Ok(())
}

fn add_shard_record(shard: &mut Shard, record: pb::ShardRecord) -> Result<(), Malformed> {
    shard.position = record.position.unwrap_or_default();
    shard.id = ShardId::from_wire(record.shard);
    shard.clock = Clock {
        now: Time(record.clock),
        leapt_millis: record.leapt_millis,
        epoch: record.clock_epoch,
    };
    shard.table.timetable_fence = record.timetable_version;
    shard.slots.load(record.slots)?;
    shard.slots.outgoing = record.outgoing;
    shard.pause = Pause { backup: record.paused_for, resumed: record.resumed };
    shard.suspended_at = record.suspended_at.map(Time);
    shard.table.feed = Feed::new(record.feed.unwrap_or_default());
    let topology = record.topology.map(Topology::try_from).transpose()?;
    shard.catalog.current.topology = topology.map(Arc::new);
    Ok(())
}
