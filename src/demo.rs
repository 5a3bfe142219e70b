//! The Lantern Coast Railway: an invented timetable that is always on sale.

use jiff::ToSpan;
use jiff::civil::Date;
use railstock_timetable::{Feed, ImportError};

pub(crate) const FLEET: &str = include_str!("demo/fleet.toml");

/// A ride that runs every day.
pub(crate) struct Example {
    pub(crate) train: &'static str,
    pub(crate) origin: &'static str,
    pub(crate) destination: &'static str,
    pub(crate) seat_class: &'static str,
}

pub(crate) const EXAMPLE: Example =
    Example { train: "X1", origin: "Amberley", destination: "Juniper", seat_class: "second" };

/// Its GTFS files, with a calendar that runs for a year from yesterday, whose sleeper is still out.
pub(crate) fn feed(today: Date) -> Result<Feed, ImportError> {
    let first = today.saturating_sub(1.day());
    let last = first.saturating_add(1.year());
    let dates = format!("{},{}", first.strftime("%Y%m%d"), last.strftime("%Y%m%d"));
    let calendar = format!(
        "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n\
         daily,1,1,1,1,1,1,1,{dates}\n\
         weekdays,1,1,1,1,1,0,0,{dates}\n"
    );

    let mut feed = Feed::default();
    for (name, text) in [
        ("agency.txt", include_str!("demo/agency.txt")),
        ("calendar.txt", &calendar),
        ("frequencies.txt", include_str!("demo/frequencies.txt")),
        ("routes.txt", include_str!("demo/routes.txt")),
        ("stop_times.txt", include_str!("demo/stop_times.txt")),
        ("stops.txt", include_str!("demo/stops.txt")),
        ("trips.txt", include_str!("demo/trips.txt")),
    ] {
        feed.append(name, text.as_bytes())?;
    }
    Ok(feed)
}

#[cfg(test)]
mod tests {
    use railstock_timetable::{RideQuery, Timetable, import};

    use super::*;

    #[test]
    fn the_example_runs_every_day() {
        let today = jiff::civil::date(2028, 2, 29);
        let feed = feed(today).unwrap();
        let imported = import(
            &feed,
            ("fleet.toml", FLEET.as_bytes()),
            &Timetable::default(),
            &Default::default(),
        )
        .unwrap();
        assert_eq!(imported.warnings, [""; 0]);

        let Example { train, origin, destination, seat_class } = EXAMPLE;
        for date in today.series(1.day()).take(365) {
            let query =
                RideQuery { train, origin, destination, date: Some(date), ..Default::default() };
            let plan = imported.timetable.resolve(&query).unwrap().scheduled.plan;
            let cars = imported.timetable.plans()[plan.0 as usize].consist.cars();
            assert!(
                cars.iter()
                    .flat_map(|car| &car.sections)
                    .any(|section| section.class == seat_class)
            );
        }
    }
}
