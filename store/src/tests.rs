//! What both stores promise, and what the one in memory loses.

use bytes::Bytes;

use crate::Durability::{Buffered, Synced};
use crate::*;

fn put(key: &str, value: &'static str) -> Change {
    Change::Put(key.into(), value.into())
}

fn values(disk: &Disk) -> Vec<Bytes> {
    disk.scan(b"x").unwrap().map(Result::unwrap).collect()
}

#[test]
fn both_stores_give_the_same_answers() {
    let dir = tempfile::tempdir().unwrap();
    let sled = SledStore::open(dir.path(), 1).unwrap();
    for disk in [Disk::new(sled), Disk::new(MemoryStore::default())] {
        let first = ["w1", "x3", "x1", "x2", "y1"].map(|key| put(key, "old"));
        disk.write_blocking(first.into(), Synced).unwrap();
        let add = Change::Add("x4".into(), "added".into());
        disk.write_blocking(vec![put("x1", "new"), Change::Remove("x2".into()), add], Buffered)
            .unwrap();
        assert_eq!(values(&disk), ["new", "old", "added"]);
        assert_eq!(disk.read(b"x2").unwrap(), None);
        assert_eq!(disk.keys_after(b"x", Some(b"x1"), 1).unwrap(), [b"x3"]);
        assert!(disk.keys_after(b"x", Some(b"x4"), 9).unwrap().is_empty());
    }
}

#[test]
fn power_loss_keeps_what_was_synced_and_the_first_of_the_rest() {
    let expected: [&[&str]; 4] = [&["a"], &["a", "b"], &["c", "b"], &["c"]];
    for (survivors, expected) in expected.into_iter().enumerate() {
        let store = MemoryStore::default();
        store.write_blocking(vec![put("x1", "a")], Synced).unwrap();
        let unsynced = vec![put("x2", "b"), put("x1", "c"), Change::Remove("x2".into())];
        store.write_blocking(unsynced, Buffered).unwrap();
        assert_eq!(values(&Disk::new(store.lose_power(|_| survivors))), expected);
        assert!(store.write_blocking(vec![put("x9", "late")], Synced).is_err());
    }
}
