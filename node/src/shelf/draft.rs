//! A generation that is being written beside the checkpoint in force.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::directory::{Directory, Place};
use super::{Directories, Group, Label, Shelf, Version};
use crate::disk::{Bulk, Change, Disk, Durability};

/// A value of up to this size is kept in its directory.
const SMALL_BYTES: usize = 64;

enum Edit {
    Small(Bytes),
    Written,
    Deleted,
}

/// Its calls block. If it is never published, what it wrote is swept.
pub(crate) struct Draft {
    disk: Disk,
    bulk: Bulk,
    generation: u64,
    directories: Directories,
    last: Option<Label>,
    /// Those of the group that `last` is in.
    edits: Vec<(Label, Edit)>,
    pub(super) written: Vec<Version>,
    pub(super) replaced: Vec<Version>,
    garbage: Arc<Mutex<Vec<Version>>>,
}

impl Draft {
    pub(super) fn new(
        disk: &Disk,
        generation: u64,
        directories: Directories,
        garbage: Arc<Mutex<Vec<Version>>>,
    ) -> Draft {
        Draft {
            disk: disk.clone(),
            bulk: Bulk::new(disk),
            generation,
            directories,
            last: None,
            edits: Vec::new(),
            written: Vec::new(),
            replaced: Vec::new(),
            garbage,
        }
    }

    /// Labels must come in order. `None` deletes.
    pub(crate) fn put(&mut self, label: Label, value: Option<Bytes>) -> io::Result<()> {
        match self.last.replace(label) {
            Some(last) if last >= label => {
                return Err(io::Error::other("records are out of order"));
            }
            Some(last) if Group::of(&last) != Group::of(&label) => self.close_group()?,
            _ => {}
        }
        let edit = match value {
            None => Edit::Deleted,
            Some(value) if value.len() <= SMALL_BYTES => Edit::Small(value),
            Some(value) => {
                self.write(Version { label, generation: self.generation }, value)?;
                Edit::Written
            }
        };
        self.edits.push((label, edit));
        Ok(())
    }

    /// Makes all that has been put readable.
    pub(crate) fn finish(&mut self) -> io::Result<Shelf> {
        self.close_group()?;
        self.bulk.flush(Durability::Synced)?;
        Ok(Shelf::new(&self.disk, self.directories.clone()))
    }

    fn close_group(&mut self) -> io::Result<()> {
        let edits = std::mem::take(&mut self.edits);
        let Some(group) = edits.first().map(|(label, _)| Group::of(label)) else { return Ok(()) };
        let old = self.directories.remove(&group);
        self.replaced.extend(old.as_ref().map(|(generation, _)| group.directory(*generation)));

        let mut kept = old.iter().flat_map(|(_, directory)| directory.entries()).peekable();
        let mut entries = Vec::new();
        for (label, edit) in &edits {
            entries.extend(std::iter::from_fn(|| kept.next_if(|(other, _)| other < label)));
            let replaced = kept.next_if(|(other, _)| other == label);
            self.replaced.extend(replaced.and_then(|(_, place)| place.version(*label)));
            match edit {
                Edit::Small(value) => entries.push((*label, Place::Here(value))),
                Edit::Written => entries.push((*label, Place::Apart(self.generation))),
                Edit::Deleted => {}
            }
        }
        entries.extend(kept);
        if !entries.is_empty() {
            let directory = Directory::of(&entries);
            self.write(group.directory(self.generation), directory.encode())?;
            self.directories.insert(group, (self.generation, Arc::new(directory)));
        }
        Ok(())
    }

    fn write(&mut self, version: Version, value: Bytes) -> io::Result<()> {
        self.written.push(version);
        // sled copies and writes each byte several times over, and reads it again at a start.
        self.bulk.push(Change::Add(version.key(), lz4_flex::compress_prepend_size(&value).into()))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.garbage.lock().append(&mut self.written);
    }
}
