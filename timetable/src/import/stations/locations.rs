//! Reads the rows of `stops.txt`, with the names that `translations.txt` gives them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use railstock_stock::Name;

use crate::import::report::{Line, Report};
use crate::import::routes::zone_name;
use crate::import::table::{Field, Table};
use crate::import::{Feed, ImportError};
use crate::limits;

const EARTH_RADIUS_METRES: f64 = 6_371_000.0;

/// A position in space, in metres from the centre of the earth.
#[derive(Clone, Copy)]
pub(in crate::import) struct Point([f64; 3]);

impl Point {
    /// From millionths of a degree.
    pub(super) fn at(position: [i32; 2]) -> Point {
        let [north, east] = position.map(|it| (f64::from(it) / 1e6).to_radians());
        let direction = [north.cos() * east.cos(), north.cos() * east.sin(), north.sin()];
        Point(direction.map(|part| part * EARTH_RADIUS_METRES))
    }

    /// In a straight line, which between neighbouring stops is as good as over the ground.
    pub(in crate::import) fn metres_to(self, other: Point) -> f64 {
        self.0.iter().zip(other.0).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Stop,
    Station,
    /// An entrance, a node on a footpath, or a part of a platform.
    Other,
}

pub(super) struct Location {
    pub(super) id: Name,
    /// Empty where GTFS allows, as on a boarding area.
    pub(super) name: Name,
    pub(super) code: Name,
    pub(super) translations: Vec<Name>,
    pub(super) kind: Kind,
    pub(super) parent: Option<Name>,
    pub(super) position: Option<[i32; 2]>,
    pub(super) point: Option<Point>,
    pub(super) zone: Option<Name>,
    pub(super) line: Line<'static>,
}

/// By id.
pub(super) type Locations = BTreeMap<Name, Location>;

pub(super) fn read(feed: &Feed, report: &Report) -> Result<Locations, ImportError> {
    let table = Table::required(feed, "stops.txt")?;
    let [id, name] = table.columns(["stop_id", "stop_name"])?;
    let [code, kind, parent, latitude, longitude, zone] = table.optional_columns([
        "stop_code",
        "location_type",
        "parent_station",
        "stop_lat",
        "stop_lon",
        "stop_timezone",
    ])?;
    let mut locations = Locations::new();
    // A stop with a bad value is kept, so that the trips that call there are checked too.
    let read = |row: &Table| {
        let degrees = |column| report.ok(row.get(column).optional(Field::degrees)).flatten();
        let [north, east] = [latitude, longitude].map(degrees);
        let position =
            north.zip(east).map(|it| <[f64; 2]>::from(it).map(|it| (it * 1e6).round() as i32));
        let location = Location {
            id: row.get(id).name()?,
            name: (report.ok(row.get(name).optional(Field::name)))
                .map_or_else(|| row.get(name).text.into(), Option::unwrap_or_default),
            code: row.get(code).name_or_empty(),
            translations: Vec::new(),
            kind: match report.ok(row.get(kind).code_or_zero(4)) {
                None | Some(0) => Kind::Stop,
                Some(1) => Kind::Station,
                Some(_) => Kind::Other,
            },
            parent: report.ok(row.get(parent).optional(Field::name)).flatten(),
            position,
            point: position.map(Point::at),
            zone: report.ok(row.get(zone).optional(zone_name)).flatten(),
            line: row.line(),
        };
        if locations.contains_key(&location.id) {
            return Err(row.get(id).error("appears twice"));
        }
        locations.insert(location.id.clone(), location);
        Ok(())
    };
    table.each_row((limits::RECORDS, "stops"), |it| report.problem(it), read)?;
    translate(feed, &mut locations, report).unwrap_or_else(|error| report.pass_over(error));
    Ok(locations)
}

/// A row names its stop by id or by name. The file's older form has only `trans_id`, a name.
fn translate(feed: &Feed, locations: &mut Locations, report: &Report) -> Result<(), ImportError> {
    let Some(table) = Table::optional(feed, "translations.txt")? else { return Ok(()) };
    let [translation] = table.columns(["translation"])?;
    let [field, id, value, old_value] =
        table.optional_columns(["field_name", "record_id", "field_value", "trans_id"])?;
    let mut by_name = HashMap::<Name, Vec<Name>>::default();
    let read = |row: &Table| {
        let field = row.get(field).text;
        let name = if field.is_empty() { row.get(old_value) } else { row.get(value) };
        let translations = match locations.get_mut(row.get(id).text) {
            _ if !field.is_empty() && !field.eq_ignore_ascii_case("stop_name") => return Ok(()),
            Some(location) => &mut location.translations,
            None => by_name.entry(name.name_or_empty()).or_default(),
        };
        if translations.len() < limits::ALIASES {
            translations.extend(row.get(translation).optional(Field::name)?);
        }
        Ok(())
    };
    table.each_row((limits::OPTIONAL_ROWS, "translations"), |it| report.pass_over(it), read)?;
    for location in locations.values_mut().filter(|it| it.parent.is_none()) {
        location.translations.extend(by_name.get(&location.name).into_iter().flatten().cloned());
    }
    Ok(())
}
