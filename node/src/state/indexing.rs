//! The search index's background work: scanning the pages that are queued, and purging.

use std::io;
use std::ops::Deref;

use railstock_shard::Runs;
use railstock_stock::{Booking, page_count};
use railstock_timetable::RunKey;

use super::local::State;
use super::stored::whole_page;

/// How many pages are scanned between two returns to the runtime, which can then stop the node.
const PAGES_AT_ONCE: usize = 256;

/// Scans some of the queued pages, or else purges. `lock` gives the state, which is held only
/// briefly. It blocks, and only one task may call it.
pub(crate) fn tend_index<S: Deref<Target = State>>(lock: impl Fn() -> S) -> io::Result<()> {
    // A snapshot may replace the state meanwhile. The new state's index has a queue of its own.
    let index = lock().cache.search.clone();
    let pages = index.next_pages(PAGES_AT_ONCE);
    if pages.is_empty() {
        index.purge();
    }
    for (run, page) in pages {
        let bookings = read_page(lock(), run, page)?;
        // The lock is held so that a run which has just gone cannot get back into the index.
        let state = lock();
        index.add_scanned(if state.shard.head(run).is_some() { &bookings } else { &[] });
    }
    Ok(())
}

/// The bookings of a page as it is now, which are none if its run has gone.
fn read_page(
    state: impl Deref<Target = State>,
    run: RunKey,
    page: u32,
) -> io::Result<Vec<Booking>> {
    if state.shard.head(run).is_none_or(|head| page >= page_count(head.bookings)) {
        return Ok(Vec::new());
    }
    let hot = state.cache.get(run).and_then(|run| run.page(page)).cloned();
    let checkpoint = state.checkpoint.clone();
    drop(state);
    let bookings: Result<_, _> = whole_page(&checkpoint, run, page, hot)?.bookings().collect();
    bookings.map_err(|cause| checkpoint.damaged(format_args!("{run:?}: {cause}")))
}
