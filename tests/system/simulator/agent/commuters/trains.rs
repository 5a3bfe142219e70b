//! The commuters' trains, which follow each other along one line, and the rules of their sale.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures::future::join_all;
use railstock_proto::api::{GetAvailabilityRequest, Ride, RunId};
use railstock_proto::v1::ImportTimetableRequest;
use rand::{random_bool, random_range};

use super::Commuters;
use crate::simulator::agent::calls::ask;
use crate::simulator::agent::legs::{LEGS, Legs};
use crate::simulator::agent::trains::add_trip;
use crate::support::railway::{Day, FLEET, Files};
use crate::support::{Api, eventually};

/// A planted bug: the fleet file lets a passenger be on two trains at once.
pub(in crate::simulator) const NO_RECORDS: &str = "no-records";

/// Each with the minute of the day at which it leaves. A leg takes an hour.
pub(super) const TRAINS: [(&str, u32); 4] = [("K1", 480), ("K2", 500), ("K3", 580), ("K4", 720)];
/// No other train calls at these, so nobody is re-accommodated on one.
pub(super) const STOPS: [&str; LEGS + 1] = ["KA", "KB", "KC", "KD"];
pub(super) const SEATS: [&str; 3] = ["1A", "1B", "1C"];
/// The second has one seat less.
pub(super) const CONSISTS: [&str; 2] = ["trio", "pair"];
pub(super) const CLASS: &str = "second";
/// All times and delays are multiples of 20 minutes. So while an import has moved only some runs by
/// this much, the same rides overlap and the same connections hold.
const RETIMING_MINUTES: u32 = 2;
/// A shard whose clock is a day or two ahead sees no train leave.
const DAYS_AHEAD: i32 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub(super) protects_waiters: bool,
    pub(super) holds_per_passenger: usize,
}

/// The runs of the day that is on sale.
#[derive(Default)]
pub(super) struct Trains {
    days_begun: i32,
    pub(super) runs: Vec<RunId>,
    /// The trains that have lost a stop, a leg or a seat.
    pub(super) cut_short: RefCell<BTreeSet<usize>>,
    /// For each run and stop, as acknowledged.
    pub(super) disruptions: RefCell<[[Disruption; STOPS.len()]; TRAINS.len()]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Disruption {
    pub(super) delay_minutes: u64,
    pub(super) is_skipped: bool,
    /// The leg that begins at this stop.
    pub(super) is_leg_cancelled: bool,
}

impl Policy {
    pub(super) fn random() -> Policy {
        Policy { protects_waiters: random_bool(0.6), holds_per_passenger: random_range(1..=2) }
    }

    fn to_toml(self) -> String {
        let bug = std::env::var("SIM_BUG").unwrap_or_default();
        let waitlist = if self.protects_waiters { "protect" } else { "first-fit" };
        let conflicts = if bug == NO_RECORDS { "same-run" } else { "all-runs" };
        let holds = self.holds_per_passenger;
        format!(
            "[sale]\nwaitlist = '{waitlist}'\npassenger_conflicts = '{conflicts}'\n\
             holds_per_passenger = {holds}"
        )
    }
}

impl Trains {
    pub(super) fn ride(&self, train: usize, legs: &Legs) -> Option<Ride> {
        let [origin, destination] = [legs.start, legs.end].map(|stop| STOPS[stop].into());
        Some(Ride { origin, destination, run: Some(self.runs[train].clone()), ..Ride::default() })
    }
}

/// The minutes of the day at which a ride begins and ends, before any retiming.
pub(super) fn minutes(train: usize, legs: &Legs) -> std::ops::Range<usize> {
    let at = |stop: usize| TRAINS[train].1 as usize + 60 * stop;
    at(legs.start)..at(legs.end)
}

pub(super) fn train_named(name: &str) -> usize {
    TRAINS.iter().position(|it| it.0 == name).unwrap()
}

impl Commuters {
    pub(super) async fn import(&self) {
        let (files, options) = (self.timetable(), ImportTimetableRequest::default());
        ask(&self.routers, async |api| api.import_as(&files, options.clone()).await).await.unwrap();
    }

    fn timetable(&self) -> Files {
        let mut files = Files::new();
        for (stop, latitude) in STOPS.into_iter().zip(20..) {
            files.append("stops.txt", &format!("{stop},{stop},{latitude}.0,110.0,0,\n"));
        }
        for (train, leaves) in TRAINS {
            let leaves = leaves + if self.is_retimed.get() { RETIMING_MINUTES } else { 0 };
            let calls = Vec::from_iter(STOPS.into_iter().zip((leaves..).step_by(60)));
            add_trip(&mut files, &format!("trip-{train}"), train, &calls);
        }
        let car = format!("[cars]\ntrio = [{{ class = '{CLASS}', rows = 1, letters = 'ABC' }}]");
        let last = "[[assign]]\ntrains = [\"*\"]";
        let own =
            "[consists.trio]\ncars = ['trio']\n\n[[assign]]\ntrains = ['K?']\nconsist = 'trio'";
        files
            .replace(FLEET, "[sale]", &self.policy.to_toml())
            .replace(FLEET, "[cars]", &car)
            .replace(FLEET, last, &format!("{own}\n\n{last}"))
    }

    pub(super) async fn begin_day(&mut self) {
        let days_begun = self.trains.days_begun + 1;
        let (date, mut runs) = (Day::from_today(DAYS_AHEAD + days_begun).to_string(), Vec::new());
        for (train, _) in TRAINS {
            let [train, date, origin, destination] =
                [train, &date, STOPS[0], STOPS[1]].map(String::from);
            let ride = Some(Ride { train, date, origin, destination, ..Ride::default() });
            let request = GetAvailabilityRequest { ride, ..Default::default() };
            let ask = async |api: &Api| {
                let run = async || api.client.call(request.clone()).await.ok()?.availability?.run;
                eventually("each router has the commuters' timetable", run).await
            };
            runs.extend(join_all(self.routers.iter().map(ask)).await.pop());
        }
        self.trains = Trains { days_begun, runs, ..Trains::default() };
        (self.diary, self.snapshot) = Default::default();
    }
}
