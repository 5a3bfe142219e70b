//! Goes round the slots, so that memory has the stock of the runs that are still to arrive, and
//! nothing of those that have.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use railstock_shard::{SLOTS, Slot};
use railstock_stock::Time;

use crate::replica::Replica;
use crate::storage::Machine;

const PERIOD: Duration = Duration::from_millis(200);
/// What one step looks at.
const SLOTS_PER_STEP: u32 = 128;
const RUNS_PER_STEP: usize = 2_000;

pub(super) async fn tend(replica: &Replica) -> io::Result<Infallible> {
    let mut next = 0;
    loop {
        let (machine, now) = (replica.machine.clone(), replica.now());
        let (slots, warmed) =
            tokio::task::spawn_blocking(move || step(&machine, next, now)).await??;
        next = (next + slots) % SLOTS as u32;
        if !warmed {
            tokio::time::sleep(PERIOD).await;
        }
    }
}

/// Returns how many slots it has done, and whether it found any run cold.
fn step(machine: &Machine, first: u32, now: Time) -> io::Result<(u32, bool)> {
    let (mut slots, mut runs, mut warmed) = (0, 0, false);
    while slots < SLOTS_PER_STEP
        && runs < RUNS_PER_STEP
        && let Some(slot) = Slot::new(first + slots)
    {
        if machine.state().read().has_to_archive(slot, now) {
            machine.state().write().archive(slot, now);
        }
        let (cold, all) = machine.state().read().to_warm(slot, now)?;
        (slots, runs, warmed) = (slots + 1, runs + all, warmed || !cold.is_empty());
        for shelved in cold {
            machine.admit(shelved.fetch()?);
        }
    }
    Ok((slots, warmed))
}
