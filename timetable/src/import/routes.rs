//! Reads `agency.txt` and `routes.txt`.

use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::Name;

use super::report::Report;
use super::table::{Field, Table};
use super::{Feed, ImportError};
use crate::zone::Zone;
use crate::{Route, limits};

#[derive(Default)]
pub(super) struct Agencies {
    pub(super) zone: Name,
    /// By id.
    names: HashMap<Name, Name>,
}

pub(super) struct RouteRow {
    pub(super) route: Arc<Route>,
    /// What its trips are called if they have no number.
    pub(super) name: Name,
    /// Its value in the column that has the train numbers, if this file has that column.
    pub(super) number: Name,
}

pub(super) type Routes = HashMap<Name, RouteRow>;

pub(super) fn zone_name(field: Field) -> Result<Name, ImportError> {
    Zone::proper_name(field.text)
        .ok_or_else(|| field.error("is not an IANA time zone, like Asia/Shanghai"))
}

pub(super) fn read_agencies(feed: &Feed, report: &Report) -> Result<Agencies, ImportError> {
    let table = Table::required(feed, "agency.txt")?;
    let [zone] = table.columns(["agency_timezone"])?;
    let [id, name] = table.optional_columns(["agency_id", "agency_name"])?;
    let (mut names, mut first) = (HashMap::default(), None);
    let read = |row: &Table| {
        names.insert(row.get(id).name_or_empty(), row.get(name).name_or_empty());
        let own = zone_name(row.get(zone))?;
        if *first.get_or_insert_with(|| own.clone()) != own {
            return Err(row
                .get(zone)
                .error("is not the first agency's; GTFS has one zone for all"));
        }
        Ok(())
    };
    table.each_row((limits::RECORDS, "agencies"), |it| report.problem(it), read)?;
    if names.is_empty() {
        return Err(ImportError::in_file("agency.txt", "there is no agency"));
    }
    Ok(Agencies { zone: first.unwrap_or_default(), names })
}

/// `None` if there is no file of them. `numbers` is the column that the fleet file names.
pub(super) fn read(
    feed: &Feed,
    agencies: &Agencies,
    numbers: Option<&str>,
    report: &Report,
) -> Result<Option<Routes>, ImportError> {
    let Some(table) = Table::optional(feed, "routes.txt")? else { return Ok(None) };
    let [id] = table.columns(["route_id"])?;
    let [short, long, kind, agency] = table.optional_columns([
        "route_short_name",
        "route_long_name",
        "route_type",
        "agency_id",
    ])?;
    let numbers = numbers.and_then(|name| table.column_called(name, "the train number"));
    let only_agency = agencies.names.iter().next().filter(|_| agencies.names.len() == 1);
    let mut routes = Routes::default();
    let read = |row: &Table| {
        let agency_id = row.get(agency).name_or_empty();
        let (agency_id, agency_name) = match only_agency.filter(|_| agency_id.is_empty()) {
            Some((id, name)) => (id.clone(), Some(name)),
            None => (agency_id.clone(), agencies.names.get(&agency_id)),
        };
        let route = Route {
            id: row.get(id).name()?,
            short_name: row.get(short).name_or_empty(),
            long_name: row.get(long).name_or_empty(),
            route_type: row.get(kind).number().ok(),
            agency_id,
            agency_name: agency_name.cloned().unwrap_or_default(),
        };
        let name = [short, long].into_iter().find(|&name| !row.get(name).text.is_empty());
        let name = report.ok(row.get(name.unwrap_or(id)).name()).unwrap_or(route.id.clone());
        let listed = RouteRow {
            // A slash would make two numbers of it, and one train of two routes that share a half.
            name: name.replace('/', "-").into(),
            number: numbers.map(|column| row.get(column).name_or_empty()).unwrap_or_default(),
            route: Arc::new(route),
        };
        match routes.insert(listed.route.id.clone(), listed) {
            Some(_) => Err(row.get(id).error("appears twice")),
            None => Ok(()),
        }
    };
    table.each_row((limits::RECORDS, "routes"), |it| report.problem(it), read)?;
    Ok(Some(routes))
}
