//! Whole stocks, fetched for seat maps and kept for callers who allow a stale count. One copy of a
//! run's stock answers for all of its rides.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use quick_cache::sync::Cache;
use railstock_proto::internal as pb;
use railstock_stock::{Stock, Time};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::rides::Asked;
use crate::failure::Outcome;
use crate::limits::CACHE_BYTES;
use crate::overview::{Overview, read_overview};
use crate::router::Router;
use crate::shards::{Patience, Reply, Task};
use crate::view::{Planned, View};

/// A run's stock as a shard had it.
pub(super) struct Seen {
    pub(super) on: Planned,
    pub(super) stock: Stock,
    /// What the timetable gave, which `on` may differ from.
    asked_for: pb::RunRef,
    /// It has every write that had finished by then.
    pub(super) asked_at: Instant,
    shard_clock: Time,
}

impl Seen {
    fn new(asked: &Planned, asked_at: Instant, reply: Reply) -> Outcome<Seen> {
        let Overview { on, stock, .. } = Overview::from_answer(asked.clone(), reply.answer()?)?;
        Ok(Seen { on, stock, asked_for: asked.run_ref(), asked_at, shard_clock: reply.now })
    }

    pub(super) fn now(&self) -> Time {
        self.shard_clock + self.asked_at.elapsed()
    }

    /// Makes a ride's stops those of the plan that this stock has.
    pub(super) fn adopt(&self, view: &View, asked: &mut Asked) -> Outcome<()> {
        if !asked.resolved.on.is_like(&self.on) {
            asked.resolved = view.resolve_on(self.on.clone(), &asked.query)?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<RunKey, Arc<Seen>> for ByBytes {
    fn weight(&self, _: &RunKey, seen: &Arc<Seen>) -> u64 {
        let plan = &seen.on.plan.plan;
        let places: u32 = plan.consist.capacity().iter().map(|(_, places)| places).sum();
        (2 * size_of::<Seen>() + plan.stops.len() * (places as usize / 8 + 64)) as u64
    }
}

pub(crate) struct StockCache(Cache<RunKey, Arc<Seen>, ByBytes>);

impl StockCache {
    pub(crate) fn new() -> StockCache {
        StockCache(Cache::with_weighter((CACHE_BYTES / 2_048) as usize, CACHE_BYTES, ByBytes))
    }
}

impl Router {
    /// The stock of each run, at most `staleness` old.
    pub(super) async fn stocks(
        &self,
        runs: &[&Planned],
        staleness: Duration,
        patience: Patience,
    ) -> Vec<Outcome<Arc<Seen>>> {
        let asked_at = Instant::now();
        let fresh = |on: &&Planned| {
            let seen = self.cache.0.get(&on.run)?;
            let age = asked_at.checked_duration_since(seen.asked_at).unwrap_or_default();
            (age < staleness && seen.asked_for == on.run_ref()).then_some(seen)
        };
        let cached: Vec<_> = runs.iter().map(fresh).collect();

        let missing = runs.iter().zip(&cached).filter(|(_, seen)| seen.is_none());
        let missing: HashMap<_, _> = missing.map(|(on, _)| (on.run, *on)).collect();
        let task = |on: &&Planned| Task::new(on.run, None, &read_overview(Some(on.run_ref())));
        let tasks: Vec<_> = missing.values().map(task).collect();
        let mut fetched = HashMap::default();
        for (on, reply) in missing.values().zip(self.shards.send(&tasks, patience).await) {
            let seen = reply.and_then(|reply| Seen::new(on, asked_at, reply)).map(Arc::new);
            if let Ok(seen) = &seen {
                self.cache.0.insert(on.run, seen.clone());
            }
            fetched.insert(on.run, seen);
        }
        runs.iter()
            .zip(cached)
            .map(|(on, seen)| seen.map_or_else(|| fetched[&on.run].clone(), Ok))
            .collect()
    }
}
