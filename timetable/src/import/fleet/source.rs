//! The fleet file's text, by which an error names the line of the value at fault.

use std::fmt::Display;

use railstock_stock::Name;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use toml::{Spanned, Value};

use crate::import::ImportError;
use crate::import::report::{self, Line, Report};
use crate::limits;
use crate::text::clip;

/// A value that has been parsed, and is yet to be read as what it should be.
pub(super) type Unread<'a> = Spanned<DeValue<'a>>;

#[derive(Default)]
pub(super) struct Source<'a> {
    pub(super) name: &'a str,
    pub(super) text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub(super) fn new(name: &'a str, data: &'a [u8]) -> Result<Source<'a>, ImportError> {
        if data.len() > limits::FLEET_BYTES {
            let cause = format!(
                "the file is larger than {} MiB, which is the limit",
                limits::FLEET_BYTES >> 20
            );
            return Err(ImportError::in_file(name, cause));
        }
        let text = report::utf8(name, data)?;
        let line_starts = text.match_indices('\n').map(|(offset, _)| offset + 1).collect();
        Ok(Source { name, text, line_starts })
    }

    /// Each key at the top of the file. One mistake of syntax can look like several, so only the
    /// first on a line counts.
    pub(super) fn parse(&self, report: &Report) -> Option<DeTable<'a>> {
        let (table, mut errors) = DeTable::parse_recoverable(self.text);
        errors.sort_by_key(|error| self.line_of(error).number);
        errors.dedup_by_key(|error| self.line_of(error).number);
        errors.iter().for_each(|error| report.problem(self.line_of(error).error(error.message())));
        errors.is_empty().then(|| table.into_inner())
    }

    /// Each entry is read by itself, so that a mistake in one hides none in another.
    pub(super) fn read<T: DeserializeOwned>(&self, value: Unread) -> Result<T, ImportError> {
        let own = self.line(&value);
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| {
            error.span().map_or(own, |_| self.line_of(&error)).error(error.message())
        })
    }

    pub(super) fn table(&self, value: Unread<'a>) -> Result<DeTable<'a>, ImportError> {
        let line = self.line(&value);
        let DeValue::Table(table) = value.into_inner() else {
            return Err(line.error("this must be a table"));
        };
        Ok(table)
    }

    pub(super) fn list(&self, value: Unread<'a>) -> Result<Vec<Unread<'a>>, ImportError> {
        let line = self.line(&value);
        let DeValue::Array(list) = value.into_inner() else {
            return Err(line.error("this must be a list, as [[double brackets]] make"));
        };
        Ok(list.into_iter().collect())
    }

    fn line_of(&self, error: &toml::de::Error) -> Line<'a> {
        self.line_at(error.span().map_or(0, |span| span.start))
    }

    pub(super) fn line<T>(&self, value: &Spanned<T>) -> Line<'a> {
        self.line_at(value.span().start)
    }

    pub(super) fn error<T>(&self, value: &Spanned<T>, cause: impl Display) -> ImportError {
        self.line(value).error(cause)
    }

    pub(super) fn name(&self, text: &Spanned<impl AsRef<str>>) -> Result<Name, ImportError> {
        let written = text.get_ref().as_ref();
        report::name(written)
            .map_err(|it| self.error(text, format!("the name {:?} {it}", clip(written))))
    }

    /// A name that may be a number, with quotes or without.
    pub(super) fn label(&self, written: &Spanned<Value>) -> Result<Name, ImportError> {
        let label = match written.get_ref() {
            Value::Integer(number) => Some(number.to_string().into()),
            Value::String(label) => report::name(label).ok(),
            _ => None,
        };
        label.ok_or_else(|| self.error(written, "this must be a label, like 21 or \"3a\""))
    }

    pub(super) fn labels(&self, written: &[Spanned<Value>]) -> Result<Vec<Name>, ImportError> {
        written.iter().map(|it| self.label(it)).collect()
    }

    /// A value as it is written, with quotes or without.
    pub(super) fn text_of<'v>(&'v self, value: &'v Spanned<Value>) -> &'v str {
        let written = self.text.get(value.span()).unwrap_or_default();
        value.get_ref().as_str().unwrap_or(written).trim()
    }

    fn line_at(&self, offset: usize) -> Line<'a> {
        Line {
            file: self.name,
            number: self.line_starts.partition_point(|&start| start <= offset) + 1,
        }
    }
}
