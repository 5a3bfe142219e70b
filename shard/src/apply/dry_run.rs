//! An update or a replan that is to change nothing. The leader answers it alone, as it does a read.

use railstock_proto::internal as pb;
use railstock_stock::{Run, Time};
use railstock_timetable::RunKey;

use super::reshape::Reshaping;
use crate::answer::error;
use crate::command::{Action, Reshape, Write};
use crate::named_run::NamedRun;
use crate::plan::HashedPlan;
use crate::ring::Slot;
use crate::state::Shard;

pub struct DryRun {
    named: NamedRun,
    sent: Option<HashedPlan>,
    change: Reshape,
}

impl DryRun {
    pub(crate) fn of(write: Write) -> Option<DryRun> {
        match (write.validate_only, write.plan, write.action) {
            (true, Ok(sent), Ok(Action::Reshape(change))) => {
                Some(DryRun { named: write.run, sent, change })
            }
            _ => None,
        }
    }

    pub fn run(&self) -> RunKey {
        self.named.key
    }

    /// Takes what it needs of the shard. The rest needs a copy of the run as it is now, if it is open.
    pub fn begin(self, shard: &Shard, now: Time) -> impl FnOnce(Option<Run>) -> pb::Answer + use<> {
        let elsewhere = shard.slots.error(Slot::of(self.named.key));
        let reshaping =
            Reshaping::new(&shard.table, self.named, Ok(self.sent), now, shard.version, true);
        move |copy| {
            elsewhere.unwrap_or_else(|| match reshaping.apply(copy, self.change) {
                Ok((answer, _)) => answer,
                Err(_) => error(pb::ShardError::Malformed),
            })
        }
    }
}
