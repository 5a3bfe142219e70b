//! GTFS files in memory, from a folder, a zip, or pieces sent over the network.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use super::ImportError;
use crate::limits;

/// The files that an import reads.
const USED: [&str; 10] = [
    "agency.txt",
    "calendar.txt",
    "calendar_dates.txt",
    "frequencies.txt",
    "routes.txt",
    "stop_times.txt",
    "stops.txt",
    "transfers.txt",
    "translations.txt",
    "trips.txt",
];

/// The GTFS files that an import reads, by name.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    files: BTreeMap<&'static str, Vec<u8>>,
    /// With those of files that were passed over.
    bytes: usize,
}

impl Feed {
    /// Loads a folder or a zip.
    pub fn read(path: &Path) -> Result<Feed, ImportError> {
        let mut feed = Feed::default();
        let loaded = if path.is_dir() { feed.load_folder(path) } else { feed.load_zip(path) };
        loaded.map_err(|cause| ImportError::in_file(path.display(), cause))?;
        if feed.files.is_empty() {
            return Err(ImportError::in_file(
                path.display(),
                "holds no GTFS files, such as stops.txt",
            ));
        }
        Ok(feed)
    }

    /// Adds to the end of a file. One that an import does not read is passed over.
    pub fn append(&mut self, file_name: &str, data: &[u8]) -> Result<(), ImportError> {
        let name = used(file_name);
        self.count(data.len())
            .map_err(|cause| ImportError::in_file(name.unwrap_or("GTFS"), cause))?;
        if let Some(name) = name {
            self.files.entry(name).or_default().extend_from_slice(data);
        }
        Ok(())
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(&name, data)| (name, &data[..]))
    }

    pub(super) fn file(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).map(Vec::as_slice)
    }

    fn load_folder(&mut self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if let Some(name) = used(&path.to_string_lossy()) {
                File::open(&path).and_then(|file| self.load(name, file)).map_err(naming(name))?;
            }
        }
        Ok(())
    }

    fn load_zip(&mut self, path: &Path) -> io::Result<()> {
        let mut zip = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(|cause| {
            io::Error::other(format!("is neither a folder nor a zip ({cause})"))
        })?;
        let entries: Vec<_> = (zip.file_names().enumerate())
            .filter_map(|(index, path)| {
                let path = path.ok().filter(|path| !path.contains("__MACOSX"))?;
                Some((index, used(&path)?, path.matches(['/', '\\']).count()))
            })
            .collect();
        // The feed is what lies nearest the top; deeper folders may hold old copies.
        let top = entries.iter().map(|&(_, _, depth)| depth).min();
        for (index, name, _) in entries.into_iter().filter(|&(_, _, depth)| Some(depth) == top) {
            let entry = zip.by_index(index).map_err(io::Error::other);
            entry.and_then(|entry| self.load(name, entry)).map_err(naming(name))?;
        }
        Ok(())
    }

    fn load(&mut self, name: &'static str, source: impl Read) -> io::Result<()> {
        let mut data = Vec::new();
        // A zip may lie about sizes, so the limit is on what is read.
        source.take((limits::FEED_BYTES - self.bytes) as u64 + 1).read_to_end(&mut data)?;
        self.count(data.len())?;
        match self.files.insert(name, data) {
            Some(_) => Err(io::Error::other("there are two files of this name")),
            None => Ok(()),
        }
    }

    fn count(&mut self, bytes: usize) -> io::Result<()> {
        if bytes > limits::FEED_BYTES - self.bytes {
            let limit = limits::FEED_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the feed is larger than {limit} MiB, which is the limit"
            )));
        }
        self.bytes += bytes;
        Ok(())
    }
}

/// The proper name of the file at `path`, if an import reads it.
fn used(path: &str) -> Option<&'static str> {
    let name = path.rsplit(['/', '\\']).next()?;
    USED.into_iter().find(|used| used.eq_ignore_ascii_case(name))
}

fn naming(file: &str) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(format!("{file}: {cause}"))
}
