//! Reads `calendar.txt` and `calendar_dates.txt` into the dates of each service.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use jiff::civil::Date;
use railstock_stock::Name;

use super::report::{Line, Report, Topic};
use super::table::Table;
use super::{Feed, ImportError};
use crate::{Calendar, limits};

pub(super) const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub(super) type Services = HashMap<Name, Calendar>;

#[derive(Default)]
struct Exceptions {
    added: Vec<Date>,
    removed: Vec<Date>,
}

pub(super) fn read(feed: &Feed, report: &Report) -> Result<Services, ImportError> {
    let (mut services, mut cut_at) = (Services::default(), None);
    if let Some(table) = Table::optional(feed, "calendar.txt")? {
        read_weeks(table, &mut services, &mut cut_at, report)?;
    }
    if let Some(table) = Table::optional(feed, "calendar_dates.txt")? {
        read_exceptions(table, &mut services, &mut cut_at, report)?;
    }
    if let Some(line) = cut_at {
        let (first, last) = limits::YEARS.into_inner();
        let warning = format!("dates before {first} and after {last} are left out");
        report.warn(Topic::Other, line, warning);
    }
    if services.is_empty() {
        let cause = "there are no services, here or in calendar_dates.txt";
        return Err(ImportError::in_file("calendar.txt", cause));
    }
    Ok(services)
}

/// `cut_at` becomes the first line with a date that no calendar can hold.
fn read_weeks(
    table: Table,
    services: &mut Services,
    cut_at: &mut Option<Line>,
    report: &Report,
) -> Result<(), ImportError> {
    let [id, start, end] = table.columns(["service_id", "start_date", "end_date"])?;
    let columns = table.columns(WEEKDAYS)?;
    let read = |row: &Table| {
        let Entry::Vacant(service) = services.entry(row.get(id).name()?) else {
            return Err(row.get(id).error("appears twice"));
        };
        let dates = service.insert(Calendar::default());
        let weekdays = columns.map(|column| report.ok(row.get(column).code(1)) == Some(1));
        let [Some(first), Some(last)] = [start, end].map(|it| report.ok(row.get(it).date())) else {
            return Ok(());
        };
        if last < first {
            return Err(row.get(end).error("is before start_date"));
        }
        if !(Calendar::can_hold(first) && Calendar::can_hold(last)) {
            cut_at.get_or_insert(row.line());
        }
        *dates = Calendar::weekly(first, last, weekdays);
        Ok(())
    };
    table.each_row((limits::RECORDS, "services"), |it| report.problem(it), read)
}

fn read_exceptions(
    table: Table,
    services: &mut Services,
    cut_at: &mut Option<Line>,
    report: &Report,
) -> Result<(), ImportError> {
    let [id, date, kind] = table.columns(["service_id", "date", "exception_type"])?;
    let mut exceptions = HashMap::<Name, Exceptions>::default();
    let read = |row: &Table| {
        let id = row.get(id).name()?;
        if !services.contains_key(&id) {
            row.line().limit(services.len() + 1, limits::RECORDS, "services")?;
            services.insert(id.clone(), Calendar::default());
        }
        let date = row.get(date).date()?;
        let Exceptions { added, removed } = exceptions.entry(id).or_default();
        match row.get(kind).number() {
            Ok(1) => added.push(date),
            Ok(2) => removed.push(date),
            _ => return Err(row.get(kind).error("is neither 1 (added) nor 2 (removed)")),
        }
        if !Calendar::can_hold(date) {
            cut_at.get_or_insert(row.line());
        }
        Ok(())
    };
    table.each_row((limits::EXCEPTIONS, "exceptions"), |it| report.problem(it), read)?;
    for (id, Exceptions { added, removed }) in exceptions {
        let dates = services.entry(id).or_default();
        *dates = dates.union(&Calendar::of_dates(&added)).without(&Calendar::of_dates(&removed));
    }
    Ok(())
}
