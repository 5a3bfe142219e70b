//! Copies of runs' stocks, for callers who allow a stale count. One answers for all of its rides.
//!
//! A run is fetched when it is first wanted, and its shard's `poller` then keeps the copy up to
//! date. Each copy is known to have been exact at some instant. If that is longer ago than a caller
//! allows, the run is fetched again, so a poller that is stuck costs only speed.

mod poller;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use railstock_net::ShardClient;
use railstock_shard::{PlanRef, ShardId, Slot};
use railstock_stock::{Audience, Availability, PREFETCHED, Stock, prefetch};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use self::poller::Poller;
use self::table::{Copied, Exact, Table};
use crate::dispatch::{Answer, Deadline, Dispatcher, Overview};
use crate::failure::Outcome;
use crate::render::explain;
use crate::view::{Asked, View};
use crate::views::Views;

pub(crate) struct StockCache {
    client: Arc<ShardClient>,
    views: Arc<Views>,
    dispatcher: Arc<Dispatcher>,
    table: Arc<Table>,
}

impl StockCache {
    pub(crate) fn new(
        client: Arc<ShardClient>,
        views: Arc<Views>,
        dispatcher: Arc<Dispatcher>,
        budget_bytes: u64,
    ) -> StockCache {
        StockCache { client, views, dispatcher, table: Arc::new(Table::new(budget_bytes)) }
    }

    /// How much memory they take, and how long ago each shard's were last known to be exact.
    pub(crate) fn condition(&self) -> (u64, Vec<(String, Duration)>) {
        let (topology, progress) = (self.client.topology(), self.table.progress());
        let shards = topology.iter().flat_map(|it| it.serving()).filter(|_| self.table.is_in_use());
        let lags = shards.filter_map(|shard| {
            let exact = progress.get(&ShardId(shard.id))?.exact?;
            Some((shard.name.clone(), exact.at.elapsed()))
        });
        (self.table.bytes(), lags.collect())
    }

    /// Returns what is left on each ride, and moves the ride to the plan that its run has.
    pub(super) async fn count(
        &self,
        view: &View,
        rides: &mut [&mut Asked<'_>],
        audience: Audience<'_>,
        staleness: Duration,
        deadline: Deadline,
    ) -> Vec<Outcome<Availability>> {
        let now = Instant::now();
        self.table.note_use(now);
        // This comes first, so that every copy which is found afterwards has got at least so far.
        let progress = self.table.progress();
        let (mut counts, mut missing) = (Vec::with_capacity(rides.len()), BTreeMap::new());
        for rides in rides.chunks_mut(PREFETCHED) {
            let table = self.table.copies();
            let copies = Vec::from_iter(rides.iter().map(|it| table.get(&it.resolved.on.run)));
            prefetch(copies.iter().flatten().map(|it| (it.scheduled, it.position, it.fetched)));
            let stocks = copies.iter().zip(&*rides);
            Stock::prefetch(
                stocks.filter_map(|(copy, it)| Some((&(*copy)?.stock, it.resolved.ride.legs))),
            );
            for (ride, copy) in rides.iter_mut().zip(copies) {
                let (run, scheduled) = (ride.resolved.on.run, ride.resolved.on.plan_ref());
                let count = copy.filter(|copy| copy.scheduled == scheduled).and_then(|copy| {
                    let exact = copy.exact(&progress);
                    (now.duration_since(exact.at) < staleness)
                        .then(|| count(view, ride, audience, copy, exact))
                });
                missing.extend(count.is_none().then_some((run, scheduled)));
                counts.push(count);
            }
        }
        if !missing.is_empty() {
            let fetched = Box::pin(self.fetch(view, missing, deadline)).await;
            for (ride, left) in rides.iter_mut().zip(&mut counts).filter(|(_, it)| it.is_none()) {
                let copy = fetched[&ride.resolved.on.run].clone();
                *left =
                    Some(copy.and_then(|copy| count(view, ride, audience, &copy, copy.fetched)));
            }
        }
        counts.into_iter().flatten().collect()
    }

    /// Each shard's runs are kept as soon as it answers, or its changes would have gone past them.
    async fn fetch(
        &self,
        view: &View,
        runs: BTreeMap<RunKey, PlanRef>,
        deadline: Deadline,
    ) -> BTreeMap<RunKey, Outcome<Arc<Copied>>> {
        let (asked_at, topology) = (Instant::now(), self.client.topology());
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        for (run, scheduled) in runs {
            let shard = topology.as_ref().map(|topology| topology.owner(Slot::of(run)));
            by_shard.entry(shard).or_default().push((run, scheduled));
        }
        let fetches = by_shard.into_values().map(|runs| async move {
            let tasks = runs.iter().map(|(run, _)| Overview::task(view, *run, false)).collect();
            let answers = self.dispatcher.ask_each(tasks, deadline).await;
            Vec::from_iter(runs.into_iter().zip(answers).map(|((run, scheduled), answer)| {
                (run, answer.and_then(|answer| self.keep(view, answer, scheduled, asked_at)))
            }))
        });
        join_all(Vec::from_iter(fetches)).await.into_iter().flatten().collect()
    }

    fn keep(
        &self,
        view: &View,
        answer: Answer,
        scheduled: PlanRef,
        asked_at: Instant,
    ) -> Outcome<Arc<Copied>> {
        let position = answer.position;
        let Overview { on, stock, now, .. } = Overview::from_answer(view, answer)?;
        if let Some(position) = position.filter(|it| self.table.begin_following(*it)) {
            let (client, views) = (self.client.clone(), self.views.clone());
            let table = Arc::downgrade(&self.table);
            tokio::spawn(Poller { client, views, table, shard: position.shard }.run());
        }
        let fetched = Exact { at: asked_at, clock: now };
        let copy = Copied { on, scheduled, stock, fetched, position, era: None };
        // If the timetable has been replaced meanwhile, the answer may be by either.
        let is_current = self.views.get().is_some_and(|it| it.file.version == view.file.version);
        Ok(if is_current { self.table.insert(copy) } else { Arc::new(copy) })
    }
}

/// It counts at the copy's own time. Later a rule may have lapsed, and waiters have taken its places.
fn count(
    view: &View,
    ride: &mut Asked,
    audience: Audience,
    copy: &Copied,
    exact: Exact,
) -> Outcome<Availability> {
    if copy.has_own_plan() {
        view.resolve_again(ride, copy.on.clone())?;
    }
    copy.stock.availability(ride.resolved.ride, audience, exact.clock).map_err(explain)
}
