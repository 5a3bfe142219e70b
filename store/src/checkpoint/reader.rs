//! Reading the records of one checkpoint.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use railstock_proto::internal as pb;

use super::directory::{Directory, Location};
use super::layout::{Group, RecordKey, Stored, missing};
use crate::disk::Disk;
use crate::store::corrupt;

/// Each directory comes with the generation that wrote it.
pub(super) type Directories = BTreeMap<Group, (u64, Arc<Directory>)>;

pub(super) struct Contents {
    disk: Disk,
    pub(super) directories: Directories,
}

#[derive(Clone)]
pub struct Checkpoint(pub(super) Arc<Contents>);

impl Checkpoint {
    pub(super) fn new(disk: &Disk, directories: Directories) -> Checkpoint {
        Checkpoint(Arc::new(Contents { disk: disk.clone(), directories }))
    }

    /// Reads a record that must be there. A failure stops the node. It may block.
    pub fn read(&self, key: &RecordKey) -> io::Result<Bytes> {
        let value = match self.location(key) {
            Some(Location::Here(value)) => Ok(Bytes::copy_from_slice(value)),
            Some(Location::Apart(generation)) => {
                Stored { key: *key, generation }.read(&self.0.disk)
            }
            None => Err(missing(key)),
        };
        value.map_err(|error| self.0.disk.report(error))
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
        self.0.disk.report(corrupt(cause))
    }

    fn location(&self, key: &RecordKey) -> Option<Location<'_>> {
        self.0.directories.get(&Group::of(key))?.1.find(key)
    }

    /// All that it keeps on the disk.
    pub(super) fn stored(&self) -> impl Iterator<Item = Stored> {
        self.0.directories.iter().flat_map(|(group, (generation, directory))| {
            let records = directory.entries().filter_map(|(key, location)| location.stored(key));
            records.chain([group.directory(*generation)])
        })
    }

    pub(super) fn keeps(&self, stored: Stored) -> bool {
        match stored.listed_group() {
            Some(group) => {
                self.0.directories.get(&group).is_some_and(|it| it.0 == stored.generation)
            }
            None => self.location(&stored.key) == Some(Location::Apart(stored.generation)),
        }
    }

    pub(super) fn manifest(&self) -> pb::Manifest {
        let directories = self.0.directories.iter();
        let (groups, generations) = directories.map(|(group, it)| (group.0, it.0)).unzip();
        pb::Manifest { groups, generations }
    }
}
