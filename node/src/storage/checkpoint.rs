//! Checkpoints: the records of a state, of which only those that changed are written each time.
//!
//! A record is stored under its key and the generation that wrote it. A new generation is written
//! beside the old, and takes effect when the manifest names it: that is the one atomic step. What
//! it replaced is removed afterwards, or at the next start.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use railstock_proto::internal as pb;

use crate::disk::{Bulk, Change, Disk, Durability, checksum, keys};
use crate::error::corrupt;
use railstock_cluster::faults::crash_point;

/// One stored version of a record.
struct Version {
    stored_key: Vec<u8>,
    key: Bytes,
    generation: u64,
    /// `None` marks a record that the generation deleted.
    value: Option<Bytes>,
}

impl Version {
    fn stored_key(key: &[u8], generation: u64, present: bool) -> Vec<u8> {
        [&[keys::CHECKPOINT], key, &generation.to_be_bytes(), &[present.into()]].concat()
    }

    fn parse(stored_key: Vec<u8>, value: Bytes) -> Option<Version> {
        let (present, rest) = stored_key.get(1..)?.split_last()?;
        let (key, generation) = rest.split_last_chunk()?;
        Some(Version {
            key: Bytes::copy_from_slice(key),
            generation: u64::from_be_bytes(*generation),
            value: (*present == 1).then_some(value),
            stored_key,
        })
    }

    fn hash(&self) -> u64 {
        self.value.as_ref().map_or(0, |value| checksum(&self.key, value))
    }
}

pub(super) struct Checkpoints {
    disk: Disk,
    manifest: pb::Manifest,
}

impl Checkpoints {
    /// Passes each record of the checkpoint in force to `load`, in key order.
    pub(super) fn open(
        disk: Disk,
        mut load: impl FnMut(pb::Record) -> io::Result<()>,
    ) -> io::Result<Checkpoints> {
        let manifest: pb::Manifest = disk.get(keys::MANIFEST)?.unwrap_or_default();
        let checkpoints = Checkpoints { disk, manifest };
        let published = |version: &Version| version.generation <= manifest.generation;

        let mut garbage = Vec::new();
        let mut digest = 0u64;
        let mut versions = checkpoints.versions(&[]).peekable();
        while let Some(version) = versions.next().transpose()? {
            let replaced =
                matches!(versions.peek(), Some(Ok(n)) if n.key == version.key && published(n));
            match &version.value {
                Some(value) if published(&version) && !replaced => {
                    digest = digest.wrapping_add(version.hash());
                    load(pb::Record { key: version.key, value: value.clone() })?;
                }
                _ => garbage.push(version.stored_key),
            }
        }
        if digest != manifest.digest {
            return Err(corrupt("a part of the checkpoint is missing"));
        }
        checkpoints.sweep(garbage)?;
        Ok(checkpoints)
    }

    /// Publishes a checkpoint that differs from the last by `changes`, in which `None` deletes.
    pub(super) fn update(
        &mut self,
        changes: impl Iterator<Item = (Bytes, Option<Bytes>)>,
    ) -> io::Result<()> {
        self.publish(changes, ["checkpoint-written", "checkpoint-published"])
    }

    fn publish(
        &mut self,
        changes: impl Iterator<Item = (Bytes, Option<Bytes>)>,
        [written, published]: [&str; 2],
    ) -> io::Result<()> {
        let mut next = pb::Manifest { generation: self.manifest.generation + 1, ..self.manifest };
        let mut bulk = Bulk::new(&self.disk);
        let mut garbage = Vec::new();
        for (key, value) in changes {
            let old = self.versions(&key).next().transpose()?;
            if old.as_ref().and_then(|old| old.value.as_ref()) == value.as_ref() {
                continue;
            }
            if let Some(old) = old {
                next.digest = next.digest.wrapping_sub(old.hash());
                garbage.push(old.stored_key);
            }
            let stored_key = Version::stored_key(&key, next.generation, value.is_some());
            match &value {
                Some(value) => next.digest = next.digest.wrapping_add(checksum(&key, value)),
                None => garbage.push(stored_key.clone()),
            }
            bulk.push(Change::Put(stored_key, value.unwrap_or_default()))?;
        }
        bulk.flush(Durability::Synced)?;
        crash_point(written);
        bulk.push(Change::put(keys::MANIFEST, &next))?;
        bulk.flush(Durability::Synced)?;
        crash_point(published);
        self.manifest = next;
        self.sweep(garbage)
    }

    /// Publishes a checkpoint of these records and no others.
    pub(super) fn replace(&mut self, records: Vec<pb::Record>) -> io::Result<()> {
        let mut changes = BTreeMap::new();
        for version in self.versions(&[]) {
            changes.insert(version?.key, None);
        }
        changes.extend(records.into_iter().map(|record| (record.key, Some(record.value))));
        self.publish(changes.into_iter(), ["snapshot-written", "snapshot-published"])
    }

    fn versions(&self, prefix: &[u8]) -> impl Iterator<Item = io::Result<Version>> + use<> {
        self.disk.scan(&[&[keys::CHECKPOINT], prefix].concat()).map(|stored| {
            let (key, value) = stored?;
            Version::parse(key, value).ok_or_else(|| corrupt("a checkpoint key is too short"))
        })
    }

    /// A deletion mark must come after the version that it hides.
    fn sweep(&self, garbage: Vec<Vec<u8>>) -> io::Result<()> {
        let mut bulk = Bulk::new(&self.disk);
        garbage.into_iter().try_for_each(|key| bulk.push(Change::Remove(key)))?;
        bulk.flush(Durability::Buffered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(disk: &Disk) -> io::Result<(Checkpoints, String)> {
        let mut text = String::new();
        let checkpoints = Checkpoints::open(disk.clone(), |record| {
            text += &format!("{}={} ", record.key.escape_ascii(), record.value.escape_ascii());
            Ok(())
        })?;
        Ok((checkpoints, text))
    }

    fn change(key: &'static str, value: Option<&'static str>) -> (Bytes, Option<Bytes>) {
        (key.into(), value.map(Bytes::from))
    }

    fn first_checkpoint(disk: &Disk) -> Checkpoints {
        let (mut checkpoints, _) = open(disk).unwrap();
        let changes = [change("a", Some("1")), change("b", Some("1")), change("c", Some(""))];
        checkpoints.update(changes.into_iter()).unwrap();
        checkpoints
    }

    fn write(disk: &Disk, changes: Vec<Change>) {
        futures::executor::block_on(disk.write(changes, Durability::Synced)).unwrap();
    }

    #[test]
    fn a_crash_at_any_step_leaves_the_old_checkpoint_or_the_new() {
        let put = |key: &str, value: &'static str| {
            Change::Put(Version::stored_key(key.as_bytes(), 2, !value.is_empty()), value.into())
        };
        let remove = |key: &str, generation, present| {
            Change::Remove(Version::stored_key(key.as_bytes(), generation, present))
        };
        let digest = checksum(b"a", b"2").wrapping_add(checksum(b"c", b""));
        for steps_done in 0..=6 {
            let dir = tempfile::tempdir().unwrap();
            let disk = Disk::open(dir.path()).unwrap();
            first_checkpoint(&disk);
            let manifest = Change::put(keys::MANIFEST, &pb::Manifest { generation: 2, digest });
            let writing = [put("a", "2"), put("b", ""), manifest];
            let sweeping = [remove("a", 1, true), remove("b", 1, true), remove("b", 2, false)];
            write(&disk, writing.into_iter().chain(sweeping).take(steps_done).collect());

            let (checkpoints, text) = open(&disk).unwrap();
            assert_eq!(text, if steps_done < 3 { "a=1 b=1 c= " } else { "a=2 c= " });
            assert_eq!(checkpoints.versions(&[]).count(), text.matches('=').count());
        }
    }

    #[test]
    fn updates_and_replacements_leave_no_garbage() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Disk::open(dir.path()).unwrap();
        let mut checkpoints = first_checkpoint(&disk);
        let changes = [change("a", Some("2")), change("b", None), change("z", None)];
        checkpoints.update(changes.into_iter()).unwrap();
        assert_eq!(checkpoints.versions(&[]).count(), 2);
        assert_eq!(open(&disk).unwrap().1, "a=2 c= ");

        checkpoints.replace(vec![pb::Record { key: "d".into(), value: "4".into() }]).unwrap();
        assert_eq!(checkpoints.versions(&[]).count(), 1);
        assert_eq!(open(&disk).unwrap().1, "d=4 ");
    }

    #[test]
    fn a_missing_record_is_reported() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Disk::open(dir.path()).unwrap();
        first_checkpoint(&disk);
        write(&disk, vec![Change::Remove(Version::stored_key(b"b", 1, true))]);
        assert_eq!(open(&disk).err().unwrap().kind(), io::ErrorKind::InvalidData);
    }
}
