//! The list of a group's records. It holds the small ones itself, so that they cost no key in sled
//! and no reading.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;

use super::{Label, Version};
use crate::error::corrupt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place<'a> {
    Here(&'a [u8]),
    /// Under a key of its own, written by this generation.
    Apart(u64),
}

impl Place<'_> {
    pub(super) fn version(self, label: Label) -> Option<Version> {
        match self {
            Place::Here(_) => None,
            Place::Apart(generation) => Some(Version { label, generation }),
        }
    }
}

#[derive(Default)]
pub(super) struct Directory(pb::Directory);

impl Directory {
    /// The entries must be in order.
    pub(super) fn of(entries: &[(Label, Place)]) -> Directory {
        let (mut generations, mut ends) =
            (Vec::with_capacity(entries.len()), Vec::with_capacity(entries.len()));
        let mut values = Vec::new();
        for (label, place) in entries {
            if let Place::Here(value) = place {
                values.extend_from_slice(value);
            }
            generations.push(place.version(*label).map_or(0, |version| version.generation));
            ends.push(values.len() as u32);
        }
        let labels: Vec<_> = entries.iter().map(|(label, _)| *label).collect();
        let (labels, values) = (labels.into_flattened().into(), values.into_boxed_slice().into());
        Directory(pb::Directory { keys: labels, generations, ends, values })
    }

    pub(super) fn decode(bytes: Bytes) -> io::Result<Directory> {
        let directory = Directory(pb::Directory::decode(bytes).map_err(corrupt)?);
        let pb::Directory { generations, ends, values, .. } = &directory.0;
        let sound = [generations.len(), ends.len()] == [directory.labels().len(); 2]
            && ends.is_sorted()
            && ends.last().is_some_and(|end| *end as usize == values.len());
        sound.then_some(directory).ok_or_else(|| corrupt("a directory does not add up"))
    }

    pub(super) fn encode(&self) -> Bytes {
        self.0.encode_to_vec().into()
    }

    pub(super) fn labels(&self) -> &[Label] {
        self.0.keys.as_chunks().0
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (Label, Place<'_>)> {
        self.labels().iter().enumerate().map(|(index, label)| (*label, self.place(index)))
    }

    pub(super) fn find(&self, label: &Label) -> Option<Place<'_>> {
        let wanted = u128::from_be_bytes(*label);
        let index = self.labels().binary_search_by_key(&wanted, |it| u128::from_be_bytes(*it));
        index.ok().map(|index| self.place(index))
    }

    /// The indexes of the labels from one to another, both included.
    pub(super) fn span(&self, first: &Label, last: &Label) -> Range<usize> {
        let labels = self.labels();
        labels.partition_point(|it| it < first)..labels.partition_point(|it| it <= last)
    }

    fn place(&self, index: usize) -> Place<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.0.ends[before]);
        match self.0.generations[index] {
            0 => Place::Here(&self.0.values[start as usize..self.0.ends[index] as usize]),
            generation => Place::Apart(generation),
        }
    }
}
