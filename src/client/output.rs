//! Writing to a terminal: aligned tables, JSON, and text that cannot control the screen.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use comfy_table::{CellAlignment, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use prost::Message;
use railstock_router::reflected;
use serde::Serialize;

/// Writes `text` and a newline to stdout. A reader that has gone, as `head` does, is no failure.
pub(crate) fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Writes a warning or an error to stderr, indenting every line but the first.
pub(crate) fn note(text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // There is nowhere left to report a failure of stderr.
    let _ = writeln!(io::stderr().lock(), "{}", lines.join("\n  "));
}

/// `text` with its control characters spelt out. Names and references come from other people.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Also those that reorder or break a line without being seen.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The proto3 JSON of the `railstock.v1` message called `name`, as grpcurl prints it.
pub(crate) fn json(name: &str, message: &impl Message) -> Result<String> {
    to_json(&reflected(name, message)?)
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    // JSON itself only escapes the controls below U+0020.
    let mut json = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        if character != '\n' && is_control(character) {
            json += &format!("\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    Ok(json)
}

/// A spinner and then `template`, on stderr if that is a terminal. It clears itself when dropped.
pub(crate) fn progress_bar(template: &str, length: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {template}"))?;
    let bar = ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}

/// "1 train", "2 trains".
pub(crate) fn counted(count: impl Into<u64>, one: &str, many: &str) -> String {
    let count = count.into();
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A cell of a table that shows that it is empty.
pub(crate) fn or_dash(text: &str) -> &str {
    if text.is_empty() { "-" } else { text }
}

/// Columns that line up by width on the screen, where a Chinese character takes two cells.
pub(crate) struct Table(comfy_table::Table);

impl Table {
    pub(crate) fn new(header: impl IntoIterator<Item: AsRef<str>>) -> Table {
        let mut table = Table(comfy_table::Table::new());
        table.0.load_preset(presets::NOTHING);
        table.row(header);
        for column in table.0.column_iter_mut() {
            column.set_padding((0, 2));
        }
        table
    }

    pub(crate) fn align_right(mut self, columns: impl IntoIterator<Item = usize>) -> Table {
        for index in columns {
            if let Some(column) = self.0.column_mut(index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        self.0.add_row(cells.into_iter().map(|cell| printable(cell.as_ref())));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.trim_fmt())
    }
}
