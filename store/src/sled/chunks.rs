//! How a value lies in sled: behind its length and checksum, cut into small chunks.
//!
//! sled moves a leaf of more than about 128 KiB to a file that it never syncs, and silently skips
//! that file if it is missing. Small chunks keep every leaf in the main file.

use std::io;

use bytes::Bytes;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::store::corrupt;

const CHUNK_BYTES: usize = 4 << 10;
const HEADER_BYTES: usize = 12;

/// Covers the key too, so that a value under the wrong key is caught.
pub(super) fn checksum(key: &[u8], value: &[u8]) -> u64 {
    xxh3_64_with_seed(value, xxh3_64(key))
}

fn chunk_key(key: &[u8], index: usize) -> Vec<u8> {
    [key, &(index as u32).to_be_bytes()].concat()
}

/// The stored length, header included, and the checksum.
fn header(first_chunk: &[u8]) -> Option<(usize, u64)> {
    let (length, rest) = first_chunk.split_first_chunk()?;
    Some((u32::from_be_bytes(*length) as usize, u64::from_be_bytes(*rest.first_chunk()?)))
}

fn with_header(key: &[u8], value: &[u8]) -> Vec<u8> {
    let length = (HEADER_BYTES + value.len()) as u32;
    [&length.to_be_bytes()[..], &checksum(key, value).to_be_bytes(), value].concat()
}

pub(super) fn add(tree: &sled::Tree, key: &[u8], value: &[u8]) -> io::Result<()> {
    for (index, chunk) in with_header(key, value).chunks(CHUNK_BYTES).enumerate() {
        tree.insert(chunk_key(key, index), chunk)?;
    }
    Ok(())
}

pub(super) fn discard(tree: &sled::Tree, key: &[u8]) -> io::Result<()> {
    match tree.remove(chunk_key(key, 0))?.and_then(|chunk| header(&chunk)) {
        Some((length, _)) => (1..length.div_ceil(CHUNK_BYTES))
            .try_for_each(|index| tree.remove(chunk_key(key, index)).map(drop))?,
        // A crash may have cut an earlier attempt short.
        None => tree.scan_prefix(key).keys().try_for_each(|chunk| tree.remove(chunk?).map(drop))?,
    }
    Ok(())
}

/// Replaces a value, or removes it, atomically.
pub(super) fn set(tree: &sled::Tree, key: &[u8], value: Option<&[u8]>) -> io::Result<()> {
    let stored = value.map_or_else(Vec::new, |value| with_header(key, value));
    let first_key = chunk_key(key, 0);
    let old_length = tree.get(&first_key)?.and_then(|chunk| header(&chunk)).map_or(0, |old| old.0);

    // A batch takes a process-wide lock, which one chunk does not need.
    if stored.len().max(old_length) <= CHUNK_BYTES {
        match value {
            Some(_) => tree.insert(first_key, stored)?,
            None => tree.remove(first_key)?,
        };
        return Ok(());
    }
    let mut batch = sled::Batch::default();
    for (index, chunk) in stored.chunks(CHUNK_BYTES).enumerate() {
        batch.insert(chunk_key(key, index), chunk);
    }
    for index in stored.len().div_ceil(CHUNK_BYTES)..old_length.div_ceil(CHUNK_BYTES) {
        batch.remove(chunk_key(key, index));
    }
    Ok(tree.apply_batch(batch)?)
}

pub(super) fn get(tree: &sled::Tree, key: &[u8]) -> io::Result<Option<Bytes>> {
    let damaged = || corrupt(format_args!("the value at {} is damaged", key.escape_ascii()));
    let Some(first) = tree.get(chunk_key(key, 0))? else { return Ok(None) };
    let (length, expected) = header(&first).ok_or_else(damaged)?;
    let mut value = first[HEADER_BYTES..].to_vec();
    for index in 1..length.div_ceil(CHUNK_BYTES) {
        value.extend_from_slice(&tree.get(chunk_key(key, index))?.ok_or_else(damaged)?);
    }
    if checksum(key, &value) == expected { Ok(Some(value.into())) } else { Err(damaged()) }
}

/// Looks at no more than `limit` chunks.
pub(super) fn keys_after(
    tree: &sled::Tree,
    prefix: &[u8],
    after: Option<&[u8]>,
    limit: usize,
) -> io::Result<Vec<Vec<u8>>> {
    let start = after.map_or_else(|| prefix.to_vec(), |it| chunk_key(it, u32::MAX as usize));
    let mut keys = Vec::new();
    for chunk in tree.range(start..).keys().take(limit) {
        let chunk = chunk?;
        let key = chunk.split_last_chunk::<4>().filter(|(key, _)| key.starts_with(prefix));
        let Some((key, _)) = key else { break };
        keys.push(key.to_vec());
    }
    keys.dedup();
    Ok(keys)
}
