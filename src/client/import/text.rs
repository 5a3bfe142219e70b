//! What an import changed, for people.

use anyhow::{Context, Result};
use railstock_proto::api::timetable_changes::Kind;
use railstock_proto::api::{ImportTimetableResponse, TimetableChanges, TimetableSummary};

use crate::client::output::{Table, counted, note, printable};

/// Of each table. `--json` has more.
const ROWS_SHOWN: usize = 20;

pub(super) fn text(response: &ImportTimetableResponse, dry_run: bool) -> Result<String> {
    let timetable = response.timetable.as_ref().context("the router sent no summary")?;
    let (version, is) = (timetable.version, if dry_run { "would be" } else { "is" });
    let mut paragraphs =
        vec![printable(&format!("Timetable {version} {is} in force: {}.", size(timetable)))];
    // All of a first timetable is new, which needs no listing.
    if let Some(changes) = response.changes.as_ref().filter(|_| dry_run || timetable.version > 1) {
        paragraphs.push(trains(changes));
        paragraphs.extend((changes.open_runs_affected > 0).then(|| open_runs(changes)));
    }
    paragraphs.extend(dry_run.then(|| "This was a dry run: nothing was changed.".to_owned()));
    Ok(paragraphs.join("\n\n"))
}

pub(super) fn size(timetable: &TimetableSummary) -> String {
    format!(
        "{}, {}, {}, {} from {} to {}",
        counted(timetable.stations, "station", "stations"),
        counted(timetable.cities, "city", "cities"),
        counted(timetable.trains, "train", "trains"),
        counted(timetable.runs, "run", "runs"),
        timetable.first_date,
        timetable.last_date,
    )
}

/// Prints the warnings and the problems.
pub(super) fn note_each(response: &ImportTimetableResponse) {
    response.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    response.problems.iter().for_each(|problem| note(&format!("error: {problem}")));
}

fn trains(changes: &TimetableChanges) -> String {
    if changes.trains.is_empty() {
        return "No train differs.".to_owned();
    }
    let mut table = Table::new(["Train", "Change", "Runs", "From", "To"]).align_right([2]);
    for train in changes.trains.iter().take(ROWS_SHOWN) {
        let kinds = train.kinds().map(words).collect::<Vec<_>>().join(", ");
        table.row([
            &train.train,
            &kinds,
            &train.runs.to_string(),
            &train.first_date,
            &train.last_date,
        ]);
    }
    format!(
        "Changes to {}: {} added, {} removed, {} altered.\n{table}{}",
        counted(changes.trains_affected, "train", "trains"),
        counted(changes.runs_added, "run", "runs"),
        changes.runs_removed,
        changes.runs_altered,
        more(changes.trains.len()),
    )
}

fn words(kind: Kind) -> &'static str {
    match kind {
        Kind::Added => "added",
        Kind::Removed => "removed",
        Kind::Renumbered => "other numbers",
        Kind::Retimed => "retimed",
        Kind::Stops => "other stops",
        Kind::Cars => "other cars",
        Kind::Rules => "other rules",
        Kind::Unspecified => "changed",
    }
}

fn open_runs(changes: &TimetableChanges) -> String {
    let mut table = Table::new(["Train", "Date", "Reseated", "Displaced", ""]).align_right([2, 3]);
    for open in changes.open_runs.iter().take(ROWS_SHOWN) {
        let date = open.run.as_ref().map_or("", |run| &run.service_date);
        let (reseated, displaced) = (open.reseated.to_string(), open.displaced.to_string());
        let remarks = [if open.withdrawn { "withdrawn" } else { "" }, &open.reason];
        let remark = Vec::from_iter(remarks.into_iter().filter(|it| !it.is_empty())).join(": ");
        table.row([&open.train, date, &reseated, &displaced, &remark]);
    }
    format!(
        "Changes to {}: {} reseated, {} displaced.\n{table}{}",
        counted(changes.open_runs_affected, "open run", "open runs"),
        counted(changes.bookings_reseated, "booking", "bookings"),
        changes.bookings_displaced,
        more(changes.open_runs.len()),
    )
}

fn more(rows: usize) -> &'static str {
    if rows > ROWS_SHOWN { "\nand more, which --json lists" } else { "" }
}
