//! The list of a group's records. It holds the small ones itself, so that they cost no reading.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;

use super::layout::{Group, RecordKey, Stored};
use crate::store::corrupt;

/// A part of a record: its block's position in the directory, its offset there, and its length.
pub(super) type Extent = [u32; 3];

pub(super) fn length(extents: &[Extent]) -> usize {
    extents.iter().map(|[.., length]| *length as usize).sum()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Location<'a> {
    Here(&'a [u8]),
    Extents(&'a [Extent]),
    /// The record has a key of its own in the store, as in format 1, and this generation wrote it.
    Apart(u64),
}

impl<'a> Location<'a> {
    pub(super) fn stored(self, key: RecordKey) -> Option<Stored> {
        let Location::Apart(generation) = self else { return None };
        Some(Stored { key, generation })
    }

    pub(super) fn extents(self) -> &'a [Extent] {
        if let Location::Extents(extents) = self { extents } else { &[] }
    }
}

#[derive(Default)]
pub(super) struct Directory(pb::Directory);

fn span(ends: &[u32], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before]) as usize..ends[index] as usize
}

impl Directory {
    pub(super) fn decode(bytes: Bytes) -> io::Result<Directory> {
        let mut directory = Directory(pb::Directory::decode(bytes).map_err(corrupt)?);
        let count = directory.keys().len();
        if directory.0.extent_ends.is_empty() {
            directory.0.extent_ends = vec![0; count];
        }
        let pb::Directory { generations, ends, values, extent_ends, blocks, .. } = &directory.0;
        let add_up_to = |ends: &[u32], total| {
            ends.len() == count && ends.is_sorted() && ends.last() == Some(&(total as u32))
        };
        let is_in_its_block = |&[block, offset, length]: &Extent| {
            blocks.get(block as usize).is_some_and(|it| offset.saturating_add(length) <= it.bytes)
        };
        let sound = generations.len() == count
            && add_up_to(ends, values.len())
            && add_up_to(extent_ends, directory.extents().len())
            && directory.extents().iter().all(is_in_its_block);
        sound.then_some(directory).ok_or_else(|| corrupt("a directory does not add up"))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        self.0.encode_to_vec()
    }

    pub(super) fn keys(&self) -> &[RecordKey] {
        self.0.keys.as_chunks().0
    }

    pub(super) fn blocks(&self) -> &[pb::Block] {
        &self.0.blocks
    }

    fn extents(&self) -> &[Extent] {
        self.0.extents.as_chunks().0
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (RecordKey, Location<'_>)> {
        self.keys().iter().enumerate().map(|(index, key)| (*key, self.location(index)))
    }

    /// The blocks and records that it names.
    pub(super) fn stored(&self, group: Group) -> impl Iterator<Item = Stored> {
        let records = self.entries().filter_map(|(key, location)| location.stored(key));
        records.chain(self.blocks().iter().map(move |block| group.block(block)))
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

    pub(super) fn location(&self, index: usize) -> Location<'_> {
        match (self.0.generations[index], &self.extents()[span(&self.0.extent_ends, index)]) {
            (0, []) => Location::Here(&self.0.values[span(&self.0.ends, index)]),
            (0, extents) => Location::Extents(extents),
            (generation, _) => Location::Apart(generation),
        }
    }
}

/// A directory that is being written, in key order.
pub(super) struct Draft {
    keys: Vec<RecordKey>,
    values: Vec<u8>,
    extents: Vec<Extent>,
    rest: pb::Directory,
}

impl Draft {
    /// It has the blocks of `old`, at the same positions, and none of its records.
    pub(super) fn after(Directory(old): &Directory) -> Draft {
        let count = old.ends.len();
        let rest = pb::Directory {
            generations: Vec::with_capacity(count),
            ends: Vec::with_capacity(count),
            extent_ends: Vec::with_capacity(count),
            blocks: old.blocks.clone(),
            ..Default::default()
        };
        let (keys, values) = (Vec::with_capacity(count), Vec::with_capacity(old.values.len()));
        Draft { keys, values, extents: Vec::with_capacity(old.extents.len()), rest }
    }

    pub(super) fn blocks(&mut self) -> &mut Vec<pb::Block> {
        &mut self.rest.blocks
    }

    pub(super) fn push(&mut self, key: RecordKey, location: Location) {
        match location {
            Location::Here(value) => self.values.extend_from_slice(value),
            Location::Extents(extents) => self.extents.extend_from_slice(extents),
            Location::Apart(_) => {}
        }
        self.keys.push(key);
        self.rest.generations.push(location.stored(key).map_or(0, |stored| stored.generation));
        self.rest.ends.push(self.values.len() as u32);
        self.rest.extent_ends.push(self.extents.len() as u32);
    }

    /// Gives the directory, unless it is empty, and the blocks that it no longer names.
    pub(super) fn finish(self) -> (Option<Directory>, Vec<pb::Block>) {
        let Draft { keys, values, mut extents, mut rest } = self;
        let (blocks, mut unused) = (std::mem::take(&mut rest.blocks), Vec::new());
        let mut positions = vec![None; blocks.len()];
        for [block, ..] in &mut extents {
            *block = *positions[*block as usize].get_or_insert_with(|| {
                rest.blocks.push(blocks[*block as usize]);
                rest.blocks.len() as u32 - 1
            });
        }
        unused.extend(blocks.into_iter().zip(positions).filter(|it| it.1.is_none()).map(|it| it.0));

        // Directories stay in memory, so they keep no spare room.
        rest.keys = Bytes::copy_from_slice(keys.as_flattened());
        rest.values = Bytes::copy_from_slice(&values);
        rest.extents = extents.as_flattened().to_vec();
        ((!keys.is_empty()).then_some(Directory(rest)), unused)
    }
}
