//! The backup file. This is a stored format, and `docs/backups.md` describes it.
//!
//! After the magic and the version come frames: a length, its complement, a `BackupFrame`, and a
//! checksum. Each checksum seeds the next, so a frame that is lost or out of place shows too.
//! The writer and the reader apply the same rules (`contents`), so what is written can be read.

mod contents;
#[cfg(test)]
mod tests;

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use railstock_net::transport::MESSAGE_BYTES;
use railstock_proto::api::BackupSummary;
use railstock_proto::internal::BackupFrame;
use railstock_proto::internal::backup_frame::Part;
use railstock_shard::Version;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::contents::Contents;

const MAGIC: &[u8] = b"RAILSTOCK BACKUP";
const PREAMBLE_BYTES: usize = MAGIC.len() + size_of::<u32>();
const LENGTH_BYTES: usize = 2 * size_of::<u32>();
const CHECKSUM_BYTES: usize = size_of::<u64>();
/// A frame holds what a node sent in one message.
const FRAME_BYTES: usize = MESSAGE_BYTES;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BackupError {
    #[error("it is not a Railstock backup")]
    NotABackup,
    #[error(
        "it has format version {0}, and this release reads up to {newest}; use a later release",
        newest = Version::NEWEST
    )]
    UnknownVersion(u32),
    #[error("it is truncated: it stops after {0} bytes, before its end frame")]
    Truncated(u64),
    #[error("it is damaged in the frame at byte {offset}: {cause}")]
    Damaged { offset: u64, cause: &'static str },
}

/// How far a file has been written or read.
#[derive(Default)]
struct Progress {
    version: Version,
    offset: u64,
    checksum: u64,
    contents: Contents,
}

impl Progress {
    /// The version seeds the first checksum, so that it cannot be changed unnoticed.
    fn begin(&mut self, version: Version) {
        (self.version, self.checksum) = (version, version.to_wire().into());
        self.offset = PREAMBLE_BYTES as u64;
    }

    fn damaged(&self, cause: &'static str) -> BackupError {
        BackupError::Damaged { offset: self.offset, cause }
    }

    fn check_length(&self, length: usize) -> Result<(), BackupError> {
        if length > FRAME_BYTES { Err(self.damaged("it is over 256 MiB")) } else { Ok(()) }
    }

    fn checksum_of(&self, body: &[u8]) -> u64 {
        xxh3_64_with_seed(body, self.checksum)
    }

    fn advance(&mut self, part: &Part, length: usize, checksum: u64) -> Result<(), BackupError> {
        self.contents.accept(part).map_err(|cause| self.damaged(cause))?;
        self.offset += (LENGTH_BYTES + length + CHECKSUM_BYTES) as u64;
        self.checksum = checksum;
        Ok(())
    }

    fn summary(&self) -> BackupSummary {
        BackupSummary { size_bytes: self.offset, ..self.contents.summary.clone() }
    }
}

pub(super) struct BackupWriter(Progress);

impl BackupWriter {
    pub(super) fn new(version: Version) -> BackupWriter {
        BackupWriter(Progress { version, ..Progress::default() })
    }

    /// The bytes that add `part` to the file.
    pub(super) fn write(&mut self, part: Part) -> Result<Vec<u8>, BackupError> {
        let (progress, length) = (&mut self.0, part.encoded_len());
        progress.check_length(length)?;
        let mut bytes = Vec::with_capacity(PREAMBLE_BYTES + LENGTH_BYTES + length + CHECKSUM_BYTES);
        if progress.offset == 0 {
            bytes.put_slice(MAGIC);
            bytes.put_u32(progress.version.number());
            progress.begin(progress.version);
        }
        bytes.put_u32(length as u32);
        bytes.put_u32(!(length as u32));
        part.encode(&mut bytes);
        let checksum = progress.checksum_of(&bytes[bytes.len() - length..]);
        bytes.put_u64(checksum);
        progress.advance(&part, length, checksum)?;
        Ok(bytes)
    }

    pub(super) fn has_plan(&self, hash: u64) -> bool {
        self.0.contents.plans.contains(&hash)
    }

    /// The file's last bytes, and what it holds.
    pub(super) fn finish(mut self) -> Result<(Vec<u8>, BackupSummary), BackupError> {
        let bytes = self.write(Part::End(self.0.contents.sums()))?;
        Ok((bytes, self.0.summary()))
    }
}

/// Checks a backup file as its bytes come, holding no more than a frame of it.
#[derive(Default)]
pub struct BackupReader {
    progress: Progress,
    unread: BytesMut,
}

impl BackupReader {
    /// Checks the file's next bytes, and drops them.
    pub fn verify(&mut self, data: &[u8]) -> Result<(), BackupError> {
        self.feed(data);
        while self.next_part()?.is_some() {}
        Ok(())
    }

    /// What the file held, if it was whole.
    pub fn finish(&self) -> Result<BackupSummary, BackupError> {
        match self.progress.offset + self.unread.len() as u64 {
            0 => Err(BackupError::NotABackup),
            _ if self.progress.contents.ended => Ok(self.progress.summary()),
            size => Err(BackupError::Truncated(size)),
        }
    }

    /// The version of the shards whose runs it holds. It is known once a part has been read.
    pub(super) fn version(&self) -> Version {
        self.progress.version
    }

    pub(super) fn feed(&mut self, data: &[u8]) {
        self.unread.extend_from_slice(data);
    }

    /// Returns `None` if it needs more bytes.
    pub(super) fn next_part(&mut self) -> Result<Option<Part>, BackupError> {
        if self.progress.offset == 0 && !self.read_preamble()? {
            return Ok(None);
        }
        let (progress, mut rest) = (&mut self.progress, &self.unread[..]);
        if progress.contents.ended && !rest.is_empty() {
            return Err(progress.damaged("it comes after the end"));
        }
        let (Ok(length), Ok(complement)) = (rest.try_get_u32(), rest.try_get_u32()) else {
            return Ok(None);
        };
        if length != !complement {
            return Err(progress.damaged("its length is garbled"));
        }
        let length = length as usize;
        progress.check_length(length)?;
        if rest.len() < length + CHECKSUM_BYTES {
            return Ok(None);
        }

        self.unread.advance(LENGTH_BYTES);
        let (body, checksum) = (self.unread.split_to(length), self.unread.get_u64());
        if checksum != progress.checksum_of(&body) {
            return Err(progress.damaged("its checksum is wrong"));
        }
        // Decoded from a slice, a part that is kept does not keep the buffer around it.
        let part = BackupFrame::decode(&body[..]).ok().and_then(|frame| frame.part);
        let part = part.ok_or_else(|| progress.damaged("it cannot be decoded"))?;
        progress.advance(&part, length, checksum)?;
        Ok(Some(part))
    }

    /// Returns false if it needs more bytes.
    fn read_preamble(&mut self) -> Result<bool, BackupError> {
        if self.unread.iter().zip(MAGIC).any(|(found, expected)| found != expected) {
            return Err(BackupError::NotABackup);
        }
        if self.unread.len() < PREAMBLE_BYTES {
            return Ok(false);
        }
        self.unread.advance(MAGIC.len());
        let number = self.unread.get_u32();
        self.progress.begin(Version::known(number).ok_or(BackupError::UnknownVersion(number))?);
        Ok(true)
    }
}
