//! The fleet file as it is written.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::civil::Date;
use railstock_stock::Name;
use serde::Deserialize;
use toml::{Spanned, Value};

use crate::import::ImportError;
use crate::import::report::{self, Line};
use crate::text::{self, clip};
use crate::{Calendar, limits};

pub(super) type Named<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) sale: Sale,
    pub(super) cities: Named<Vec<Spanned<String>>>,
    pub(super) cars: Named<Vec<Spanned<Section>>>,
    pub(super) consists: Named<Consist>,
    pub(super) assign: Vec<Assign>,
    pub(super) rule: Vec<Rule>,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) name: Spanned<String>,
    pub(super) trains: Vec<Spanned<String>>,
    pub(super) from_date: Option<Spanned<Value>>,
    pub(super) to_date: Option<Spanned<Value>>,
    pub(super) quota: Option<Quota>,
    pub(super) reserve: Option<Reserve>,
    pub(super) block: Option<Block>,
    pub(super) release_before: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Quota {
    #[serde(default)]
    pub(super) rides: Rides,
    pub(super) seat_class: Option<Spanned<String>>,
    pub(super) max: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reserve {
    pub(super) places: Places,
    #[serde(default)]
    pub(super) rides: Rides,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Block {
    pub(super) places: Places,
    pub(super) origin: Option<Spanned<String>>,
    pub(super) destination: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rides {
    pub(super) origins: Vec<Spanned<String>>,
    pub(super) destinations: Vec<Spanned<String>>,
    pub(super) and_beyond: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Places {
    pub(super) cars: Vec<Spanned<Value>>,
    pub(super) seats: Vec<Place>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    pub(super) car: Spanned<Value>,
    pub(super) seat: Spanned<String>,
}

/// The file's text, to turn the position of a value into a line.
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
