//! The copies, and how far each shard's changes have been applied to them. Nothing here waits.
//!
//! A change holds the present value of all that differs from some log entry on. So it suits any copy
//! that was fetched at or after that entry, and a copy is *followed* if no later change had been
//! taken when it was put here. A gap in a shard's changes begins a new *era*, and ends that.

use std::cmp::Ordering;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::{RwLock, RwLockReadGuard};
use quick_cache::unsync::Cache;
use railstock_proto::internal as pb;
use railstock_proto::internal::follow_stock_response::Change;
use railstock_shard::convert::{FromWire, Malformed};
use railstock_shard::{PlanRef, ShardId};
use railstock_stock::{Stock, StockImage, Time, Words};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::dispatch::Position;
use crate::view::Planned;

/// Shards are followed for this long after the last stale count.
const IDLE_SECONDS: u64 = 60;
/// About what each place takes in a plan that a run does not share with the timetable.
const PLACE_BYTES: usize = 256;
/// Counts wait while so many changes are applied.
const CHANGES_AT_ONCE: usize = 32;

/// An instant by which no write had finished that a copy lacks, and its shard's clock then.
#[derive(Clone, Copy)]
pub(super) struct Exact {
    pub(super) at: Instant,
    pub(super) clock: Time,
}

#[derive(Clone)]
pub(super) struct Copied {
    pub(super) on: Planned,
    /// The plan that the timetable gave, which `on` may differ from.
    pub(super) scheduled: PlanRef,
    pub(super) stock: Stock,
    pub(super) fetched: Exact,
    /// Where it was fetched. A node of the first release does not say.
    pub(super) position: Option<Position>,
    /// The era in which it is followed.
    pub(super) era: Option<Arc<Era>>,
}

#[derive(Default)]
pub(super) struct Era {
    number: u64,
    /// How far its copies had got when it ended.
    last: OnceLock<Exact>,
}

#[derive(Clone)]
pub(super) struct Progress {
    /// Changes up to this log entry have been taken, though they may not all be applied yet.
    pub(super) index: u64,
    era: Arc<Era>,
    /// For the copies of this era.
    pub(super) exact: Option<Exact>,
}

pub(super) type Shards = HashMap<ShardId, Progress>;

impl Progress {
    fn begin_era(&mut self) {
        self.exact.take().map(|last| self.era.last.set(last));
        self.era = Arc::new(Era { number: self.era.number + 1, last: OnceLock::new() });
    }
}

impl Copied {
    pub(super) fn has_own_plan(&self) -> bool {
        self.on.plan_ref() != self.scheduled
    }

    pub(super) fn exact(&self, shards: &Shards) -> Exact {
        let progress = self.position.and_then(|position| shards.get(&position.shard));
        let followed = progress.zip(self.era.as_ref()).and_then(|(progress, era)| {
            match era.number.cmp(&progress.era.number) {
                Ordering::Less => era.last.get().copied(),
                Ordering::Equal => progress.exact,
                Ordering::Greater => None,
            }
        });
        followed.filter(|it| it.at > self.fetched.at).unwrap_or(self.fetched)
    }
}

pub(super) type Copies = Cache<RunKey, Arc<Copied>, ByBytes>;

#[derive(Clone)]
pub(super) struct ByBytes;

impl quick_cache::Weighter<RunKey, Arc<Copied>> for ByBytes {
    fn weight(&self, _: &RunKey, copy: &Arc<Copied>) -> u64 {
        let plan_bytes = if copy.has_own_plan() { copy.on.places() * PLACE_BYTES } else { 0 };
        (2 * size_of::<Copied>() + copy.on.stock_bytes() + plan_bytes) as u64
    }
}

pub(super) struct Table {
    /// Readers and writers take this lock for a few dozen runs at a time, and never before `shards`.
    copies: RwLock<Copies>,
    shards: RwLock<Arc<Shards>>,
    started: Instant,
    /// In seconds from `started`.
    last_used: AtomicU64,
}

impl Table {
    pub(super) fn new(budget_bytes: u64) -> Table {
        let runs = (budget_bytes / 2_048).clamp(1, 1 << 24) as usize;
        let copies = Cache::with_weighter(runs, budget_bytes, ByBytes).into();
        Table { copies, shards: RwLock::default(), started: Instant::now(), last_used: 0.into() }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.copies().weight()
    }

    pub(super) fn note_use(&self, now: Instant) {
        self.last_used.store(now.duration_since(self.started).as_secs(), Relaxed);
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.started.elapsed().as_secs() < self.last_used.load(Relaxed) + IDLE_SECONDS
    }

    pub(super) fn progress(&self) -> Arc<Shards> {
        self.shards.read().clone()
    }

    pub(super) fn copies(&self) -> RwLockReadGuard<'_, Copies> {
        self.copies.read()
    }

    /// Returns whether the shard is new, and so needs a poller.
    pub(super) fn begin_following(&self, Position { shard, index }: Position) -> bool {
        if self.shards.read().contains_key(&shard) {
            return false;
        }
        let mut shards = self.shards.write();
        let is_new = !shards.contains_key(&shard);
        let progress = Progress { index, era: Arc::default(), exact: None };
        Arc::make_mut(&mut shards).entry(shard).or_insert(progress);
        is_new
    }

    pub(super) fn insert(&self, mut copy: Copied) -> Arc<Copied> {
        // The lock is held to the end, so that no change is taken in between.
        let shards = self.shards.read();
        copy.era = copy.position.and_then(|Position { shard, index }| {
            shards.get(&shard).filter(|it| it.index <= index).map(|it| it.era.clone())
        });
        let copy = Arc::new(copy);
        self.copies.write().insert(copy.on.run, copy.clone());
        copy
    }

    /// Takes a shard's answer. Its copies are then `exact`, if that is known.
    pub(super) fn follow(
        &self,
        shard: ShardId,
        news: pb::FollowStockResponse,
        exact: Option<Exact>,
    ) {
        self.update(shard, |it| {
            it.index = news.index;
            if news.has_gap {
                it.begin_era();
            }
        });
        let position = Position { shard, index: news.index };
        match self.apply(position, news.changes) {
            Ok(()) => self.update(shard, |it| it.exact = exact.or(it.exact)),
            Err(cause) => {
                tracing::error!(%cause, "cannot apply a change to a copy of a stock");
                self.update(shard, Progress::begin_era);
            }
        }
    }

    fn update(&self, shard: ShardId, change: impl FnOnce(&mut Progress)) {
        Arc::make_mut(&mut self.shards.write()).entry(shard).and_modify(change);
    }

    fn apply(&self, at: Position, changes: Vec<Change>) -> Result<(), Malformed> {
        let era = self.shards.read().get(&at.shard).map(|it| it.era.number);
        let is_behind = |copy: &Arc<Copied>| {
            let is_older = |own: Position| own.shard == at.shard && own.index < at.index;
            copy.era.as_ref().map(|it| it.number) == era && copy.position.is_some_and(is_older)
        };
        let mut changes = changes.into_iter();
        while changes.len() > 0 {
            let mut copies = self.copies.write();
            for Change { run, words, stock } in changes.by_ref().take(CHANGES_AT_ONCE) {
                let run = RunKey::from_field(run)?;
                let Some(excerpt) = stock else {
                    copies.remove_if(&run, is_behind);
                    continue;
                };
                if let Some(mut copy) = copies.peek_mut(&run).filter(|copy| is_behind(copy)) {
                    let (stock, excerpt) =
                        (&mut Arc::make_mut(&mut copy).stock, StockImage::from_wire(excerpt)?);
                    stock.overwrite(Words(words), excerpt).map_err(Malformed::new)?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use railstock_shard::NamedRun;
    use railstock_shard::convert::ToWire;

    use super::*;
    use crate::samples;

    const SHARD: ShardId = ShardId(1);
    const ALL_FREE: u64 = 0xff;

    struct Scene {
        table: Table,
        on: Planned,
    }

    impl Scene {
        fn following_from(index: u64) -> Scene {
            let (view, table) = (samples::view(), Table::new(16 << 20));
            let run = view.timetable.runs_on(jiff::civil::date(2030, 3, 1)).next().unwrap().run;
            assert!(table.begin_following(Position { shard: SHARD, index }));
            Scene { table, on: view.run(run).unwrap() }
        }

        fn fetch(&self, index: u64) {
            self.table.insert(Copied {
                on: self.on.clone(),
                scheduled: self.on.plan_ref(),
                stock: self.on.untouched_stock(),
                fetched: Exact { at: self.table.started, clock: Time(0) },
                position: Some(Position { shard: SHARD, index }),
                era: None,
            });
        }

        /// The news is of one run, whose three legs have these seats `free`. The clock is `index`.
        fn hear(&self, index: u64, has_gap: bool, free: Option<u64>) {
            let stock = free.map(|it| pb::StockImage { free: vec![it; 3], ..Default::default() });
            let run = Some(NamedRun::new(self.on.run, None).to_wire());
            let changes = vec![Change { run, words: 1, stock }];
            let news = pb::FollowStockResponse { index, has_gap, changes, ..Default::default() };
            let at = self.table.started + Duration::from_secs(index);
            self.table.follow(SHARD, news, Some(Exact { at, clock: Time(index as i64) }));
        }

        /// The copy's free seats, and the clock at which it was exact.
        fn seen(&self) -> Option<(u64, i64)> {
            let copy = self.table.copies().get(&self.on.run)?.clone();
            let free = copy.stock.image().free[0];
            Some((free, copy.exact(&self.table.progress()).clock.0))
        }
    }

    #[test]
    fn a_copy_takes_later_changes_and_no_earlier_ones() {
        let scene = Scene::following_from(1);
        scene.fetch(5);
        scene.hear(4, false, Some(1));
        assert_eq!(scene.seen(), Some((ALL_FREE, 4)));
        scene.hear(6, false, Some(3));
        assert_eq!(scene.seen(), Some((3, 6)));
        scene.hear(7, false, None);
        assert_eq!(scene.seen(), None);
    }

    #[test]
    fn a_copy_that_has_missed_a_change_grows_no_younger() {
        let (overtaken, gap) = (Scene::following_from(1), Scene::following_from(1));
        overtaken.hear(6, false, Some(1));
        overtaken.fetch(5);
        gap.fetch(5);
        gap.hear(5, false, Some(1));
        gap.hear(6, true, Some(1));
        for (scene, exact) in [(overtaken, 0), (gap, 5)] {
            scene.hear(7, false, Some(3));
            assert_eq!(scene.seen(), Some((ALL_FREE, exact)));
            scene.fetch(7);
            scene.hear(8, false, Some(7));
            assert_eq!(scene.seen(), Some((7, 8)));
        }
    }
}
