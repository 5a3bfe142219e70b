//! The data folder: `FORMAT`, which says how to read the rest; `sled/`; `SYNCS`; and `BALLAST`.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

const CACHE_BYTES: u64 = 32 << 20;

/// The folder holds passenger ids, so only its owner may read it.
const FOLDER_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;

/// sled's flusher also empties one half-dead segment of 512 KiB at each turn. At its default of
/// 500 ms it falls behind a busy log, and the file grows while its contents do not.
const CLEAN_EVERY_MS: u64 = 10;

/// sled's lock can outlive the process that held it by a moment.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Folder {
    pub(super) db: sled::Db,
    /// How many syncs sled has been through, kept outside it.
    pub(super) syncs_file: File,
}

pub(super) fn open(path: &Path, newest_format: u32) -> io::Result<Folder> {
    let mut folders = DirBuilder::new();
    folders.recursive(true).mode(FOLDER_MODE).create(path)?;
    check_format(path, newest_format)?;
    let sled_path = path.join("sled");
    folders.create(&sled_path)?;
    restrict(&sled_path, FOLDER_MODE)?;
    repair(&sled_path)?;
    let config = sled::Config::new().path(&sled_path).cache_capacity(CACHE_BYTES);
    let db = config.flush_every_ms(Some(CLEAN_EVERY_MS)).open()?;
    let syncs_file = open_file(&path.join("SYNCS"))?;

    // sled syncs none of these, nor the free segments that a start erases in `db`.
    for created in
        [&sled_path.join("conf"), &sled_path.join("db"), &sled_path, path, &path.join("..")]
    {
        File::open(created)?.sync_all()?;
    }
    Ok(Folder { db, syncs_file })
}

fn open_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).mode(FILE_MODE).open(path)?;
    restrict(path, FILE_MODE).map(|()| file)
}

/// An earlier release let everyone read. A volume that belongs to another user is left as it is,
/// since this process then reaches it through its group.
fn restrict(path: &Path, mode: u32) -> io::Result<()> {
    match fs::set_permissions(path, Permissions::from_mode(mode)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

fn format_line(format: u32) -> String {
    format!("railstock data folder {format}\n")
}

fn check_format(path: &Path, newest: u32) -> io::Result<()> {
    let found = io::read_to_string(open_file(&path.join("FORMAT"))?)?;
    if found.is_empty() || (1..=newest).any(|format| found == format_line(format)) {
        return raise_format(path, 1);
    }
    Err(io::Error::other(format!(
        "its FORMAT file says {:?}, and this release reads up to {newest}; use a later release",
        found.trim(),
    )))
}

/// The line is never shorter than before, and lies in one sector, so a crash cannot tear it.
pub(super) fn raise_format(path: &Path, format: u32) -> io::Result<()> {
    let file = open_file(&path.join("FORMAT"))?;
    let found = io::read_to_string(&file)?;
    if found.is_empty() || (1..format).any(|lower| found == format_line(lower)) {
        file.write_all_at(format_line(format).as_bytes(), 0)?;
        file.sync_all()?;
    }
    Ok(())
}

/// Undoes what a killed process left half done, while holding the lock that sled takes next.
fn repair(sled_path: &Path) -> io::Result<()> {
    let db_file = open_file(&sled_path.join("db"))?;
    lock(&db_file)?;
    // Recovery takes all that it reads for stable, though the last write may be only in the cache.
    db_file.sync_all()?;
    let is_new = db_file.metadata()?.len() == 0;
    for entry in fs::read_dir(sled_path)? {
        let path = entry?.path();
        // sled would take a half-written snapshot or `conf` for damage, at every later start.
        if path.extension().is_some_and(|it| it == "generating") || is_new && path.ends_with("conf")
        {
            fs::remove_file(path)?;
        }
    }
    db_file.unlock()
}

fn lock(file: &File) -> io::Result<()> {
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                return Err(io::Error::other("another node is using it"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            result => return Ok(result?),
        }
    }
}
