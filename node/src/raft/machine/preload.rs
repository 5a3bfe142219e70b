//! Loads the runs that a start is about to replay the log on.
//!
//! The replay would load them one at a time, from all over the disk. In the checkpoint's own order
//! and on several threads, that is a few times as fast.

use std::collections::BTreeMap;
use std::io;

use railstock_shard::{Command, Slot, needs};
use railstock_stock::Access;

use super::Machine;
use crate::raft::log::Log;

const THREADS: usize = 4;

impl Machine {
    /// Gives the work in shares, each of which blocks.
    pub(crate) fn preload(&self, log: &Log) -> Vec<impl FnOnce() -> io::Result<()> + use<>> {
        // Each comes with whether the replay will need its bookings.
        let (state, mut runs) = (self.read(), BTreeMap::new());
        let applied = state.shard.position.applied.map(|id| id.index);
        for stamped in log.commands_after(applied).unwrap_or_default() {
            // The replay will say what is wrong with it.
            let Ok(command) = Command::decode(stamped.command) else { break };
            for (key, access) in needs(&state.shard, stamped.time, &command) {
                let Some(head) = state.shard.head(key) else { continue };
                *runs.entry((Slot::of(key), key)).or_default() |= match access {
                    Access::Timers | Access::Sale(_) => false,
                    Access::Booking(number) => number.0 < head.bookings,
                    Access::Everything => true,
                };
            }
        }
        let runs = Vec::from_iter(runs.into_iter().filter(|((_, key), _)| state.is_cold(*key)));
        let share = |runs: &[((Slot, _), bool)]| {
            let runs = Vec::from_iter(runs.iter().map(|&((_, key), all)| (state.stored(key), all)));
            let machine = self.clone();
            move || {
                runs.into_iter().try_for_each(|(stored, with_bookings)| {
                    let loaded = stored.load()?;
                    let with_bookings = with_bookings || !loaded.run.is_at_rest();
                    machine.tend_cache(|state| state.keep(loaded, with_bookings));
                    Ok(())
                })
            }
        };
        runs.chunks(runs.len().div_ceil(THREADS).max(1)).map(share).collect()
    }
}
