//! The fleet file's text, by which an error names the line of the value at fault.

use std::fmt::Display;

use jiff::civil::Date;
use railstock_stock::Name;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use crate::import::ImportError;
use crate::import::report::{self, Line};
use crate::text::{self, clip};
use crate::{Calendar, limits};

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

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, ImportError> {
        toml::from_str(self.text).map_err(|error| {
            self.line_at(error.span().map_or(0, |span| span.start)).error(error.message())
        })
    }

    pub(super) fn line<T>(&self, value: &Spanned<T>) -> Line<'a> {
        self.line_at(value.span().start)
    }

    pub(super) fn error<T>(&self, value: &Spanned<T>, cause: impl Display) -> ImportError {
        self.line(value).error(cause)
    }

    pub(super) fn name(&self, text: &Spanned<String>) -> Result<Name, ImportError> {
        report::name(text.get_ref()).map_err(|fault| {
            self.error(text, format!("the name {:?} {fault}", clip(text.get_ref())))
        })
    }

    /// A value as it is written, with quotes or without.
    pub(super) fn text_of<'v>(&'v self, value: &'v Spanned<Value>) -> &'v str {
        let written = self.text.get(value.span()).unwrap_or_default();
        value.get_ref().as_str().unwrap_or(written).trim()
    }

    /// The service dates to which an entry applies.
    pub(super) fn dates(
        &self,
        from_date: Option<&Spanned<Value>>,
        to_date: Option<&Spanned<Value>>,
    ) -> Result<Calendar, ImportError> {
        let first = from_date.map_or(Ok(Date::MIN), |date| self.date(date))?;
        let last = to_date.map_or(Ok(Date::MAX), |date| self.date(date))?;
        match to_date {
            Some(date) if last < first => Err(self.error(date, "to_date is before from_date")),
            _ => Ok(Calendar::weekly(first, last, [true; 7])),
        }
    }

    fn date(&self, value: &Spanned<Value>) -> Result<Date, ImportError> {
        let text = self.text_of(value);
        text::date(text).ok_or_else(|| {
            self.error(value, format!("{:?} is not a date like 2016-03-01", clip(text)))
        })
    }

    fn line_at(&self, offset: usize) -> Line<'a> {
        Line {
            file: self.name,
            number: self.line_starts.partition_point(|&start| start <= offset) + 1,
        }
    }
}
