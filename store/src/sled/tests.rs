use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::Disk;
use crate::Durability::{Buffered, Synced};

fn open(path: &Path) -> io::Result<Disk> {
    SledStore::open(path, 2).map(Disk::new)
}

fn put(key: &[u8], value: &[u8]) -> Vec<Change> {
    vec![Change::Put(key.to_vec(), Bytes::copy_from_slice(value))]
}

fn values(disk: &Disk, prefix: &[u8]) -> io::Result<Vec<Bytes>> {
    disk.scan(prefix)?.collect()
}

#[tokio::test]
async fn values_of_any_size_come_back_and_none_goes_to_a_blob() {
    let dir = tempfile::tempdir().unwrap();
    let disk = open(dir.path()).unwrap();
    // Each key goes through several sizes, so values both grow and shrink.
    let sizes = [0, 1, 4_084, 4_085, 1 << 20, 9_000, 0, 300_000, 7];
    let mut expected = vec![Bytes::new(); 8];
    for (turn, size) in sizes.repeat(3).into_iter().enumerate() {
        let (index, value) = (turn % 8, Bytes::from(vec![turn as u8; size]));
        disk.write(put(&[b'x', index as u8], &value), Synced).await.unwrap();
        expected[index] = value;
        assert_eq!(fs::read_dir(dir.path().join("sled/blobs")).unwrap().count(), 0);
    }
    disk.write(vec![Change::Remove(vec![b'x', 7])], Synced).await.unwrap();
    drop(disk);
    let stored = values(&open(dir.path()).unwrap(), b"x").unwrap();
    let lengths: Vec<_> = stored.iter().map(Bytes::len).collect();
    assert!(stored == expected[..7], "values of {lengths:?} bytes came back");
}

/// Power loss keeps sled's file as it was at the last sync, with any part of what came after.
#[tokio::test]
async fn dropping_unsynced_writes_loses_nothing_that_was_acknowledged() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("sled/db");
    let store = SledStore::open(dir.path(), 1).unwrap();
    let (db, disk) = (store.db.clone(), Disk::new(store));
    disk.write(put(b"x1", b"acknowledged"), Synced).await.unwrap();
    let synced = fs::read(&file).unwrap();
    disk.write(put(b"x2", &[7; 20_000]), Buffered).await.unwrap();
    db.flush().unwrap();
    let written = fs::read(&file).unwrap();

    for kept in [0, 100, 10_000, written.len() - synced.len()] {
        let after = tempfile::tempdir().unwrap();
        fs::create_dir(after.path().join("sled")).unwrap();
        for name in ["FORMAT", "SYNCS", "sled/conf"] {
            fs::copy(dir.path().join(name), after.path().join(name)).unwrap();
        }
        fs::write(after.path().join("sled/db"), &written[..synced.len() + kept]).unwrap();
        let found = values(&open(after.path()).unwrap(), b"x").unwrap();
        assert_eq!(found[0], "acknowledged");
        assert_eq!(found.len(), if kept < 20_000 { 1 } else { 2 }, "with {kept} bytes kept");
    }
}

#[tokio::test]
async fn a_flipped_byte_is_reported_and_never_taken_for_a_torn_write() {
    let dir = tempfile::tempdir().unwrap();
    let disk = open(dir.path()).unwrap();
    disk.write(put(b"x1", b"an acknowledged booking"), Synced).await.unwrap();
    disk.write(put(b"x2", b"a later one"), Synced).await.unwrap();
    drop(disk);

    let file = dir.path().join("sled/db");
    let mut bytes = fs::read(&file).unwrap();
    let at = bytes.windows(12).position(|window| window == b"acknowledged").unwrap();
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
    let error = open(dir.path()).and_then(|disk| values(&disk, b"x")).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}");
}

#[test]
fn a_folder_of_a_later_format_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("FORMAT"), "railstock data folder 9\n").unwrap();
    let error = open(dir.path()).err().unwrap();
    assert!(error.to_string().contains("railstock data folder 9"), "{error}");
    assert!(!dir.path().join("sled").exists());
}

#[tokio::test]
async fn what_a_kill_during_a_start_leaves_is_removed() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("sled")).unwrap();
    fs::write(dir.path().join("sled/conf"), "segment_size: 52").unwrap();
    open(dir.path()).unwrap().write(put(b"x", b"kept"), Synced).await.unwrap();

    for half_written in ["", "the first half of a snapshot"] {
        fs::write(dir.path().join("sled/snap.00000000FFFFFFFF.generating"), half_written).unwrap();
        assert_eq!(values(&open(dir.path()).unwrap(), b"x").unwrap(), ["kept"]);
    }
}

#[test]
fn a_folder_that_is_in_use_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let _first = open(dir.path()).unwrap();
    let being_written = dir.path().join("sled/snap.0000000000000001.generating");
    fs::write(&being_written, "").unwrap();
    assert_eq!(open(dir.path()).err().unwrap().to_string(), "another node is using it");
    assert!(being_written.exists());
}

#[test]
fn only_its_owner_can_read_a_folder() {
    let dir = tempfile::tempdir().unwrap();
    let [folder, sled, db] = ["new", "new/sled", "new/sled/db"].map(|it| dir.path().join(it));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    drop(open(&folder).unwrap());
    assert_eq!([&folder, &sled, &db].map(mode), [0o700, 0o700, 0o600]);

    // This is how the first release left them.
    fs::set_permissions(&sled, Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(&db, Permissions::from_mode(0o644)).unwrap();
    drop(open(&folder).unwrap());
    assert_eq!([&sled, &db].map(mode), [0o700, 0o600]);
}

#[test]
fn a_format_rises_and_never_falls() {
    let dir = tempfile::tempdir().unwrap();
    let disk = open(dir.path()).unwrap();
    let after = |format| {
        disk.raise_format(format).unwrap();
        fs::read_to_string(dir.path().join("FORMAT")).unwrap()
    };
    assert_eq!([1, 2, 1].map(after), [1, 2, 2].map(|it| format!("railstock data folder {it}\n")));
}
