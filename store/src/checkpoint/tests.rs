//! Checkpoints on sled. A record is a letter, and its value a digit many times over.

use std::collections::BTreeMap;
use std::io;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::layout::RecordKey;
use crate::*;

/// Several chunks.
const VALUE_BYTES: usize = 10_000;

fn key(letter: char) -> RecordKey {
    [letter as u8; 16]
}

fn value(digit: char) -> Vec<u8> {
    vec![digit as u8; VALUE_BYTES]
}

fn written(mut writer: CheckpointWriter, changes: &[(char, char)]) -> Written {
    writer.use_blocks();
    for &(letter, digit) in changes {
        match digit {
            '-' => writer.delete(key(letter)).unwrap(),
            _ => writer.put(key(letter), 0, &value(digit)).unwrap(),
        }
    }
    writer.finish().unwrap()
}

fn update(checkpoints: &mut Checkpoints, changes: &[(char, char)]) {
    let written = written(checkpoints.update().unwrap(), changes);
    checkpoints.publish(written).unwrap();
}

fn text(checkpoint: &Checkpoint) -> String {
    let record = |key: RecordKey| [key[0], checkpoint.read(&key).unwrap()[0]].map(char::from);
    checkpoint.all_keys().flat_map(record).collect()
}

/// Blocks, records and directories.
fn stored(disk: &Disk) -> usize {
    disk.keys_after(&[keys::CHECKPOINT], None, usize::MAX).unwrap().len()
}

fn first_checkpoint() -> (tempfile::TempDir, Disk, Checkpoints) {
    let dir = tempfile::tempdir().unwrap();
    let disk = Disk::new(SledStore::open(dir.path(), 1).unwrap());
    let mut checkpoints = Checkpoints::open(disk.clone()).unwrap();
    update(&mut checkpoints, &[('a', '1'), ('b', '1'), ('c', '1')]);
    (dir, disk, checkpoints)
}

#[test]
fn a_checkpoint_keeps_its_records_until_it_is_dropped() {
    let (_dir, disk, mut checkpoints) = first_checkpoint();
    let pinned = checkpoints.current();
    update(&mut checkpoints, &[('a', '2'), ('b', '-'), ('z', '-')]);
    update(&mut checkpoints, &[('c', '3')]);
    checkpoints.sweep().unwrap();
    assert_eq!([text(&pinned), text(&checkpoints.current())], ["a1b1c1", "a2c3"]);

    drop(pinned);
    checkpoints.sweep().unwrap();
    assert_eq!((stored(&disk), text(&checkpoints.current())), (4, "a2c3".into()));
}

#[test]
fn a_writer_replaces_everything_or_leaves_nothing() {
    let (_dir, disk, mut checkpoints) = first_checkpoint();
    let [mut kept, mut abandoned] = [(); 2].map(|()| checkpoints.replace().unwrap());
    kept.put(key('a'), 0, &value('4')).unwrap();
    abandoned.put(key('e'), 0, &value('5')).unwrap();
    assert!(abandoned.put(key('d'), 0, &value('5')).is_err(), "it is out of order");
    drop(abandoned.finish().unwrap());
    update(&mut checkpoints, &[('a', '2')]);

    checkpoints.publish(kept.finish().unwrap()).unwrap();
    checkpoints.sweep().unwrap();
    assert_eq!(stored(&disk), 2);
    assert_eq!(text(&Checkpoints::open(disk).unwrap().current()), "a4");
}

#[test]
fn what_a_crash_leaves_is_never_read_and_is_swept() {
    let (_dir, disk, mut crashed) = first_checkpoint();
    update(&mut crashed, &[('a', '2')]);
    let _unpublished = written(crashed.replace().unwrap(), &[('b', '9')]);

    let mut checkpoints = Checkpoints::open(disk.clone()).unwrap();
    update(&mut checkpoints, &[('c', '3')]);
    assert_eq!(stored(&disk), 12);
    (0..2).for_each(|_| checkpoints.sweep().unwrap());
    assert_eq!((stored(&disk), text(&checkpoints.current())), (6, "a2b1c3".into()));
}

#[tokio::test]
async fn a_missing_record_stops_the_node_when_it_is_read() {
    let (_dir, disk, checkpoints) = tokio::task::spawn_blocking(first_checkpoint).await.unwrap();
    let lost = Change::Discard(disk.keys_after(b"c$", None, usize::MAX).unwrap().remove(1));
    disk.write(vec![lost], Durability::Synced).await.unwrap();
    assert!(checkpoints.current().read(&key('b')).is_err());
    assert_eq!(disk.fault().await.kind(), io::ErrorKind::InvalidData);
}

#[test]
fn power_loss_leaves_the_last_checkpoint_or_the_new_one() {
    for (is_published, expected) in [(false, "a1b1"), (true, "a2")] {
        for survivors in 0..8 {
            let store = MemoryStore::default();
            let mut checkpoints = Checkpoints::open(Disk::new(store.clone())).unwrap();
            update(&mut checkpoints, &[('a', '1'), ('b', '1')]);
            let next = written(checkpoints.update().unwrap(), &[('a', '2'), ('b', '-')]);
            if is_published {
                checkpoints.publish(next).unwrap();
            }
            checkpoints.sweep().unwrap();
            let restarted = Checkpoints::open(Disk::new(store.lose_power(|_| survivors))).unwrap();
            assert_eq!(text(&restarted.current()), expected);
        }
    }
}

/// The records of the tests below lie in a few groups.
fn numbered(number: u8) -> RecordKey {
    let mut key = key('r');
    (key[2], key[15]) = (number / 50, number);
    key
}

/// They do not compress, so the store's size shows what is kept.
fn noise(random: &mut StdRng, bytes: usize) -> Vec<u8> {
    (0..bytes).map(|_| random.random()).collect()
}

#[test]
fn records_read_as_they_were_written_through_additions_compactions_and_crashes() {
    for seed in 0..4 {
        let (mut random, disk) = (StdRng::seed_from_u64(seed), Disk::new(MemoryStore::default()));
        let mut checkpoints = Checkpoints::open(disk.clone()).unwrap();
        let mut model = BTreeMap::<RecordKey, Vec<u8>>::new();
        for generation in 0..60 {
            let (before, mut writer) = (model.clone(), checkpoints.update().unwrap());
            // The first generations are of format 1.
            if generation >= 5 * seed {
                writer.use_blocks();
            }
            for key in (0..100).map(numbered) {
                let old = model.get(&key).map_or(0, Vec::len);
                let (kept, most) = match random.random_range(0..40) {
                    0 => (0, 20_000),
                    1 | 2 => (0, 200),
                    3 | 4 => (random.random_range(0..=old), 2),
                    5..12 => (old, 300),
                    12 => {
                        model.remove(&key);
                        writer.delete(key).unwrap();
                        continue;
                    }
                    _ => continue,
                };
                let bytes = random.random_range(0..most);
                let added = noise(&mut random, bytes);
                writer.put(key, kept, &added).unwrap();
                model.entry(key).or_default().splice(kept.., added);
            }
            let (pinned, next) = (checkpoints.current(), writer.finish().unwrap());
            if random.random_ratio(1, 8) {
                std::mem::forget(next);
                (model, checkpoints) = (before.clone(), Checkpoints::open(disk.clone()).unwrap());
            } else {
                checkpoints.publish(next).unwrap();
            }
            (0..2).for_each(|_| checkpoints.sweep().unwrap());

            let reopened = Checkpoints::open(disk.clone()).unwrap().current();
            for (checkpoint, expected) in [(pinned, &before), (reopened, &model)] {
                let read = |key| (key, checkpoint.read(&key).unwrap().to_vec());
                assert!(checkpoint.all_keys().map(read).eq(expected.clone()), "seed {seed}");
            }
        }
        checkpoints.sweep().unwrap();
        assert_eq!(stored(&disk), checkpoints.current().stored().count(), "seed {seed}");
    }
}

#[test]
fn adding_to_records_writes_little_and_replacing_them_leaves_little() {
    for (kept_share, bytes) in [(1, 100), (0, 3_000)] {
        let (mut random, disk) = (StdRng::seed_from_u64(1), Disk::new(MemoryStore::default()));
        let mut checkpoints = Checkpoints::open(disk.clone()).unwrap();
        let (mut lengths, mut written, mut changed) = ([0; 250], 0, 0);
        for generation in 0..100 {
            let (before, mut writer) = (disk.used_bytes(), checkpoints.update().unwrap());
            writer.use_blocks();
            for (number, length) in (0..).zip(&mut lengths) {
                if generation == 0 || random.random_ratio(1, 8) {
                    let added = noise(&mut random, if generation == 0 { 3_000 } else { bytes });
                    writer.put(numbered(number), *length * kept_share, &added).unwrap();
                    *length = *length * kept_share + added.len();
                    changed += *length as u64;
                }
            }
            checkpoints.publish(writer.finish().unwrap()).unwrap();
            written += disk.used_bytes() - before;
            checkpoints.sweep().unwrap();
            assert!(disk.used_bytes() < 2 * lengths.iter().sum::<usize>() as u64, "{generation}");
        }
        assert!(kept_share == 0 || written < changed / 2, "{written} of {changed}");
        let current = checkpoints.current();
        let entries = current.0.directories.values().flat_map(|(_, it)| it.entries());
        let extents: usize = entries.map(|(_, location)| location.extents().len()).sum();
        assert!(extents < 10 * lengths.len(), "{extents}");
    }
}
