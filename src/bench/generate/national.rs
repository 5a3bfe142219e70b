//! A nation's railway. Hubs lie on a rough grid whose rows and columns are the lines, with small
//! stations between them. Local trains call everywhere between two hubs; faster ones run through
//! several, most of them on the central lines, and some turn onto a crossing line.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{Railway, Station, Stop, Train, station_id, town};

const STATIONS_PER_HUB: f64 = 30.0;
const KILOMETRES_BETWEEN_HUBS: f64 = 250.0;
/// The chance that a train leaves its line at a hub.
const TURNING: f64 = 0.12;

struct Service {
    letter: char,
    /// How many stretches from hub to hub it runs, at least and at most.
    stretches: (usize, usize),
    /// How many small stations it calls at on each, on average.
    calls: f64,
    kilometres_per_hour: f64,
    /// When it may leave.
    hours: (u32, u32),
}

const LOCAL: Service = Service {
    letter: 'K',
    stretches: (1, 1),
    calls: f64::INFINITY,
    kilometres_per_hour: 110.0,
    hours: (6, 21),
};
const EXPRESS: Service = Service {
    letter: 'G',
    stretches: (3, 6),
    calls: 1.2,
    kilometres_per_hour: 290.0,
    hours: (6, 19),
};
const INTERCITY: Service = Service {
    letter: 'D',
    stretches: (2, 3),
    calls: 3.5,
    kilometres_per_hour: 200.0,
    hours: (6, 20),
};
const NIGHT: Service = Service {
    letter: 'Z',
    stretches: (5, 9),
    calls: 0.8,
    kilometres_per_hour: 130.0,
    hours: (17, 23),
};
/// Of every ten trains.
const SERVICES: [&Service; 10] = [
    &LOCAL, &EXPRESS, &INTERCITY, &EXPRESS, &NIGHT, &LOCAL, &EXPRESS, &INTERCITY, &EXPRESS,
    &INTERCITY,
];

struct Network {
    /// Hubs along each side of the grid. They are the first stations, row by row.
    side: usize,
    stations: Vec<Station>,
    /// The small stations from each hub to each of its neighbours.
    stretches: BTreeMap<(usize, usize), Vec<usize>>,
}

pub(super) fn railway(stations: usize, trains: usize, seed: u64) -> Railway {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut network = Network::new(stations, rng);
    let cities = network.found_cities();
    // Local trains take the stretches in turn, so that every station is served.
    let mut local_routes = network.stretches.keys().cycle();
    let mut numbers = BTreeMap::<char, u32>::new();
    let train = |service: &&Service| {
        let local = (service.letter == LOCAL.letter).then(|| local_routes.next()).flatten();
        let hubs = local.map_or_else(|| network.route(service, rng), |&(from, to)| vec![from, to]);
        let number = numbers.entry(service.letter).or_default();
        *number += 1;
        let stops = network.stops(service, &hubs, rng);
        Train { number: format!("{}{number}", service.letter), stops }
    };
    let trains = SERVICES.iter().cycle().take(trains).map(train).collect();
    let fleet = format!("[cities]\n{cities}\n{}", include_str!("fleet.toml"));
    Railway { stations: network.stations, trains, fleet }
}

impl Network {
    fn new(size: usize, rng: &mut SmallRng) -> Network {
        let side = ((size as f64 / STATIONS_PER_HUB).sqrt().round() as usize).max(2);
        let hubs = side * side;
        let mut near =
            |line: usize| (line as f64 + rng.random_range(0.25..0.75)) * KILOMETRES_BETWEEN_HUBS;
        let hub = |hub| Station { name: town(hub), position: (near(hub % side), near(hub / side)) };
        let mut stations: Vec<_> = (0..hubs).map(hub).collect();

        let eastward = (0..hubs).filter(|hub| hub % side + 1 < side).map(|hub| (hub, hub + 1));
        let northward = (0..hubs - side).map(|hub| (hub, hub + side));
        let neighbours: Vec<_> = eastward.chain(northward).collect();
        let mut stretches = BTreeMap::new();
        for (built, &(from, to)) in neighbours.iter().enumerate() {
            let (first, count) =
                (stations.len(), (size - stations.len()) / (neighbours.len() - built));
            let (start, end) = (stations[from].position, stations[to].position);
            for step in 1..=count {
                let share = (step as f64 + rng.random_range(-0.3..0.3)) / (count + 1) as f64;
                let along = |start: f64, end: f64| start + (end - start) * share;
                let position = (along(start.0, end.0), along(start.1, end.1));
                stations.push(Station { name: town(stations.len()), position });
            }
            stretches.insert((from, to), (first..first + count).collect());
            stretches.insert((to, from), (first..first + count).rev().collect());
        }
        Network { side, stations, stretches }
    }

    /// Makes a city of each hub and the next stations east and north. Returns the fleet file's
    /// lines.
    fn found_cities(&mut self) -> String {
        // The fleet file takes no more.
        const CITIES: usize = 1_000;
        let mut lines = String::new();
        for hub in (0..self.side * self.side).take(CITIES) {
            let city = town(hub);
            let mut members = vec![station_id(hub)];
            self.stations[hub].name = format!("{city} Central");
            for (quarter, neighbour) in [("East", hub + 1), ("North", hub + self.side)] {
                if let Some(&next) = self.stretches.get(&(hub, neighbour)).and_then(|it| it.first())
                {
                    self.stations[next].name = format!("{city} {quarter}");
                    members.push(station_id(next));
                }
            }
            lines += &format!("{city} = {members:?}\n");
        }
        lines
    }

    /// The hubs of a through train. It never turns back, so it passes none twice.
    fn route(&self, service: &Service, rng: &mut SmallRng) -> Vec<usize> {
        let last = self.side - 1;
        let stretches = rng.random_range(service.stretches.0..=service.stretches.1);
        // The mean of two draws favours the middle.
        let line = ((rng.random::<f64>() + rng.random::<f64>()) / 2.0 * self.side as f64) as usize;
        let mut axis = rng.random_range(0..2);
        let mut at = [line.min(last); 2];
        at[axis] = rng.random_range(0..=last.saturating_sub(stretches));
        let mirrored: [bool; 2] = rng.random();
        let hub = |at: [usize; 2]| {
            let [column, row] = [0, 1].map(|it| if mirrored[it] { last - at[it] } else { at[it] });
            row * self.side + column
        };

        let mut hubs = vec![hub(at)];
        while hubs.len() <= stretches && at != [last; 2] {
            if at[axis] == last || (at[1 - axis] < last && rng.random_bool(TURNING)) {
                axis = 1 - axis;
            }
            at[axis] += 1;
            hubs.push(hub(at));
        }
        hubs
    }

    fn stops(&self, service: &Service, hubs: &[usize], rng: &mut SmallRng) -> Vec<Stop> {
        let leaves = rng.random_range(service.hours.0 * 60..service.hours.1 * 60);
        let mut stops = vec![Stop { station: hubs[0], arrival: leaves, departure: leaves }];
        let mut call = |station: usize, dwell_minutes: u32| {
            let before = &stops[stops.len() - 1];
            let (from, to) =
                (self.stations[before.station].position, self.stations[station].position);
            let hours = (to.0 - from.0).hypot(to.1 - from.1) / service.kilometres_per_hour;
            let arrival = before.departure + (hours * 60.0) as u32 + 2;
            stops.push(Stop { station, arrival, departure: arrival + dwell_minutes });
        };
        for pair in hubs.windows(2) {
            let between = &self.stretches[&(pair[0], pair[1])];
            for &station in between {
                if rng.random::<f64>() < service.calls / between.len() as f64 {
                    call(station, 2);
                }
            }
            call(pair[1], 5);
        }
        stops
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_nation_serves_every_station_and_its_hubs_often() {
        let Railway { stations, trains, .. } = railway(3_000, 7_000, 1);
        assert_eq!((stations.len(), trains.len()), (3_000, 7_000));
        let calls = || trains.iter().flat_map(|train| &train.stops).map(|stop| stop.station);
        assert_eq!(calls().collect::<BTreeSet<_>>().len(), 3_000);
        assert!((11 * 7_000..14 * 7_000).contains(&calls().count()), "{}", calls().count());

        let position = |train: &Train, hub| train.stops.iter().position(|it| it.station == hub);
        let joins = |train: &&Train| {
            position(train, 43).zip(position(train, 46)).is_some_and(|(a, b)| a < b)
        };
        let offers = trains.iter().filter(joins).count();
        assert!((20..100).contains(&offers), "{offers}");
    }

    #[test]
    fn any_size_gives_trains_that_call_nowhere_twice() {
        for size in [8, 9, 67, 68, 187, 300, 30_000] {
            let Railway { stations, trains, .. } = railway(size, 500, size as u64);
            assert_eq!(stations.len(), size);
            for Train { number, stops } in trains {
                let distinct: BTreeSet<_> = stops.iter().map(|stop| stop.station).collect();
                assert!(stops.len() >= 2 && distinct.len() == stops.len(), "{number} of {size}");
            }
        }
    }
}
