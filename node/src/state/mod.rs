//! Everything that a shard's replicas agree on. It changes only by [`State::apply`], which takes
//! its time from the log and reads only its own checkpoint, so every replica comes to the same
//! state.

mod audit;
mod backup;
mod catalog;
mod deletion;
mod feed;
mod handover;
mod image;
mod index;
mod journeys;
mod key;
mod loader;
mod open_run;
mod operations;
mod paging;
mod plans;
mod reads;
mod runs;
mod slots;
mod tiers;
mod uploads;
mod writes;

use std::io;

use bytes::{Bytes, BytesMut};
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_shard::convert::{FromWire, Malformed, pack};
use railstock_shard::{Catalog, HashedPlan, ShardId, Slot, Topology, Version};
use railstock_stock::Time;
use railstock_timetable::RunKey;

pub(crate) use self::audit::Audit;
pub(crate) use self::image::Image;
use self::key::Key;
pub(crate) use self::paging::{Backlog, Fetched};
use self::runs::Runs;
use self::slots::Slots;
use self::uploads::Uploads;
pub(crate) use self::writes::NO_USE_FOR_PLAN;

/// About the size of a booking for one.
const ANSWER_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) position: pb::Position,
    /// `None` until the shard is founded.
    shard: Option<ShardId>,
    version: Version,
    clock: Time,
    slots: Slots,
    /// The move for which slots are frozen.
    outgoing: Option<pb::Move>,
    /// The backup for which writes are paused.
    paused_for: Option<u64>,
    /// The latest backups whose pause has ended, oldest first.
    resumed: Vec<u64>,
    runs: Runs,
    uploads: Uploads,
    /// Empty on every shard but the first.
    catalog: Catalog,
    timetable_changed: bool,
    /// The keys that a checkpoint is writing.
    saving: Vec<Key>,
    /// An audit that the last command asked for. It is no part of the replicated state.
    pub(crate) audit_due: Option<u64>,
    /// A command failed part-way, so the state must not be stored or sent.
    pub(crate) is_torn: bool,
}

/// Why a command did nothing.
#[derive(Debug)]
enum Declined {
    Busy,
    Refused(String),
    /// It may be half done, and the node must stop.
    Fault(io::Error),
}

fn unknown(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("it needs a later release: {cause}"))
}

impl From<io::Error> for Declined {
    fn from(fault: io::Error) -> Declined {
        Declined::Fault(fault)
    }
}

fn refused(why: &str) -> Declined {
    Declined::Refused(why.to_owned())
}

impl From<Malformed> for Declined {
    fn from(cause: Malformed) -> Declined {
        Declined::Refused(cause.to_string())
    }
}

impl State {
    /// Fails only for a command that this release does not know, or if the disk does.
    pub(crate) fn apply(&mut self, stamp: Time, command: Bytes) -> io::Result<pb::Outcome> {
        let command = pb::Command::decode(command).map_err(unknown)?.kind;
        let command = command.ok_or_else(|| unknown("an unknown command"))?;
        self.clock = self.clock.max(stamp);

        let mut outcome = pb::Outcome {
            now: self.clock.0,
            version: self.version.to_wire(),
            ..Default::default()
        };
        let result = match command {
            Kind::Writes(batch) => {
                let mut buffer = BytesMut::with_capacity(batch.writes.len() * ANSWER_BYTES);
                outcome.answers.reserve(batch.writes.len());
                for write in &batch.writes {
                    let write = pb::Write::decode(&**write).map_err(unknown)?;
                    self.prepare(&write)?;
                    outcome.answers.push(pack(&mut buffer, &self.write(write).map_err(unknown)?));
                }
                outcome.set_verdict(pb::Verdict::Done);
                return Ok(outcome);
            }
            Kind::Found(found) => self.found(found),
            _ if !self.is_founded() => Err(Declined::Busy),
            Kind::Tick(_) => self.tick(),
            Kind::Stage(stage) => self.uploads.stage(stage, self.clock),
            Kind::PutTimetable(put) => self.put_timetable(put),
            Kind::SetMembers(members) => self.set_members(members),
            Kind::AddShard(shard) => self.add_shard(shard),
            Kind::Drain(drain) => self.drain(drain.shard),
            Kind::BeginMove(r#move) => self.begin_move(r#move),
            Kind::EndMove(end) => self.end_move(end),
            Kind::BeginRestore(backup) => self.begin_restore(backup),
            Kind::Freeze(r#move) => self.freeze(r#move),
            Kind::Install(install) => self.install(install),
            Kind::Release(number) => self.release(number),
            Kind::PauseWrites(backup) => self.pause_writes(backup),
            Kind::ResumeWrites(backup) => {
                self.resume_writes(backup);
                Ok(())
            }
            Kind::Adopt(adopt) => self.adopt(adopt),
            Kind::TrimFeed(until) => self.trim_feed(Time(until)),
            Kind::DeleteRuns(arrived_by) => self.delete_runs(Time(arrived_by)),
            Kind::RaiseVersion(number) => {
                let known = Version::known(number).ok_or_else(|| unknown("an unknown version"))?;
                self.version = self.version.max(known);
                outcome.version = self.version.to_wire();
                Ok(())
            }
            Kind::Audit(id) => {
                self.audit_due = Some(id);
                Ok(())
            }
        };
        outcome.topology = self.catalog.topology.as_ref().map(|topology| topology.to_wire());
        outcome.feed_end = self.feed_end();
        match result {
            Ok(()) => outcome.set_verdict(pb::Verdict::Done),
            Err(Declined::Busy) => outcome.set_verdict(pb::Verdict::Busy),
            Err(Declined::Fault(fault)) => return Err(fault),
            Err(Declined::Refused(message)) => {
                outcome.set_verdict(pb::Verdict::Refused);
                outcome.message = message;
            }
        }
        Ok(outcome)
    }

    /// Brings the run that a write names into memory, and up to the present.
    fn prepare(&mut self, write: &pb::Write) -> io::Result<()> {
        if let Ok(key) = RunKey::from_wire(write.run.unwrap_or_default())
            && self.slots.error(Slot::of(key)).is_none()
            && self.paused_for.is_none()
        {
            self.runs.advance(key, self.clock)?;
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<(), Declined> {
        if self.paused_for.is_some() {
            return Err(Declined::Busy);
        }
        self.runs.run_timers(self.clock)?;
        self.uploads.drop_abandoned(self.clock);
        Ok(())
    }

    /// No slot moves to or from a shard before this, so any version of the table gives the same.
    fn found(&mut self, found: pb::command::Found) -> Result<(), Declined> {
        if !self.is_founded() {
            let (shard, topology) = (ShardId(found.shard), found.topology.unwrap_or_default());
            let topology = Topology::try_from(topology)?;
            self.shard = Some(shard);
            self.slots = Slots::founded(shard, &topology);
            self.catalog.topology = (shard == ShardId::FIRST).then(|| topology.into());
        }
        Ok(())
    }

    pub(crate) fn is_founded(&self) -> bool {
        self.shard.is_some()
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(crate) fn clock(&self) -> Time {
        self.clock
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn plan(&self, hash: u64) -> Option<HashedPlan> {
        self.runs.plan(hash)
    }

    /// When a tick would next change something.
    pub(crate) fn next_due(&self) -> Option<Time> {
        let due = self.runs.next_due().into_iter().chain(self.uploads.next_due());
        due.min().filter(|_| self.paused_for.is_none())
    }

    /// The parts of a replica's condition that its state knows.
    pub(crate) fn condition(&self) -> pb::Condition {
        pb::Condition {
            applied_index: self.position.applied.map_or(0, |applied| applied.index),
            slots: self.slots.owned().count() as u32,
            runs: self.runs.index.runs(),
            bookings: self.runs.index.bookings,
            version: self.version.to_wire(),
            hot_runs: self.runs.tiers.hot_runs,
            hot_bytes: self.runs.tiers.hot_bytes,
            ..Default::default()
        }
    }
}

#[cfg(test)]
mod tests;
