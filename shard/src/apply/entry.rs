//! Reading a log entry's bytes as a command. It needs no state, so a node does it outside the lock.

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_stock::{RunAddress, Time, Version};
use railstock_timetable::RunKey;

use super::job::{Decided, Job};
use super::moves::Arrival;
use crate::command::{Action, Write, known, version_of};
use crate::convert::{FromWire, Malformed};
use crate::state::Shard;

pub struct Command(pub(super) Body);

pub(super) enum Body {
    Writes(Vec<Result<Write, Malformed>>),
    Job(Job, Time),
    /// A job whose result this replica has already.
    Decided(Box<Decided>),
    /// An install may come with its runs.
    Other(Box<Kind>, Option<Box<Arrival>>),
}

impl Command {
    /// Fails for a command, or a kind of write, that this release does not know.
    pub fn decode(bytes: Bytes) -> Result<Command, Malformed> {
        Ok(Command(match known(pb::Command::decode(bytes)?.kind)? {
            Kind::Writes(batch) => {
                let mut writes = Vec::with_capacity(batch.writes.len());
                for write in &batch.writes {
                    writes.push(Write::decode(write)?);
                }
                Body::Writes(writes)
            }
            Kind::Job(pb::command::Job { run, time, writes }) => {
                let run = RunKey::from_wire(RunAddress::from_field(run)?)?;
                Body::Job(Job::new(run, writes)?, Time(time))
            }
            other => Body::Other(Box::new(other), None),
        }))
    }

    /// Saves deciding a job again. `decided` gives the result of a job on that run, if the run has
    /// not changed since it was copied.
    pub fn recall(&mut self, shard: &Shard, decided: impl FnOnce(RunKey) -> Option<Box<Decided>>) {
        if let Body::Job(job, time) = &self.0
            && let Some(decided) = decided(job.run())
            && decided.is_of(job, *time)
            && decided.holds_for(shard)
        {
            self.0 = Body::Decided(decided);
        }
    }

    /// Saves unpacking an install's runs again.
    pub fn recall_arrival(&mut self, arrival: &mut Option<Box<Arrival>>) {
        if let Body::Other(kind, own @ None) = &mut self.0
            && matches!(**kind, Kind::Install(_))
        {
            *own = arrival.take();
        }
    }

    /// The shard has at least this version once the command is done.
    pub fn version(&self) -> Version {
        self.kind().map_or(Version::FIRST, version_of)
    }

    /// Whether its work may grow with the number of a run's bookings.
    pub fn may_take_long(&self) -> bool {
        match &self.0 {
            Body::Writes(writes) => writes
                .iter()
                .flatten()
                .any(|it| matches!(it.action, Ok(Action::Reshape(_) | Action::Replay(_)))),
            Body::Job(..) | Body::Decided(_) => true,
            Body::Other(kind, _) => matches!(**kind, Kind::Install(_) | Kind::Adopt(_)),
        }
    }

    /// `None` for a batch of writes, or a job.
    pub fn kind(&self) -> Option<&Kind> {
        if let Body::Other(kind, _) = &self.0 { Some(kind) } else { None }
    }
}
