//! An invented railway, whose calendar is laid around today so that it is on sale by a real clock.
//!
//! | Train | Calls | Places |
//! |---|---|---|
//! | G1 | NOR RIV LAK SEA | car 1: 8 first; car 2: 20 second; 2 standing |
//! | G3 | EAS RIV LAK SEA | 1 second |
//! | G5 | NOR RIV LAK SEA | 2 second |
//! | G11 | VI1 VI2 | 5,000 second |
//! | D7/D8 | NOR, RIV 23:58 to 00:05, LAK (no boarding), SEA | 4 sleeper |
//! | C9 | NOR EAS, at 07:00 and at 17:00 | 2 second |
//! | R2 | RIV LAK VI1 RIV | 1 second |
//! | S1 to S100, only [`Files::with_shuttles`] | NOR EAS RIV LAK SEA | 20 second |

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::{fmt, fs};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use railstock_proto::v1::Ride;
use tempfile::TempDir;

pub(crate) const FLEET: &str = "fleet.toml";
pub(crate) const G11_SEATS: u32 = 5_000;
pub(crate) const SHUTTLES: usize = 100;
pub(crate) const SHUTTLE_STOPS: [&str; 5] = ["NOR", "EAS", "RIV", "LAK", "SEA-1"];
/// The calendar's ends, in days from today. Sale opens 300 days ahead.
pub(crate) const FIRST_DAY: i32 = -3;
pub(crate) const LAST_DAY: i32 = 320;

static TODAY: LazyLock<Date> =
    LazyLock::new(|| TimeZone::get("Asia/Shanghai").unwrap().to_datetime(Timestamp::now()).date());

#[derive(Clone, Copy)]
pub(crate) struct Day(Date);

impl Day {
    pub(crate) fn from_today(days: i32) -> Day {
        Day(*TODAY + days.days())
    }

    pub(crate) fn next(self) -> Day {
        Day(self.0.tomorrow().unwrap())
    }

    pub(crate) fn ride(self, train: &str, origin: &str, destination: &str) -> Ride {
        Ride {
            train: train.into(),
            date: self.to_string(),
            origin: origin.into(),
            destination: destination.into(),
            ..Ride::default()
        }
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The GTFS files and the fleet file, by name.
#[derive(Clone)]
pub(crate) struct Files(pub(crate) BTreeMap<&'static str, String>);

impl Files {
    pub(crate) fn new() -> Files {
        let [first, last] =
            [FIRST_DAY, LAST_DAY].map(|days| Day::from_today(days).0.strftime("%Y%m%d"));
        let calendar = format!(
            "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n\
             daily,1,1,1,1,1,1,1,{first},{last}\n"
        );
        Files(BTreeMap::from([
            ("agency.txt", include_str!("railway/agency.txt").into()),
            ("calendar.txt", calendar),
            ("routes.txt", include_str!("railway/routes.txt").into()),
            ("stop_times.txt", include_str!("railway/stop_times.txt").into()),
            ("stops.txt", include_str!("railway/stops.txt").into()),
            ("trips.txt", include_str!("railway/trips.txt").into()),
            (FLEET, include_str!("railway/fleet.toml").into()),
        ]))
    }

    /// Adds many like trains, for a load that needs thousands of small runs.
    pub(crate) fn with_shuttles(mut self) -> Files {
        for number in 1..=SHUTTLES {
            self.append("trips.txt", &format!("main,daily,trip-s{number},S{number}\n"));
            for (hour, stop) in (10..).zip(SHUTTLE_STOPS) {
                let time = format!("{hour}:00:00");
                self.append(
                    "stop_times.txt",
                    &format!("trip-s{number},{time},{time},{stop},{hour},0\n"),
                );
            }
        }
        let shuttles = "[consists.shuttle]\ncars = ['second-20']\n\n\
                        [[assign]]\ntrains = ['S*']\nconsist = 'shuttle'\n\n";
        let first_rule = "[[assign]]\ntrains = [\"G1\"]";
        self.replace(FLEET, first_rule, &format!("{shuttles}{first_rule}"))
    }

    pub(crate) fn without_trip(mut self, id: &str) -> Files {
        for text in self.0.values_mut() {
            *text = text.split_inclusive('\n').filter(|line| !line.contains(id)).collect();
        }
        self
    }

    pub(crate) fn append(&mut self, name: &str, line: &str) {
        self.0.get_mut(name).unwrap().push_str(line);
    }

    #[track_caller]
    pub(crate) fn replace(mut self, name: &str, old: &str, new: &str) -> Files {
        let text = self.0.get_mut(name).unwrap();
        assert!(text.contains(old), "{name} has no {old:?}");
        *text = text.replace(old, new);
        self
    }

    pub(crate) fn save(&self) -> Saved {
        let folder = TempDir::new().unwrap();
        let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
        let (gtfs, fleet) = (path("gtfs"), path(FLEET));
        fs::create_dir(&gtfs).unwrap();
        for (&name, text) in &self.0 {
            let path = if name == FLEET { fleet.clone() } else { format!("{gtfs}/{name}") };
            fs::write(path, text).unwrap();
        }
        Saved { gtfs, fleet, _folder: folder }
    }
}

/// Paths that last as long as this does.
pub(crate) struct Saved {
    pub(crate) gtfs: String,
    pub(crate) fleet: String,
    _folder: TempDir,
}
