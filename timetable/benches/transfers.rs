//! How long a search for transfers takes, without the counts that a router adds.
//!
//! `cargo bench -p railstock-timetable -- GTFS FLEET` measures a feed. With no arguments it
//! measures an invented railway of 3,000 stations and 7,000 trains a day.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use fastrand::Rng;
use jiff::civil::Date;
use railstock_timetable::{Feed, Timetable, TransferQuery, import};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SEARCHES: usize = 5_000;
const HUBS: usize = 20;

fn main() -> Result<()> {
    // Cargo adds `--bench`, and runs this in the crate's folder instead of the caller's.
    let here = PathBuf::from(env::var_os("PWD").unwrap_or_default());
    let paths = env::args().skip(1).filter(|word| word != "--bench").map(|path| here.join(path));
    let (feed, fleet) = match &Vec::from_iter(paths)[..] {
        [] => invented()?,
        [gtfs, fleet] => (Feed::read(gtfs)?, fs::read(fleet)?),
        _ => return Err("give a GTFS folder or zip and a fleet file, or nothing".into()),
    };
    let timetable =
        import(&feed, ("fleet", &fleet), &Timetable::default(), &Default::default())?.timetable;
    let summary = timetable.summary();
    let (first, last) = summary.dates.ok_or("the feed has no runs")?;
    let days = first.series(jiff::Span::new().days(1)).take_while(|date| *date <= last);
    let dates = Vec::from_iter(days.take(366));
    println!("{} stations, {} trains, {first} to {last}", summary.stations, summary.trains);

    let (stations, cities) = (by_calls(&timetable, false), by_calls(&timetable, true));
    let [hubs, big_cities] = [&stations, &cities].map(|all| &all[..HUBS.min(all.len())]);
    println!("pairs of             limit  answered   p50 ms   p99 ms   max ms");
    for (name, places) in [
        ("any stations", &stations[..]),
        ("any cities", &cities),
        ("the busiest stations", hubs),
        ("the busiest cities", big_cities),
    ] {
        for limit in [20, 100] {
            measure(&timetable, name, places, &dates, limit)?;
        }
    }
    Ok(())
}

/// The stations that trains call at, or else their cities where they have one, busiest first.
fn by_calls(timetable: &Timetable, as_cities: bool) -> Vec<&str> {
    let cities: HashMap<_, _> = (timetable.stations().iter().filter(|_| as_cities))
        .filter_map(|entry| Some((&entry.station.id, entry.city.as_ref()?)))
        .collect();
    let mut calls = HashMap::<&str, usize>::new();
    for stop in timetable.plans().iter().flat_map(|plan| &plan.stops) {
        let place = cities.get(&stop.station.id).copied().unwrap_or(&stop.station.id);
        *calls.entry(place).or_default() += 1;
    }
    let mut places = Vec::from_iter(calls.keys().copied());
    places.sort_by_key(|place| (std::cmp::Reverse(calls[place]), *place));
    places
}

fn measure(
    timetable: &Timetable,
    name: &str,
    places: &[&str],
    dates: &[Date],
    limit: usize,
) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let (mut times, mut answered) = (Vec::new(), 0);
    for _ in 0..SEARCHES {
        let from = rng.usize(..places.len());
        let to = (from + rng.usize(1..places.len().max(2))) % places.len();
        let (origin, destination) = (places[from], places[to]);
        let (date, min_connection) = (dates[rng.usize(..dates.len())], Duration::from_secs(900));
        let query = TransferQuery {
            origin,
            destination,
            date,
            min_connection: Some(min_connection),
            limit,
            left_out: None,
        };
        let start = Instant::now();
        let found = timetable.transfers(&query)?;
        times.push(start.elapsed());
        answered += usize::from(!found.is_empty());
    }
    times.sort();
    let [p50, p99, max] =
        [SEARCHES / 2, SEARCHES * 99 / 100, SEARCHES - 1].map(|at| times[at].as_secs_f64() * 1e3);
    let answered = 100 * answered / SEARCHES;
    println!("{name:<20} {limit:>5} {answered:>8}% {p50:>8.3} {p99:>8.3} {max:>8.3}");
    Ok(())
}

/// 60 lines of 50 stations. Every fifth station is in a city with five others. A train runs along
/// a line and then along a second, and three in ten start on one of the first two.
fn invented() -> Result<(Feed, Vec<u8>)> {
    const LINES: usize = 60;
    const LENGTH: usize = 50;
    let mut rng = Rng::with_seed(1);
    let mut stops = String::from("stop_id,stop_name\n");
    for station in 0..LINES * LENGTH {
        writeln!(stops, "S{station},Station {station}")?;
    }
    let mut fleet = String::from(
        "cars.coach = [{ class = 'second', rows = 20, letters = 'AB CD' }]\n\
         consists.short.cars = ['coach']\n\
         assign = [{ trains = ['*'], consist = 'short' }]\n[cities]\n",
    );
    let mut urban = Vec::from_iter((0..LINES * LENGTH).step_by(5).map(|at| format!("S{at}")));
    rng.shuffle(&mut urban);
    for (city, stations) in urban.chunks(6).enumerate() {
        writeln!(fleet, "City{city} = {stations:?}")?;
    }

    let mut trips = String::from("route_id,service_id,trip_id,trip_short_name\n");
    let mut times = String::from("trip_id,stop_sequence,stop_id,arrival_time,departure_time\n");
    for train in 0..7_000 {
        writeln!(trips, "r,daily,T{train},T{train}")?;
        let line = if rng.u8(..10) < 3 { rng.usize(..2) } else { rng.usize(..LINES) };
        let lines = [line, (line + rng.usize(1..LINES)) % LINES];
        let mut route = Vec::from_iter(lines.iter().flat_map(|it| it * LENGTH..(it + 1) * LENGTH));
        if rng.bool() {
            route.reverse();
        }
        let (mut minutes, pace) = (rng.u32(..1_440), rng.u32(5..25));
        for (sequence, station) in route.into_iter().enumerate() {
            minutes += pace;
            if station % 10 == 0 || rng.u8(..10) == 0 {
                let time = format!("{}:{:02}:00", minutes / 60, minutes % 60);
                writeln!(times, "T{train},{sequence},S{station},{time},{time}")?;
            }
        }
    }

    let calendar = "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,\
                    start_date,end_date\ndaily,1,1,1,1,1,1,1,20300301,20300430\n";
    let mut feed = Feed::default();
    for (name, text) in [
        ("agency.txt", "agency_timezone\nEurope/Berlin\n"),
        ("calendar.txt", calendar),
        ("routes.txt", "route_id,route_short_name\nr,Main\n"),
        ("stops.txt", &stops),
        ("trips.txt", &trips),
        ("stop_times.txt", &times),
    ] {
        feed.append(name, text.as_bytes())?;
    }
    Ok((feed, fleet.into_bytes()))
}
