//! Checkpoints, and reading them lazily.
//!
//! A record is stored under its label and the generation that wrote it, and is never overwritten.
//! A *directory* lists a group of records, and the manifest lists the directories, so writing the
//! manifest is the one atomic step. A [`Shelf`] is those lists in memory. What it names stays on the
//! disk for as long as it lives, so a record that is not there is damage.

mod checkpoints;
mod directory;
mod draft;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use railstock_proto::internal as pb;

pub(crate) use self::checkpoints::Checkpoints;
use self::directory::{Directory, Place};
pub(crate) use self::draft::Draft;
use crate::disk::{Disk, keys};
use crate::error::corrupt;

/// A record's key. Those that begin with the same three bytes are a group.
pub(crate) type Label = [u8; 16];

pub(crate) const EVERYTHING: RangeInclusive<Label> = [0; 16]..=[u8::MAX; 16];

/// No record's label begins with it.
const DIRECTORY: u8 = b'#';

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Group(u32);

impl Group {
    fn of(label: &Label) -> Group {
        Group(u32::from_be_bytes([0, label[0], label[1], label[2]]))
    }

    fn directory(self, generation: u64) -> Version {
        let label = (u128::from(DIRECTORY) << 120 | u128::from(self.0)).to_be_bytes();
        Version { label, generation }
    }
}

/// What one generation wrote under one label.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Version {
    label: Label,
    generation: u64,
}

impl Version {
    fn key(self) -> Vec<u8> {
        [&[keys::CHECKPOINT][..], &self.label, &self.generation.to_be_bytes()].concat()
    }

    fn parse(key: &[u8]) -> Option<Version> {
        let (label, generation) = key.get(1..)?.split_first_chunk()?;
        Some(Version { label: *label, generation: u64::from_be_bytes(generation.try_into().ok()?) })
    }

    fn read(self, disk: &Disk) -> io::Result<Bytes> {
        let missing = || format!("the record {} is missing", self.label.escape_ascii());
        let stored = disk.read(&self.key())?.ok_or_else(|| corrupt(missing()))?;
        lz4_flex::decompress_size_prepended(&stored).map(Bytes::from).map_err(corrupt)
    }
}

/// Each with the generation that wrote it.
type Directories = BTreeMap<Group, (u64, Arc<Directory>)>;

#[derive(Default)]
struct Contents {
    /// `None` for the shelf of a state that has never been stored.
    disk: Option<Disk>,
    directories: Directories,
}

/// The records of one checkpoint. Reading them may block.
#[derive(Clone, Default)]
pub(crate) struct Shelf(Arc<Contents>);

impl Shelf {
    fn new(disk: &Disk, directories: Directories) -> Shelf {
        Shelf(Arc::new(Contents { disk: Some(disk.clone()), directories }))
    }

    pub(crate) fn get(&self, label: &Label) -> io::Result<Option<Bytes>> {
        self.place(label).map(|place| self.read(*label, place)).transpose()
    }

    /// In order. It does not touch the disk.
    pub(crate) fn labels(
        &self,
        range: RangeInclusive<Label>,
    ) -> impl Iterator<Item = Label> + Send + use<> {
        let (first, last) = range.into_inner();
        let groups = self.0.directories.range(Group::of(&first)..=Group::of(&last));
        let directories: Vec<_> = groups.map(|(_, (_, directory))| directory.clone()).collect();
        directories.into_iter().flat_map(move |directory| {
            directory.span(&first, &last).map(move |index| directory.labels()[index])
        })
    }

    /// Whether the two are of one checkpoint.
    pub(crate) fn is(&self, other: &Shelf) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Stops the node, as the disk does not hold what was written.
    pub(crate) fn damaged(&self, cause: impl Display) -> io::Error {
        self.fail(corrupt(cause))
    }

    fn fail(&self, error: io::Error) -> io::Error {
        if let Some(disk) = &self.0.disk {
            disk.report(&error);
        }
        error
    }

    fn place(&self, label: &Label) -> Option<Place<'_>> {
        self.0.directories.get(&Group::of(label))?.1.find(label)
    }

    fn read(&self, label: Label, place: Place) -> io::Result<Bytes> {
        match (place, &self.0.disk) {
            (Place::Here(value), _) => Ok(Bytes::copy_from_slice(value)),
            (Place::Apart(generation), Some(disk)) => {
                Version { label, generation }.read(disk).map_err(|error| self.fail(error))
            }
            (Place::Apart(_), None) => Err(corrupt("a shelf has no disk")),
        }
    }

    /// All that it keeps on the disk.
    fn versions(&self) -> impl Iterator<Item = Version> {
        self.0.directories.iter().flat_map(|(group, (generation, directory))| {
            let records = directory.entries().filter_map(|(label, place)| place.version(label));
            records.chain([group.directory(*generation)])
        })
    }

    fn keeps(&self, version: Version) -> bool {
        let group = Group(u128::from_be_bytes(version.label) as u32);
        match version.label[0] {
            DIRECTORY => {
                self.0.directories.get(&group).is_some_and(|it| it.0 == version.generation)
            }
            _ => self.place(&version.label) == Some(Place::Apart(version.generation)),
        }
    }

    fn manifest(&self) -> pb::Manifest {
        let directories = self.0.directories.iter();
        let (groups, generations) = directories.map(|(group, it)| (group.0, it.0)).unzip();
        pb::Manifest { groups, generations }
    }
}

#[cfg(test)]
mod tests;
