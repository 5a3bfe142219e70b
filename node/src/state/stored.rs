//! Loading one run from a checkpoint.

use std::io;
use std::sync::Arc;

use railstock_shard::Key;
use railstock_shard::records::Assembly;
use railstock_stock::{Plan, Run};
use railstock_store::Checkpoint;
use railstock_timetable::RunKey;

/// A run as a checkpoint has it, to be loaded without the state's lock.
pub(crate) struct StoredRun {
    pub(crate) key: RunKey,
    pub(super) plan: Option<Arc<Plan>>,
    pub(super) checkpoint: Checkpoint,
}

pub(crate) struct Loaded {
    pub(crate) from: StoredRun,
    pub(crate) run: Run,
}

impl StoredRun {
    /// It blocks.
    pub(crate) fn load(self) -> io::Result<Loaded> {
        let damaged = |cause| self.checkpoint.damaged(format_args!("{:?}: {cause}", self.key));
        let mut assembly = Assembly::default();
        for key in self.checkpoint.keys(Key::of_run(self.key)) {
            if let Key::Run(_, part) = Key::decode(&key).map_err(damaged)? {
                assembly.add(part, self.checkpoint.read(&key)?).map_err(damaged)?;
            }
        }
        let (_, run) = assembly.finish(|_| self.plan.clone()).map_err(damaged)?;
        Ok(Loaded { from: self, run })
    }
}
