//! What a leader takes out of a command before it proposes it. An entry that a replica cannot read
//! would stop the shard, a dry run would have every replica work for nothing, and a slow write would
//! hold up other runs.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_stock::{Consist, Version};
use railstock_timetable::RunKey;

use crate::answer::error;
use crate::apply::Job;
use crate::command::{Action, Amendment, Write, known};
use crate::convert::Malformed;

pub struct Screened {
    /// The writes that were taken out of a batch, each with its place there.
    taken: Vec<(usize, Taken)>,
    /// A consist that nothing holds would be laid out again for each write that brings it.
    _consists: Vec<Arc<Consist>>,
}

enum Taken {
    Answered(Bytes),
    DryRun(Job),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Sale,
    Reshaping,
    /// Its sender does not wait for an answer.
    Acknowledgement,
    Other,
}

impl Screened {
    /// Gives the part of a command that is safe to propose. `divert` may answer a write instead.
    /// Fails for a command that this release, or a shard of this version, does not know.
    pub fn new(
        command: Kind,
        version: Version,
        mut divert: impl FnMut(RunKey, Purpose, &Bytes) -> Option<Bytes>,
    ) -> Result<(Kind, Screened), Malformed> {
        let mut command = known(Some(command))?;
        let (mut taken, mut consists) = (Vec::new(), Vec::new());
        let is_supported = match command {
            Kind::FenceTimetable(_) => version.fences_timetables(),
            Kind::SetClock(_) => version.guards_its_clock(),
            Kind::SetReplicas(_) | Kind::Rescue(_) | Kind::EndSuspension(_) => {
                version.changes_shards()
            }
            // Only the leader makes one, and it does not screen that.
            Kind::Job(_) => false,
            _ => true,
        };
        if !is_supported {
            return Err(Malformed::new(format_args!("a command after version {version}")));
        }
        if let Kind::Writes(batch) = &mut command {
            for (index, bytes) in batch.writes.iter().enumerate() {
                let write = Write::decode(bytes)?;
                let Ok(write @ Write { plan: Ok(plan), action: Ok(action), .. }) = &write else {
                    let answer = error(pb::ShardError::Malformed).encode_to_vec();
                    taken.push((index, Taken::Answered(answer.into())));
                    continue;
                };
                consists.extend(plan.iter().map(|it| it.plan.consist.clone()));
                let purpose = match action {
                    Action::Book(_) => Purpose::Sale,
                    Action::Reshape(_) => Purpose::Reshaping,
                    Action::Amend(_, Amendment::Acknowledge { .. }) => Purpose::Acknowledgement,
                    _ => Purpose::Other,
                };
                if let Some(answer) = divert(write.run.key, purpose, bytes) {
                    taken.push((index, Taken::Answered(answer)));
                } else if write.is_dry_run() {
                    taken.push((
                        index,
                        Taken::DryRun(Job::new(write.run.key, vec![bytes.clone()])?),
                    ));
                }
            }
            for (index, _) in taken.iter().rev() {
                batch.writes.remove(*index);
            }
        }
        Ok((command, Screened { taken, _consists: consists }))
    }

    pub fn has_answers(&self) -> bool {
        self.taken.iter().any(|(_, it)| matches!(it, Taken::Answered(_)))
    }

    pub fn has_dry_runs(&self) -> bool {
        self.taken.iter().any(|(_, it)| matches!(it, Taken::DryRun(_)))
    }

    /// Adds the answers to what was taken out, so that it does not fail the rest of its batch.
    pub fn complete<E>(
        self,
        mut outcome: pb::Outcome,
        mut try_out: impl FnMut(Job) -> Result<Bytes, E>,
    ) -> Result<pb::Outcome, E> {
        for (index, taken) in self.taken {
            let answer = match taken {
                Taken::Answered(answer) => answer,
                Taken::DryRun(job) => try_out(job)?,
            };
            outcome.answers.insert(index, answer);
        }
        Ok(outcome)
    }
}
