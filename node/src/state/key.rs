//! The keys of a state's records. This is a stored format.
//!
//! No key is a prefix of another. In byte order, plans come before the runs that have them, and a
//! run's records lie together with its head first, so a state loads in one pass.

use bytes::{Buf, BufMut, Bytes};
use railstock_cluster::Slot;
use railstock_cluster::convert::{Malformed, days_since_epoch, run_key};
use railstock_timetable::RunKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Shard,
    /// By its hash.
    Plan(u64),
    Run(RunKey, Part),
    /// By parcel and index.
    Piece(u64, u32),
    Timetable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Head,
    Refusals,
    Page(u32),
    Updates,
}

impl Key {
    pub(super) fn encode(self) -> Bytes {
        let mut bytes = Vec::with_capacity(16);
        match self {
            Key::Shard => bytes.put_u8(b'h'),
            Key::Plan(hash) => {
                bytes.put_u8(b'p');
                bytes.put_u64(hash);
            }
            Key::Run(run, part) => {
                let (kind, page) = match part {
                    Part::Head => (0, 0),
                    Part::Refusals => (1, 0),
                    Part::Page(page) => (2, page),
                    Part::Updates => (3, 0),
                };
                bytes.put_u8(b'r');
                bytes.put_u16(Slot::of(run).number());
                bytes.put_u32(run.train.0);
                bytes.put_i32(days_since_epoch(run.date));
                bytes.put_u8(kind);
                bytes.put_u32(page);
            }
            Key::Piece(parcel, index) => {
                bytes.put_u8(b's');
                bytes.put_u64(parcel);
                bytes.put_u32(index);
            }
            Key::Timetable => bytes.put_u8(b't'),
        }
        bytes.into()
    }

    pub(super) fn decode(key: &[u8]) -> Result<Key, Malformed> {
        let unknown = || Malformed::new(format_args!("an unknown key {}", key.escape_ascii()));
        let (kind, mut rest) = key.split_first().ok_or_else(unknown)?;
        Ok(match (kind, rest.len()) {
            (b'h', 0) => Key::Shard,
            (b'p', 8) => Key::Plan(rest.get_u64()),
            (b'r', 15) => {
                let _slot = rest.get_u16();
                let run = run_key(rest.get_u32(), rest.get_i32())?;
                match (rest.get_u8(), rest.get_u32()) {
                    (0, 0) => Key::Run(run, Part::Head),
                    (1, 0) => Key::Run(run, Part::Refusals),
                    (2, page) => Key::Run(run, Part::Page(page)),
                    (3, 0) => Key::Run(run, Part::Updates),
                    _ => return Err(unknown()),
                }
            }
            (b's', 12) => Key::Piece(rest.get_u64(), rest.get_u32()),
            (b't', 0) => Key::Timetable,
            _ => return Err(unknown()),
        })
    }
}
