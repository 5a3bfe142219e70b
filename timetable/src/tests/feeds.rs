//! Getting the files into memory.

use std::fs::{self, File};
use std::io::Write;

use zip::write::SimpleFileOptions;

use super::*;

#[test]
fn a_folder_and_a_zip_give_the_same_files() {
    let expected = Draft::simple().feed();
    let folder = tempfile::tempdir().unwrap();
    let zip_path = folder.path().join("feed.zip");
    let mut zip = zip::ZipWriter::new(File::create(&zip_path).unwrap());
    let mut add = |path: &str, data: &[u8]| {
        zip.start_file(path, SimpleFileOptions::default()).unwrap();
        zip.write_all(data).unwrap();
    };
    for (name, data) in expected.files() {
        fs::write(folder.path().join(name.to_uppercase()), data).unwrap();
        add(&format!("gtfs/{name}"), data);
    }
    for litter in
        ["__MACOSX/stops.txt", "gtfs/._stops.txt", "gtfs/shapes.txt", "gtfs/old/stops.txt"]
    {
        add(litter, b"litter");
    }
    zip.finish().unwrap();

    assert!(Feed::read(folder.path()).unwrap().files().eq(expected.files()));
    assert!(Feed::read(&zip_path).unwrap().files().eq(expected.files()));
    let error = Feed::read(&folder.path().join("STOPS.TXT")).unwrap_err();
    assert!(error.to_string().contains("is neither a folder nor a zip"), "{error}");
}

#[test]
fn pieces_are_joined_up_to_the_limit() {
    let mut feed = Feed::default();
    feed.append("stops.txt", b"stop_").unwrap();
    feed.append("Stops.txt", b"id").unwrap();
    let piece = vec![0; 1 << 20];
    let taken = (0..600).take_while(|_| feed.append("shapes.txt", &piece).is_ok()).count();
    assert_eq!(taken, 511);
    assert!(feed.files().eq([("stops.txt", &b"stop_id"[..])]));
}

#[test]
fn text_must_be_utf8() {
    let mut feed = Draft::simple().feed();
    feed.append("stops.txt", b"Z,Z\xfcrich\n").unwrap();
    let error =
        import(&feed, ("fleet.toml", FLEET.as_bytes()), &Timetable::default(), &Default::default())
            .unwrap_err();
    assert_eq!(error.to_string(), "stops.txt, line 6: this is not UTF-8; save the file as UTF-8");
}
