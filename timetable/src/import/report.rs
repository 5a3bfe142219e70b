//! What an import has to say about its input: one error, or some warnings.

use std::fmt::{self, Display};

use railstock_stock::Name;

use crate::limits;

/// Why files were refused: "stops.txt, line 7: stop_id is empty".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

impl ImportError {
    pub(super) fn in_file(file: impl Display, cause: impl Display) -> ImportError {
        ImportError(format!("{file}: {cause}"))
    }
}

/// A line of an input file, from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub(super) file: &'a str,
    pub(super) number: usize,
}

impl<'a> Line<'a> {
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
        write!(f, "{}, line {}", self.file, self.number)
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

/// What was passed over or guessed. Past a limit they are only counted.
#[derive(Default)]
pub(super) struct Warnings {
    kept: Vec<String>,
    more: usize,
}

impl Warnings {
    pub(super) fn add(&mut self, source: impl Display, warning: impl Display) {
        if self.kept.len() < limits::WARNINGS {
            self.kept.push(format!("{source}: {warning}"));
        } else {
            self.more += 1;
        }
    }

    pub(super) fn finish(mut self) -> Vec<String> {
        if self.more > 0 {
            self.kept.push(format!("and {} more warnings", self.more));
        }
        self.kept
    }
}
