//! What a leader takes out of a command before it proposes it. An entry that a replica cannot read
//! would stop the shard, and a dry run would have every replica work for nothing.

use std::sync::Arc;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_proto::internal::command::Kind;
use railstock_stock::{Consist, Version};

use crate::answer::error;
use crate::apply::DryRun;
use crate::command::{Write, known};
use crate::convert::Malformed;

pub struct Screened {
    /// The writes that were taken out of a batch, each with its place there. `None` is a malformed one.
    taken: Vec<(usize, Option<DryRun>)>,
    /// A consist that nothing holds would be laid out again for each write that brings it.
    _consists: Vec<Arc<Consist>>,
}

impl Screened {
    /// Gives the part of a command that is safe to propose. Fails for a command that this release,
    /// or a shard of this version, does not know.
    pub fn new(command: Kind, version: Version) -> Result<(Kind, Screened), Malformed> {
        let mut command = known(Some(command))?;
        let (mut taken, mut consists) = (Vec::new(), Vec::new());
        let is_supported = match command {
            Kind::FenceTimetable(_) => version.fences_timetables(),
            Kind::SetClock(_) => version.guards_its_clock(),
            _ => true,
        };
        if !is_supported {
            return Err(Malformed::new(format_args!("a command after version {version}")));
        }
        if let Kind::Writes(batch) = &mut command {
            for (index, write) in batch.writes.iter().enumerate() {
                match Write::decode(write)?.ok().filter(|it| it.plan.is_ok() && it.action.is_ok()) {
                    Some(write) => {
                        let plans = write.plan.iter().flatten();
                        consists.extend(plans.map(|it| it.plan.consist.clone()));
                        taken.extend(DryRun::of(write).map(|it| (index, Some(it))));
                    }
                    None => taken.push((index, None)),
                }
            }
            for (index, _) in taken.iter().rev() {
                batch.writes.remove(*index);
            }
        }
        Ok((command, Screened { taken, _consists: consists }))
    }

    pub fn has_dry_runs(&self) -> bool {
        self.taken.iter().any(|(_, dry_run)| dry_run.is_some())
    }

    /// Adds the answers to what was taken out, so that it does not fail the rest of its batch.
    pub fn complete<E>(
        self,
        mut outcome: pb::Outcome,
        mut try_out: impl FnMut(DryRun) -> Result<pb::Answer, E>,
    ) -> Result<pb::Outcome, E> {
        for (index, dry_run) in self.taken {
            let answer = dry_run.map_or(Ok(error(pb::ShardError::Malformed)), &mut try_out)?;
            outcome.answers.insert(index, answer.encode_to_vec().into());
        }
        Ok(outcome)
    }
}
