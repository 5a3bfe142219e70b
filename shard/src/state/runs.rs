//! The runs that have been written to, with what must be kept in step with them: their heads, their
//! shared plans, the feed, and which of their records the next checkpoint must write.

use std::sync::Arc;

use foldhash::HashSet;
use railstock_proto::internal as pb;
use railstock_stock::{BookingNumber, Changed, PAGE_BOOKINGS, Run, Time, Version, page_count};
use railstock_timetable::RunKey;

use super::deleted::Deleted;
use super::feed::Feed;
use super::index::Index;
use super::passengers::Passengers;
use super::plans::Plans;
use crate::answer::error;
use crate::convert::ToWire;
use crate::head::Head;
use crate::key::{Key, Part};
use crate::named_run::NamedRun;
use crate::ring::Slot;

/// A shard that remembers this many refusals has no room for a buyer's.
const REFUSALS: u64 = 16_000_000;
/// Buyers cannot use up an operator's room, even if a move brings all of another shard's refusals.
const REFUSALS_WITH_UPDATES: u64 = 2 * REFUSALS + 1_000_000;
const FIRST_VERSION_REFUSALS: u64 = 4_000_000;

const NOT_LOADED: &str = "a node loads each open run that a command needs";

/// Where a node keeps runs. It must have what a command [needs](crate::needs), the runs with
/// undelivered messages, and what has changed since the last checkpoint. It may drop the rest.
pub trait Runs {
    fn get(&self, key: RunKey) -> Option<&Run>;

    /// [`Runs::note_change`] follows if the run is then changed.
    fn get_mut(&mut self, key: RunKey) -> Option<&mut Run>;

    fn note_change(&mut self, key: RunKey);

    /// A booking that has search keys has changed in place, and not by [`Runs::insert`].
    fn note_keys(&mut self, _: RunKey, _: BookingNumber) {}

    /// Opens a run, or replaces it with a changed copy. That is a change too.
    fn insert(&mut self, key: RunKey, run: Run);

    fn remove(&mut self, key: RunKey);
}

#[derive(Default)]
pub(crate) struct RunTable {
    pub(crate) index: Index,
    pub(crate) plans: Plans,
    pub(crate) feed: Feed,
    pub(crate) deleted: Deleted,
    pub(crate) passengers: Passengers,
    /// See [`Shard::timetable_fence`](super::Shard::timetable_fence).
    pub(crate) timetable_fence: u64,
    pub(crate) changed: HashSet<Key>,
    /// The bookings that the last change touched. It is a field for the sake of its allocation.
    touched: Vec<Changed>,
}

impl RunTable {
    pub(crate) fn run<'a>(
        &'a mut self,
        key: RunKey,
        runs: &'a mut dyn Runs,
        now: Time,
        version: Version,
        is_suspended: bool,
    ) -> OwnedRun<'a> {
        OwnedRun { key, now, version, is_suspended, table: self, runs }
    }

    /// The answer for a sender whose timetable has been replaced.
    pub(crate) fn fence_error(&self, named: &NamedRun) -> Option<pb::Answer> {
        let timetable_version = self.timetable_fence;
        let is_old = named.timetable_version.is_some_and(|it| it.get() < timetable_version);
        is_old.then(|| pb::Answer { timetable_version, ..error(pb::ShardError::OldTimetable) })
    }

    pub(crate) fn may_remember_refused_sale(&self, version: Version) -> bool {
        self.has_fewer_refusals(REFUSALS, version)
    }

    pub(crate) fn may_remember_refused_update(&self, version: Version) -> bool {
        self.has_fewer_refusals(REFUSALS_WITH_UPDATES, version)
    }

    fn has_fewer_refusals(&self, limit: u64, version: Version) -> bool {
        self.index.refusals < if version.pages_refusals() { limit } else { FIRST_VERSION_REFUSALS }
    }

    /// Returns the run's head. It need not be loaded.
    pub(crate) fn remove(&mut self, key: RunKey, runs: &mut dyn Runs) -> Option<Head> {
        let head = self.index.set(key, None)?;
        self.plans.release(head.plan.hash, &self.feed);
        let pages = (0..page_count(head.bookings)).map(Part::Page);
        let refusals = (0..head.refusals.pages_end).map(Part::RefusalPage);
        let history = (0..head.revisions)
            .map(Part::Revision)
            .chain((head.refused_passengers > 0).then_some(Part::Demand));
        let parts = pages.chain(refusals).chain(history).chain([
            Part::Head,
            Part::RefusalList,
            Part::Updates,
        ]);
        self.changed.extend(parts.map(|part| Key::Run(key, part)));
        runs.remove(key);
        Some(head)
    }

    pub(crate) fn clear_slot(&mut self, slot: Slot, runs: &mut dyn Runs) {
        let keys: Vec<_> = self.index.heads(slot).into_iter().map(|(key, _)| key).collect();
        for key in keys {
            self.remove(key, runs);
        }
        self.deleted.forget(slot);
        self.passengers.forget(slot);
    }

    /// Puts the bookings that have changed in the feed, and lists them in `touched`.
    fn report(&mut self, key: RunKey, head: &Head, run: &mut Run, now: Time) {
        self.touched.clear();
        self.touched.extend(run.drain_changed());
        let named = NamedRun::new(key, Some(head.plan)).to_wire();
        let seen = self.touched.iter().filter(|it| it.is_seen && !it.is_hidden);
        for booking in seen.filter_map(|it| run.record(it.number)) {
            self.feed.push(&named, booking, now);
        }
    }
}

/// A run in a slot that the shard owns, open or not, while a command is applied to it.
pub(crate) struct OwnedRun<'a> {
    pub(crate) key: RunKey,
    pub(crate) now: Time,
    pub(crate) version: Version,
    /// Whether its shard is.
    pub(crate) is_suspended: bool,
    table: &'a mut RunTable,
    runs: &'a mut dyn Runs,
}

impl OwnedRun<'_> {
    pub(crate) fn head(&self) -> Option<&Head> {
        self.table.index.head(self.key)
    }

    /// `None` for a run that is not open.
    pub(crate) fn get(&self) -> Option<(&Head, &Run)> {
        Some((self.head()?, self.runs.get(self.key).expect(NOT_LOADED)))
    }

    pub(crate) fn table(&self) -> &RunTable {
        self.table
    }

    /// Opens the run, or replaces it. The feed is not told.
    pub(crate) fn put(&mut self, head: Head, run: Run) {
        let (key, table) = (self.key, &mut *self.table);
        table.plans.acquire(head.plan.hash, run.stock().plan());
        let old = table.index.set(key, Some(head)).map(|old| {
            table.plans.release(old.plan.hash, &table.feed);
            self.runs.get(key).expect(NOT_LOADED)
        });
        table.changed.extend(differing_parts(old, &run).map(|part| Key::Run(key, part)));
        self.runs.insert(key, run);
    }

    /// Puts a changed copy of the run in its place, and tells the feed.
    pub(crate) fn reshape(&mut self, head: Head, mut run: Run) {
        self.table.report(self.key, &head, &mut run, self.now);
        self.put(head, run);
    }

    /// Takes over all that has happened to a copy of the run, in a table of its own.
    pub(crate) fn adopt(&mut self, apart: RunTable, copy: Run) {
        let (key, table) = (self.key, &mut *self.table);
        let head = *apart.index.head(key).expect("a run that has changed is open");
        table.feed.append(apart.feed, self.now);
        table.plans.acquire(head.plan.hash, copy.stock().plan());
        // The events may name plans that the copy has had on the way.
        for (hash, plan) in apart.plans.all() {
            table.plans.acquire(hash, plan);
            table.plans.release(hash, &table.feed);
        }
        if let Some(old) = table.index.set(key, Some(head)) {
            table.plans.release(old.plan.hash, &table.feed);
        }
        table.changed.extend(apart.changed);
        self.runs.insert(key, copy);
    }

    /// Changes the run's bookings, if it is open.
    pub(crate) fn change<T>(&mut self, change: impl FnOnce(&mut Run) -> T) -> Option<T> {
        let (key, before) = (self.key, *self.head()?);
        let (table, run) = (&mut *self.table, self.runs.get_mut(key).expect(NOT_LOADED));
        run.set_version(self.version);
        let result = change(run);
        let after = before.after_change(run);
        table.report(key, &after, run, self.now);

        let head = (after != before).then(|| {
            table.index.set(key, Some(after));
            Part::Head
        });
        let list = run.take_refusal_list_changed().then_some(Part::RefusalList);
        let refusals = run.drain_changed_refusal_pages().map(Part::RefusalPage).chain(list);
        let pages = table.touched.iter().map(|it| Part::Page(it.number.0 / PAGE_BOOKINGS as u32));
        let demand =
            (after.refused_passengers != before.refused_passengers).then_some(Part::Demand);
        let mut parts = pages.chain(head).chain(refusals).chain(demand).peekable();
        let has_changed = parts.peek().is_some();
        table.changed.extend(parts.map(|part| Key::Run(key, part)));
        if has_changed {
            self.runs.note_change(key);
        }
        for booking in table.touched.iter().filter(|it| it.has_keys) {
            self.runs.note_keys(key, booking.number);
        }
        Some(result)
    }
}

/// The records to write when `new` takes the place of `old`. A page that they share is the same.
fn differing_parts(old: Option<&Run>, new: &Run) -> impl Iterator<Item = Part> {
    let bookings = |run: Option<&Run>, at: u32| run?.pages().get(at as usize).map(Arc::as_ptr);
    let pages = 0..new.pages().len() as u32;
    let pages = pages.filter(move |&at| bookings(old, at) != bookings(Some(new), at));

    let refusals = |run: Option<&Run>, at| run?.refusals().pages.get(at).map(Arc::as_ptr);
    let end = |run: &Run| run.refusals().pages.end();
    let refusal_pages = 0..end(new).max(old.map_or(0, end));
    let refusal_pages =
        refusal_pages.filter(move |&at| refusals(old, at) != refusals(Some(new), at));

    let has_list = |run: &Run| run.refusals().list.count() > 0;
    let list = (has_list(new) || old.is_some_and(has_list)).then_some(Part::RefusalList);
    let updates = (!new.history().updates.is_empty()).then_some(Part::Updates);
    let pages = pages.map(Part::Page).chain(refusal_pages.map(Part::RefusalPage));
    let count = |run: &Run| run.history().revisions.records().len() as u32;
    let revisions = (old.map_or(0, count)..count(new)).map(Part::Revision);
    let demand = (new.history().refused_passengers > 0).then_some(Part::Demand);
    pages.chain(list).chain(updates).chain(revisions).chain(demand).chain([Part::Head])
}
