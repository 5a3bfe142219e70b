//! CSV for a spreadsheet, in which other people's text stays text.

use anyhow::Result;

use super::output::printable;

pub(super) struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    pub(super) fn new(header: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Sheet> {
        // Quotes keep a name in one cell for a spreadsheet that also splits at semicolons.
        let style = csv::QuoteStyle::NonNumeric;
        let mut sheet = Sheet(csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new()));
        sheet.row(header)?;
        Ok(sheet)
    }

    /// Any cell that a user may have written must come from [`text_cell`].
    pub(super) fn row(&mut self, cells: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        Ok(self.0.write_record(cells)?)
    }

    pub(super) fn finish(self) -> Result<String> {
        Ok(String::from_utf8(self.0.into_inner()?)?.trim_end().to_owned())
    }
}

/// A spreadsheet would run "=A1" and turn train "007" into 7, but leaves both alone after a `'`.
pub(super) fn text_cell(text: &str) -> String {
    let guard = if text.starts_with(|first: char| !first.is_alphabetic()) { "'" } else { "" };
    format!("{guard}{}", printable(text))
}
