//! Writing a new generation beside the checkpoint in force.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::directory::{Directory, Location};
use super::layout::{Group, RecordKey, Stored};
use super::reader::{Checkpoint, Directories};
use crate::disk::{Bulk, Disk};
use crate::store::{Change, Durability};

/// A value of up to this size is kept in its directory.
const SMALL_BYTES: usize = 64;

enum Edit {
    Small(Bytes),
    Written,
    Deleted,
}

/// Its calls block. If it is never published, what it wrote is swept.
pub struct CheckpointWriter {
    disk: Disk,
    bulk: Bulk,
    generation: u64,
    directories: Directories,
    last: Option<RecordKey>,
    /// The edits of the group that `last` is in.
    edits: Vec<(RecordKey, Edit)>,
    pub(super) written: Vec<Stored>,
    pub(super) replaced: Vec<Stored>,
    /// It replaces every record, rather than those that it is given.
    pub(super) is_whole: bool,
    garbage: Arc<Mutex<Vec<Stored>>>,
}

/// A checkpoint that can be read, but that a restart would not find until it is published.
pub struct Written {
    pub checkpoint: Checkpoint,
    pub(super) writer: CheckpointWriter,
}

impl CheckpointWriter {
    pub(super) fn new(
        disk: &Disk,
        generation: u64,
        base: Option<&Checkpoint>,
        garbage: Arc<Mutex<Vec<Stored>>>,
    ) -> CheckpointWriter {
        CheckpointWriter {
            disk: disk.clone(),
            bulk: Bulk::new(disk),
            generation,
            directories: base.map(|it| it.0.directories.clone()).unwrap_or_default(),
            is_whole: base.is_none(),
            last: None,
            edits: Vec::new(),
            written: Vec::new(),
            replaced: Vec::new(),
            garbage,
        }
    }

    /// Keys must come in order. `None` deletes.
    pub fn put(&mut self, key: RecordKey, value: Option<Bytes>) -> io::Result<()> {
        match self.last.replace(key) {
            Some(last) if last >= key => {
                return Err(io::Error::other("records are out of order"));
            }
            Some(last) if Group::of(&last) != Group::of(&key) => self.close_group()?,
            _ => {}
        }
        let edit = match value {
            None => Edit::Deleted,
            Some(value) if value.len() <= SMALL_BYTES => Edit::Small(value),
            Some(value) => {
                self.write(Stored { key, generation: self.generation }, value)?;
                Edit::Written
            }
        };
        self.edits.push((key, edit));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Written> {
        self.close_group()?;
        self.bulk.flush(Durability::Synced)?;
        let checkpoint = Checkpoint::new(&self.disk, std::mem::take(&mut self.directories));
        Ok(Written { checkpoint, writer: self })
    }

    fn close_group(&mut self) -> io::Result<()> {
        let edits = std::mem::take(&mut self.edits);
        let Some(group) = edits.first().map(|(key, _)| Group::of(key)) else { return Ok(()) };
        let old = self.directories.remove(&group);
        self.replaced.extend(old.as_ref().map(|(generation, _)| group.directory(*generation)));

        let mut kept = old.iter().flat_map(|(_, directory)| directory.entries()).peekable();
        let mut entries = Vec::new();
        for (key, edit) in &edits {
            entries.extend(std::iter::from_fn(|| kept.next_if(|(other, _)| other < key)));
            let replaced = kept.next_if(|(other, _)| other == key);
            self.replaced.extend(replaced.and_then(|(_, location)| location.stored(*key)));
            match edit {
                Edit::Small(value) => entries.push((*key, Location::Here(value))),
                Edit::Written => entries.push((*key, Location::Apart(self.generation))),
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

    fn write(&mut self, stored: Stored, value: Bytes) -> io::Result<()> {
        self.written.push(stored);
        // sled copies and writes each byte several times over, and reads it again at a start.
        self.bulk
            .push(Change::Add(stored.store_key(), lz4_flex::compress_prepend_size(&value).into()))
    }
}

impl Drop for CheckpointWriter {
    fn drop(&mut self) {
        self.garbage.lock().append(&mut self.written);
    }
}
