//! Clients in the background. A few of them share each busy run for some hundred operations and
//! then move on to a fresh one, which keeps every history short enough to check.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::calls::RunNumber;
use super::client::{Client, Journal, Known};
use super::history::*;
use super::target::Target;
use super::verdict::{Record, Verdict};
use super::workload::{Deed, Profile, Workload};
use crate::support::{Api, PATIENCE, eventually};

const CLIENTS_PER_RUN: u32 = 3;
const DEEDS_PER_CLIENT: usize = 80;
/// A client waits up to this long between deeds, which leaves the cluster time to recover.
pub(super) const LONGEST_REST: Duration = Duration::from_millis(60);
const STALENESS: Duration = Duration::from_millis(200);
const RUNS_CLOSED_AT_ONCE: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Traffic {
    pub(crate) seed: u64,
    pub(crate) busy_runs: usize,
    /// Let some holds run out. The checks then need the nodes' clocks to be right.
    pub(crate) brief_holds: bool,
}

impl Traffic {
    /// Enough runs that each of a few shards has some.
    pub(crate) const LIGHT: Traffic = Traffic { seed: 0, busy_runs: 16, brief_holds: true };
}

/// It takes the shuttles' runs from the first, so a cluster can have only one.
pub(crate) struct Load {
    shared: Arc<Shared>,
    desks: JoinSet<Vec<Journal>>,
}

struct Shared {
    traffic: Traffic,
    routers: Vec<Api>,
    epoch: Instant,
    next_run: AtomicUsize,
    operations: AtomicUsize,
    stopped: AtomicBool,
}

impl Load {
    pub(crate) fn start(bed: &impl Target, traffic: Traffic) -> Load {
        let shared = Arc::new(Shared {
            traffic,
            routers: bed.apis(),
            epoch: Instant::now(),
            next_run: AtomicUsize::new(0),
            operations: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let desks = (0..traffic.busy_runs).map(|_| shared.clone().sell_run_after_run()).collect();
        Load { shared, desks }
    }

    /// Tells which runs it has taken so far.
    pub(super) fn runs(&self) -> impl Fn() -> Vec<RunNumber> + use<> {
        let shared = self.shared.clone();
        move || (0..shared.next_run.load(Relaxed)).map(RunNumber).collect()
    }

    /// When the history's clock began.
    pub(super) fn epoch(&self) -> Instant {
        self.shared.epoch
    }

    /// The time on the history's clock.
    pub(super) fn now(&self) -> Duration {
        self.shared.epoch.elapsed()
    }

    /// How many have been answered.
    pub(crate) fn operations(&self) -> usize {
        self.shared.operations.load(Relaxed)
    }

    /// Waits until about ten more operations a busy run have been answered.
    pub(crate) async fn progress(&self) {
        let goal = self.operations() + 10 * self.shared.traffic.busy_runs;
        eventually("sales go on", async || (self.operations() >= goal).then_some(())).await;
    }

    /// Stops, and judges everything that happened. The cluster must be able to answer.
    pub(crate) async fn finish(self, bed: &impl Target) -> Verdict {
        self.shared.stopped.store(true, Relaxed);
        let journals = timeout(PATIENCE, self.desks.join_all()).await;
        let journals = journals.expect("a request never had an answer").into_iter().flatten();
        sleep(BRIEF_HOLD + CLOCK_SLACK).await;
        let records = stream::iter(journals).map(|journal| self.shared.close(journal));
        Verdict::on(records.buffer_unordered(RUNS_CLOSED_AT_ONCE).collect().await, bed.folder())
    }
}

impl Shared {
    async fn sell_run_after_run(self: Arc<Shared>) -> Vec<Journal> {
        let mut journals = Vec::new();
        while !self.stopped.load(Relaxed) {
            let journal = Journal::new(RunNumber(self.next_run.fetch_add(1, Relaxed)), self.epoch);
            let next_request = AtomicU32::new(0);
            let clients = (0..CLIENTS_PER_RUN).map(|it| self.sell(it, &journal, &next_request));
            join_all(clients).await;
            journals.push(journal);
        }
        journals
    }

    async fn sell(&self, number: u32, journal: &Journal, next_request: &AtomicU32) {
        let Traffic { seed, brief_holds, .. } = self.traffic;
        let random =
            StdRng::seed_from_u64(seed ^ ((journal.run.0 as u64) << 8 | u64::from(number)));
        let (profile, is_operator) = (Profile::of(journal.run), number == 0);
        let mut workload = Workload { random, brief_holds, profile, is_operator, next_request };
        let client = Client { number, routers: &self.routers, journal };
        for _ in (0..DEEDS_PER_CLIENT).take_while(|_| !self.stopped.load(Relaxed)) {
            sleep(workload.random.random_range(Duration::ZERO..LONGEST_REST)).await;
            let router = workload.random.random_range(0..self.routers.len());
            let calls = match workload.next(&journal.known()) {
                Deed::Send(operations) => vec![operations],
                Deed::SendTwice(operation) => vec![vec![operation]; 2],
            };
            let operations = calls.iter().map(Vec::len).sum();
            let may_be_stale =
                matches!(calls[0][0], Operation::Count(_)) && workload.random.random();
            let staleness = if may_be_stale { STALENESS } else { Duration::ZERO };
            join_all(
                calls
                    .into_iter()
                    .zip(router..)
                    .map(|(call, via)| client.ask_allowing(staleness, call, via)),
            )
            .await;
            self.operations.fetch_add(operations, Relaxed);
        }
    }

    /// Asks a run what the audit needs to know.
    async fn close(&self, journal: Journal) -> Record {
        let history = journal.take_events();
        let rides = (0..LEGS).flat_map(|first| (first + 1..=LEGS).map(move |end| first..end));
        let mut calls = vec![vec![Operation::List]];
        let Known { booked, updates } = journal.known();
        calls.push(booked.into_values().map(|booked| Operation::Book(booked.order)).collect());
        calls.extend(updates.into_values().map(|update| vec![Operation::Update(update)]));
        calls.extend(rides.map(|legs| vec![Operation::Count(legs)]));
        calls.push(vec![Operation::Inspect]);

        let client = Client { number: 0, routers: &self.routers, journal: &journal };
        for (router, call) in calls.into_iter().filter(|call| !call.is_empty()).enumerate() {
            timeout(PATIENCE, client.ask(call, router)).await.expect("a run never answered");
        }
        Record { run: journal.run, history, closing: journal.take_events() }
    }
}
