//! A reader's place in the feed. Callers keep it, so every later release must read this form:
//! a version, the message, and a checksum, in URL-safe base64.

use std::collections::BTreeMap;
use std::fmt::Display;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use prost::Message;
use railstock_proto::internal::read_feed_request::{From, Since};
use railstock_shard::ShardId;
use railstock_stock::Time;
use xxhash_rust::xxh3::xxh3_64;

use crate::failure::{Failure, Outcome, Reason};
use crate::limits::CURSOR_BYTES;

const VERSION: u8 = 1;

/// Shards go by their ids, which are never used again as names are.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Cursor {
    #[prost(fixed64, tag = 1)]
    cluster_id: u64,
    /// A shard that is in neither map is newer than the cursor, and is read from its beginning.
    #[prost(btree_map = "uint32, uint64", tag = 2)]
    positions: BTreeMap<u32, u64>,
    /// The shards that have been silent since the reader began, with when that was.
    #[prost(btree_map = "uint32, int64", tag = 3)]
    silent: BTreeMap<u32, i64>,
}

pub(super) fn expired(why: impl Display) -> Failure {
    Reason::CursorExpired.because(format_args!(
        "the cursor cannot be resumed: {why}. Watch from now, then list the bookings that you follow"
    ))
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (xxh3_64(bytes) as u32).to_be_bytes()
}

impl Cursor {
    pub(super) fn new(cluster_id: u64) -> Cursor {
        Cursor { cluster_id, ..Cursor::default() }
    }

    pub(super) fn parse(text: &str, cluster_id: u64) -> Outcome<Cursor> {
        let garbage = || Reason::InvalidField.in_field("cursor", "is not one that the feed gave");
        let bytes = (text.len() <= CURSOR_BYTES).then(|| BASE64.decode(text).ok()).flatten();
        let bytes = bytes.ok_or_else(garbage)?;
        let checked = bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum);
        let cursor = match checked.ok_or_else(garbage)?.0 {
            [VERSION, message @ ..] => Cursor::decode(message).map_err(|_| garbage())?,
            _ => return Err(Reason::InvalidField.in_field("cursor", "is from a later release")),
        };
        if cursor.cluster_id != cluster_id {
            return Err(expired("it is from another cluster, or from before a restore"));
        }
        Ok(cursor)
    }

    pub(super) fn text(&self) -> String {
        let body = [vec![VERSION], self.encode_to_vec()].concat();
        BASE64.encode([&body[..], &checksum(&body)].concat())
    }

    pub(super) fn set(&mut self, shard: ShardId, position: u64) {
        self.silent.remove(&shard.0);
        self.positions.insert(shard.0, position);
    }

    pub(super) fn set_silent(&mut self, shard: ShardId, since: Time) {
        self.silent.insert(shard.0, since.0);
    }

    pub(super) fn place(&self, shard: ShardId) -> From {
        match self.silent.get(&shard.0) {
            Some(time) => From::Since(Since { time: *time, ago_millis: 0 }),
            None => From::Position(self.positions.get(&shard.0).copied().unwrap_or(0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_is_read_back_only_whole_and_in_its_own_cluster() {
        let mut cursor = Cursor::new(7);
        cursor.set(ShardId(1), 300);
        cursor.set_silent(ShardId(2), Time(5));
        let text = cursor.text();
        assert_eq!(Cursor::parse(&text, 7).unwrap(), cursor);
        assert_eq!(cursor.place(ShardId(3)), From::Position(0));
        assert_eq!(Cursor::parse(&text, 8).unwrap_err().reason, Reason::CursorExpired);
        for end in 0..text.len() {
            assert_eq!(Cursor::parse(&text[..end], 7).unwrap_err().reason, Reason::InvalidField);
        }
    }
}
