//! Goes round the slots, so that memory has the stock of the runs that are still to arrive, and
//! nothing of those that have.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use railstock_shard::Slot;

use crate::replica::Replica;

const PERIOD: Duration = Duration::from_millis(200);
/// How many slots it looks at between pauses.
const SLOTS_PER_STEP: usize = 128;

pub(super) async fn tend(replica: &Replica) -> io::Result<Infallible> {
    loop {
        for slot in Slot::all() {
            let (machine, now) = (replica.machine.clone(), replica.now());
            if !machine.read().arrived_in_memory(slot, now).is_empty() {
                machine.tend_cache(|state| state.drop_arrived(slot, now));
            }
            let cold = machine.read().cold_runs_to_come(slot, now);
            // After a start most runs are cold, and loading them should not wait.
            if !cold.is_empty() {
                let warm = move || {
                    cold.into_iter().try_for_each(|stored| {
                        stored.load().map(|run| machine.tend_cache(|state| state.keep(run, false)))
                    })
                };
                replica.env.blocking(warm).await??;
            } else if (slot.index() + 1) % SLOTS_PER_STEP == 0 {
                tokio::time::sleep(PERIOD).await;
            }
        }
    }
}
