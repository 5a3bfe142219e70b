//! Reads a GTFS file row by row, and its fields by column name, with errors that say where.

use std::io::{Read, Take};

use csv::{Reader, ReaderBuilder, StringRecord};
use jiff::civil::Date;
use railstock_stock::Name;

use super::report::{self, Line};
use super::{Feed, ImportError};
use crate::limits;
use crate::text::{self, clip};

/// A cursor over the rows of one file.
pub(super) struct Table<'a> {
    text: &'a str,
    reader: Reader<Take<&'a [u8]>>,
    header: Vec<String>,
    row: StringRecord,
    line: Line<'static>,
    /// Where the current row starts in `text`.
    offset: usize,
}

/// A column that the file may lack. Then its fields are empty.
#[derive(Clone, Copy)]
pub(super) struct Column {
    name: &'static str,
    position: Option<usize>,
}

/// One value, without the spaces around it.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) text: &'a str,
    column: &'static str,
    line: Line<'static>,
    has_space_before_quote: bool,
}

/// After a space, a quotation mark is a part of the value, which is seldom what was meant.
const SPACE_BEFORE_QUOTE: &str = "a space stands before a quotation mark; remove the space";

fn has_space_before_quote(value: &str) -> bool {
    !value.starts_with('"') && value.trim_start().starts_with('"')
}

impl<'a> Table<'a> {
    pub(super) fn required(feed: &'a Feed, file: &'static str) -> Result<Table<'a>, ImportError> {
        Table::optional(feed, file)?
            .ok_or_else(|| ImportError::in_file(file, "the file is missing or empty"))
    }

    /// `None` if the file is missing or empty.
    pub(super) fn optional(
        feed: &'a Feed,
        file: &'static str,
    ) -> Result<Option<Table<'a>>, ImportError> {
        let text = report::utf8(file, feed.file(file).unwrap_or_default())?;
        let mut table = Table {
            text,
            reader: ReaderBuilder::new()
                .has_headers(false)
                .flexible(true)
                .from_reader(text.as_bytes().take(0)),
            header: Vec::new(),
            row: StringRecord::new(),
            line: Line { file, number: 1 },
            offset: 0,
        };
        if !table.read_filled_row()? {
            return Ok(None);
        }
        table.header = table.row.iter().map(|name| name.trim().to_ascii_lowercase()).collect();
        Ok(Some(table))
    }

    /// Columns that the file must have. Ask before the first row.
    pub(super) fn columns<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Column; N], ImportError> {
        let columns = self.optional_columns(names)?;
        let Some(Column { name, .. }) = columns.iter().find(|column| column.position.is_none())
        else {
            return Ok(columns);
        };
        let found = text::list(self.header.iter().map(|name| format!("{:?}", clip(name))));
        Err(self.line.error(format!(
            "there is no column {name}; the first line must name the columns, with commas between \
             them, and it has {found}"
        )))
    }

    pub(super) fn optional_columns<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Column; N], ImportError> {
        let positions = |name| (0..self.header.len()).filter(move |&at| self.header[at] == name);
        match names.into_iter().find(|&name| positions(name).count() > 1) {
            Some(name) => Err(self.line.error(format!("there are two columns {name}"))),
            None => Ok(names.map(|name| Column { name, position: positions(name).next() })),
        }
    }

    /// A column that the fleet file names, if this file has it.
    pub(super) fn column_called(&self, name: &str, role: &'static str) -> Option<Column> {
        let position = self.header.iter().position(|it| it.eq_ignore_ascii_case(name));
        position.map(|_| Column { name: role, position })
    }

    /// Passes each row to `read`, and what is wrong with one to `complain`. It fails only where it
    /// cannot go on: at a broken line, or past the limit of rows.
    pub(super) fn each_row(
        mut self,
        (limit, what): (usize, &str),
        complain: impl Fn(ImportError),
        mut read: impl FnMut(&Table) -> Result<(), ImportError>,
    ) -> Result<(), ImportError> {
        let mut rows = 0;
        while self.read_filled_row()? {
            rows += 1;
            self.line.limit(rows, limit, what)?;
            // It is read even if it is too wide, or all that refers to it would be wrong too.
            let is_sound = self.check_width().map_err(&complain).is_ok();
            read(&self).err().into_iter().filter(|_| is_sound).for_each(&complain);
        }
        Ok(())
    }

    fn check_width(&self) -> Result<(), ImportError> {
        let columns = self.header.len();
        if self.row.iter().skip(columns).all(|extra| extra.trim().is_empty()) {
            return Ok(());
        }
        let cause = match self.row.iter().any(has_space_before_quote) {
            true => SPACE_BEFORE_QUOTE,
            false => "put quotes around a value that has a comma",
        };
        Err(self.line.error(format!("there are more values than the {columns} columns; {cause}")))
    }

    pub(super) fn line(&self) -> Line<'static> {
        self.line
    }

    pub(super) fn get(&self, column: Column) -> Field<'_> {
        let text = column.position.and_then(|position| self.row.get(position)).unwrap_or_default();
        let has_space_before_quote = has_space_before_quote(text);
        Field { text: text.trim(), column: column.name, line: self.line, has_space_before_quote }
    }

    fn read_filled_row(&mut self) -> Result<bool, ImportError> {
        while self.read_row()? {
            if self.row.iter().any(|field| !field.trim().is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_row(&mut self) -> Result<bool, ImportError> {
        // The reader would buffer a row of any length, so it is only shown enough to pass the
        // limit.
        self.reader.get_mut().set_limit(2 * limits::LINE_BYTES as u64);
        let start = self.reader.position().byte() as usize;
        let outcome = self.reader.read_record(&mut self.row);
        let bytes = self.text.as_bytes();
        let read = &bytes[start..self.reader.position().byte() as usize];

        // The reader's own line numbers are those of the blank lines before a row.
        let row = read.trim_ascii_start();
        let offset = start + read.len() - row.len();
        self.line.number += report::line_breaks(&bytes[self.offset..offset]);
        self.offset = offset;

        let spans_lines = row.trim_ascii_end().contains(&b'\n');
        if spans_lines && row.iter().filter(|&&byte| byte == b'"').count() % 2 == 1 {
            return Err(self.line.error("a quotation mark is never closed"));
        }
        self.line.limit(read.len(), limits::LINE_BYTES, "bytes in a line")?;
        outcome.map_err(|cause| self.line.error(cause))
    }
}

impl Field<'_> {
    pub(super) fn error(self, fault: &str) -> ImportError {
        match self.text {
            "" => self.line.error(format!("{} is empty", self.column)),
            _ if self.has_space_before_quote => {
                self.line.error(format!("in {}, {SPACE_BEFORE_QUOTE}", self.column))
            }
            text => self.line.error(format!("{} {:?} {fault}", self.column, clip(text))),
        }
    }

    /// Reads the value with `read`, unless it is empty.
    pub(super) fn optional<T>(
        self,
        read: fn(Self) -> Result<T, ImportError>,
    ) -> Result<Option<T>, ImportError> {
        (!self.text.is_empty()).then(|| read(self)).transpose()
    }

    pub(super) fn name(self) -> Result<Name, ImportError> {
        if self.has_space_before_quote {
            return Err(self.error(SPACE_BEFORE_QUOTE));
        }
        report::name(self.text).map_err(|fault| self.error(&fault))
    }

    /// For a column that only adds detail, where a bad value counts as none.
    pub(super) fn name_or_empty(self) -> Name {
        report::name(self.text).unwrap_or_default()
    }

    pub(super) fn number(self) -> Result<u32, ImportError> {
        // Data frames write a column with gaps in it as floating point.
        let digits = self.text.strip_suffix(".0").unwrap_or(self.text);
        digits.parse().map_err(|_| self.error("is not a whole number from 0 to 4294967295"))
    }

    /// One of the values of an enumeration.
    pub(super) fn code(self, highest: u32) -> Result<u32, ImportError> {
        let code = self.number().ok().filter(|&code| code <= highest);
        code.ok_or_else(|| self.error(&format!("is not a whole number from 0 to {highest}")))
    }

    pub(super) fn code_or_zero(self, highest: u32) -> Result<u32, ImportError> {
        if self.text.is_empty() { Ok(0) } else { self.code(highest) }
    }

    pub(super) fn degrees(self) -> Result<f64, ImportError> {
        let degrees = self.text.parse().ok().filter(|degrees: &f64| degrees.abs() <= 180.0);
        degrees.ok_or_else(|| self.error("is not in degrees, like -12.345"))
    }

    pub(super) fn date(self) -> Result<Date, ImportError> {
        text::date(self.text)
            .ok_or_else(|| self.error("is not a date with the year first, like 20160301"))
    }

    /// Seconds from the start of the service day.
    pub(super) fn time(self) -> Result<u32, ImportError> {
        text::trip_seconds(self.text).map_err(|problem| self.error(&problem))
    }
}
