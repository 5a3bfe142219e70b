//! A railway whose trains are all alike, for comparing with other systems on the same work.

use anyhow::{Result, ensure};

use super::{Railway, Station, Stop, Train, town};

const FIRST_DEPARTURE: u32 = 6 * 60;
/// Over which departures are spread.
const MINUTES_OF_SERVICE: u32 = 12 * 60;
const MINUTES_PER_LEG: u32 = 20;
const SEATS_PER_CAR: u32 = 100;
/// The most that an import takes.
const STOP_TIMES: u32 = 5_000_000;

/// As many separate lines as `stations` make. The trains take them in turn, all one way.
pub(super) fn railway(stations: u32, trains: u32, stops: u32, seats: u32) -> Result<Railway> {
    ensure!(stops <= stations, "--stops {stops} needs at least as many --stations");
    ensure!(trains * stops <= STOP_TIMES, "--trains times --stops is at most {STOP_TIMES}");
    let lines = (stations / stops).min(trains);
    let station = |index: u32| Station {
        name: town(index as usize),
        position: (f64::from(index % stops) * 40.0, f64::from(index / stops % 200) * 40.0),
    };
    let train = |index: u32| {
        let leaves = FIRST_DEPARTURE + index * MINUTES_OF_SERVICE / trains;
        let stop = |stop: u32| {
            let time = leaves + stop * MINUTES_PER_LEG;
            Stop {
                station: (index % lines * stops + stop) as usize,
                arrival: time,
                departure: time,
            }
        };
        Train { number: format!("U{}", index + 1), stops: (0..stops).map(stop).collect() }
    };
    Ok(Railway {
        stations: (0..lines * stops).map(station).collect(),
        trains: (0..trains).map(train).collect(),
        fleet: fleet(seats),
    })
}

fn fleet(seats: u32) -> String {
    let car = |seats: u32| {
        let rows = seats.div_ceil(5);
        format!("[{{ class = \"second\", rows = {rows}, letters = \"ABC DF\", seats = {seats} }}]")
    };
    let full_cars = (seats - 1) / SEATS_PER_CAR;
    format!(
        "[cars]\nfull = {}\nlast = {}\n\n\
         [consists.uniform]\ncars = [{}\"last\"]\n\n\
         [[assign]]\ntrains = [\"*\"]\nconsist = \"uniform\"\n",
        car(SEATS_PER_CAR),
        car(seats - full_cars * SEATS_PER_CAR),
        "\"full\", ".repeat(full_cars as usize),
    )
}
