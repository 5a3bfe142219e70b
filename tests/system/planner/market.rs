//! Invented passengers for one train of 12 stops: who wants which ride, and when they ask.

use std::ops::Range;

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

pub(super) const LEG_MINUTES: [u32; 11] = [14, 9, 18, 11, 16, 8, 13, 20, 10, 15, 12];
pub(super) const STOPS: usize = LEG_MINUTES.len() + 1;
/// Sales begin this many hours before the train leaves.
pub(super) const SALE_HOURS: f64 = 168.0;
const PARTIES: [u32; 10] = [1, 1, 1, 1, 1, 1, 2, 2, 2, 3];
/// Each week, all demand and then each ride's is multiplied by a factor this far from 1 at most.
const WEEKLY_SWING: f64 = 0.15;
const RIDE_SWING: f64 = 0.3;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// All rides are about as popular, so the middle legs are the busiest.
    Even,
    /// Most passengers travel between two cities in the middle, or through both.
    Bottleneck,
    /// Most board at the first stop, and many soon alight.
    Capital,
    /// As `Even`, but short rides are booked early and long ones late.
    ShortFirst,
    /// The other way about.
    LongFirst,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Market {
    pub(super) shape: Shape,
    pub(super) seats: u32,
    /// Demand on the busiest leg in a usual week, as a multiple of the seats.
    pub(super) load: f64,
    /// The share of parties who see that a ride is closed, and never ask.
    pub(super) silent: f64,
    /// The others ask again, with new request ids, up to this many times.
    pub(super) retries: u32,
    pub(super) seed: u64,
}

pub(super) struct Party {
    /// Before the train leaves its first stop.
    pub(super) hours: f64,
    pub(super) legs: Range<usize>,
    pub(super) size: u32,
    /// How often it asks if the ride is closed.
    pub(super) attempts: u32,
}

impl Party {
    pub(super) fn seat_minutes(&self) -> f64 {
        f64::from(self.size * LEG_MINUTES[self.legs.clone()].iter().sum::<u32>())
    }
}

impl Market {
    /// Each ride, with its passengers in a usual week.
    fn rides(&self) -> Vec<(Range<usize>, f64)> {
        let mut rng = StdRng::seed_from_u64(self.seed);
        let rides = (0..STOPS).flat_map(|from| (from + 1..STOPS).map(move |to| from..to));
        let mut rides = Vec::from_iter(rides.map(|legs| {
            let city = |stop| if [5, 6].contains(&stop) { 4.0 } else { 1.0 };
            let weight = match self.shape {
                Shape::Bottleneck => city(legs.start) * city(legs.end),
                Shape::Capital if legs.start == 0 => 4.0 + 16.0 / legs.len() as f64,
                _ => 1.0,
            };
            (legs, weight * rng.random_range(0.5..1.5))
        }));
        let on = |leg| rides.iter().filter(|it| it.0.contains(&leg)).map(|it| it.1).sum::<f64>();
        let scale = self.load * f64::from(self.seats) / (0..STOPS).map(on).fold(0.0, f64::max);
        rides.iter_mut().for_each(|ride| ride.1 *= scale);
        rides
    }

    /// One week's parties, in the order in which they ask. `surprise` multiplies their number.
    pub(super) fn week(&self, week: u64, surprise: f64) -> Vec<Party> {
        let mut rng = StdRng::seed_from_u64(self.seed << 16 | (week + 1));
        let level = surprise * (1.0 + rng.random_range(-WEEKLY_SWING..WEEKLY_SWING));
        let mean_size = f64::from(PARTIES.iter().sum::<u32>()) / PARTIES.len() as f64;
        let mut parties = Vec::new();
        for (legs, usual) in self.rides() {
            let rate =
                level * usual * (1.0 + rng.random_range(-RIDE_SWING..RIDE_SWING)) / mean_size;
            // The higher this is, the later the ride is booked.
            let lateness = match self.shape {
                Shape::ShortFirst => 1.0 + legs.len() as f64 / 8.0,
                Shape::LongFirst => 2.5 - legs.len() as f64 / 8.0,
                _ => 1.5,
            };
            // A Poisson process, whose clock runs from 1 down to 0.
            let mut clock = 1.0;
            loop {
                clock += rng.random::<f64>().ln() / rate;
                if clock <= 0.0 {
                    break;
                }
                let is_silent = rng.random_bool(self.silent);
                parties.push(Party {
                    hours: SALE_HOURS * f64::powf(clock, lateness),
                    legs: legs.clone(),
                    size: PARTIES[rng.random_range(0..PARTIES.len())],
                    attempts: if is_silent { 0 } else { 1 + rng.random_range(0..=self.retries) },
                });
            }
        }
        parties.sort_by(|one, other| other.hours.total_cmp(&one.hours));
        parties
    }

    /// The most seat-minutes that could be sold to `parties`, if all were known and could be split.
    pub(super) fn hindsight(&self, parties: &[Party]) -> f64 {
        let mut problem = Problem::new(OptimizationDirection::Maximize);
        let rides = Vec::from_iter(self.rides().into_iter().map(|(legs, _)| {
            let asking = parties.iter().filter(|it| it.legs == legs).map(|it| it.size).sum::<u32>();
            let minutes = LEG_MINUTES[legs.clone()].iter().sum::<u32>();
            (legs, problem.add_var(minutes.into(), (0.0, asking.into())))
        }));
        for leg in 0..LEG_MINUTES.len() {
            let aboard = rides.iter().filter(|it| it.0.contains(&leg)).map(|it| (it.1, 1.0));
            problem.add_constraint(Vec::from_iter(aboard), ComparisonOp::Le, self.seats.into());
        }
        problem.solve().unwrap().into_solution().unwrap().objective()
    }
}
