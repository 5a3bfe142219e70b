//! The keys of a state's records. This is a stored format.
//!
//! In byte order, plans come before the runs that have them, and a run's records lie together with
//! its head first, so a state loads in one pass. The first three bytes are the record's group in a
//! checkpoint: a slot's runs are one group.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};
use railstock_timetable::RunKey;

use crate::convert::{Malformed, days_since_epoch, run_key};
use crate::ring::Slot;

/// An encoded [`Key`].
pub type RecordKey = [u8; 16];

/// The feed's segments form one group for every 2 to this power of events.
const EVENT_GROUP_BITS: u32 = 20;
/// A run's keys begin alike: with the kind, the slot, the train and the date.
const RUN_PREFIX_BYTES: usize = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Version,
    Shard,
    /// A plan, and the note that only events name it, are found by the plan's hash.
    Plan(u64),
    Retired(u64),
    Run(RunKey, Part),
    Deleted(Slot),
    /// A page of the claims of the slot's passengers.
    Claims(Slot, u32),
    /// A staged piece is found by its upload and its index.
    Piece(u64, u32),
    Timetable,
    /// A segment of the feed, and its events, are found by the position of the first event.
    Segment(u64),
    Events(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Head,
    /// The refusals that were remembered at version 1.
    RefusalList,
    Page(u32),
    Updates,
    RefusalPage(u32),
    /// One entry of its history, counted from 0.
    Revision(u32),
    /// Its refused passengers, by ride.
    Demand,
}

/// The keys that begin as `key` does, for this many bytes.
fn beginning_as(key: RecordKey, bytes: u32) -> RangeInclusive<RecordKey> {
    let (key, rest) = (u128::from_be_bytes(key), u128::MAX >> (8 * bytes));
    (key & !rest).to_be_bytes()..=(key | rest).to_be_bytes()
}

fn compose(kind: u8, group: u16, id: u64, part: u8, index: u32) -> RecordKey {
    let mut key = RecordKey::default();
    let mut rest = &mut key[..];
    rest.put_u8(kind);
    rest.put_u16(group);
    rest.put_u64(id);
    rest.put_u8(part);
    rest.put_u32(index);
    key
}

impl Key {
    pub(crate) fn of_slot(slot: Slot) -> RangeInclusive<RecordKey> {
        beginning_as(compose(b'r', slot.number(), 0, 0, 0), 3)
    }

    pub fn of_run(run: RunKey) -> RangeInclusive<RecordKey> {
        beginning_as(Key::Run(run, Part::Head).encode(), RUN_PREFIX_BYTES as u32)
    }

    /// The keys of every plan and every slot.
    pub(crate) fn of_runs() -> [RangeInclusive<RecordKey>; 2] {
        [b'p', b'r'].map(|kind| beginning_as(compose(kind, 0, 0, 0, 0), 1))
    }

    /// The slot that the record moves with.
    pub fn slot(self) -> Option<Slot> {
        match self {
            Key::Run(run, _) => Some(Slot::of(run)),
            Key::Deleted(slot) | Key::Claims(slot, _) => Some(slot),
            _ => None,
        }
    }

    pub fn encode(self) -> RecordKey {
        let of_feed =
            |first, part| compose(b'v', (first >> EVENT_GROUP_BITS) as u16, first, part, 0);
        match self {
            Key::Version => compose(b'a', 0, 0, 0, 0),
            Key::Shard => compose(b'h', 0, 0, 0, 0),
            Key::Plan(hash) => compose(b'p', 0, hash, 0, 0),
            Key::Retired(hash) => compose(b'q', 0, hash, 0, 0),
            Key::Run(run, part) => {
                let (part, page) = match part {
                    Part::Head => (0, 0),
                    Part::RefusalList => (1, 0),
                    Part::Page(page) => (2, page),
                    Part::Updates => (3, 0),
                    Part::RefusalPage(page) => (5, page),
                    Part::Revision(index) => (6, index),
                    Part::Demand => (7, 0),
                };
                let id =
                    u64::from(run.train.0) << 32 | u64::from(days_since_epoch(run.date) as u32);
                compose(b'r', Slot::of(run).number(), id, part, page)
            }
            Key::Deleted(slot) => compose(b'r', slot.number(), u64::MAX, 4, 0),
            Key::Claims(slot, page) => compose(b'r', slot.number(), u64::MAX, 8, page),
            Key::Piece(upload, index) => compose(b's', 0, upload, 0, index),
            Key::Timetable => compose(b't', 0, 0, 0, 0),
            Key::Segment(first) => of_feed(first, 0),
            Key::Events(first) => of_feed(first, 1),
        }
    }

    pub fn decode(mut key: &[u8]) -> Result<Key, Malformed> {
        let whole = key;
        let unknown = || Malformed::new(format_args!("an unknown key {}", whole.escape_ascii()));
        if key.len() != size_of::<RecordKey>() {
            return Err(unknown());
        }
        let (kind, group, id) = (key.get_u8(), key.get_u16(), key.get_u64());
        let of_run = |part| run_key((id >> 32) as u32, id as i32).map(|run| Key::Run(run, part));
        Ok(match (kind, key.get_u8(), key.get_u32()) {
            (b'a', 0, 0) => Key::Version,
            (b'h', 0, 0) => Key::Shard,
            (b'p', 0, 0) => Key::Plan(id),
            (b'q', 0, 0) => Key::Retired(id),
            (b'r', 0, 0) => of_run(Part::Head)?,
            (b'r', 1, 0) => of_run(Part::RefusalList)?,
            (b'r', 2, page) => of_run(Part::Page(page))?,
            (b'r', 3, 0) => of_run(Part::Updates)?,
            (b'r', 4, 0) => Key::Deleted(Slot::new(group.into()).ok_or_else(unknown)?),
            (b'r', 5, page) => of_run(Part::RefusalPage(page))?,
            (b'r', 6, index) => of_run(Part::Revision(index))?,
            (b'r', 7, 0) => of_run(Part::Demand)?,
            (b'r', 8, page) => Key::Claims(Slot::new(group.into()).ok_or_else(unknown)?, page),
            (b's', 0, index) => Key::Piece(id, index),
            (b't', 0, 0) => Key::Timetable,
            (b'v', 0, 0) => Key::Segment(id),
            (b'v', 1, 0) => Key::Events(id),
            _ => return Err(unknown()),
        })
    }
}
