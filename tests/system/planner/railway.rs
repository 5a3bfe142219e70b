//! A node and a router, with like trains that leave once a week. A restart moves the clock.

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use railstock_proto::v1::{BookRequest, Ride};
use tempfile::TempDir;

use super::market::{LEG_MINUTES, Party, SALE_HOURS, STOPS};
use crate::support::railway::{FLEET, Files};
use crate::support::{Api, Outcome, Server, Signal, railstock, run, sale};

const STATIONS: [&str; STOPS] = [
    "Ash", "Birch", "Cedar", "Damson", "Elm", "Fir", "Gorse", "Hazel", "Ivy", "Juniper", "Kale",
    "Larch",
];
const FIRST_DEPARTURE: &str = "2027-01-08T20:00:00Z";
const CAR_SEATS: u32 = 60;
/// The clock is set this much early, so that a step's sales are over before its period is.
const MARGIN: SignedDuration = SignedDuration::from_mins(10);
/// Parties who look before they ask see counts that are up to so many parties old.
const BATCH: usize = 40;

pub(super) struct Railway {
    router: Server,
    node: Server,
    api: Api,
    folder: TempDir,
}

fn departure(week: u64) -> Timestamp {
    FIRST_DEPARTURE.parse::<Timestamp>().unwrap() + SignedDuration::from_hours(168 * week as i64)
}

pub(super) fn date(week: u64) -> String {
    departure(week).strftime("%F").to_string()
}

fn station_id(stop: usize) -> String {
    STATIONS[stop][..3].to_uppercase()
}

fn files(trains: &[String], seats: u32) -> Files {
    let cars = vec!["'coach'"; (seats / CAR_SEATS) as usize].join(", ");
    let fleet = format!(
        "[sale]\npresale_days = 30\nclose_minutes_before = 0\n\
         [cars]\ncoach = [{{ class = 'second', rows = 12, letters = 'ABC DF' }}]\n\
         [consists.only]\ncars = [{cars}]\n\
         [[assign]]\ntrains = ['*']\nconsist = 'only'\n"
    );
    let calendar = "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,\
                    start_date,end_date\nfridays,0,0,0,0,1,0,0,20270101,20270401\n";
    let texts = [
        (
            "agency.txt",
            "agency_id,agency_name,agency_url,agency_timezone\nT,T,https://example.com,UTC\n",
        ),
        ("calendar.txt", calendar),
        ("routes.txt", "route_id,agency_id,route_short_name,route_type\nmain,T,Main,2\n"),
        ("stops.txt", "stop_id,stop_name,stop_lat,stop_lon\n"),
        ("trips.txt", "route_id,service_id,trip_id,trip_short_name\n"),
        ("stop_times.txt", "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"),
        (FLEET, &fleet),
    ];
    let mut files = Files(texts.map(|(name, text)| (name, text.to_owned())).into());
    for (stop, name) in STATIONS.iter().enumerate() {
        let id = station_id(stop);
        files.append("stops.txt", &format!("{id},{name},50.{stop:02},10.0\n"));
        let minutes = LEG_MINUTES[..stop].iter().sum::<u32>();
        let time =
            (departure(0) + SignedDuration::from_mins(minutes.into())).strftime("%T").to_string();
        for train in trains {
            files.append("stop_times.txt", &format!("{train},{time},{time},{id},{stop}\n"));
        }
    }
    trains.iter().for_each(|it| files.append("trips.txt", &format!("main,fridays,{it},{it}\n")));
    files
}

fn start_node(folder: &TempDir, week: u64, hours: f64) -> Server {
    let now = departure(week) - SignedDuration::from_secs_f64(hours * 3_600.0) - MARGIN;
    let clock = format!("--clock-offset={}s", now.duration_since(Timestamp::now()).as_secs());
    let data = folder.path().join("data");
    // With frequent checkpoints, a restart has little of the log to decide again.
    let flags = ["--data", data.to_str().unwrap(), "--checkpoint-bytes", "65536", &clock];
    Server::start(&[&["node", "--shard", "a"][..], &flags].concat())
}

async fn start_router(node: &Server) -> (Server, Api) {
    let router = Server::start(&["router", "--join", &node.addr]);
    let api = Api::new(&router.addr);
    api.serving().await;
    (router, api)
}

impl Railway {
    pub(super) async fn open(trains: &[String], seats: u32) -> Railway {
        let folder = TempDir::new().unwrap();
        let node = start_node(&folder, 0, SALE_HOURS);
        run(&mut railstock(&["cluster", "init", "--join", &node.addr])).success();
        let (router, api) = start_router(&node).await;
        api.import(&files(trains, seats)).await.unwrap();
        Railway { router, node, api, folder }
    }

    /// Moves on to so many hours before the trains of a week leave.
    pub(super) async fn go_to(&mut self, week: u64, hours: f64) {
        self.router.stop(Signal::KILL);
        assert!(self.node.stop(Signal::TERM).success());
        self.node = start_node(&self.folder, week, hours);
        (self.router, self.api) = start_router(&self.node).await;
        self.api.has_timetable().await;
    }

    pub(super) fn addr(&self) -> &str {
        &self.router.addr
    }

    /// The path for a file that lasts as long as this does.
    pub(super) fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    /// Runs a client command, whose words are split at spaces.
    pub(super) fn command(&self, line: &str) -> Outcome {
        run(railstock(&Vec::from_iter(line.split(' '))).args(["--addr", self.addr()]))
    }

    /// Has `parties` ask in turn, and gives the seat-minutes that they bought.
    pub(super) async fn sell(&self, train: &str, week: u64, parties: &[Party]) -> f64 {
        let ride = |party: &Party| Ride {
            train: train.to_owned(),
            date: date(week),
            origin: station_id(party.legs.start),
            destination: station_id(party.legs.end),
            ..Ride::default()
        };
        let asks = async |party: &Party| {
            party.attempts > 0 || self.api.left(&ride(party)).await >= party.size
        };
        let mut sold = 0.0;
        for parties in parties.chunks(BATCH) {
            let asks = join_all(parties.iter().map(&asks)).await;
            let asking = Vec::from_iter(parties.iter().zip(asks).filter(|it| it.1).map(|it| it.0));
            let served = self.book(&asking, ride).await;
            let mut again = Vec::new();
            for (party, is_served) in asking.into_iter().zip(served) {
                match is_served {
                    true => sold += party.seat_minutes(),
                    false => again.extend((1..party.attempts).map(|_| party)),
                }
            }
            assert!(!self.book(&again, ride).await.contains(&true), "a retry found a place");
        }
        sold
    }

    async fn book(&self, parties: &[&Party], ride: impl Fn(&Party) -> Ride) -> Vec<bool> {
        if parties.is_empty() {
            return Vec::new();
        }
        let requests = parties.iter().map(|it| BookRequest { count: it.size, ..sale(&ride(it)) });
        let outcomes = self.api.batch_book(requests.collect()).await.unwrap();
        for failure in outcomes.iter().filter_map(|it| it.as_ref().err()) {
            let refusals = ["SOLD_OUT", "NO_THROUGH_SEAT", "QUOTA_REACHED"];
            assert!(refusals.contains(&failure.reason.as_str()), "{failure:?}");
        }
        outcomes.iter().map(Result::is_ok).collect()
    }
}
