//! Whole stocks, fetched for seat maps and kept for callers who allow a stale count. One copy of a
//! run's stock answers for all of its rides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use railstock_shard::PlanRef;
use railstock_stock::{Stock, Time};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::dispatch::{Deadline, Dispatcher, Overview};
use crate::failure::Outcome;
use crate::limits::CACHE_BYTES;
use crate::view::{Asked, Planned, View};

/// A run's stock as its shard had it.
pub(super) struct Seen {
    on: Planned,
    pub(super) stock: Stock,
    /// The plan that the timetable gave, which `on` may differ from.
    scheduled: PlanRef,
    /// The stock has every write that had finished by then.
    pub(super) asked_at: Instant,
    shard_clock: Time,
}

impl Seen {
    pub(super) fn now(&self) -> Time {
        self.shard_clock + self.asked_at.elapsed()
    }
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<RunKey, Arc<Seen>> for ByBytes {
    fn weight(&self, _: &RunKey, seen: &Arc<Seen>) -> u64 {
        (2 * size_of::<Seen>() + seen.on.stock_bytes()) as u64
    }
}

pub(super) struct StockCache {
    dispatcher: Arc<Dispatcher>,
    stocks: Cache<RunKey, Arc<Seen>, ByBytes>,
}

impl StockCache {
    pub(super) fn new(dispatcher: Arc<Dispatcher>) -> StockCache {
        let stocks = Cache::with_weighter((CACHE_BYTES / 2_048) as usize, CACHE_BYTES, ByBytes);
        StockCache { dispatcher, stocks }
    }

    /// Returns the stock of each ride's run, and moves the ride to the plan that the stock has. A
    /// stock is fetched unless the cache has one that is younger than `staleness`.
    pub(super) async fn get(
        &self,
        view: &View,
        rides: &mut [&mut Asked<'_>],
        staleness: Option<Duration>,
        deadline: Deadline,
    ) -> Vec<Outcome<Arc<Seen>>> {
        let asked_at = Instant::now();
        let (mut cached, mut missing) = (Vec::with_capacity(rides.len()), BTreeMap::new());
        for on in rides.iter().map(|ride| &ride.resolved.on) {
            let fresh = self.stocks.get(&on.run).filter(|seen| {
                let age = asked_at.saturating_duration_since(seen.asked_at);
                staleness.is_some_and(|limit| age < limit) && seen.scheduled == on.plan_ref()
            });
            if fresh.is_none() {
                missing.insert(on.run, on.plan_ref());
            }
            cached.push(fresh);
        }

        let tasks = missing.keys().map(|run| Overview::task(view, *run, false)).collect();
        let answers = self.dispatcher.ask_each(tasks, deadline).await;
        let fetched = missing.into_iter().zip(answers).map(|((run, scheduled), answer)| {
            let overview = answer.and_then(|answer| Overview::from_answer(view, answer));
            let seen = overview.map(|Overview { on, stock, now, .. }| {
                let seen = Arc::new(Seen { on, stock, scheduled, asked_at, shard_clock: now });
                self.stocks.insert(run, seen.clone());
                seen
            });
            (run, seen)
        });
        let fetched: BTreeMap<_, _> = fetched.collect();

        let stocks = rides.iter_mut().zip(cached).map(|(ride, cached)| {
            let seen = cached.map_or_else(|| fetched[&ride.resolved.on.run].clone(), Ok)?;
            if seen.on.plan_ref() != seen.scheduled {
                view.resolve_again(ride, seen.on.clone())?;
            }
            Ok(seen)
        });
        stocks.collect()
    }
}
