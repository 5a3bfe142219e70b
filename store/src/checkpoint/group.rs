//! Writing one group's changes: its new blocks, and its next directory.

use std::io;
use std::sync::Arc;

use railstock_proto::internal as pb;

use super::compaction::{Compactor, EXTENT_WASTE};
use super::directory::{Directory, Draft, Extent, Location, length};
use super::layout::{Group, RecordKey, Stored};
use super::reader::Reader;
use crate::disk::Bulk;
use crate::store::Change;

/// A value of up to this size is kept in its directory.
const SMALL_BYTES: usize = 64;
/// Only a block with a single extent is larger.
const BLOCK_BYTES: usize = 8 << 10;

/// What the groups of one generation share.
pub(super) struct Generation {
    pub(super) number: u64,
    pub(super) reader: Reader,
    pub(super) bulk: Bulk,
    pub(super) uses_blocks: bool,
    pub(super) compactor: Compactor,
    pub(super) written: Vec<Stored>,
    pub(super) replaced: Vec<Stored>,
}

impl Generation {
    fn write(&mut self, stored: Stored, value: &[u8]) -> io::Result<()> {
        self.written.push(stored);
        // sled copies and writes each byte several times over, and reads it again at a start.
        let compressed = lz4_flex::compress_prepend_size(value);
        self.bulk.push(Change::Add(stored.store_key(), compressed.into()))
    }
}

pub(super) struct GroupWriter {
    pub(super) group: Group,
    old: Arc<Directory>,
    /// How many of the old records have been carried over, replaced or deleted.
    passed: usize,
    /// For each of the old blocks, whether it is being compacted.
    compacted: Vec<bool>,
    new: Draft,
    /// The block that is being filled.
    block: Vec<u8>,
}

impl GroupWriter {
    pub(super) fn new(group: Group, old: Arc<Directory>, to: &mut Generation) -> GroupWriter {
        let (compacted, new) = (to.compactor.choose(&old), Draft::after(&old));
        GroupWriter { group, old, passed: 0, compacted, new, block: Vec::new() }
    }

    /// As [`CheckpointWriter::put`](super::CheckpointWriter::put). `None` deletes.
    pub(super) fn change(
        &mut self,
        key: RecordKey,
        edit: Option<(usize, &[u8])>,
        to: &mut Generation,
    ) -> io::Result<()> {
        let old = self.old.clone();
        let position = old.span(&key, &key);
        self.carry_over(position.start, to)?;
        self.passed = position.end;
        let replaced = position.last().map(|index| old.location(index));
        to.replaced.extend(replaced.and_then(|location| location.stored(key)));
        let extents = replaced.map_or(&[][..], Location::extents);
        let kept = edit.map_or(0, |(kept, _)| kept);
        to.compactor.note_waste(length(extents).saturating_sub(kept));
        match edit {
            None => Ok(()),
            Some((0, value)) => self.store(key, value, to),
            Some((_, added)) if kept <= length(extents) && !self.is_compacted(extents) => {
                to.compactor.note_waste(EXTENT_WASTE);
                let mut extents = shortened(extents, kept);
                if !added.is_empty() {
                    extents.push(self.add_to_block(added, to)?);
                }
                self.new.push(key, Location::Extents(&extents));
                Ok(())
            }
            Some((_, added)) => {
                self.store(key, &to.reader.read_edited(Some(&old), &key, kept, added)?, to)
            }
        }
    }

    /// Writes the directory, unless the group has no records left.
    pub(super) fn finish(mut self, to: &mut Generation) -> io::Result<Option<Directory>> {
        self.carry_over(self.old.keys().len(), to)?;
        self.close_block(to)?;
        let (directory, unused) = self.new.finish();
        to.replaced.extend(unused.iter().map(|block| self.group.block(block)));
        if let Some(directory) = &directory {
            to.write(self.group.directory(to.number), &directory.encode())?;
        }
        Ok(directory)
    }

    fn is_compacted(&self, extents: &[Extent]) -> bool {
        extents.iter().any(|[block, ..]| self.compacted[*block as usize])
    }

    /// Keeps the old records that come before that index.
    fn carry_over(&mut self, end: usize, to: &mut Generation) -> io::Result<()> {
        let old = self.old.clone();
        for index in self.passed..end {
            let (key, location) = (old.keys()[index], old.location(index));
            match self.is_compacted(location.extents()) {
                true => self.store(key, &to.reader.read(Some(&old), &key)?, to)?,
                false => self.new.push(key, location),
            }
        }
        Ok(())
    }

    fn store(&mut self, key: RecordKey, value: &[u8], to: &mut Generation) -> io::Result<()> {
        if value.len() <= SMALL_BYTES {
            self.new.push(key, Location::Here(value));
        } else if to.uses_blocks {
            let extent = self.add_to_block(value, to)?;
            self.new.push(key, Location::Extents(&[extent]));
        } else {
            to.write(Stored { key, generation: to.number }, value)?;
            self.new.push(key, Location::Apart(to.number));
        }
        Ok(())
    }

    fn add_to_block(&mut self, bytes: &[u8], to: &mut Generation) -> io::Result<Extent> {
        if self.block.len() + bytes.len() > BLOCK_BYTES {
            self.close_block(to)?;
        }
        let extent = [self.new.blocks().len(), self.block.len(), bytes.len()].map(|it| it as u32);
        self.block.extend_from_slice(bytes);
        Ok(extent)
    }

    fn close_block(&mut self, to: &mut Generation) -> io::Result<()> {
        if !self.block.is_empty() {
            let (number, bytes) = (self.new.blocks().len() as u32, self.block.len() as u32);
            let block = pb::Block { generation: to.number, number, bytes };
            to.write(self.group.block(&block), &self.block)?;
            self.new.blocks().push(block);
            self.block.clear();
        }
        Ok(())
    }
}

/// The extents of a record's first bytes.
fn shortened(extents: &[Extent], mut bytes: usize) -> Vec<Extent> {
    let cut = |&[block, offset, length]: &Extent| {
        let length = bytes.min(length as usize);
        bytes -= length;
        (length > 0).then_some([block, offset, length as u32])
    };
    extents.iter().map_while(cut).collect()
}
