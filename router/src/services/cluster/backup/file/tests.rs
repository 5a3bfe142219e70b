use railstock_proto::internal::backup_frame::Head;
use railstock_proto::internal::{PlanExport, Record, SlotExport};

use super::*;

fn head() -> Part {
    Part::Head(Head { backup: 1, cluster_id: 2, clock: 3_000, ..Head::default() })
}

fn plan() -> Part {
    let record = Record { key: "p".into(), value: "plan".into() };
    Part::Plan(PlanExport { hash: 9, record: Some(record) })
}

fn slot(slot: u32) -> Part {
    let records = vec![Record { key: "r".into(), value: "run".into() }];
    Part::Slot(SlotExport { slot, plan_hashes: vec![9], records, runs: 1, bookings: 4 })
}

fn frames(parts: Vec<Part>) -> Result<Vec<Vec<u8>>, BackupError> {
    let mut writer = BackupWriter::new(Version::FIRST);
    let mut frames: Vec<_> =
        parts.into_iter().map(|it| writer.write(it)).collect::<Result<_, _>>()?;
    frames.push(writer.finish()?.0);
    Ok(frames)
}

fn sample() -> Vec<Vec<u8>> {
    frames(vec![head(), plan(), slot(0), slot(4_095)]).unwrap()
}

fn read(file: &[u8]) -> Result<BackupSummary, BackupError> {
    let mut reader = BackupReader::default();
    file.chunks(1).try_for_each(|byte| reader.verify(byte))?;
    reader.finish()
}

#[test]
fn version_1_never_changes() {
    let file = sample().concat();
    assert_eq!(xxhash_rust::xxh3::xxh3_64(&file), 106_231_600_461_992_137);
    let summary = read(&file).unwrap();
    assert_eq!((summary.runs, summary.bookings, summary.size_bytes), (2, 8, file.len() as u64));
}

#[test]
fn every_flipped_bit_is_found() {
    let file = sample().concat();
    for (index, bit) in (0..file.len()).flat_map(|index| (0..8).map(move |bit| (index, bit))) {
        let mut damaged = file.clone();
        damaged[index] ^= 1 << bit;
        match (index, read(&damaged)) {
            (..16, Err(BackupError::NotABackup))
            | (16..20, Err(BackupError::UnknownVersion(_)))
            | (20.., Err(BackupError::Damaged { .. })) => {}
            unexpected => panic!("{unexpected:?}"),
        }
    }
}

#[test]
fn one_known_version_cannot_pass_for_another() {
    let mut file = sample().concat();
    file[19] = 2;
    assert!(matches!(read(&file), Err(BackupError::Damaged { .. })));
}

#[test]
fn every_truncation_is_found() {
    let file = sample().concat();
    for size in 1..file.len() {
        assert_eq!(read(&file[..size]), Err(BackupError::Truncated(size as u64)));
    }
}

#[test]
fn whole_frames_cannot_be_dropped_swapped_or_added() {
    let frames = sample();
    for order in [&[0, 1, 2, 4][..], &[0, 1, 3, 2, 4], &[0, 1, 2, 3, 4, 4]] {
        let file: Vec<_> = order.iter().flat_map(|index| frames[*index].clone()).collect();
        assert!(matches!(read(&file), Err(BackupError::Damaged { .. })), "{order:?}");
    }
}

#[test]
fn parts_that_could_not_be_restored_are_refused() {
    let cases = [
        vec![plan()],
        vec![head(), head()],
        vec![head(), slot(0)],
        vec![head(), plan(), slot(4_096)],
        vec![head(), plan(), slot(1), slot(1)],
    ];
    for parts in cases {
        assert!(frames(parts.clone()).is_err(), "{parts:?}");
    }
}
