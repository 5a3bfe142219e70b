//! What an import has to say about its input. It reads on past a problem, to list them all at once.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};

use railstock_stock::Name;

use crate::limits;

/// Why files were refused, a line for each problem: "stops.txt, line 7: stop_id is empty".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ImportError(Vec<String>);

impl ImportError {
    pub(super) fn in_file(file: impl Display, cause: impl Display) -> ImportError {
        ImportError(vec![format!("{file}: {cause}")])
    }

    /// There is at least one.
    pub fn problems(&self) -> &[String] {
        &self.0
    }
}

/// A line of an input file, from 1. The number 0 stands for the whole.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub(super) file: &'a str,
    pub(super) number: usize,
}

impl<'a> Line<'a> {
    pub(super) const fn whole(file: &'a str) -> Line<'a> {
        Line { file, number: 0 }
    }

    /// The line that holds the byte at `offset`.
    pub(super) fn at(file: &'a str, data: &[u8], offset: usize) -> Line<'a> {
        Line { file, number: line_breaks(data.get(..offset).unwrap_or(data)) + 1 }
    }

    pub(super) fn error(self, cause: impl Display) -> ImportError {
        ImportError::in_file(self, cause)
    }

    pub(super) fn limit(self, count: usize, limit: usize, what: &str) -> Result<(), ImportError> {
        self::limit(count, limit, what).map_err(|cause| self.error(cause))
    }
}

/// Fails if there are more than `limit` of `what`.
pub(super) fn limit(count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("more than {limit} {what}, which is the limit"));
    }
    Ok(())
}

impl Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            0 => f.write_str(self.file),
            number => write!(f, "{}, line {number}", self.file),
        }
    }
}

pub(super) fn line_breaks(data: &[u8]) -> usize {
    data.iter().filter(|&&byte| byte == b'\n').count()
}

/// An id or a name, or what is wrong with it.
pub(super) fn name(text: &str) -> Result<Name, String> {
    if text.trim().is_empty() {
        Err("is empty".into())
    } else if text.len() > limits::NAME_BYTES {
        Err(format!("is longer than {} bytes, which is the limit", limits::NAME_BYTES))
    } else if text.contains(char::is_control) {
        Err("has a line break or another control character".into())
    } else {
        Ok(text.trim().into())
    }
}

/// The text of a file, which must be UTF-8.
pub(super) fn utf8<'a>(file: &str, data: &'a [u8]) -> Result<&'a str, ImportError> {
    str::from_utf8(data).map_err(|error| {
        Line::at(file, data, error.valid_up_to()).error("this is not UTF-8; save the file as UTF-8")
    })
}

/// What is left of the comparing that one step of an import may do.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn new() -> Budget {
        Budget(limits::COMPARISONS)
    }

    /// `numbers` are those of the train that is being compared.
    pub(super) fn spend(&mut self, comparisons: usize, numbers: &str) -> Result<(), ImportError> {
        self.0 = self.0.checked_sub(comparisons).ok_or_else(|| too_alike(numbers))?;
        Ok(())
    }
}

pub(super) fn too_alike(numbers: &str) -> ImportError {
    let cause = format!(
        "too many trips are like those of {numbers:?} to tell which of them are one train; give \
         each train a number of its own"
    );
    ImportError::in_file("trips.txt", cause)
}

/// Each topic has its own limit, so that thousands of through trains hide no other warning.
#[derive(Clone, Copy)]
pub(super) enum Topic {
    Other,
    LeftOut,
    Merged,
    Joined,
    Renamed,
    Kept,
}

/// Past a limit they are only counted.
#[derive(Default)]
struct Notes {
    kept: Vec<String>,
    more: usize,
}

impl Notes {
    fn add(&mut self, note: String, limit: usize) {
        if self.kept.len() < limit { self.kept.push(note) } else { self.more += 1 }
    }

    fn finish(mut self, what: &str) -> Vec<String> {
        self.kept.extend((self.more > 0).then(|| format!("and {} more {what}", self.more)));
        self.kept
    }
}

#[derive(Default)]
pub(super) struct Report {
    problems: RefCell<Notes>,
    /// For each [`Topic`].
    warnings: RefCell<[Notes; 6]>,
    skips_bad_trips: bool,
    has_bad_trips: Cell<bool>,
}

impl Report {
    pub(super) fn new(skips_bad_trips: bool) -> Report {
        Report { skips_bad_trips, ..Report::default() }
    }

    /// Notes a failure as a problem.
    pub(super) fn ok<T>(&self, result: Result<T, ImportError>) -> Option<T> {
        result.map_err(|error| self.problem(error)).ok()
    }

    pub(super) fn problem(&self, ImportError(problems): ImportError) {
        problems.into_iter().for_each(|it| self.problems.borrow_mut().add(it, limits::PROBLEMS));
    }

    /// A problem that concerns one trip, which the caller leaves out.
    pub(super) fn bad_trip(&self, trip: impl Display, error: ImportError) {
        let problem = format!("{error} ({trip})");
        if self.skips_bad_trips {
            return self.warn(Topic::LeftOut, problem, "the trip is left out");
        }
        let advice = match self.has_bad_trips.replace(true) {
            false => "; skip_bad_trips (--skip-bad-trips) leaves such trips out",
            true => "",
        };
        self.problem(ImportError(vec![problem + advice]));
    }

    pub(super) fn warn(&self, topic: Topic, source: impl Display, warning: impl Display) {
        let notes = &mut self.warnings.borrow_mut()[topic as usize];
        notes.add(format!("{source}: {warning}"), limits::WARNINGS);
    }

    /// For the files that no sale depends on, whose problems stop no import.
    pub(super) fn pass_over(&self, error: ImportError) {
        self.warn(Topic::Other, error, "this is passed over");
    }

    pub(super) fn has_problems(&self) -> bool {
        !self.problems.borrow().kept.is_empty()
    }

    /// The warnings, unless there are problems.
    pub(super) fn finish(self) -> Result<Vec<String>, ImportError> {
        if self.has_problems() {
            return Err(ImportError(self.problems.into_inner().finish("problems")));
        }
        let topics = [
            "warnings",
            "trips that are left out",
            "merged trips",
            "joined trips",
            "station ids",
            "kept edits",
        ];
        let notes = self.warnings.into_inner().into_iter().zip(topics);
        Ok(notes.flat_map(|(notes, what)| notes.finish(what)).collect())
    }
}
