//! Loading one run, from a checkpoint and what memory has of it.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use railstock_shard::records::Assembly;
use railstock_shard::{Key, Part};
use railstock_stock::{Page, Plan, Run, page_count};
use railstock_store::Checkpoint;
use railstock_timetable::RunKey;

/// A run as it was at one instant, to be loaded without the state's lock.
pub(crate) struct StoredRun {
    pub(crate) key: RunKey,
    pub(super) plan: Option<Arc<Plan>>,
    /// The checkpoint has what this omits, or else all of the run.
    pub(super) hot: Option<Arc<Run>>,
    pub(super) checkpoint: Checkpoint,
}

pub(crate) struct Loaded {
    pub(crate) from: StoredRun,
    /// It is whole.
    pub(crate) run: Run,
}

/// A page of a run, with all its lines. `hot` is what memory has of it. It blocks.
pub(super) fn whole_page(
    checkpoint: &Checkpoint,
    run: RunKey,
    index: u32,
    hot: Option<Arc<Page>>,
) -> io::Result<Arc<Page>> {
    let key = Key::Run(run, Part::Page(index));
    let bytes = match hot {
        Some(page) if page.omitted_bytes() == 0 => return Ok(page),
        Some(page) => checkpoint.read_edited(&key.encode(), page.omitted_bytes(), page.bytes())?,
        None => checkpoint.read(&key.encode())?,
    };
    let page = Page::from_bytes(bytes.into());
    page.map(Arc::new).map_err(|cause| checkpoint.damaged(format_args!("{key:?}: {cause}")))
}

impl StoredRun {
    /// It blocks.
    pub(crate) fn load(self) -> io::Result<Loaded> {
        let run = match &self.hot {
            Some(hot) if hot.is_whole() => Run::clone(hot),
            Some(hot) => self.complete(hot)?,
            None => self.assemble()?,
        };
        Ok(Loaded { from: self, run })
    }

    fn complete(&self, hot: &Run) -> io::Result<Run> {
        let page = |index| whole_page(&self.checkpoint, self.key, index, hot.page(index).cloned());
        let pages = (0..page_count(hot.booking_count() as u32)).map(page);
        hot.with_pages(pages.collect::<io::Result<_>>()?).map_err(|cause| self.damaged(cause))
    }

    fn assemble(&self) -> io::Result<Run> {
        let (mut assembly, damaged) = (Assembly::default(), |cause| self.damaged(cause));
        for key in self.checkpoint.keys(Key::of_run(self.key)) {
            if let Key::Run(_, part) = Key::decode(&key).map_err(damaged)? {
                assembly.add(part, self.checkpoint.read(&key)?).map_err(damaged)?;
            }
        }
        Ok(assembly.finish(|_| self.plan.clone()).map_err(damaged)?.1)
    }

    fn damaged(&self, cause: impl Display) -> io::Error {
        self.checkpoint.damaged(format_args!("{:?}: {cause}", self.key))
    }
}
