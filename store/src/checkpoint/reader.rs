//! Reading the records of one checkpoint.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use quick_cache::sync::Cache;
use railstock_proto::internal as pb;

use super::directory::{Directory, Extent, Location, length};
use super::layout::{Group, RecordKey, Stored, missing};
use crate::disk::Disk;
use crate::store::corrupt;

/// Each directory comes with the generation that wrote it.
pub(super) type Directories = BTreeMap<Group, (u64, Arc<Directory>)>;

/// Neighbouring records share blocks, and are mostly read one after another.
const CACHED_BLOCKS: usize = 512;

/// The store, with the blocks that were read last. A block never changes.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) disk: Disk,
    blocks: Arc<Cache<Stored, Bytes>>,
}

impl Reader {
    pub(super) fn new(disk: &Disk) -> Reader {
        Reader { disk: disk.clone(), blocks: Arc::new(Cache::new(CACHED_BLOCKS)) }
    }

    /// A record that the directory must have. A failure stops the node.
    pub(super) fn read(&self, directory: Option<&Directory>, key: &RecordKey) -> io::Result<Bytes> {
        let found =
            directory.and_then(|directory| Some((directory.blocks(), directory.find(key)?)));
        let value = match found {
            Some((_, Location::Here(value))) => Ok(Bytes::copy_from_slice(value)),
            Some((_, Location::Apart(generation))) => {
                Stored { key: *key, generation }.read(&self.disk)
            }
            Some((blocks, Location::Extents(extents))) => {
                self.join(Group::of(key), blocks, extents)
            }
            None => Err(missing(key)),
        };
        value.map_err(|error| self.disk.report(error))
    }

    /// As [`Checkpoint::read_edited`].
    pub(super) fn read_edited(
        &self,
        directory: Option<&Directory>,
        key: &RecordKey,
        kept: usize,
        added: &[u8],
    ) -> io::Result<Bytes> {
        let old = if kept > 0 { self.read(directory, key)? } else { Bytes::new() };
        let start = old.get(..kept).ok_or_else(|| self.disk.report(missing(key)))?;
        Ok([start, added].concat().into())
    }

    fn join(&self, group: Group, blocks: &[pb::Block], extents: &[Extent]) -> io::Result<Bytes> {
        let mut value = Vec::with_capacity(length(extents));
        for &[block, offset, length] in extents {
            let block = &blocks[block as usize];
            let stored = group.block(block);
            // A block that is one extent may be large, and no other record needs it.
            let bytes = match length == block.bytes {
                true => stored.read(&self.disk)?,
                false => self.blocks.get_or_insert_with(&stored, || stored.read(&self.disk))?,
            };
            let part = bytes.get(offset as usize..(offset + length) as usize);
            value.extend_from_slice(part.ok_or_else(|| missing(&stored.key))?);
        }
        Ok(value.into())
    }
}

pub(super) struct Contents {
    pub(super) reader: Reader,
    pub(super) directories: Directories,
}

#[derive(Clone)]
pub struct Checkpoint(pub(super) Arc<Contents>);

impl Checkpoint {
    pub(super) fn new(reader: Reader, directories: Directories) -> Checkpoint {
        Checkpoint(Arc::new(Contents { reader, directories }))
    }

    /// Reads a record that must be there. A failure stops the node. It may block.
    pub fn read(&self, key: &RecordKey) -> io::Result<Bytes> {
        self.0.reader.read(self.directory(key), key)
    }

    /// The first `kept` bytes of a record, and then `added`. It reads nothing if none are kept.
    pub fn read_edited(&self, key: &RecordKey, kept: usize, added: &[u8]) -> io::Result<Bytes> {
        self.0.reader.read_edited(self.directory(key), key, kept, added)
    }

    /// Gives the keys in order, without touching the disk.
    pub fn keys(
        &self,
        range: RangeInclusive<RecordKey>,
    ) -> impl Iterator<Item = RecordKey> + Send + use<> {
        let (first, last) = range.into_inner();
        let groups = self.0.directories.range(Group::of(&first)..=Group::of(&last));
        let directories: Vec<_> = groups.map(|(_, (_, directory))| directory.clone()).collect();
        directories.into_iter().flat_map(move |directory| {
            directory.span(&first, &last).map(move |index| directory.keys()[index])
        })
    }

    pub fn all_keys(&self) -> impl Iterator<Item = RecordKey> + Send + use<> {
        self.keys([u8::MIN; _]..=[u8::MAX; _])
    }

    pub fn is(&self, other: &Checkpoint) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Stops the node, for a reader that finds that its records make no sense.
    pub fn damaged(&self, cause: impl Display) -> io::Error {
        self.0.reader.disk.report(corrupt(cause))
    }

    fn directory(&self, key: &RecordKey) -> Option<&Directory> {
        self.0.directories.get(&Group::of(key)).map(|(_, directory)| &**directory)
    }

    /// All that it keeps on the disk.
    pub(super) fn stored(&self) -> impl Iterator<Item = Stored> {
        self.0.directories.iter().flat_map(|(group, (generation, directory))| {
            directory.stored(*group).chain([group.directory(*generation)])
        })
    }

    pub(super) fn keeps(&self, stored: Stored) -> bool {
        let group = stored.group();
        self.0.directories.get(&group).is_some_and(|(generation, directory)| {
            stored == group.directory(*generation)
                || directory.find(&stored.key) == Some(Location::Apart(stored.generation))
                || directory.blocks().iter().any(|block| group.block(block) == stored)
        })
    }

    pub(super) fn manifest(&self) -> pb::Manifest {
        let directories = self.0.directories.iter();
        let (groups, generations) = directories.map(|(group, it)| (group.0, it.0)).unzip();
        pb::Manifest { groups, generations }
    }
}
