//! Checkpoints on sled. A record is a letter, and its value a digit many times over.

use std::io;

use bytes::Bytes;

use super::layout::{RecordKey, Stored};
use crate::*;

/// Several chunks.
const VALUE_BYTES: usize = 10_000;

fn key(letter: char) -> RecordKey {
    [letter as u8; 16]
}

fn value(digit: char) -> Option<Bytes> {
    (digit != '-').then(|| vec![digit as u8; VALUE_BYTES].into())
}

fn written(mut writer: CheckpointWriter, changes: &[(char, char)]) -> Written {
    changes.iter().for_each(|(letter, digit)| writer.put(key(*letter), value(*digit)).unwrap());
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

/// Records and directories.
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
    kept.put(key('a'), value('4')).unwrap();
    abandoned.put(key('e'), value('5')).unwrap();
    assert!(abandoned.put(key('d'), value('5')).is_err(), "it is out of order");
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
    let lost = Change::Discard(Stored { key: key('b'), generation: 1 }.store_key());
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
