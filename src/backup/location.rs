//! Where a backup is kept. This hides from the commands whether that is a disk or a bucket.

use std::ffi::OsString;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::{bucket, disk};

/// A backup, or a folder of them.
#[derive(Clone)]
pub(crate) enum Location {
    Disk(PathBuf),
    Bucket(bucket::Key),
}

impl Location {
    /// For clap. A path need not be UTF-8.
    pub(crate) fn parser() -> impl TypedValueParser<Value = Location> {
        OsStringValueParser::new().try_map(Location::parse)
    }

    fn parse(text: OsString) -> Result<Location> {
        match text.to_str().and_then(|text| text.split_once("://")) {
            Some(("s3", rest)) => Ok(Location::Bucket(bucket::Key::parse(rest)?)),
            // A schedule would otherwise make a local folder of that name, and seem to work.
            Some((scheme, _)) if scheme.chars().all(|it| it.is_ascii_alphanumeric()) => {
                bail!("write a path or s3://BUCKET/KEY; {scheme}:// is not supported")
            }
            _ if text.is_empty() => bail!("write a path or s3://BUCKET/KEY"),
            _ => Ok(Location::Disk(text.into())),
        }
    }

    pub(super) fn ends_with_slash(&self) -> bool {
        self.to_string().ends_with('/')
    }

    pub(super) fn child(&self, name: &str) -> Location {
        match self {
            Location::Disk(path) => Location::Disk(path.join(name)),
            Location::Bucket(key) => Location::Bucket(key.child(name)),
        }
    }

    pub(super) fn make_folder(&self) -> Result<()> {
        let Location::Disk(path) = self else { return Ok(()) };
        disk::make_folder(path).with_context(|| format!("cannot make the folder {self}"))
    }

    /// The names of what lies directly in this folder.
    pub(super) async fn list(&self) -> Result<Vec<String>> {
        let names = match self {
            Location::Disk(path) => disk::list(path),
            Location::Bucket(key) => key.list().await,
        };
        names.with_context(|| format!("cannot list {self}"))
    }

    pub(super) async fn delete(&self) -> Result<()> {
        let deleted = match self {
            Location::Disk(path) => std::fs::remove_file(path).map_err(Into::into),
            Location::Bucket(key) => key.delete().await,
        };
        deleted.with_context(|| format!("cannot delete {self}"))
    }

    /// Returns `None` if this may be a folder.
    pub(super) async fn open(&self) -> Result<Option<Source>> {
        let source = match self {
            Location::Disk(path) => disk::Source::open(path).map(|it| it.map(Source::Disk)),
            Location::Bucket(key) => key.open().await.map(|it| it.map(Source::Bucket)),
        };
        source.with_context(|| format!("cannot read {self}"))
    }

    pub(super) async fn exists(&self) -> Result<bool> {
        match self {
            Location::Disk(path) => Ok(path.symlink_metadata().is_ok()),
            Location::Bucket(key) => {
                Ok(key.open().await.with_context(|| format!("cannot reach {self}"))?.is_some())
            }
        }
    }

    pub(super) async fn create(&self) -> Result<Draft> {
        match self {
            Location::Disk(path) => Ok(Draft::Disk(disk::Draft::create(path)?)),
            Location::Bucket(key) => Ok(Draft::Bucket(key.create().await?)),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Disk(path) => path.display().fmt(f),
            Location::Bucket(key) => key.fmt(f),
        }
    }
}

/// An open backup. It never gives the bytes of another that has taken its name.
pub(super) enum Source {
    Disk(disk::Source),
    Bucket(bucket::Source),
}

impl Source {
    pub(super) fn size(&self) -> u64 {
        match self {
            Source::Disk(file) => file.size,
            Source::Bucket(object) => object.size(),
        }
    }

    pub(super) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        match self {
            Source::Disk(file) => file.read(range).await,
            Source::Bucket(object) => object.read(range).await,
        }
    }
}

/// A backup that is being written, and has no name yet.
pub(super) enum Draft {
    Disk(disk::Draft),
    Bucket(bucket::Draft),
}

impl Draft {
    pub(super) async fn write(&mut self, data: &[u8]) -> Result<()> {
        match self {
            Draft::Disk(file) => file.write(data),
            Draft::Bucket(upload) => upload.write(data).await,
        }
    }

    /// Makes it durable, and only then gives it its name.
    pub(super) async fn publish(self) -> Result<()> {
        match self {
            Draft::Disk(file) => file.publish(),
            Draft::Bucket(upload) => upload.publish().await,
        }
    }

    pub(super) async fn discard(self) {
        if let Draft::Bucket(upload) = self {
            upload.discard().await;
        }
    }
}
