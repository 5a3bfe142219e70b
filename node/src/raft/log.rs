//! The Raft log. Checkpoints keep it short, so all of it is also in memory, and the disk is read only
//! at start.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogState, RaftLogReader};
use parking_lot::RwLock;
use prost::Message;
use railstock_net::Env;
use railstock_proto::internal as pb;
use railstock_shard::ENTRY_BYTES;
use railstock_stock::Time;
use railstock_store::{Bulk, Change, Disk, Durability, Job, corrupt, keys};

use super::types::{Entry, LogId, Stamped, Types, Vote};
use super::wire;
use crate::pace::Pace;

/// What an entry costs beside its command, so that many small ones also bring a checkpoint.
const ENTRY_OVERHEAD_BYTES: u64 = 512;
const REMOVAL_BYTES: u64 = 128 << 10;

#[derive(Default)]
struct Contents {
    vote: Option<Vote>,
    purged: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
}

#[derive(Clone)]
pub(crate) struct Log {
    env: Env,
    disk: Disk,
    contents: Arc<RwLock<Contents>>,
}

fn key(index: u64) -> Vec<u8> {
    [&[keys::LOG][..], &index.to_be_bytes()].concat()
}

fn weight(entry: &Entry) -> u64 {
    match &entry.payload {
        EntryPayload::Normal(stamped) => ENTRY_OVERHEAD_BYTES + stamped.command.len() as u64,
        _ => ENTRY_OVERHEAD_BYTES,
    }
}

fn remove_all(disk: &Disk, indexes: impl IntoIterator<Item = u64>) -> io::Result<()> {
    let mut bulk = Bulk::new(disk);
    indexes.into_iter().try_for_each(|index| bulk.push(Change::Remove(key(index))))?;
    bulk.flush(Durability::Buffered)
}

impl Log {
    pub(super) fn open(env: Env, disk: Disk) -> io::Result<Log> {
        let mut contents = Contents {
            vote: disk.get(keys::VOTE)?.map(wire::vote_from),
            purged: disk.get(keys::PURGED)?.map(wire::log_id_from),
            entries: BTreeMap::new(),
        };
        let mut next = contents.purged.map_or(0, |id| id.index + 1);
        let mut left_by_a_purge = Vec::new();
        for stored in disk.scan(&[keys::LOG])? {
            let entry = pb::Entry::decode(stored?).map_err(corrupt)?;
            let entry = wire::entry_from(entry)?;
            match entry.log_id.index {
                index if index < next => left_by_a_purge.push(index),
                index if index > next => return Err(corrupt(format!("log entry {next} is gone"))),
                index => {
                    contents.entries.insert(index, entry);
                    next += 1;
                }
            }
        }
        remove_all(&disk, left_by_a_purge)?;
        Ok(Log { env, disk, contents: Arc::new(RwLock::new(contents)) })
    }

    /// Commits wait behind these removals for the writer, so it pauses while the log is growing.
    fn remove_purged(&self, entries: BTreeMap<u64, Entry>) -> io::Result<()> {
        let (mut bulk, mut pace, mut bytes) = (Bulk::new(&self.disk), Pace::new(&self.env), 0);
        let mut length = 0;
        for (index, entry) in entries {
            bulk.push(Change::Remove(key(index)))?;
            bytes += weight(&entry);
            if bytes >= REMOVAL_BYTES {
                bytes = 0;
                bulk.flush(Durability::Buffered)?;
                let now = self.contents.read().entries.len();
                pace.step(|| std::mem::replace(&mut length, now) != now);
            }
        }
        bulk.flush(Durability::Buffered)
    }

    pub(super) fn purged_index(&self) -> Option<u64> {
        self.contents.read().purged.map(|id| id.index)
    }

    /// The index of the last entry that lies at least `bytes` from the end.
    pub(crate) fn index_before_last(&self, bytes: u64) -> Option<u64> {
        let contents = self.contents.read();
        let mut newest_first = contents.entries.values().rev();
        let mut total = 0;
        let found = newest_first.find(|entry| {
            total += weight(entry);
            total >= bytes
        });
        found.map(|entry| entry.log_id.index)
    }

    pub(crate) fn last_id(&self) -> Option<LogId> {
        let contents = self.contents.read();
        contents.entries.values().next_back().map(|entry| entry.log_id).or(contents.purged)
    }

    /// Every later command, committed or not. `None` if some have been dropped.
    pub(crate) fn commands_after(&self, index: Option<u64>) -> Option<Vec<Stamped>> {
        let contents = self.contents.read();
        let later = contents.entries.range(index.map_or(0, |index| index + 1)..);
        let commands = later.filter_map(|(_, entry)| match &entry.payload {
            EntryPayload::Normal(stamped) => Some(stamped.clone()),
            _ => None,
        });
        (contents.purged.map(|id| id.index) <= index).then(|| commands.collect())
    }

    /// The latest time that a leader stamped.
    pub(crate) fn last_stamp(&self) -> Option<Time> {
        self.contents.read().entries.values().rev().find_map(|entry| match &entry.payload {
            EntryPayload::Normal(it) if it.time != Stamped::NO_TIME => Some(it.time),
            _ => None,
        })
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let contents = self.contents.read();
        let from_start = (range.start_bound(), std::ops::Bound::Unbounded);
        let entries = contents.entries.range::<u64, _>(from_start);
        Ok(entries.take_while(|(index, _)| range.contains(index)).map(|(_, e)| e.clone()).collect())
    }

    /// openraft limits a message by count alone, and a large one would hold up heartbeats.
    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let mut entries = self.try_get_log_entries(start..end).await?;
        let mut total = 0;
        entries.retain(|entry| {
            let room = total < ENTRY_BYTES as u64;
            total += weight(entry);
            room
        });
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.contents.read().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Log;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.contents.read().purged;
        Ok(LogState { last_purged_log_id, last_log_id: self.last_id() })
    }

    async fn get_log_reader(&mut self) -> Log {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.disk
            .write(vec![Change::put(keys::VOTE, &wire::vote(vote))], Durability::Synced)
            .await?;
        self.contents.write().vote = Some(*vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let mut changes = Vec::new();
        for entry in entries {
            changes.push(Change::put(&key(entry.log_id.index), &wire::entry(&entry)));
            self.contents.write().entries.insert(entry.log_id.index, entry);
        }
        let done = Box::new(|result| flushed.io_completed(result));
        self.disk.submit(Job { changes, durability: Durability::Synced, done }).await
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let removed = self.contents.write().entries.split_off(&last.map_or(0, |id| id.index + 1));
        // From the end, so that a crash leaves no hole.
        let changes = removed.into_keys().rev().map(|index| Change::Remove(key(index))).collect();
        self.disk.write(changes, Durability::Synced).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let removed = {
            let mut contents = self.contents.write();
            contents.purged = Some(last);
            let kept = contents.entries.split_off(&(last.index + 1));
            std::mem::replace(&mut contents.entries, kept)
        };
        let changes = vec![Change::put(keys::PURGED, &wire::log_id(&last))];
        self.disk
            .submit(Job { changes, durability: Durability::Buffered, done: Box::new(drop) })
            .await?;
        // Raft need not wait for this. If it fails, so does the next append.
        let log = self.clone();
        self.env.spawn_blocking(Box::new(move || drop(log.remove_purged(removed))));
        Ok(())
    }
}
