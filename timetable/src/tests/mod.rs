//! Tests through the crate's API, on small feeds that each test draws up in a few lines.

mod edits;
mod feeds;
mod fleets;
mod gtfs;
mod identity;
mod rides;
mod rules;
mod stations;
mod transfers;

use std::collections::BTreeMap;

use jiff::civil::Date;
use railstock_stock::Time;

use crate::{Feed, Found, Imported, LookupError, RideQuery, Timetable, import};

const FLEET: &str = r#"
[cars]
coach = [{ class = "second", rows = 2, letters = "AB CD" }]
[consists.short]
cars = ["coach"]
[[assign]]
trains = ["*"]
consist = "short"
"#;

/// The files of a railway with the stations A to D, and the service `daily` in March 2030.
#[derive(Clone)]
struct Draft {
    files: BTreeMap<&'static str, String>,
    fleet: String,
}

impl Draft {
    fn new() -> Draft {
        let files = [
            ("agency.txt", "agency_timezone\nAsia/Shanghai\n"),
            (
                "stops.txt",
                "stop_id,stop_name,stop_lat,stop_lon,location_type,parent_station,stop_timezone\n\
                 A,Ashford,0,0\nB,Boxley,0,1\nC,Cobham,0,4\nD,Dover,0,5\n",
            ),
            (
                "calendar.txt",
                "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n\
                 daily,1,1,1,1,1,1,1,20300301,20300331\n",
            ),
            ("calendar_dates.txt", "service_id,date,exception_type\n"),
            ("routes.txt", "route_id,route_short_name\nr,Coast\n"),
            ("trips.txt", "trip_id,trip_short_name,service_id,route_id\n"),
            ("frequencies.txt", "trip_id,start_time,end_time,headway_secs\n"),
            (
                "stop_times.txt",
                "trip_id,stop_sequence,stop_id,arrival_time,departure_time,pickup_type,drop_off_type\n",
            ),
        ];
        Draft { files: files.map(|(name, text)| (name, text.into())).into(), fleet: FLEET.into() }
    }

    /// Adds lines to a file.
    fn with(mut self, file: &str, lines: &str) -> Draft {
        *self.files.get_mut(file).unwrap() += &format!("{lines}\n");
        self
    }

    fn replacing(mut self, old: &str, new: &str) -> Draft {
        for text in self.files.values_mut().chain([&mut self.fleet]) {
            *text = text.replace(old, new);
        }
        self
    }

    /// Puts `toml` ahead of the usual fleet file.
    fn fleet(mut self, toml: &str) -> Draft {
        self.fleet = format!("{toml}{FLEET}");
        self
    }

    /// `trip` is "id,number,service". Each stop is "A 8:00", or its fields from `stop_id` on.
    fn trip(mut self, trip: &str, stops: &[&str]) -> Draft {
        let id = trip.split(',').next().unwrap();
        for (sequence, stop) in stops.iter().enumerate() {
            self =
                self.with("stop_times.txt", &format!("{id},{sequence},{}", stop.replace(' ', ",")));
        }
        self.with("trips.txt", &format!("{trip},r"))
    }

    /// With the daily train T1 from A to B.
    fn simple() -> Draft {
        Draft::new().trip("t,T1,daily", &["A 8:00", "B 9:00"])
    }

    fn feed(&self) -> Feed {
        let mut feed = Feed::default();
        self.files.iter().for_each(|(name, text)| feed.append(name, text.as_bytes()).unwrap());
        feed
    }

    fn imported(&self, previous: &Timetable) -> Result<Imported, String> {
        import(&self.feed(), "fleet.toml", self.fleet.as_bytes(), previous)
            .map_err(|error| error.to_string())
    }

    /// Also checks that importing the same files again changes nothing.
    #[track_caller]
    fn after(&self, previous: &Timetable) -> Timetable {
        let timetable = self.imported(previous).unwrap().timetable;
        assert_eq!(self.imported(&timetable).unwrap().timetable, timetable);
        timetable
    }

    #[track_caller]
    fn timetable(&self) -> Timetable {
        self.after(&Timetable::default())
    }

    #[track_caller]
    fn warnings(&self) -> Vec<String> {
        self.imported(&Timetable::default()).unwrap().warnings
    }

    #[track_caller]
    fn assert_refused(&self, start: &str) {
        let error = self.imported(&Timetable::default()).map(|_| ()).expect_err(start);
        assert!(error.starts_with(start), "{error:?} does not start with {start:?}");
    }
}

fn march(day: i8) -> Date {
    jiff::civil::date(2030, 3, day)
}

fn instant(text: &str) -> Time {
    Time(text.parse::<jiff::Timestamp>().unwrap().as_millisecond())
}

/// Reads "train origin destination day-of-March", and perhaps a departure after that.
fn query(text: &str) -> RideQuery<'_> {
    let words: Vec<_> = text.split(' ').collect();
    RideQuery {
        train: words[0],
        origin: words[1],
        destination: words[2],
        date: Some(march(words[3].parse().unwrap())),
        departure: words.get(4).map(|departure| departure.parse().unwrap()),
        run: None,
    }
}

#[track_caller]
fn found(timetable: &Timetable, text: &str) -> Found {
    timetable.resolve(&query(text)).unwrap()
}

#[track_caller]
fn refusal(timetable: &Timetable, text: &str) -> LookupError {
    timetable.resolve(&query(text)).unwrap_err()
}
