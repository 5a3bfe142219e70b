//! The timetable: its contents, and the indexes that are built over them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use railstock_stock::{Endpoint, Name, Plan, Station, Time};
use smallvec::SmallVec;

use crate::calendar::Day;
use crate::directory::{Directory, StationIndex};
use crate::rides::Call;
use crate::text::{self, clip, fold, fold_to_string};
use crate::transfers::RuleIndex;
use crate::zone::{self, Zone};
use crate::{
    Contents, Inconsistent, LookupError, PlanIndex, RunKey, Scheduled, StationEntry, TrainId, Trip,
    limits, numbers,
};

/// Positions in [`Contents::trips`], in order.
type Trips = SmallVec<[u32; 4]>;

/// What runs where and when.
#[derive(Debug, Default)]
pub struct Timetable {
    pub(crate) contents: Contents,
    pub(crate) directory: Directory,
    /// Where service days start.
    pub(crate) home: Zone,
    zones: Vec<Zone>,
    /// For each station, a position in `zones`.
    station_zones: Vec<u16>,
    /// For each plan, its stops in a form that is quick to scan.
    calls: Vec<Box<[Call]>>,
    /// For each station, the trips that call there. A pair is served by those in both lists.
    calling: Vec<Trips>,
    /// Keyed by folded text.
    by_number: HashMap<SmallVec<[u8; 16]>, Trips>,
    by_trip_id: HashMap<Name, Trips>,
    by_train: HashMap<TrainId, Trips>,
    /// As printed, by folded text, to suggest the neighbours of one that is unknown.
    numbers: BTreeMap<String, Name>,
    /// Positions in [`Contents::former`], by folded number or `trip_id`.
    pub(crate) former_by_name: HashMap<SmallVec<[u8; 16]>, Trips>,
    pub(crate) transfer_rules: RuleIndex,
    /// The first and last service dates.
    pub(crate) dates: Option<(Date, Date)>,
}

/// One way in which a train runs, and the days on which it does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule<'a> {
    pub train: TrainId,
    pub trip_id: &'a str,
    pub plan: PlanIndex,
    /// In order. A list of centuries is cut short.
    pub dates: Vec<Date>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub stations: usize,
    pub cities: usize,
    pub trains: usize,
    pub runs: u64,
    /// The first and last service dates.
    pub dates: Option<(Date, Date)>,
}

impl PartialEq for Timetable {
    fn eq(&self, other: &Timetable) -> bool {
        self.contents == other.contents
    }
}

impl Eq for Timetable {}

impl Timetable {
    /// Checks the contents and indexes them.
    pub fn new(contents: Contents) -> Result<Timetable, Inconsistent> {
        contents.check()?;
        let mut timetable = Timetable {
            directory: Directory::new(&contents.stations),
            home: known_zone(&contents.zone)?,
            transfer_rules: RuleIndex::new(&contents.transfer_rules),
            contents,
            ..Timetable::default()
        };
        timetable.index_zones()?;
        timetable.index_plans()?;
        timetable.index_trips();
        timetable.index_former();
        Ok(timetable)
    }

    fn index_zones(&mut self) -> Result<(), Inconsistent> {
        for StationEntry { station, .. } in &self.contents.stations {
            let known =
                self.zones.iter().position(|zone| zone.name().eq_ignore_ascii_case(&station.zone));
            self.station_zones.push(known.unwrap_or(self.zones.len()) as u16);
            if known.is_none() {
                self.zones.push(known_zone(&station.zone)?);
            }
        }
        Ok(())
    }

    fn index_plans(&mut self) -> Result<(), Inconsistent> {
        for plan in &self.contents.plans {
            let calls = self.directory.calls(plan);
            if calls.iter().any(|call| call.station == StationIndex::MAX) {
                return Err(Inconsistent(format!("{:?} calls at an unknown station", plan.train)));
            }
            self.calls.push(calls.into());
        }
        Ok(())
    }

    fn index_trips(&mut self) {
        self.calling = vec![Trips::new(); self.contents.stations.len()];
        for (index, trip) in (0..).zip(&self.contents.trips) {
            let add = |trips: &mut Trips| {
                if trips.last() != Some(&index) {
                    trips.push(index);
                }
            };
            add(self.by_train.entry(trip.train).or_default());
            if trip.listing.is_merged() {
                continue;
            }
            for call in &self.calls[trip.plan.0 as usize] {
                add(&mut self.calling[call.station as usize]);
            }
            let printed = &self.contents.plan_of(trip).train;
            for name in trip.listing.names().filter(|it| *it != printed).chain([printed]) {
                for spelling in numbers::spellings(name) {
                    add(self.by_number.entry(spelling.as_bytes().into()).or_default());
                }
                self.numbers
                    .extend(numbers::written(name).map(|it| (fold_to_string(it), it.into())));
            }
            for part in &trip.listing.parts {
                add(self.by_trip_id.entry(part.trip_id.clone()).or_default());
            }
        }
        let calendars = || self.contents.trips.iter().map(|trip| self.contents.dates_of(trip));
        let first = calendars().filter_map(|dates| dates.first()).min();
        let last = calendars().filter_map(|dates| dates.last()).max();
        self.dates = first.map(Day::date).zip(last.map(Day::date));
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    /// No two are equal, and equal consists are shared.
    pub fn plans(&self) -> &[Arc<Plan>] {
        &self.contents.plans
    }

    /// By id.
    pub fn stations(&self) -> &[StationEntry] {
        &self.contents.stations
    }

    /// Stations whose id, name or city is like `query`, best first.
    pub fn find_stations(&self, query: &str, limit: usize) -> Vec<&StationEntry> {
        let found = self.directory.find(query, limit).into_iter();
        found.map(|index| &self.contents.stations[index as usize]).collect()
    }

    /// The station that has this id, else this name, else the stations of this city.
    pub fn endpoint(&self, text: &str) -> Result<Endpoint, LookupError> {
        self.directory.endpoint(text)
    }

    /// The former ids under which a run calls at the stations of an endpoint.
    pub fn former_ids(&self, endpoint: &Endpoint, run: RunKey) -> Vec<Name> {
        let stations = endpoint.stations.iter().filter_map(|id| self.directory.station(id).ok());
        let members = stations.flat_map(|index| &self.stations()[index as usize].members);
        let trip = self.trip_on(run.train, run.date.into());
        let stops = trip.map_or(&[][..], |trip| &self.contents.plan_of(trip).stops);
        let called = members.filter(|id| stops.iter().any(|stop| stop.station.id == **id));
        called.filter(|id| !endpoint.stations.contains(id)).cloned().collect()
    }

    pub fn run(&self, run: RunKey) -> Option<Scheduled> {
        let day = Day::from(run.date);
        self.trip_on(run.train, day).map(|trip| self.scheduled(trip, day))
    }

    /// The runs of a service date, by train id.
    pub fn runs_on(&self, date: Date) -> impl Iterator<Item = Scheduled> {
        let day = Day::from(date);
        let trips = self.contents.trips.iter();
        trips
            .filter(move |trip| self.contents.dates_of(trip).contains(day))
            .map(move |trip| self.scheduled(trip, day))
    }

    /// Every way in which a train runs, by first date and then by time of departure.
    pub fn schedules(&self, train: &str) -> Result<Vec<Schedule<'_>>, LookupError> {
        let trips = self.trips_called(train)?;
        let most_dates = (limits::LISTED_DATES / trips.clone().count()).max(1);
        let mut schedules: Vec<_> = trips
            .map(|trip| Schedule {
                train: trip.train,
                trip_id: &trip.listing.id,
                plan: trip.plan,
                dates: self.contents.dates_of(trip).dates().take(most_dates).collect(),
            })
            .collect();
        schedules.sort_by_key(|schedule| {
            (schedule.dates.first().copied(), self.calls(schedule.plan)[0].departure_seconds)
        });
        Ok(schedules)
    }

    pub fn summary(&self) -> Summary {
        Summary {
            stations: self.contents.stations.len(),
            cities: self.directory.city_count(),
            trains: self.contents.trips.chunk_by(|a, b| a.train == b.train).count(),
            runs: self.contents.trips.iter().map(|trip| self.contents.dates_of(trip).len()).sum(),
            dates: self.dates,
        }
    }

    /// What a station's clock shows at `time`. The station need not be in this timetable.
    pub fn local_time(&self, station: &Station, time: Time) -> (DateTime, Offset) {
        let instant = zone::seconds(time);
        let offset = self.zone_of(station).offset_at(instant);
        (offset.to_datetime(zone::timestamp(instant)), offset)
    }

    pub(crate) fn scheduled(&self, trip: &Trip, day: Day) -> Scheduled {
        Scheduled {
            run: RunKey { train: trip.train, date: day.date() },
            plan: trip.plan,
            day_start: zone::time(self.home.day_start(day)),
        }
    }

    pub(crate) fn calls(&self, plan: PlanIndex) -> &[Call] {
        &self.calls[plan.0 as usize]
    }

    pub(crate) fn zone_at(&self, station: StationIndex) -> &Zone {
        &self.zones[usize::from(self.station_zones[station as usize])]
    }

    pub(crate) fn zone_of(&self, station: &Station) -> Cow<'_, Zone> {
        match self.zones.iter().find(|zone| zone.name() == station.zone) {
            Some(zone) => Cow::Borrowed(zone),
            None => Cow::Owned(Zone::named(&station.zone).unwrap_or(Zone::UTC)),
        }
    }

    pub(crate) fn trips_of(&self, train: TrainId) -> impl Iterator<Item = &Trip> {
        let trips = self.by_train.get(&train).into_iter().flatten();
        trips.map(|&trip| &self.contents.trips[trip as usize])
    }

    pub(crate) fn trip_on(&self, train: TrainId, day: Day) -> Option<&Trip> {
        self.trips_of(train).find(|trip| self.contents.dates_of(trip).contains(day))
    }

    /// The trips that call at any of `stations`, each once.
    pub(crate) fn trips_calling(&self, stations: &[StationIndex]) -> impl Iterator<Item = &Trip> {
        let mut calling = vec![false; self.contents.trips.len()];
        for &trip in stations.iter().flat_map(|&station| &self.calling[station as usize]) {
            calling[trip as usize] = true;
        }
        self.contents.trips.iter().zip(calling).filter_map(|(trip, calls)| calls.then_some(trip))
    }

    /// The trips that call at both stations, in either order.
    pub(crate) fn trips_serving(
        &self,
        a: StationIndex,
        b: StationIndex,
    ) -> impl Iterator<Item = &Trip> {
        let (a, b) = (&self.calling[a as usize], &self.calling[b as usize]);
        let (fewer, more) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        let both = fewer.iter().filter(|trip| more.binary_search(trip).is_ok());
        both.map(|&trip| &self.contents.trips[trip as usize])
    }

    /// The trips that have this number or this `trip_id`. There is at least one.
    pub(crate) fn trips_called(
        &self,
        train: &str,
    ) -> Result<impl Iterator<Item = &Trip> + Clone + use<'_>, LookupError> {
        let by_number = |folded: &[u8]| self.by_number.get(folded).map(Trips::as_slice);
        let by_id = self.by_trip_id.get(train).map(Trips::as_slice);
        let respelt = || by_number(numbers::key(train)?.as_bytes());
        let numbered = by_number(&fold(train)).or(by_id).or_else(respelt);
        let numbered = numbered.ok_or_else(|| self.unknown_train(train))?;
        let others = by_id.into_iter().flatten().filter(|it| numbered.binary_search(it).is_err());
        Ok(numbered.iter().chain(others).map(|&trip| &self.contents.trips[trip as usize]))
    }

    /// Whether the index lacks this name as it is spelt.
    pub(crate) fn is_respelt(&self, train: &str) -> bool {
        !self.by_number.contains_key(&fold(train)[..]) && !self.by_trip_id.contains_key(train)
    }

    #[cold]
    pub(crate) fn unknown_train(&self, train: &str) -> LookupError {
        let train = clip(train);
        let wanted = fold_to_string(train);
        let before = self.numbers.range(..wanted.clone()).rev().take(3).collect::<Vec<_>>();
        let near = (before.into_iter().rev().chain(self.numbers.range(wanted.clone()..).take(3)))
            .filter(|(folded, _)| strsim::osa_distance(folded, &wanted) <= 1);
        LookupError::UnknownTrain(match text::list(near.map(|(_, printed)| printed.to_string())) {
            near if near.is_empty() => format!("no train is called {train:?}"),
            near => format!("no train is called {train:?}; near matches: {near}"),
        })
    }
}

fn known_zone(name: &str) -> Result<Zone, Inconsistent> {
    Zone::named(name).ok_or_else(|| Inconsistent(format!("unknown time zone {name:?}")))
}
