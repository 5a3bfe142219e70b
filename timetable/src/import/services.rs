//! Reads `calendar.txt` and `calendar_dates.txt` into the dates of each service.

use foldhash::HashMap;
use jiff::civil::Date;
use railstock_stock::Name;

use super::report::{Line, Warnings};
use super::table::Table;
use super::{Feed, ImportError};
use crate::{Calendar, limits};

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub(super) type Services = HashMap<Name, Calendar>;

#[derive(Default)]
struct Exceptions {
    added: Vec<Date>,
    removed: Vec<Date>,
}

pub(super) fn read(feed: &Feed, warnings: &mut Warnings) -> Result<Services, ImportError> {
    let mut services = Services::default();
    let mut cut_at = None;
    if let Some(table) = Table::optional(feed, "calendar.txt")? {
        read_weeks(table, &mut services, &mut cut_at)?;
    }
    if let Some(table) = Table::optional(feed, "calendar_dates.txt")? {
        read_exceptions(table, &mut services, &mut cut_at)?;
    }
    if let Some(line) = cut_at {
        let (first, last) = limits::YEARS.into_inner();
        warnings.add(line, format!("dates before {first} and after {last} are left out"));
    }
    if services.is_empty() {
        return Err(ImportError::in_file(
            "calendar.txt",
            "there are no services, here or in calendar_dates.txt",
        ));
    }
    Ok(services)
}

/// `cut_at` becomes the first line with a date that no calendar can hold.
fn read_weeks(
    mut table: Table,
    services: &mut Services,
    cut_at: &mut Option<Line>,
) -> Result<(), ImportError> {
    let [id, start, end] = table.columns(["service_id", "start_date", "end_date"])?;
    let columns = table.columns(WEEKDAYS)?;
    while table.advance()? {
        let mut weekdays = [false; 7];
        for (runs, column) in weekdays.iter_mut().zip(columns) {
            *runs = table.get(column).code(1)? == 1;
        }
        let (first, last) = (table.get(start).date()?, table.get(end).date()?);
        if last < first {
            return Err(table.get(end).error("is before start_date"));
        }
        if !(Calendar::can_hold(first) && Calendar::can_hold(last)) {
            cut_at.get_or_insert(table.line());
        }
        if services.insert(table.get(id).name()?, Calendar::weekly(first, last, weekdays)).is_some()
        {
            return Err(table.get(id).error("appears twice"));
        }
        table.line().limit(services.len(), limits::RECORDS, "services")?;
    }
    Ok(())
}

fn read_exceptions(
    mut table: Table,
    services: &mut Services,
    cut_at: &mut Option<Line>,
) -> Result<(), ImportError> {
    let [id, date, kind] = table.columns(["service_id", "date", "exception_type"])?;
    let mut exceptions = HashMap::<Name, Exceptions>::default();
    let mut rows = 0;
    while table.advance()? {
        let (id, date) = (table.get(id).name()?, table.get(date).date()?);
        services.entry(id.clone()).or_default();
        let Exceptions { added, removed } = exceptions.entry(id).or_default();
        match table.get(kind).number() {
            Ok(1) => added.push(date),
            Ok(2) => removed.push(date),
            _ => return Err(table.get(kind).error("is neither 1 (added) nor 2 (removed)")),
        }
        if !Calendar::can_hold(date) {
            cut_at.get_or_insert(table.line());
        }
        rows += 1;
        table.line().limit(rows, limits::EXCEPTIONS, "exceptions")?;
        table.line().limit(services.len(), limits::RECORDS, "services")?;
    }
    for (id, Exceptions { added, removed }) in exceptions {
        let dates = services.entry(id).or_default();
        *dates = dates.union(&Calendar::of_dates(&added)).without(&Calendar::of_dates(&removed));
    }
    Ok(())
}
