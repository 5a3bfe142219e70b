//! The runs and rides that a workload draws from, laid out so that a draw allocates nothing.

mod discovery;

use rand::Rng;
use smol_str::SmolStr;

use super::args::Spread;
use super::wire::{Ride, RunId};

#[derive(Default)]
pub(super) struct Targets {
    trains: Vec<Train>,
    /// By train, and the trains in a random order, so that the first runs are a few trains'. For a
    /// sweep, by departure.
    runs: Vec<Run>,
    /// YYYY-MM-DD, for each day from the first.
    dates: Vec<SmolStr>,
}

/// One of a train's schedules.
struct Train {
    id: SmolStr,
    /// From the start of its service date, in UTC.
    leaves_seconds: i64,
    stops: &'static [Stop],
    /// Every pair of stops that can be booked, in order. Never empty.
    rides: &'static [(u8, u8)],
    /// Each class with its places, and all of them together. Never 0.
    classes: &'static [(SmolStr, u32)],
    places: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stop {
    station: SmolStr,
    /// From the service date to the local date of leaving here.
    days_later: i16,
}

#[derive(Clone, Copy)]
struct Run {
    train: u32,
    day: u16,
    /// On its last ride, when it was found.
    free_places: u32,
}

/// A ride on a run.
pub(super) struct Target<'a> {
    /// The run's position among the targets.
    pub(super) run: u32,
    pub(super) ride: Ride,
    /// The local date of boarding.
    pub(super) date: &'a SmolStr,
    train: &'a Train,
}

impl Targets {
    pub(super) fn runs(&self) -> usize {
        self.runs.len()
    }

    pub(super) fn free_places(&self) -> u64 {
        self.runs.iter().map(|run| u64::from(run.free_places)).sum()
    }

    /// Keeps only the run with the most room, and of those the last to have opened.
    pub(super) fn keep_emptiest(&mut self) {
        let emptiest = self.runs.iter().max_by_key(|run| (run.free_places, run.day));
        self.runs = emptiest.copied().into_iter().collect();
    }

    pub(super) fn draw(&self, spread: Spread, operation: u64, rng: &mut impl Rng) -> Target<'_> {
        let runs = self.runs.len();
        let position = match spread {
            Spread::Even => rng.random_range(0..runs),
            Spread::Popular => (rng.random::<f64>().powi(3) * runs as f64) as usize % runs,
            Spread::Sweep => (operation % runs as u64) as usize,
        };
        self.draw_on(position as u32, rng)
    }

    /// A ride on any other run than `run`. There must be one.
    pub(super) fn draw_other(&self, run: u32, rng: &mut impl Rng) -> Target<'_> {
        let runs = self.runs.len() as u32;
        self.draw_on((run + rng.random_range(1..runs)) % runs, rng)
    }

    fn draw_on(&self, position: u32, rng: &mut impl Rng) -> Target<'_> {
        let run = self.runs[position as usize];
        let train = &self.trains[run.train as usize];
        let stops = train.rides[rng.random_range(0..train.rides.len())];
        let day = usize::from(run.day)
            .saturating_add_signed(train.stops[usize::from(stops.0)].days_later.into());
        let date = &self.dates[day.min(self.dates.len() - 1)];
        Target { run: position, ride: self.ride(run, stops), date, train }
    }

    fn ride(&self, run: Run, (origin, destination): (u8, u8)) -> Ride {
        let stops = &self.trains[run.train as usize].stops;
        let station = |stop: u8| stops[usize::from(stop)].station.clone();
        Ride { origin: station(origin), destination: station(destination), run: self.id(run) }
    }

    pub(super) fn run_id(&self, position: u32) -> RunId {
        self.id(self.runs[position as usize])
    }

    fn id(&self, run: Run) -> RunId {
        RunId {
            train_id: self.trains[run.train as usize].id.clone(),
            service_date: self.dates[usize::from(run.day)].clone(),
        }
    }
}

impl Target<'_> {
    /// In proportion to its places, so that no class fills before the others.
    pub(super) fn draw_class(&self, rng: &mut impl Rng) -> SmolStr {
        let mut place = rng.random_range(0..self.train.places);
        for (class, places) in self.train.classes {
            if place < *places {
                return class.clone();
            }
            place -= places;
        }
        SmolStr::default()
    }
}
