//! Publishing checkpoints, and sweeping up what no checkpoint names any more.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use railstock_proto::internal as pb;

use super::directory::Directory;
use super::layout::{Group, Stored};
use super::reader::{Checkpoint, Contents, Directories, Reader};
use super::writer::{CheckpointWriter, Written};
use crate::disk::{Bulk, Disk};
use crate::store::{Change, Durability, keys};

/// How many keys one sweep looks at for what a crash left.
const STRAYS_PER_SWEEP: usize = 5_000;

/// The search for what a crash left: records from before the start that its checkpoint did not name.
struct Strays {
    checkpoint: Checkpoint,
    generation: u64,
    /// The last key that was looked at.
    after: Option<Vec<u8>>,
}

/// Its calls block.
pub struct Checkpoints {
    disk: Disk,
    checkpoint: Checkpoint,
    generations: pb::Generations,
    /// Earlier checkpoints, oldest first, each with the records that its successor dropped.
    earlier: VecDeque<(Weak<Contents>, Vec<Stored>)>,
    /// What writers that were dropped unpublished have left.
    garbage: Arc<Mutex<Vec<Stored>>>,
    strays: Option<Strays>,
}

impl Checkpoints {
    /// Reads only the directories.
    pub fn open(disk: Disk) -> io::Result<Checkpoints> {
        let manifest: pb::Manifest = disk.get(keys::MANIFEST)?.unwrap_or_default();
        let generations: pb::Generations = disk.get(keys::GENERATIONS)?.unwrap_or_default();
        let mut directories = Directories::new();
        for (group, generation) in manifest.groups.into_iter().map(Group).zip(manifest.generations)
        {
            let directory = Directory::decode(group.directory(generation).read(&disk)?)?;
            directories.insert(group, (generation, Arc::new(directory)));
        }
        let checkpoint = Checkpoint::new(Reader::new(&disk), directories);
        let strays = generations.unswept.then(|| Strays {
            checkpoint: checkpoint.clone(),
            generation: generations.last,
            after: None,
        });
        let (earlier, garbage) = Default::default();
        Ok(Checkpoints { disk, checkpoint, generations, earlier, garbage, strays })
    }

    /// The checkpoint in force.
    pub fn current(&self) -> Checkpoint {
        self.checkpoint.clone()
    }

    /// Begins a checkpoint that differs from the current one by what the writer is given. No other
    /// may be published before it.
    pub fn update(&mut self) -> io::Result<CheckpointWriter> {
        self.writer(Some(&self.current()))
    }

    /// Begins a checkpoint that has only what the writer is given. Updates may go on meanwhile.
    pub fn replace(&mut self) -> io::Result<CheckpointWriter> {
        self.writer(None)
    }

    /// A generation's number is never used again, even after a crash.
    fn writer(&mut self, base: Option<&Checkpoint>) -> io::Result<CheckpointWriter> {
        self.note(pb::Generations { last: self.generations.last + 1, unswept: true })?;
        let reader = &self.checkpoint.0.reader;
        Ok(CheckpointWriter::new(reader, self.generations.last, base, self.garbage.clone()))
    }

    fn note(&mut self, generations: pb::Generations) -> io::Result<()> {
        self.generations = generations;
        self.write([Change::put(keys::GENERATIONS, &generations)], Durability::Buffered)
    }

    /// Puts a checkpoint in force, in one atomic step.
    pub fn publish(&mut self, Written { checkpoint, mut writer }: Written) -> io::Result<()> {
        writer.generation.written.clear();
        self.write([Change::put(keys::MANIFEST, &checkpoint.manifest())], Durability::Synced)?;
        let old = std::mem::replace(&mut self.checkpoint, checkpoint);
        let replaced = std::mem::take(&mut writer.generation.replaced);
        let dropped = if writer.is_whole { old.stored().collect() } else { replaced };
        self.earlier.push_back((Arc::downgrade(&old.0), dropped));
        Ok(())
    }

    /// Removes what nobody can read any more.
    pub fn sweep(&mut self) -> io::Result<()> {
        let mut garbage = std::mem::take(&mut *self.garbage.lock());
        garbage.extend(self.find_strays()?);
        while let Some((_, dropped)) = self.earlier.pop_front_if(|it| it.0.strong_count() == 0) {
            garbage.extend(dropped);
        }
        if !garbage.is_empty() {
            let changes = garbage.into_iter().map(|stored| Change::Discard(stored.store_key()));
            self.write(changes, Durability::Buffered)?;
        }
        let no_writers = Arc::strong_count(&self.garbage) == 1 && self.garbage.lock().is_empty();
        if self.generations.unswept
            && no_writers
            && self.earlier.is_empty()
            && self.strays.is_none()
        {
            self.note(pb::Generations { unswept: false, ..self.generations })?;
        }
        Ok(())
    }

    fn find_strays(&mut self) -> io::Result<Vec<Stored>> {
        let Some(strays) = &mut self.strays else { return Ok(Vec::new()) };
        let keys =
            self.disk.keys_after(&[keys::CHECKPOINT], strays.after.as_deref(), STRAYS_PER_SWEEP)?;
        let mut found: Vec<_> = keys.iter().filter_map(|key| Stored::parse(key)).collect();
        found.retain(|it| it.generation <= strays.generation && !strays.checkpoint.keeps(*it));
        match keys.into_iter().next_back() {
            Some(last) => strays.after = Some(last),
            None => self.strays = None,
        }
        Ok(found)
    }

    fn write(
        &self,
        changes: impl IntoIterator<Item = Change>,
        durability: Durability,
    ) -> io::Result<()> {
        let mut bulk = Bulk::new(&self.disk);
        changes.into_iter().try_for_each(|change| bulk.push(change))?;
        bulk.flush(durability)
    }
}
