//! The commands that are not writes: founding, the catalog, moves, backups and upkeep. Most come
//! with the duplicates and mistakes that a shard must withstand.

use bytes::Bytes;
use fastrand::Rng;
use pb::command::{
    AddShard, Adopt, Drain, EndMove, Found, Install, Job, SetClock, SetMembers, SetReplicas, Stage,
};
use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::{SLOTS, ShardId, Version, new_shard};
use xxhash_rust::xxh3::xxh3_64;

use super::{Command, HOUR, Recorder, SECOND};
use crate::tests::fixtures::book;

impl Recorder {
    pub(super) fn founded(version: Version, seed: u64) -> Recorder {
        let mut it = Recorder { version, rng: Rng::with_seed(seed), ..Default::default() };
        let shards = [1, 2].map(|id| new_shard(ShardId(id), &format!("s{id}"), it.members(3)));
        let owners = (0..SLOTS as u32).map(|slot| 1 + slot % 2).collect();
        let (cluster_id, shards) = (seed, shards.into());
        let topology =
            pb::Topology { cluster_id, version: 1, shards, owners, ..Default::default() };
        for shard in [1, 2] {
            it.commit(shard, Command::Tick(Default::default()));
            it.commit(shard, Command::Found(Found { shard, topology: None }));
            it.commit(shard, Command::Found(Found { shard, topology: Some(topology.clone()) }));
            it.commit(shard, Command::Found(Found { shard: 3, topology: Some(topology.clone()) }));
            if version > Version::FIRST {
                it.commit(shard, Command::RaiseVersion(version.number()));
            }
        }
        it
    }

    pub(super) fn members(&mut self, count: usize) -> Vec<pb::Member> {
        let ids = (0..count).map(|_| self.new_id());
        ids.map(|id| pb::Member { id, address: format!("node-{id}:7001") }).collect()
    }

    /// Stages all but the last piece, from the back.
    pub(super) fn upload(&mut self, shard: u32, data: Vec<u8>) -> pb::Upload {
        let (id, size) = (xxh3_64(&data), data.len() / self.rng.usize(1..4) + 1);
        let mut pieces: Vec<_> = data.chunks(size).map(Bytes::copy_from_slice).collect();
        let (rest, staged) = (pieces.pop().unwrap_or_default(), pieces.len() as u32);
        for (index, piece) in (0..staged).zip(pieces).rev() {
            self.commit(shard, Command::Stage(Stage { upload: id, index, piece }));
        }
        pb::Upload { id, staged, rest }
    }

    /// Lists the slots of the latest runs that a shard owns.
    pub(super) fn slots_in_use(&self, shard: u32) -> Vec<u32> {
        let runs = (0..self.runs.len()).rev().filter(|run| self.owner(*run) == shard);
        runs.map(|run| self.runs[run].slot()).collect()
    }

    pub(super) fn outgoing(&self, shard: u32) -> Vec<u8> {
        pb::Records { records: self.shards[&shard].outgoing() }.encode_to_vec()
    }

    /// Adopts the runs of another cluster with the same slot table. A backup holds the records
    /// that a move would send.
    pub(super) fn restore(&mut self, mut earlier: Recorder) {
        (self.runs, self.last_id) = (earlier.runs.clone(), earlier.last_id);
        self.commit(1, Command::BeginRestore(7));
        self.commit(1, Command::BeginRestore(8));
        self.commit(1, Command::BeginMove(pb::Move::default()));
        for (source, target) in [(1, 2), (2, 1)] {
            let slots = earlier.slots_in_use(source);
            earlier.commit(source, Command::Freeze(pb::Move { number: 1, source, target, slots }));
            for shard in [target, source, source] {
                let runs = Some(self.upload(shard, earlier.outgoing(source)));
                self.commit(
                    shard,
                    Command::Adopt(Adopt { runs, clock: earlier.now, leapt_millis: 0 }),
                );
            }
        }
        self.put_timetable(7);
        self.commit(1, Command::BeginRestore(7));
        self.now = earlier.now;
        (0..200).for_each(|_| self.act());
    }

    pub(super) fn move_some_slots(&mut self) {
        let busier = |shard| self.todays_runs().filter(|run| self.owner(*run) == shard).count();
        let source = if busier(1) > busier(2) { 1 } else { 2 };
        let mut slots = self.slots_in_use(source);
        slots = vec![slots[self.rng.usize(..3)], self.rng.choice(slots).unwrap()];
        slots.dedup();
        self.move_slots(pb::Move { number: 0, source, target: 3 - source, slots });
    }

    pub(super) fn drain_the_second_shard(&mut self) {
        self.commit(1, Command::Drain(Drain { shard: 2 }));
        let slots = (0..).zip(&self.topology.owners).filter(|it| *it.1 == 2).map(|it| it.0);
        self.move_slots(pb::Move { number: 0, source: 2, target: 1, slots: slots.collect() });
    }

    fn move_slots(&mut self, planned: pb::Move) {
        let (source, target) = (planned.source, planned.target);
        self.commit(1, Command::BeginMove(planned.clone()));
        self.commit(1, Command::BeginMove(planned.clone()));
        let begun = self.topology.moves[0].clone();
        self.commit(target, Command::Freeze(begun.clone()));
        self.commit(source, Command::Freeze(begun.clone()));
        self.book_a_batch();
        self.tick();
        let backup = self.new_id();
        self.commit(1, Command::PauseWrites(backup));
        self.commit(1, Command::ResumeWrites(backup));

        let runs = Some(self.upload(target, self.outgoing(source)));
        let clock = self.now + self.rng.i64(-2..3) * SECOND;
        let install = Install { r#move: Some(begun.clone()), runs, clock, ..Default::default() };
        self.commit(target, Command::Install(Install { runs: None, ..install.clone() }));
        self.commit(target, Command::Install(install.clone()));
        self.commit(source, Command::Release(begun.number + 1));
        let feed_end = self.commit(source, Command::Release(begun.number)).feed_end;
        (0..4).for_each(|_| self.book());
        self.commit(1, Command::EndMove(EndMove { number: begun.number, feed_end }));

        self.commit(1, Command::EndMove(EndMove { number: begun.number, feed_end: 0 }));
        self.commit(1, Command::BeginMove(planned));
        self.commit(source, Command::Freeze(begun));
        self.commit(target, Command::Install(Install { runs: None, ..install }));
    }

    pub(super) fn back_up(&mut self) {
        let (backup, rival) = (self.new_id(), self.new_id());
        for (shard, id) in [(1, backup), (2, backup), (2, rival)] {
            self.commit(shard, Command::PauseWrites(id));
        }
        self.book();
        self.tick();
        self.clean_up();
        for (shard, id) in [(2, rival), (1, backup), (2, backup)] {
            self.commit(shard, Command::ResumeWrites(id));
            self.commit(shard, Command::PauseWrites(id));
        }
    }

    pub(super) fn edit_the_catalog(&mut self) {
        let (shard, count, id) = (self.rng.u32(1..8), self.rng.usize(1..4), self.new_id());
        let members = self.members(count);
        let command = match self.rng.u8(..12) {
            10 | 11 => Command::SetReplicas(SetReplicas {
                shard,
                replicas: count as u32,
                preferred: vec![id],
            }),
            0 | 1 => Command::SetMembers(SetMembers { shard, members, incarnation: 0 }),
            2..5 => Command::AddShard(AddShard {
                name: format!("s{shard}"),
                founders: members,
                ..Default::default()
            }),
            5 => Command::AddShard(AddShard {
                name: "no name".into(),
                founders: members,
                ..Default::default()
            }),
            6 | 7 if shard != 2 => Command::Drain(Drain { shard }),
            // This import began from an old timetable.
            8 => Command::PutTimetable(Default::default()),
            // Nothing uses this piece, so a tick drops it.
            _ => Command::Stage(Stage { upload: id, index: 0, piece: "abandoned".into() }),
        };
        let shard = if self.one_in(8) { 2 } else { 1 };
        self.commit(shard, command);
    }

    pub(super) fn tick(&mut self) {
        let shard = self.rng.u32(1..=2);
        self.commit(shard, Command::Tick(Default::default()));
    }

    pub(super) fn make_a_job(&mut self) {
        let run = self.some_run();
        let request = self.request(run);
        let writes = self.rng.bool().then(|| self.write(run, book(request)).encode_to_vec().into());
        let (address, time) = (Some(self.runs[run].address), self.now - SECOND);
        self.commit(
            self.owner(run),
            Command::Job(Job { run: address, time, writes: Vec::from_iter(writes) }),
        );
    }

    pub(super) fn set_clock(&mut self) {
        let (shard, automatic) = (self.rng.u32(1..=2), self.rng.bool());
        self.now -= self.rng.i64(0..300) * SECOND;
        self.commit(shard, Command::SetClock(SetClock { automatic }));
    }

    pub(super) fn clean_up(&mut self) {
        let (shard, id) = (self.rng.u32(1..=2), self.new_id());
        let until = self.now - self.rng.i64(0..30) * HOUR;
        self.commit(shard, Command::DeleteRuns(until));
        self.commit(shard, Command::TrimFeed(until));
        self.commit(shard, Command::Audit(id));
    }
}
