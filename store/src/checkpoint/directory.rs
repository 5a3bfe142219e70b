//! The list of a group's records. It holds the small ones itself, so that they cost no key in sled
//! and no reading.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;

use super::layout::{RecordKey, Stored};
use crate::store::corrupt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Location<'a> {
    Here(&'a [u8]),
    /// The record has a key of its own in the store, and this generation wrote it.
    Apart(u64),
}

impl Location<'_> {
    pub(super) fn stored(self, key: RecordKey) -> Option<Stored> {
        match self {
            Location::Here(_) => None,
            Location::Apart(generation) => Some(Stored { key, generation }),
        }
    }
}

#[derive(Default)]
pub(super) struct Directory(pb::Directory);

impl Directory {
    /// The entries must be in order.
    pub(super) fn of(entries: &[(RecordKey, Location)]) -> Directory {
        let (mut generations, mut ends) =
            (Vec::with_capacity(entries.len()), Vec::with_capacity(entries.len()));
        let mut values = Vec::new();
        for (key, location) in entries {
            if let Location::Here(value) = location {
                values.extend_from_slice(value);
            }
            generations.push(location.stored(*key).map_or(0, |stored| stored.generation));
            ends.push(values.len() as u32);
        }
        let keys: Vec<_> = entries.iter().map(|(key, _)| *key).collect();
        let (keys, values) = (keys.into_flattened().into(), values.into_boxed_slice().into());
        Directory(pb::Directory { keys, generations, ends, values })
    }

    pub(super) fn decode(bytes: Bytes) -> io::Result<Directory> {
        let directory = Directory(pb::Directory::decode(bytes).map_err(corrupt)?);
        let pb::Directory { generations, ends, values, .. } = &directory.0;
        let sound = [generations.len(), ends.len()] == [directory.keys().len(); 2]
            && ends.is_sorted()
            && ends.last().is_some_and(|end| *end as usize == values.len());
        sound.then_some(directory).ok_or_else(|| corrupt("a directory does not add up"))
    }

    pub(super) fn encode(&self) -> Bytes {
        self.0.encode_to_vec().into()
    }

    pub(super) fn keys(&self) -> &[RecordKey] {
        self.0.keys.as_chunks().0
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (RecordKey, Location<'_>)> {
        self.keys().iter().enumerate().map(|(index, key)| (*key, self.location(index)))
    }

    pub(super) fn find(&self, key: &RecordKey) -> Option<Location<'_>> {
        let wanted = u128::from_be_bytes(*key);
        let index = self.keys().binary_search_by_key(&wanted, |it| u128::from_be_bytes(*it));
        index.ok().map(|index| self.location(index))
    }

    /// The indexes of the keys from one to another, both included.
    pub(super) fn span(&self, first: &RecordKey, last: &RecordKey) -> Range<usize> {
        let keys = self.keys();
        keys.partition_point(|it| it < first)..keys.partition_point(|it| it <= last)
    }

    fn location(&self, index: usize) -> Location<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.0.ends[before]);
        match self.0.generations[index] {
            0 => Location::Here(&self.0.values[start as usize..self.0.ends[index] as usize]),
            generation => Location::Apart(generation),
        }
    }
}
