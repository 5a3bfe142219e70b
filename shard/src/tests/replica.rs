//! The least that a node does for a shard, all in memory: it keeps every run, and one checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use railstock_proto::internal as pb;
use railstock_stock::{Run, Time};
use railstock_timetable::RunKey;

use crate::convert::Malformed;
use crate::records::{self, Assembly, Selection};
use crate::{Command, Key, RecordKey, Runs, Shard};

#[derive(Default)]
pub(super) struct AllRuns {
    runs: BTreeMap<RunKey, Run>,
    /// While a command is applied, the runs that it may use. A node might have no others.
    needed: Option<BTreeSet<RunKey>>,
}

impl AllRuns {
    fn is_loaded(&self, key: RunKey) -> bool {
        self.needed.as_ref().is_none_or(|needed| needed.contains(&key))
    }
}

impl Runs for AllRuns {
    fn get(&self, key: RunKey) -> Option<&Run> {
        self.runs.get(&key).filter(|_| self.is_loaded(key))
    }

    fn get_mut(&mut self, key: RunKey) -> Option<&mut Run> {
        self.is_loaded(key).then(|| self.runs.get_mut(&key))?
    }

    fn note_change(&mut self, _: RunKey) {}

    fn insert(&mut self, key: RunKey, run: Run) {
        self.runs.insert(key, run);
    }

    fn remove(&mut self, key: RunKey) {
        self.runs.remove(&key);
    }
}

#[derive(Default)]
pub(super) struct Replica {
    pub(super) shard: Shard,
    pub(super) runs: AllRuns,
    pub(super) checkpoint: BTreeMap<RecordKey, Bytes>,
}

impl Replica {
    pub(super) fn try_apply(
        &mut self,
        stamp: i64,
        command: Command,
    ) -> Result<pb::Outcome, Malformed> {
        let needed = crate::needs(&self.shard, Time(stamp), &command);
        self.runs.needed = Some(needed.into_iter().map(|(key, _)| key).collect());
        let outcome = crate::apply(&mut self.shard, Time(stamp), command, &mut self.runs);
        self.runs.needed = None;
        outcome
    }

    pub(super) fn apply(&mut self, stamp: i64, command: Bytes) -> pb::Outcome {
        self.try_apply(stamp, Command::decode(command).unwrap()).unwrap()
    }

    /// The hash that an audit reports, which covers every stored record.
    pub(super) fn hash(&self) -> u64 {
        let records = self.records(Selection::everything(&self.shard, &self.runs));
        records.iter().map(records::hash).fold(0, u64::wrapping_add)
    }

    /// The records of the runs in the slots that are frozen.
    pub(super) fn outgoing(&self) -> Vec<pb::Record> {
        let r#move = self.shard.outgoing().unwrap();
        self.records(Selection::moving(&self.shard, &self.runs, r#move).unwrap())
    }

    /// Writes what has changed to the checkpoint, and starts again from nothing but that.
    pub(super) fn restart(&mut self) {
        put(&mut self.checkpoint, records::take_changes(&mut self.shard, &self.runs));
        let read = |key: Key| Ok::<_, Malformed>(self.checkpoint[&key.encode()].clone());
        self.shard = records::load(self.checkpoint.keys().copied(), read).unwrap();
        let mut assemblies = BTreeMap::<_, Assembly>::new();
        for (key, value) in &self.checkpoint {
            if let Key::Run(run, part) = Key::decode(key).unwrap() {
                assemblies.entry(run).or_default().add(part, value.clone()).unwrap();
            }
        }
        let plan = |hash| self.shard.plan(hash).map(|it| it.plan);
        let runs = assemblies.into_iter().map(|(key, it)| (key, it.finish(plan).unwrap().1));
        self.runs.runs = runs.collect();
    }

    pub(super) fn records(&self, Selection { ranges, changes }: Selection) -> Vec<pb::Record> {
        let stored = ranges.into_iter().flat_map(|range| self.checkpoint.range(range));
        let mut records = stored.map(|(key, value)| (*key, value.clone())).collect();
        put(&mut records, changes);
        let record = |(key, value): (RecordKey, _)| pb::Record { key: key.to_vec().into(), value };
        records.into_iter().map(record).collect()
    }
}

fn put(records: &mut BTreeMap<RecordKey, Bytes>, changes: records::Changes) {
    for (key, value) in changes.encode() {
        match value {
            Some(edit) => records.insert(key, edit.added),
            None => records.remove(&key),
        };
    }
}
