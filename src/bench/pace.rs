//! When operations start: as soon as a caller is free, or at a fixed rate.
//!
//! Callers that wait for answers ease off when the cluster stalls, which hides the stall from the
//! percentiles. At a fixed rate each operation has its own instant, and is timed from then.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, spawn_local, yield_now};
use tokio::time::{sleep, sleep_until};

use super::tally::{Latencies, Tally};
use super::workload::Load;
use crate::client::output;

const PROGRESS_PERIOD: Duration = Duration::from_millis(250);
const PROGRESS_STEPS: u64 = 1_000;
/// Calls that a late generator starts before it looks at the answers again.
const BURST: u32 = 64;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Duration,
    Count,
    Interrupt,
    /// The ledger can keep no more writes of unknown outcome.
    Failures,
}

pub(super) struct Paced {
    pub(super) elapsed: Duration,
    pub(super) ending: Ending,
    pub(super) operations: u64,
    /// Those of them that were due while the most calls were in flight.
    pub(super) unsent: u64,
    /// At a fixed rate, how long after their instants the calls were started.
    pub(super) lateness: Option<Latencies>,
}

/// Hands out the numbers of the operations.
struct Schedule {
    load: Rc<Load>,
    start: Instant,
    next: Cell<u64>,
    ending: Cell<Option<Ending>>,
}

impl Schedule {
    /// The operations of a call that is due at `due`, unless the measurement has ended.
    fn take(&self, due: Instant) -> Option<Range<u64>> {
        let (load, first) = (&self.load, self.next.get());
        if first >= load.count {
            self.end(Ending::Count);
        } else if due >= self.start + load.args.duration {
            self.end(Ending::Duration);
        } else if load.ledger.borrow().is_full() {
            self.end(Ending::Failures);
        }
        self.ending.get().is_none().then(|| {
            self.next.set(load.count.min(first + u64::from(load.args.batch)));
            first..self.next.get()
        })
    }

    fn end(&self, ending: Ending) {
        self.ending.set(self.ending.get().or(Some(ending)));
    }
}

/// Returns when the last call is answered. SIGINT ends the load early, and a second the process.
pub(super) async fn drive(load: &Rc<Load>) -> Result<Paced> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let bar = output::progress_bar("{bar:30} {elapsed} {msg}", PROGRESS_STEPS)?;
    load.tally.replace(Tally::new());
    let start = Instant::now();
    let schedule =
        Rc::new(Schedule { load: load.clone(), start, next: 0.into(), ending: None.into() });

    let interrupted = schedule.clone();
    spawn_local(async move {
        interrupts.recv().await;
        if interrupted.ending.get().is_none() {
            interrupted.end(Ending::Interrupt);
            interrupts.recv().await;
        }
        std::process::exit(130);
    });
    let progress = async {
        loop {
            sleep(PROGRESS_PERIOD).await;
            let by_time = start.elapsed().div_duration_f64(load.args.duration);
            let by_count = schedule.next.get() as f64 / load.count as f64;
            bar.set_position((by_time.max(by_count) * PROGRESS_STEPS as f64) as u64);
            let (succeeded, refused) = load.tally.borrow().totals();
            let rate = succeeded as f64 / start.elapsed().as_secs_f64();
            bar.set_message(format!("{succeeded} succeeded, {rate:.0} a second; {refused} not"));
        }
    };
    let work = async {
        match load.args.rate {
            Some(rate) => at_fixed_rate(&schedule, rate).await.map(|(n, late)| (n, Some(late))),
            None => with_callers(&schedule).await.map(|()| (0, None)),
        }
    };
    let (unsent, lateness) = tokio::select! {
        done = work => done?,
        never = progress => never,
    };
    Ok(Paced {
        elapsed: start.elapsed(),
        ending: schedule.ending.get().unwrap_or(Ending::Count),
        operations: schedule.next.get(),
        unsent,
        lateness,
    })
}

async fn with_callers(schedule: &Rc<Schedule>) -> Result<()> {
    let mut callers = JoinSet::new();
    for _ in 0..schedule.load.args.callers {
        let schedule = schedule.clone();
        callers.spawn_local(async move {
            loop {
                let now = Instant::now();
                let Some(numbers) = schedule.take(now) else { break };
                schedule.load.perform(numbers, now).await;
            }
        });
    }
    finish(callers).await
}

async fn at_fixed_rate(schedule: &Schedule, rate: u32) -> Result<(u64, Latencies)> {
    let mut calls = JoinSet::new();
    let (mut unsent, mut lateness) = (0, Latencies::new());
    for turn in 1_u64.. {
        let due = schedule.start + Duration::from_secs(schedule.next.get()) / rate;
        if due > Instant::now() {
            sleep_until(due.into()).await;
        } else if turn % u64::from(BURST) == 0 {
            yield_now().await;
        }
        let Some(numbers) = schedule.take(due) else { break };
        while let Some(ended) = calls.try_join_next() {
            ended?;
        }
        if calls.len() >= schedule.load.args.in_flight as usize {
            unsent += numbers.end - numbers.start;
            continue;
        }
        lateness.record(due.elapsed(), 1);
        let load = schedule.load.clone();
        calls.spawn_local(async move { load.perform(numbers, due).await });
    }
    finish(calls).await?;
    Ok((unsent, lateness))
}

async fn finish(mut tasks: JoinSet<()>) -> Result<()> {
    while let Some(ended) = tasks.join_next().await {
        ended?;
    }
    Ok(())
}
