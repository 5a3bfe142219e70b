//! Writing a new generation beside the checkpoint in force.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::group::{Generation, GroupWriter};
use super::layout::{Group, RecordKey, Stored};
use super::reader::{Checkpoint, Directories, Reader};
use crate::disk::Bulk;
use crate::store::Durability;

/// Its calls block. If it is never published, what it wrote is swept.
pub struct CheckpointWriter {
    pub(super) generation: Generation,
    directories: Directories,
    last: Option<RecordKey>,
    /// That of the group that `last` is in.
    group: Option<GroupWriter>,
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
        reader: &Reader,
        number: u64,
        base: Option<&Checkpoint>,
        garbage: Arc<Mutex<Vec<Stored>>>,
    ) -> CheckpointWriter {
        let (compactor, written, replaced) = Default::default();
        let (bulk, reader, uses_blocks) = (Bulk::new(&reader.disk), reader.clone(), false);
        CheckpointWriter {
            generation: Generation {
                number,
                reader,
                bulk,
                uses_blocks,
                compactor,
                written,
                replaced,
            },
            directories: base.map(|it| it.0.directories.clone()).unwrap_or_default(),
            last: None,
            group: None,
            is_whole: base.is_none(),
            garbage,
        }
    }

    /// Packs the records that follow into blocks. Without this each has a key of its own, as format 1
    /// has it, and one that is added to is written again whole.
    pub fn use_blocks(&mut self) {
        self.generation.uses_blocks = true;
    }

    /// The record becomes its first `kept` bytes, and then `added`. Keys must come in order.
    pub fn put(&mut self, key: RecordKey, kept: usize, added: &[u8]) -> io::Result<()> {
        self.change(key, Some((kept, added)))
    }

    pub fn delete(&mut self, key: RecordKey) -> io::Result<()> {
        self.change(key, None)
    }

    pub fn finish(mut self) -> io::Result<Written> {
        self.close_group()?;
        self.generation.bulk.flush(Durability::Synced)?;
        let directories = std::mem::take(&mut self.directories);
        let checkpoint = Checkpoint::new(self.generation.reader.clone(), directories);
        Ok(Written { checkpoint, writer: self })
    }

    fn change(&mut self, key: RecordKey, edit: Option<(usize, &[u8])>) -> io::Result<()> {
        let group = Group::of(&key);
        match self.last.replace(key) {
            Some(last) if last >= key => return Err(io::Error::other("records are out of order")),
            Some(last) if Group::of(&last) != group => self.close_group()?,
            _ => {}
        }
        let to = &mut self.generation;
        let writer = self.group.get_or_insert_with(|| {
            let (generation, old) = self.directories.remove(&group).unzip();
            to.replaced.extend(generation.map(|generation| group.directory(generation)));
            GroupWriter::new(group, old.unwrap_or_default(), to)
        });
        writer.change(key, edit, to)
    }

    fn close_group(&mut self) -> io::Result<()> {
        if let Some(writer @ GroupWriter { group, .. }) = self.group.take()
            && let Some(directory) = writer.finish(&mut self.generation)?
        {
            self.directories.insert(group, (self.generation.number, Arc::new(directory)));
        }
        Ok(())
    }
}

impl Drop for CheckpointWriter {
    fn drop(&mut self) {
        self.garbage.lock().append(&mut self.generation.written);
    }
}
