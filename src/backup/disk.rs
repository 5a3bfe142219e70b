//! Backups in files, which only their owner can read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use tempfile::NamedTempFile;

pub(super) fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A missing folder is empty, as a prefix is.
pub(super) fn list(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

pub(super) struct Source {
    file: Arc<File>,
    pub(super) size: u64,
}

impl Source {
    /// Returns `None` for a folder.
    pub(super) fn open(path: &Path) -> Result<Option<Source>> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_dir() {
            return Ok(None);
        }
        let size = file.seek(SeekFrom::End(0)).context("it cannot be a pipe")?;
        Ok(Some(Source { file: Arc::new(file), size }))
    }

    pub(super) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let (file, mut data) = (self.file.clone(), vec![0; (range.end - range.start) as usize]);
        let read = move || file.read_exact_at(&mut data, range.start).map(|()| data.into());
        Ok(tokio::task::spawn_blocking(read).await??)
    }
}

/// Dropping it removes its file.
pub(super) struct Draft {
    partial: NamedTempFile,
    folder: File,
    path: PathBuf,
}

impl Draft {
    pub(super) fn create(path: &Path) -> Result<Draft> {
        let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
        let parent = parent.unwrap_or(Path::new("."));
        let folder = File::open(parent)?;
        let partial =
            tempfile::Builder::new().prefix("railstock-").suffix(".partial").tempfile_in(parent)?;
        Ok(Draft { partial, folder, path: path.to_owned() })
    }

    pub(super) fn write(&mut self, data: &[u8]) -> Result<()> {
        Ok(self.partial.write_all(data)?)
    }

    pub(super) fn publish(self) -> Result<()> {
        self.partial.as_file().sync_all()?;
        self.partial.persist_noclobber(&self.path).map_err(|it| it.error)?;
        Ok(self.folder.sync_all()?)
    }
}
