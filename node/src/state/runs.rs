//! The runs that have been written to, with what must be kept in step with them: their shared
//! plans, the index, the feed, and which of their records the next checkpoint must write.

use std::io;
use std::sync::Arc;

use foldhash::HashSet;
use railstock_proto::internal as pb;
use railstock_shard::convert::{ToWire, run_ref};
use railstock_shard::{HashedPlan, Slot};
use railstock_stock::{Changed, PAGE_BOOKINGS, Run, Time};
use railstock_timetable::RunKey;

use super::deletion::Deleted;
use super::feed::Feed;
use super::index::Index;
use super::key::{Key, Part};
use super::open_run::OpenRun;
use super::plans::Plans;
use super::tiers::Tiers;
use crate::shelf::Shelf;

/// Refusals that a shard remembers at once.
const REFUSALS: u64 = 4_000_000;

/// Runs whose timers one tick runs, so that it never holds up sales for long.
const RUNS_PER_TICK: usize = 500;

#[derive(Default)]
pub(super) struct Runs {
    pub(super) tiers: Tiers,
    pub(super) index: Index,
    pub(super) plans: Plans,
    pub(super) feed: Feed,
    pub(super) deleted: Deleted,
    pub(super) changed: HashSet<Key>,
    /// Kept for its allocation.
    numbers: Vec<Changed>,
}

impl Runs {
    /// A run that is hot. After [`Runs::advance`], one that is not is not open.
    pub(super) fn get(&self, key: RunKey) -> Option<&OpenRun> {
        self.tiers.hot(key)
    }

    pub(super) fn plan(&self, hash: u64) -> Option<HashedPlan> {
        self.plans.get(hash)
    }

    pub(super) fn may_remember_refusals(&self) -> bool {
        self.index.refusals < REFUSALS
    }

    /// Opens a run, or replaces one that is hot.
    pub(super) fn insert(&mut self, key: RunKey, open: OpenRun) {
        let (run, old) = (&open.run, self.tiers.hot(key));
        self.plans.acquire(open.plan_hash, run.stock().plan());
        if let Some(old) = old {
            self.plans.release(old.plan_hash, &self.feed);
        }
        self.index.update(key, old.map(OpenRun::head).as_ref(), Some(&open.head()));

        let old_page = |index: u32| old?.run.pages().get(index as usize);
        let pages = (0..).zip(run.pages());
        let pages =
            pages.filter(|(at, page)| !old_page(*at).is_some_and(|it| Arc::ptr_eq(it, page)));
        let refusals = (old.is_some() || run.refusal_count() > 0).then_some(Part::Refusals);
        let updates = (!run.history().updates.is_empty()).then_some(Part::Updates);
        let parts = pages.map(|(at, _)| Part::Page(at)).chain(refusals).chain(updates);
        self.changed.extend(parts.chain([Part::Head]).map(|part| Key::Run(key, part)));
        self.tiers.insert(key, open);
    }

    /// Puts a changed copy of a run in its place.
    pub(super) fn reshape(&mut self, key: RunKey, mut open: OpenRun, now: Time) {
        report(key, &mut open, &mut self.numbers, &mut self.feed, now);
        self.insert(key, open);
    }

    /// Returns its head, which is all that is read.
    pub(super) fn remove(&mut self, key: RunKey) -> io::Result<Option<pb::RunRecord>> {
        let Some(head) = self.tiers.head(key)? else { return Ok(None) };
        self.plans.release(head.plan_hash, &self.feed);
        self.index.update(key, Some(&head), None);
        let pages = (0..head.bookings.div_ceil(PAGE_BOOKINGS as u32)).map(Part::Page);
        let parts = pages.chain([Part::Head, Part::Refusals, Part::Updates]);
        self.changed.extend(parts.map(|part| Key::Run(key, part)));
        self.tiers.remove(key);
        Ok(Some(head))
    }

    pub(super) fn clear_slot(&mut self, slot: Slot) -> io::Result<()> {
        for (key, _) in self.tiers.heads(slot)? {
            self.remove(key)?;
        }
        self.changed.extend(self.deleted.remove(&slot).map(|_| Key::Deleted(slot)));
        Ok(())
    }

    /// Changes a run, if it is hot.
    pub(super) fn change<T>(
        &mut self,
        key: RunKey,
        now: Time,
        change: impl FnOnce(&mut Run) -> T,
    ) -> Option<T> {
        self.tiers.change(key, |open| {
            let before = open.head();
            let result = change(&mut open.run);
            let after = open.head();
            report(key, open, &mut self.numbers, &mut self.feed, now);

            let head = (after != before).then(|| {
                self.index.update(key, Some(&before), Some(&after));
                Part::Head
            });
            let refusals = open.run.take_refusals_changed().then_some(Part::Refusals);
            let pages =
                self.numbers.iter().map(|it| Part::Page(it.number.0 / PAGE_BOOKINGS as u32));
            let mut parts = pages.chain(head).chain(refusals).peekable();
            let changed = parts.peek().is_some();
            self.changed.extend(parts.map(|part| Key::Run(key, part)));
            (result, changed)
        })
    }

    /// Pages a run in, and runs its timers one at a time, so that the feed has each version of a
    /// booking.
    pub(super) fn advance(&mut self, key: RunKey, now: Time) -> io::Result<()> {
        self.page_in(key)?;
        while let Some(due) = self.get(key).and_then(|it| it.run.next_due()).filter(|it| *it <= now)
        {
            self.change(key, now, |run| run.advance(due));
        }
        Ok(())
    }

    /// The keys that have changed since [`Runs::mark_taken`].
    pub(super) fn changed(&self) -> impl Iterator<Item = Key> {
        self.changed.iter().chain(&self.plans.changed).copied().chain(self.feed.changed())
    }

    pub(super) fn mark_taken(&mut self) {
        (self.changed, self.plans.changed) = Default::default();
        self.tiers.mark_taken();
        self.feed.mark_taken();
    }

    pub(super) fn mark_saved(&mut self, shelf: Shelf) {
        self.tiers.mark_saved(shelf);
        self.feed.mark_saved();
    }

    /// They are always hot.
    pub(super) fn with_messages(&self) -> impl Iterator<Item = (RunKey, &Run)> {
        self.index.with_messages.iter().filter_map(|key| Some((*key, &self.get(*key)?.run)))
    }

    pub(super) fn next_due(&self) -> Option<Time> {
        self.index.timers.first().map(|(due, _)| *due)
    }

    /// For a frozen slot, whose runs must not change.
    pub(super) fn stop_timers(&mut self, slot: Slot) -> io::Result<()> {
        for (key, head) in self.tiers.heads(slot)? {
            if let Some(due) = head.next_due {
                self.index.timers.remove(&(Time(due), key));
            }
        }
        Ok(())
    }

    pub(super) fn run_timers(&mut self, now: Time) -> io::Result<()> {
        for _ in 0..RUNS_PER_TICK {
            let due = self.next_due().filter(|due| *due <= now);
            let Some((_, key)) = due.and_then(|_| self.index.timers.pop_first()) else { break };
            self.advance(key, now)?;
        }
        Ok(())
    }
}

/// Puts the bookings that have changed in the feed, and lists them in `numbers`.
fn report(key: RunKey, open: &mut OpenRun, numbers: &mut Vec<Changed>, feed: &mut Feed, now: Time) {
    numbers.clear();
    numbers.extend(open.run.drain_changed());
    let bookings =
        numbers.iter().filter(|it| it.is_seen).filter_map(|it| open.run.booking(it.number));
    for booking in bookings.filter(|booking| !booking.is_hidden()) {
        let run = Some(run_ref(key, open.plan_hash, open.run.stock().day_start()));
        feed.push(&pb::Event { run, booking: Some(booking.to_wire()) }, now);
    }
}
