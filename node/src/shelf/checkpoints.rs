//! Publishing checkpoints, and sweeping up what no shelf names any more.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use railstock_proto::internal as pb;

use super::directory::Directory;
use super::{Contents, Directories, Draft, Group, Label, Shelf, Version};
use crate::disk::{Bulk, Change, Disk, Durability, keys};

/// Keys that one sweep looks at for what a crash left.
const STRAYS_PER_SWEEP: usize = 5_000;

/// The search for what a crash left: versions from before the start that its shelf did not name.
struct Strays {
    shelf: Shelf,
    generation: u64,
    /// The last key that was looked at.
    after: Vec<u8>,
}

/// Its calls block.
pub(crate) struct Checkpoints {
    disk: Disk,
    shelf: Shelf,
    generations: pb::Generations,
    /// Earlier shelves, oldest first, each with the versions that its successor dropped.
    earlier: VecDeque<(Weak<Contents>, Vec<Version>)>,
    /// Shared with the drafts.
    garbage: Arc<Mutex<Vec<Version>>>,
    strays: Option<Strays>,
}

impl Checkpoints {
    /// Reads only the directories.
    pub(crate) fn open(disk: Disk) -> io::Result<Checkpoints> {
        let manifest: pb::Manifest = disk.get(keys::MANIFEST)?.unwrap_or_default();
        let generations: pb::Generations = disk.get(keys::GENERATIONS)?.unwrap_or_default();
        let mut directories = Directories::new();
        for (group, generation) in manifest.groups.into_iter().map(Group).zip(manifest.generations)
        {
            let directory = Directory::decode(group.directory(generation).read(&disk)?)?;
            directories.insert(group, (generation, Arc::new(directory)));
        }
        let shelf = Shelf::new(&disk, directories);
        let strays = generations.unswept.then(|| Strays {
            shelf: shelf.clone(),
            generation: generations.last,
            after: Vec::new(),
        });
        let (earlier, garbage) = Default::default();
        Ok(Checkpoints { disk, shelf, generations, earlier, garbage, strays })
    }

    /// The checkpoint in force.
    pub(crate) fn shelf(&self) -> Shelf {
        self.shelf.clone()
    }

    /// Publishes a checkpoint that differs from the last by `changes`, in which `None` deletes.
    pub(crate) fn update(
        &mut self,
        mut changes: impl Iterator<Item = (Label, Option<Bytes>)>,
    ) -> io::Result<Shelf> {
        let mut draft = self.draft_from(self.shelf.0.directories.clone())?;
        changes.try_for_each(|(label, value)| draft.put(label, value))?;
        let shelf = draft.finish()?;
        self.publish(draft, shelf, ["checkpoint-written", "checkpoint-published"])?;
        Ok(self.shelf())
    }

    /// An empty draft, for [`Checkpoints::replace`]. Updates go on meanwhile.
    pub(crate) fn draft(&mut self) -> io::Result<Draft> {
        self.draft_from(Directories::new())
    }

    /// Publishes a draft's records and no others. `shelf` is what it finished as.
    pub(crate) fn replace(&mut self, mut draft: Draft, shelf: Shelf) -> io::Result<()> {
        draft.replaced.extend(self.shelf.versions());
        self.publish(draft, shelf, ["snapshot-written", "snapshot-published"])
    }

    /// A generation's number is never used again, even after a crash.
    fn draft_from(&mut self, directories: Directories) -> io::Result<Draft> {
        self.note(pb::Generations { last: self.generations.last + 1, unswept: true })?;
        Ok(Draft::new(&self.disk, self.generations.last, directories, self.garbage.clone()))
    }

    fn note(&mut self, generations: pb::Generations) -> io::Result<()> {
        self.generations = generations;
        self.write([Change::put(keys::GENERATIONS, &generations)], Durability::Buffered)
    }

    fn publish(
        &mut self,
        mut draft: Draft,
        shelf: Shelf,
        [written, published]: [&str; 2],
    ) -> io::Result<()> {
        railstock_net::Env::default().crash_point(written);
        draft.written.clear();
        self.write([Change::put(keys::MANIFEST, &shelf.manifest())], Durability::Synced)?;
        railstock_net::Env::default().crash_point(published);
        let old = std::mem::replace(&mut self.shelf, shelf);
        self.earlier.push_back((Arc::downgrade(&old.0), std::mem::take(&mut draft.replaced)));
        Ok(())
    }

    /// Removes what nobody can read any more.
    pub(crate) fn sweep(&mut self) -> io::Result<()> {
        let mut garbage = std::mem::take(&mut *self.garbage.lock());
        garbage.extend(self.find_strays()?);
        while let Some((_, dropped)) = self.earlier.pop_front_if(|it| it.0.strong_count() == 0) {
            garbage.extend(dropped);
        }
        if !garbage.is_empty() {
            let changes = garbage.into_iter().map(|version| Change::Discard(version.key()));
            self.write(changes, Durability::Buffered)?;
        }
        let no_drafts = Arc::strong_count(&self.garbage) == 1 && self.garbage.lock().is_empty();
        if self.generations.unswept && no_drafts && self.earlier.is_empty() && self.strays.is_none()
        {
            self.note(pb::Generations { unswept: false, ..self.generations })?;
        }
        Ok(())
    }

    fn find_strays(&mut self) -> io::Result<Vec<Version>> {
        let Some(strays) = &mut self.strays else { return Ok(Vec::new()) };
        let keys = self.disk.keys_after(&[keys::CHECKPOINT], &strays.after, STRAYS_PER_SWEEP)?;
        let mut found: Vec<_> = keys.iter().filter_map(|key| Version::parse(key)).collect();
        found.retain(|it| it.generation <= strays.generation && !strays.shelf.keeps(*it));
        match keys.into_iter().next_back() {
            Some(last) => strays.after = last,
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
