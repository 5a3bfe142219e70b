//! The fleet file as it is written.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::civil::Date;
use railstock_stock::Name;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Value};

use crate::import::ImportError;
use crate::import::report::{self, Line};
use crate::limits;
use crate::text::{self, clip};

pub(super) type Named<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) sale: Sale,
    pub(super) cities: Named<Vec<Spanned<String>>>,
    pub(super) cars: Named<Vec<Spanned<Section>>>,
    pub(super) consists: Named<Consist>,
    pub(super) assign: Vec<Assign>,
    pub(super) rule: Vec<Spanned<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sale {
    pub(super) presale_days: Option<Spanned<u16>>,
    pub(super) close_minutes_before: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    pub(super) class: Spanned<String>,
    pub(super) rows: u16,
    pub(super) letters: Option<String>,
    pub(super) berths: Option<Vec<Spanned<String>>>,
    pub(super) seats: Option<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Consist {
    pub(super) cars: Vec<Spanned<String>>,
    #[serde(default)]
    pub(super) standing: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Assign {
    pub(super) trains: Vec<Spanned<String>>,
    pub(super) consist: Spanned<String>,
    pub(super) from_date: Option<Spanned<Value>>,
    pub(super) to_date: Option<Spanned<Value>>,
}

/// The file's text, to turn the position of a value into a line.
pub(super) struct Source<'a> {
    pub(super) name: &'a str,
    text: &'a str,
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

    pub(super) fn parse(&self) -> Result<File, ImportError> {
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

    /// With quotes or without.
    pub(super) fn date(&self, value: &Spanned<Value>) -> Result<Date, ImportError> {
        let written = self.text.get(value.span()).unwrap_or_default();
        let text = value.get_ref().as_str().unwrap_or(written);
        text::date(text.trim()).ok_or_else(|| {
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
