//! Checkpoints on a real disk. A record is a letter, and its value a digit many times over.

use super::*;
use crate::disk::{Change, Durability};

/// Several chunks.
const VALUE_BYTES: usize = 10_000;

fn label(letter: char) -> Label {
    [letter as u8; 16]
}

fn value(digit: char) -> Option<Bytes> {
    (digit != '-').then(|| vec![digit as u8; VALUE_BYTES].into())
}

fn update(checkpoints: &mut Checkpoints, changes: &[(char, char)]) -> Shelf {
    let changes = changes.iter().map(|(letter, digit)| (label(*letter), value(*digit)));
    checkpoints.update(changes).unwrap()
}

fn text(shelf: &Shelf) -> String {
    let record = |label: Label| [label[0], shelf.get(&label).unwrap().unwrap()[0]].map(char::from);
    shelf.labels(EVERYTHING).flat_map(record).collect()
}

/// Records and directories.
fn stored(disk: &Disk) -> usize {
    disk.keys_after(&[keys::CHECKPOINT], &[], usize::MAX).unwrap().len()
}

fn first_checkpoint() -> (tempfile::TempDir, Disk, Checkpoints) {
    let dir = tempfile::tempdir().unwrap();
    let disk = Disk::open(dir.path()).unwrap();
    let mut checkpoints = Checkpoints::open(disk.clone()).unwrap();
    update(&mut checkpoints, &[('a', '1'), ('b', '1'), ('c', '1')]);
    (dir, disk, checkpoints)
}

#[test]
fn a_shelf_keeps_its_records_until_it_is_dropped() {
    let (_dir, disk, mut checkpoints) = first_checkpoint();
    let pinned = checkpoints.shelf();
    update(&mut checkpoints, &[('a', '2'), ('b', '-'), ('z', '-')]);
    update(&mut checkpoints, &[('c', '3')]);
    checkpoints.sweep().unwrap();
    assert_eq!([text(&pinned), text(&checkpoints.shelf())], ["a1b1c1", "a2c3"]);

    drop(pinned);
    checkpoints.sweep().unwrap();
    assert_eq!((stored(&disk), text(&checkpoints.shelf())), (4, "a2c3".into()));
}

#[test]
fn a_draft_replaces_everything_or_leaves_nothing() {
    let (_dir, disk, mut checkpoints) = first_checkpoint();
    let [mut kept, mut abandoned] = [(); 2].map(|()| checkpoints.draft().unwrap());
    kept.put(label('a'), value('4')).unwrap();
    abandoned.put(label('e'), value('5')).unwrap();
    assert!(abandoned.put(label('d'), value('5')).is_err(), "it is out of order");
    abandoned.finish().unwrap();
    drop(abandoned);
    update(&mut checkpoints, &[('a', '2')]);

    let shelf = kept.finish().unwrap();
    checkpoints.replace(kept, shelf).unwrap();
    checkpoints.sweep().unwrap();
    assert_eq!(stored(&disk), 2);
    assert_eq!(text(&Checkpoints::open(disk).unwrap().shelf()), "a4");
}

#[test]
fn what_a_crash_leaves_is_never_read_and_is_swept() {
    let (_dir, disk, mut crashed) = first_checkpoint();
    update(&mut crashed, &[('a', '2')]);
    let mut unpublished = crashed.draft().unwrap();
    unpublished.put(label('b'), value('9')).unwrap();
    unpublished.finish().unwrap();

    let mut checkpoints = Checkpoints::open(disk.clone()).unwrap();
    update(&mut checkpoints, &[('c', '3')]);
    assert_eq!(stored(&disk), 12);
    (0..2).for_each(|_| checkpoints.sweep().unwrap());
    assert_eq!((stored(&disk), text(&checkpoints.shelf())), (6, "a2b1c3".into()));
}

#[tokio::test]
async fn a_missing_record_stops_the_node_when_it_is_read() {
    let (_dir, disk, checkpoints) = tokio::task::spawn_blocking(first_checkpoint).await.unwrap();
    let lost = Change::Discard(Version { label: label('b'), generation: 1 }.key());
    disk.write(vec![lost], Durability::Synced).await.unwrap();
    assert!(checkpoints.shelf().get(&label('b')).is_err());
    assert_eq!(disk.fault().await.kind(), io::ErrorKind::InvalidData);
}
