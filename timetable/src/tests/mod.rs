//! Tests through the crate's API, on small feeds that each test draws up in a few lines.

mod conflicts;
mod counted;
mod edits;
mod feeds;
mod first_release;
mod fleet_only;
mod fleets;
mod gtfs;
mod identity;
mod kept;
mod merged;
mod numbers;
mod openings;
mod rewrites;
mod rides;
mod rules;
mod stations;
mod trains;
mod transfers;

use std::collections::BTreeMap;

use jiff::civil::Date;
use railstock_stock::{Plan, Time};

use crate::text::clock;
use crate::{
    EditOptions, Feed, Found, ImportOptions, Imported, LookupError, RideQuery, RunKey, Timetable,
    import, import_fleet,
};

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
    skips_bad_trips: bool,
    booked: Vec<RunKey>,
    stopped: Vec<RunKey>,
    now: Time,
}

impl Draft {
    fn new() -> Draft {
        let files = [
            ("agency.txt", "agency_timezone\nAsia/Shanghai\n"),
            (
                "stops.txt",
                "stop_id,stop_name,stop_lat,stop_lon,location_type,parent_station,stop_timezone,stop_code\n\
                 A,Ashford,0,0\nB,Boxley,0,1\nC,Cobham,0,4\nD,Dover,0,5\n",
            ),
            (
                "calendar.txt",
                "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n\
                 daily,1,1,1,1,1,1,1,20300301,20300331\n",
            ),
            ("calendar_dates.txt", "service_id,date,exception_type\n"),
            ("routes.txt", "route_id,route_short_name,route_type,agency_id\nr,Coast,2\n"),
            ("trips.txt", "trip_id,trip_short_name,service_id,route_id,block_id,trip_headsign\n"),
            (
                "transfers.txt",
                "transfer_type,from_trip_id,to_trip_id,from_stop_id,to_stop_id,min_transfer_time,to_route_id\n",
            ),
            ("translations.txt", "table_name,field_name,translation,record_id,field_value\n"),
            ("frequencies.txt", "trip_id,start_time,end_time,headway_secs\n"),
            (
                "stop_times.txt",
                "trip_id,stop_sequence,stop_id,arrival_time,departure_time,pickup_type,drop_off_type\n",
            ),
        ];
        let files = files.map(|(name, text)| (name, text.into())).into();
        Draft {
            files,
            fleet: FLEET.into(),
            skips_bad_trips: false,
            booked: Vec::new(),
            stopped: Vec::new(),
            now: Time::default(),
        }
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

    /// The previous timetable has bookings on these runs.
    fn booked(self, runs: &[RunKey]) -> Draft {
        Draft { booked: runs.into(), ..self }
    }

    /// Passengers stay aboard from one trip for the next.
    fn linking(self, from: &str, to: &str) -> Draft {
        self.with("transfers.txt", &format!("4,{from},{to}"))
    }

    /// `trip` is "id,number,service", or more of its fields. Each stop is "A 8:00", or its fields from `stop_id` on.
    fn trip(mut self, trip: &str, stops: &[&str]) -> Draft {
        let id = trip.split(',').next().unwrap();
        for (sequence, stop) in stops.iter().enumerate() {
            self =
                self.with("stop_times.txt", &format!("{id},{sequence},{}", stop.replace(' ', ",")));
        }
        let route = if trip.split(',').count() == 3 { ",r" } else { "" };
        self.with("trips.txt", &format!("{trip}{route}"))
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

    fn options(&self) -> ImportOptions {
        let [booked, stopped] =
            [&self.booked, &self.stopped].map(|it| it.iter().copied().collect());
        let (skip_bad_trips, now) = (self.skips_bad_trips, self.now);
        ImportOptions {
            skip_bad_trips,
            booked,
            stopped,
            previous_version: 1,
            now,
            ..Default::default()
        }
    }

    fn imported(&self, previous: &Timetable) -> Result<Imported, String> {
        import(&self.feed(), ("fleet.toml", self.fleet.as_bytes()), previous, &self.options())
            .map_err(|error| error.to_string())
    }

    fn imported_without_feed(&self, previous: &Timetable) -> Result<Imported, String> {
        import_fleet(("fleet.toml", self.fleet.as_bytes()), previous, &self.options())
            .map_err(|error| error.to_string())
    }

    /// Also checks that importing the same files again changes nothing, nor the fleet file alone.
    #[track_caller]
    fn after(&self, previous: &Timetable) -> Timetable {
        let timetable = self.imported(previous).unwrap().timetable;
        assert_eq!(self.imported(&timetable).unwrap().timetable, timetable);
        assert_eq!(self.imported_without_feed(&timetable).unwrap().timetable, timetable);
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
    fn assert_warns(&self, text: &str) {
        let warnings = self.warnings();
        assert!(warnings.iter().any(|it| it.contains(text)), "{warnings:#?} lacks {text:?}");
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

#[track_caller]
fn run(timetable: &Timetable, text: &str) -> RunKey {
    found(timetable, text).scheduled.run
}

#[track_caller]
fn plan(timetable: &Timetable, run: RunKey) -> &Plan {
    &timetable.plans()[timetable.run(run).expect("the run is there").plan.0 as usize]
}

/// Each run of that day of March, as "T1: A 08:00, B 09:00" with the times of departure.
fn runs_on(timetable: &Timetable, day: i8) -> Vec<String> {
    let runs = timetable.runs_on(march(day)).map(|it| described(plan(timetable, it.run)));
    let mut runs = Vec::from_iter(runs);
    runs.sort();
    runs
}

fn described(plan: &Plan) -> String {
    let stops =
        plan.stops.iter().map(|it| format!("{} {}", it.station.id, clock(it.departure_seconds)));
    format!("{}: {}", plan.train, Vec::from_iter(stops).join(", "))
}
