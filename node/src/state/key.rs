//! The keys of a state's records. This is a stored format.
//!
//! In byte order, plans come before the runs that have them, and a run's records lie together with
//! its head first, so a state loads in one pass. The first three bytes are the record's group on a
//! shelf: a slot's runs are one group.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut};
use railstock_shard::Slot;
use railstock_shard::convert::{Malformed, days_since_epoch, run_key};
use railstock_timetable::RunKey;

use crate::shelf::Label;

/// The segments of 2 to this power of events are a group.
const EVENT_GROUP_BITS: u32 = 20;
/// The kind, the slot, the train and the date.
const RUN_PREFIX_BYTES: usize = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Version,
    Shard,
    /// These two are by the plan's hash.
    Plan(u64),
    Retired(u64),
    Run(RunKey, Part),
    Deleted(Slot),
    /// By upload and index.
    Piece(u64, u32),
    Timetable,
    /// These two are by the position of the segment's first event.
    Segment(u64),
    Events(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Head,
    Refusals,
    Page(u32),
    Updates,
}

/// The labels that begin as `label` does, for this many bytes.
fn beginning_as(label: Label, bytes: u32) -> RangeInclusive<Label> {
    let (label, rest) = (u128::from_be_bytes(label), u128::MAX >> (8 * bytes));
    (label & !rest).to_be_bytes()..=(label | rest).to_be_bytes()
}

fn label(kind: u8, group: u16, id: u64, part: u8, index: u32) -> Label {
    let mut label = Label::default();
    let mut rest = &mut label[..];
    rest.put_u8(kind);
    rest.put_u16(group);
    rest.put_u64(id);
    rest.put_u8(part);
    rest.put_u32(index);
    label
}

impl Key {
    pub(super) fn of_slot(slot: Slot) -> RangeInclusive<Label> {
        beginning_as(label(b'r', slot.number(), 0, 0, 0), 3)
    }

    pub(super) fn of_run(run: RunKey) -> RangeInclusive<Label> {
        beginning_as(Key::Run(run, Part::Head).encode(), RUN_PREFIX_BYTES as u32)
    }

    /// For a label of a slot. It is quick for those that are no head's.
    pub(super) fn run_headed_by(label: &Label) -> Option<RunKey> {
        match (label[RUN_PREFIX_BYTES] == 0).then(|| Key::decode(label))? {
            Ok(Key::Run(run, Part::Head)) => Some(run),
            _ => None,
        }
    }

    /// Those of every plan and every slot.
    pub(super) fn of_runs() -> [RangeInclusive<Label>; 2] {
        [b'p', b'r'].map(|kind| beginning_as(label(kind, 0, 0, 0, 0), 1))
    }

    /// The slot that it moves with.
    pub(super) fn slot(self) -> Option<Slot> {
        match self {
            Key::Run(run, _) => Some(Slot::of(run)),
            Key::Deleted(slot) => Some(slot),
            _ => None,
        }
    }

    pub(super) fn encode(self) -> Label {
        let of_feed = |first, part| label(b'v', (first >> EVENT_GROUP_BITS) as u16, first, part, 0);
        match self {
            Key::Version => label(b'a', 0, 0, 0, 0),
            Key::Shard => label(b'h', 0, 0, 0, 0),
            Key::Plan(hash) => label(b'p', 0, hash, 0, 0),
            Key::Retired(hash) => label(b'q', 0, hash, 0, 0),
            Key::Run(run, part) => {
                let (part, page) = match part {
                    Part::Head => (0, 0),
                    Part::Refusals => (1, 0),
                    Part::Page(page) => (2, page),
                    Part::Updates => (3, 0),
                };
                let id =
                    u64::from(run.train.0) << 32 | u64::from(days_since_epoch(run.date) as u32);
                label(b'r', Slot::of(run).number(), id, part, page)
            }
            Key::Deleted(slot) => label(b'r', slot.number(), u64::MAX, 4, 0),
            Key::Piece(upload, index) => label(b's', 0, upload, 0, index),
            Key::Timetable => label(b't', 0, 0, 0, 0),
            Key::Segment(first) => of_feed(first, 0),
            Key::Events(first) => of_feed(first, 1),
        }
    }

    pub(super) fn decode(mut key: &[u8]) -> Result<Key, Malformed> {
        let whole = key;
        let unknown = || Malformed::new(format_args!("an unknown key {}", whole.escape_ascii()));
        if key.len() != size_of::<Label>() {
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
            (b'r', 1, 0) => of_run(Part::Refusals)?,
            (b'r', 2, page) => of_run(Part::Page(page))?,
            (b'r', 3, 0) => of_run(Part::Updates)?,
            (b'r', 4, 0) => Key::Deleted(Slot::new(group.into()).ok_or_else(unknown)?),
            (b's', 0, index) => Key::Piece(id, index),
            (b't', 0, 0) => Key::Timetable,
            (b'v', 0, 0) => Key::Segment(id),
            (b'v', 1, 0) => Key::Events(id),
            _ => return Err(unknown()),
        })
    }
}
