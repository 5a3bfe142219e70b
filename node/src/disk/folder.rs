//! The data folder: `FORMAT`, which says how to read the rest; `sled/`; and `SYNCS`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

const FORMAT: &str = "railstock data folder 1\n";
const CACHE_BYTES: u64 = 32 << 20;

/// sled's flusher also empties one half-dead segment of 512 KiB at each turn. At its default of
/// 500 ms it falls behind a busy log, and the file grows while its contents do not.
const CLEAN_EVERY_MS: u64 = 10;

/// sled's lock can outlive the process that held it by a moment.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Folder {
    pub(super) db: sled::Db,
    /// Our own handle to sled's file.
    pub(super) db_file: File,
    /// How many syncs sled has been through, kept outside it.
    pub(super) syncs_file: File,
}

pub(super) fn open(path: &Path) -> io::Result<Folder> {
    fs::create_dir_all(path)?;
    check_format(&path.join("FORMAT"))?;
    let sled_path = path.join("sled");
    let db = open_sled(&sled_path)?;
    let mut options = File::options();
    options.read(true).write(true);
    let db_file = options.open(sled_path.join("db"))?;
    let syncs_file = options.create(true).open(path.join("SYNCS"))?;

    // sled syncs none of these.
    for created in [&sled_path.join("conf"), &sled_path, path, &path.join("..")] {
        File::open(created)?.sync_all()?;
    }
    Ok(Folder { db, db_file, syncs_file })
}

fn check_format(path: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    match io::read_to_string(&file)?.as_str() {
        "" => file.write_all(FORMAT.as_bytes()).and_then(|()| file.sync_all()),
        FORMAT => Ok(()),
        other => Err(io::Error::other(format!(
            "its FORMAT file says {:?}, and this release reads {:?}; use the release that wrote it",
            other.trim(),
            FORMAT.trim()
        ))),
    }
}

fn open_sled(path: &Path) -> io::Result<sled::Db> {
    let config = sled::Config::new()
        .path(path)
        .cache_capacity(CACHE_BYTES)
        .flush_every_ms(Some(CLEAN_EVERY_MS));
    let started = Instant::now();
    loop {
        match config.open() {
            Err(sled::Error::Io(error)) if error.to_string().contains("acquire lock") => {
                if started.elapsed() > LOCK_PATIENCE {
                    return Err(io::Error::other("another node is using it"));
                }
                std::thread::sleep(Duration::from_millis(20));
            }
            result => return Ok(result?),
        }
    }
}
