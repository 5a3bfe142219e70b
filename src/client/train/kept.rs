//! `railstock train --kept` and `--lift`: the marks of edits that outlast imports.

use anyhow::Result;
use railstock_proto::api::{GetTimetableRequest, KeptEdit, PutTrainRequest, TrainDates};

use crate::client::Connection;
use crate::client::output::{Table, printable};

/// The first and last dates that a timetable can have.
const EVERY_DATE: (&str, &str) = ("1970-01-01", "2099-12-31");

pub(super) async fn list(connection: &Connection) -> Result<()> {
    let request = GetTimetableRequest { list_kept_edits: true };
    let response = connection.client().await?.call(request).await?;
    connection.show("GetTimetableResponse", &response, |it| Ok(text(&it.kept_edits)))
}

pub(super) async fn lift(
    train: String,
    date: Option<String>,
    connection: &Connection,
) -> Result<()> {
    let (first, last) = date.as_deref().map_or(EVERY_DATE, |date| (date, date));
    let (from_date, to_date) = (first.into(), last.into());
    let runs = Some(TrainDates { train, from_date, to_date, ..Default::default() });
    let request = PutTrainRequest { runs, lift: true, ..Default::default() };
    let client = connection.client().await?;
    let marks = || client.call(GetTimetableRequest { list_kept_edits: true });
    let mut before = marks().await?.kept_edits;
    let response = client.call(request).await?;
    // A line's name may stand for many trains, and whoever lifts too many must know what to redo.
    let after = marks().await?.kept_edits;
    before.retain(|edit| !after.contains(edit));
    connection.show("PutTrainResponse", &response, |response| match response.warnings.first() {
        Some(warning) => Ok(printable(warning)),
        None => Ok(format!(
            "{}\n\nThese marks are lifted{}. The next import of a feed undoes the edits.",
            text(&before),
            date.map(|date| format!(" on {date}")).unwrap_or_default()
        )),
    })
}

fn text(edits: &[KeptEdit]) -> String {
    if edits.is_empty() {
        return "No edit is marked to outlast imports.".to_owned();
    }
    let mut table = Table::new(["Train", "Id", "Edit", "Dates", "From", "To"]).align_right([3]);
    for KeptEdit { train_id, train, removed, first_date, last_date, dates } in edits {
        let edit = if *removed { "removed" } else { "put" };
        table.row([train, train_id, edit, &dates.to_string(), first_date, last_date]);
    }
    table.to_string()
}
