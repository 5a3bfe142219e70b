//! The shard's feed: each booking as it stood after each change. An event's position is how many
//! came before it.
//!
//! Events are encoded as they happen, into segments. Only the last segment, and those that no
//! checkpoint has yet, are in memory.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::{Buf, Bytes};
use prost::encoding::{decode_key, decode_varint};
use railstock_proto::internal as pb;
use railstock_stock::Time;
use railstock_wire::Fields;

use crate::convert::Malformed;
use crate::key::Key;

/// A segment ends at this size or this age. It is read and forgotten whole.
const SEGMENT_BYTES: usize = 128 << 10;
const SEGMENT_SPAN: Duration = Duration::from_secs(60 * 60);
const SEGMENTS_PER_TRIM: usize = 1_000;

/// How much earlier a reader that knows only a time begins, in case a clock was corrected.
const CLOCK_MARGIN: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct Feed {
    pub(crate) record: pb::FeedRecord,
    /// The segments, oldest first, each with the position of its first event.
    pub(crate) segments: VecDeque<(u64, pb::SegmentRecord)>,
    /// The events of the last segment.
    pub(crate) tail: Fields,
    /// The events of earlier segments that no checkpoint has yet, each with where it ends.
    unsaved: BTreeMap<u64, (u64, Bytes)>,
    /// Where the feed ended when a checkpoint last took its changes.
    taken: u64,
    /// The segments that have been trimmed since then.
    forgotten: Vec<u64>,
    /// Those whose times have been taken back since then.
    redated: Vec<u64>,
}

impl Feed {
    pub(crate) fn new(record: pb::FeedRecord) -> Feed {
        Feed { record, taken: record.end, ..Feed::default() }
    }

    pub(crate) fn start(&self) -> u64 {
        self.segments.front().map_or(self.end(), |(first, _)| *first)
    }

    pub fn end(&self) -> u64 {
        self.record.end
    }

    /// `booking` is its record.
    pub(crate) fn push(&mut self, run: &pb::RunRef, booking: &[u8], now: Time) {
        self.make_room(now);
        // This appends one more element to the encoded `Events.events`.
        self.tail.group(1, |event| {
            event.field(1, run);
            event.bytes(2, booking);
        });
        self.record.end += 1;
    }

    /// Adds the segments of a feed that began empty. It copies few of the events, which may be millions.
    pub(crate) fn append(&mut self, more: Feed, now: Time) {
        if more.segments.is_empty() {
            return;
        }
        let (base, segment) = (self.end(), pb::SegmentRecord { opened: now.0, last: now.0 });
        match more.unsaved.is_empty() {
            true => self.make_room(now),
            false => self.open_segment(now),
        }
        for (first, (end, events)) in more.unsaved {
            self.unsaved.insert(base + first, (base + end, events));
            self.segments.push_back((base + end, segment));
        }
        self.tail.0.extend(more.tail.0);
        self.record.end += more.record.end;
    }

    fn make_room(&mut self, now: Time) {
        match self.segments.back_mut() {
            Some((_, segment))
                if self.tail.0.len() < SEGMENT_BYTES
                    && now < Time(segment.opened) + SEGMENT_SPAN =>
            {
                segment.last = now.0;
            }
            _ => self.open_segment(now),
        }
    }

    fn open_segment(&mut self, now: Time) {
        if let Some((first, _)) = self.segments.back() {
            self.unsaved.insert(*first, (self.end(), Bytes::copy_from_slice(&self.tail.0)));
        }
        self.tail.0.clear();
        self.segments.push_back((self.end(), pb::SegmentRecord { opened: now.0, last: now.0 }));
    }

    pub(crate) fn trim(&mut self, until: Time) {
        for _ in 0..SEGMENTS_PER_TRIM {
            let old = self.segments.pop_front_if(|(_, segment)| segment.last <= until.0);
            let Some((first, segment)) = old else { break };
            self.record.forgotten_until = Some(segment.last);
            self.unsaved.remove(&first);
            self.forgotten.push(first);
        }
        if self.segments.is_empty() {
            self.tail.0.clear();
        }
    }

    /// Follows a clock that has gone back, since segments are found and trimmed in order of time.
    pub(crate) fn redate(&mut self, now: Time) {
        for (first, segment) in self.segments.iter_mut().filter(|(_, it)| it.last > now.0) {
            *segment = pb::SegmentRecord { opened: segment.opened.min(now.0), last: now.0 };
            self.redated.push(*first);
        }
        self.record.forgotten_until = self.record.forgotten_until.min(Some(now.0));
    }

    pub(crate) fn segment(&self, first: u64) -> Option<pb::SegmentRecord> {
        let index = self.segments.binary_search_by_key(&first, |(first, _)| *first).ok()?;
        Some(self.segments[index].1)
    }

    /// A segment's events, if they are in memory.
    pub(crate) fn events(&self, first: u64) -> Option<Bytes> {
        match self.segments.back() {
            Some((last, _)) if *last == first => Some(Bytes::copy_from_slice(&self.tail.0)),
            _ => self.unsaved.get(&first).map(|(_, events)| events.clone()),
        }
    }

    pub fn unsaved_bytes(&self) -> usize {
        self.unsaved.len() * SEGMENT_BYTES
    }

    /// The keys that have changed since [`Feed::mark_taken`].
    pub(crate) fn changed(&self) -> impl Iterator<Item = Key> {
        let ended = self.unsaved.iter().filter(|(_, (end, _))| *end > self.taken);
        let last = self.segments.back().filter(|_| self.end() > self.taken);
        let firsts = ended.map(|(first, _)| first).chain(last.map(|(first, _)| first));
        let whole =
            firsts.chain(&self.forgotten).flat_map(|it| [Key::Segment(*it), Key::Events(*it)]);
        whole.chain(self.redated.iter().copied().map(Key::Segment))
    }

    pub(crate) fn mark_taken(&mut self) {
        self.taken = self.end();
        self.forgotten.clear();
        self.redated.clear();
    }

    /// Drops from memory the segments that the checkpoint now has.
    pub(crate) fn mark_saved(&mut self) {
        self.unsaved.retain(|_, (end, _)| *end > self.taken);
    }

    /// A position before every event since an instant, unless one of those is forgotten.
    fn position_at(&self, since: Time) -> Option<u64> {
        let index = self.segments.partition_point(|it| Time(it.1.last) < since - CLOCK_MARGIN);
        let position = self.segments.get(index).map_or(self.end(), |(first, _)| *first);
        (self.record.forgotten_until < Some(since.0)).then_some(position)
    }

    /// Where a reader begins. `None` if the feed does not have all that follows.
    pub fn position(&self, from: Option<pb::read_feed_request::From>, now: Time) -> Option<u64> {
        use pb::read_feed_request::From;
        match from {
            None => Some(self.end()),
            Some(From::Position(it)) => (self.start()..=self.end()).contains(&it).then_some(it),
            // The reader's clock may be ahead of the shard's.
            Some(From::Since(since)) => {
                let ago = Duration::from_millis(since.ago_millis);
                self.position_at(Time(since.time).min(now - ago))
            }
        }
    }

    /// The events from a position to the end of its segment. `None` unless there is an event there.
    pub fn excerpt(&self, position: u64) -> Option<Excerpt> {
        let index = self.segments.partition_point(|(first, _)| *first <= position).checked_sub(1);
        let (first, _) = self.segments[index.filter(|_| position < self.end())?];
        Some(Excerpt { position, first, events: self.events(first) })
    }

    /// When the last event of the oldest segment happened.
    pub fn oldest_events(&self) -> Option<Time> {
        self.segments.front().map(|(_, segment)| Time(segment.last))
    }
}

/// Some events of one segment, to be read apart from the state.
pub struct Excerpt {
    position: u64,
    first: u64,
    events: Option<Bytes>,
}

impl Excerpt {
    /// Gives them as encoded `Events`. `stored` reads the segment if it is not in memory.
    pub fn read<E: From<Malformed>>(
        self,
        stored: impl FnOnce(Key) -> Result<Bytes, E>,
    ) -> Result<Bytes, E> {
        let damaged = || Malformed::new(format_args!("event {} is missing", self.position));
        let mut events = self.events.map_or_else(|| stored(Key::Events(self.first)), Ok)?;
        for _ in self.first..self.position {
            let length = decode_key(&mut events).and_then(|_| decode_varint(&mut events)).ok();
            events.advance(length.filter(|it| *it < events.len() as u64).ok_or_else(damaged)? as _);
        }
        Ok(events)
    }
}
