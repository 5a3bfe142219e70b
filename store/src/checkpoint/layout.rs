//! Where blocks, records and directories lie in the store. This is a stored format.

use std::io;

use bytes::Bytes;
use railstock_proto::internal as pb;

use crate::disk::Disk;
use crate::store::{corrupt, keys};

pub(super) type RecordKey = [u8; 16];

/// No record's key begins with either.
const DIRECTORY: u8 = b'#';
const BLOCK: u8 = b'$';

/// The records whose keys begin with the same three bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group(pub(super) u32);

impl Group {
    pub(super) fn of(key: &RecordKey) -> Group {
        Group(u32::from_be_bytes([0, key[0], key[1], key[2]]))
    }

    pub(super) fn directory(self, generation: u64) -> Stored {
        let key = (u128::from(DIRECTORY) << 120 | u128::from(self.0)).to_be_bytes();
        Stored { key, generation }
    }

    /// A generation's blocks lie together and in order, so sled adds them without reading a leaf.
    pub(super) fn block(self, &pb::Block { generation, number, .. }: &pb::Block) -> Stored {
        let place = u128::from(generation) << 56 | u128::from(self.0) << 32 | u128::from(number);
        Stored { key: (u128::from(BLOCK) << 120 | place).to_be_bytes(), generation }
    }
}

/// What one generation wrote under one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stored {
    pub(super) key: RecordKey,
    pub(super) generation: u64,
}

impl Stored {
    pub(super) fn store_key(self) -> Vec<u8> {
        [&[keys::CHECKPOINT][..], &self.key, &self.generation.to_be_bytes()].concat()
    }

    pub(super) fn parse(store_key: &[u8]) -> Option<Stored> {
        let (key, generation) = store_key.get(1..)?.split_first_chunk()?;
        Some(Stored { key: *key, generation: u64::from_be_bytes(generation.try_into().ok()?) })
    }

    /// The group that it belongs to, whether it is a directory, a block or a record.
    pub(super) fn group(self) -> Group {
        match (self.key[0], u128::from_be_bytes(self.key)) {
            (DIRECTORY, key) => Group(key as u32),
            (BLOCK, key) => Group((key >> 32) as u32 & 0xff_ffff),
            _ => Group::of(&self.key),
        }
    }

    pub(super) fn read(self, disk: &Disk) -> io::Result<Bytes> {
        let stored = disk.read(&self.store_key())?.ok_or_else(|| missing(&self.key))?;
        lz4_flex::decompress_size_prepended(&stored).map(Bytes::from).map_err(corrupt)
    }
}

pub(super) fn missing(key: &RecordKey) -> io::Error {
    corrupt(format_args!("the record {} is missing", key.escape_ascii()))
}
