//! The search index's background work: scanning the pages that are queued, and purging.

use std::io;
use std::ops::Deref;
use std::sync::Arc;

use railstock_shard::{Key, Part, Runs};
use railstock_stock::{Booking, Page};
use railstock_store::Checkpoint;
use railstock_timetable::RunKey;

use super::local::State;
use super::search::page_count;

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
        let source = Source::of(&lock(), run, page);
        let bookings = source.bookings()?;
        // The lock is held so that a run which has just gone cannot get back into the index.
        let state = lock();
        index.add_scanned(if state.shard.head(run).is_some() { &bookings } else { &[] });
    }
    Ok(())
}

/// Where a page is now, to be read without the state's lock.
enum Source {
    Memory(Arc<Page>),
    Disk(Checkpoint, Key),
    Gone,
}

impl Source {
    fn of(state: &State, run: RunKey, page: u32) -> Source {
        let exists = state.shard.head(run).is_some_and(|head| page < page_count(head.bookings));
        match state.cache.get(run) {
            Some(hot) => {
                hot.pages().get(page as usize).cloned().map_or(Source::Gone, Source::Memory)
            }
            None if exists => {
                Source::Disk(state.checkpoint.clone(), Key::Run(run, Part::Page(page)))
            }
            None => Source::Gone,
        }
    }

    fn bookings(self) -> io::Result<Vec<Booking>> {
        let read = |page: &Page| page.bookings().collect::<Result<_, _>>();
        match self {
            Source::Memory(page) => read(&page).map_err(io::Error::other),
            Source::Disk(checkpoint, key) => {
                let page = Page::from_bytes(checkpoint.read(&key.encode())?.into());
                let bookings = page.and_then(|page| read(&page));
                bookings.map_err(|cause| checkpoint.damaged(format_args!("{key:?}: {cause}")))
            }
            Source::Gone => Ok(Vec::new()),
        }
    }
}
