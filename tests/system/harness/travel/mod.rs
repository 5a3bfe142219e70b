//! Clients that book journeys and change tickets, beside the load and on runs of their own.
//!
//! Places may stay taken while a decision travels, so these runs are not linearizable together, and
//! are judged by invariants. A few clients share a *tour* of three runs, and then move to a fresh one.

mod audit;
mod diary;
mod ending;
mod tests;
mod workload;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};
use std::{fs, iter};

use futures::future::join_all;
use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::diary::{Diary, Entry};
use self::ending::Ending;
use super::calls::RunNumber;
use super::history::{BRIEF_HOLD, CLOCK_SLACK};
use super::load::LONGEST_REST;
use super::target::Target;
use crate::support::railway::SHUTTLES;
use crate::support::{Api, PATIENCE, Testbed, eventually};

/// Far beyond the load's runs.
const FIRST_RUN: usize = 150 * SHUTTLES;
const RUNS_PER_TOUR: usize = 3;
const CLIENTS_PER_TOUR: u64 = 3;
const DEEDS_PER_CLIENT: usize = 50;
const TOURS_CLOSED_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) seed: u64,
    pub(super) busy_tours: usize,
    /// Give up on some orders. The shards then take 30 seconds to undo them.
    pub(super) abandons_orders: bool,
}

pub(super) struct Travel {
    shared: Arc<Shared>,
    desks: JoinSet<Vec<Tour>>,
}

struct Shared {
    demand: Demand,
    routers: Vec<Api>,
    epoch: Instant,
    next_tour: AtomicUsize,
    calls: AtomicUsize,
    stopped: AtomicBool,
}

struct Tour {
    runs: [RunNumber; RUNS_PER_TOUR],
    entries: Vec<Entry>,
}

/// Everything that the clients were told.
pub(super) struct Tours(Vec<Tour>);

impl Travel {
    pub(super) fn start(bed: &impl Target, demand: Demand, epoch: Instant) -> Travel {
        let shared = Arc::new(Shared {
            demand,
            routers: bed.apis(),
            epoch,
            next_tour: AtomicUsize::new(0),
            calls: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let desks = (0..demand.busy_tours).map(|_| shared.clone().tour_after_tour()).collect();
        Travel { shared, desks }
    }

    /// Tells which runs it has taken so far.
    pub(super) fn runs(&self) -> impl Fn() -> Vec<RunNumber> + use<> {
        let shared = self.shared.clone();
        move || (0..shared.next_tour.load(Relaxed)).flat_map(runs_of).collect()
    }

    pub(super) async fn await_calls(&self, more: usize) {
        let goal = self.shared.calls.load(Relaxed) + more;
        let reached = async || (self.shared.calls.load(Relaxed) >= goal).then_some(());
        eventually("journeys are booked", reached).await;
    }

    /// Returns once every brief hold is due.
    pub(super) async fn stop(self) -> Tours {
        self.shared.stopped.store(true, Relaxed);
        let tours = timeout(PATIENCE, self.desks.join_all()).await;
        let tours = tours.expect("a journey never had an answer").into_iter().flatten().collect();
        sleep(BRIEF_HOLD + CLOCK_SLACK).await;
        Tours(tours)
    }
}

/// One train on three days, so that a passenger can be on them all.
fn runs_of(tour: usize) -> [RunNumber; RUNS_PER_TOUR] {
    let (train, first_day) = (tour % SHUTTLES, tour / SHUTTLES * RUNS_PER_TOUR);
    std::array::from_fn(|day| RunNumber(FIRST_RUN + (first_day + day) * SHUTTLES + train))
}

impl Shared {
    async fn tour_after_tour(self: Arc<Shared>) -> Vec<Tour> {
        let mut tours = Vec::new();
        while !self.stopped.load(Relaxed) {
            let runs = runs_of(self.next_tour.fetch_add(1, Relaxed));
            let diary = Diary::new(self.epoch);
            join_all((0..CLIENTS_PER_TOUR).map(|client| self.travel(client, &runs, &diary))).await;
            tours.push(Tour { runs, entries: diary.into_entries() });
        }
        tours
    }

    async fn travel(&self, client: u64, runs: &[RunNumber], diary: &Diary) {
        let random =
            &mut StdRng::seed_from_u64(self.demand.seed ^ ((runs[0].0 as u64) << 8 | client));
        for deed in (0..DEEDS_PER_CLIENT).take_while(|_| !self.stopped.load(Relaxed)) {
            sleep(random.random_range(Duration::ZERO..LONGEST_REST)).await;
            let call = workload::next(random, runs, format!("{client}-{deed}"), &diary.entries());
            let may_give_up = call.request_id().is_none() || self.demand.abandons_orders;
            let gives_up = may_give_up && random.random_bool(0.3);
            let copies = if random.random_bool(0.15) { 2 } else { 1 };
            let routers = (random.random_range(0..self.routers.len())..).take(copies);
            join_all(routers.map(|first| diary.ask(&call, &self.routers, first, gives_up))).await;
            self.calls.fetch_add(copies, Relaxed);
        }
    }
}

impl Tours {
    /// How each call ended, for a tally.
    pub(super) fn outcomes(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|tour| &tour.entries).map(Entry::outcome)
    }

    /// A line for each breach on a healed cluster, whose shards have `patience` to empty their outboxes.
    pub(super) async fn breaches(&self, bed: &impl Target, patience: Duration) -> Vec<String> {
        judge(self.0.iter(), bed, Duration::MAX, patience, bed.folder()).await
    }

    /// The same for the tours that were under way `during` a backup, once it has been restored.
    pub(super) async fn breaches_in_backup(
        &self,
        file: &Path,
        during: &Range<Duration>,
    ) -> Vec<String> {
        // By these clocks, every preparation in the backup has run out.
        let bed = Testbed::restored(&[("x", 1), ("y", 1)], file.to_str().unwrap(), "1m").await;
        let tours = self.0.iter().filter(|Tour { entries, .. }| {
            entries.iter().any(|entry| entry.sent < during.end)
                && entries.iter().any(|entry| entry.answered > during.start)
        });
        let breaches = judge(tours, &bed, during.start, PATIENCE, file.parent().unwrap()).await;
        bed.check();
        breaches
    }
}

/// What was acknowledged before `cut` must be there. A broken tour's evidence goes in `folder`.
async fn judge(
    tours: impl Iterator<Item = &Tour>,
    bed: &impl Target,
    cut: Duration,
    patience: Duration,
    folder: &Path,
) -> Vec<String> {
    let (inspector, api) = (&bed.inspector().await, &bed.apis()[0]);
    let deadline = Instant::now() + patience;
    let verdicts = stream::iter(tours).map(async |Tour { runs, entries }| {
        let ending = Ending::of(runs, api, inspector, deadline).await;
        let breaches = audit::audit(entries, &ending, cut, bed.likeness());
        let path = folder.join(runs[0].name()).with_extension("tour");
        if !breaches.is_empty() {
            let lines = entries.iter().map(|entry| format!("{entry:?}\n"));
            let text: String = lines.chain(iter::once(format!("{ending:#?}\n"))).collect();
            fs::write(&path, text).unwrap();
        }
        Vec::from_iter(breaches.iter().map(|breach| format!("{}: {breach}", path.display())))
    });
    verdicts.buffer_unordered(TOURS_CLOSED_AT_ONCE).concat().await
}
