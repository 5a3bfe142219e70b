//! The changes that a run's operator makes. There is one operator, who knows the setup, so every
//! change is valid when it is sent.

use rand::Rng;
use rand::rngs::StdRng;

use super::history::{LEGS, SEATS};
use super::setup::{Car, Change, Rides, Rule, RuleName, Setup};
use super::workload::{Profile, any_legs};

const MOST_CARS: Car = 4;
const RULE_NAMES: RuleName = 3;

pub(super) fn changes(profile: Profile, setup: &Setup, random: &mut StdRng) -> Vec<Change> {
    if setup.suspended && random.random_bool(0.8) {
        return vec![Change::Resume];
    }
    let next_car = setup.cars.len() as Car;
    let coupled = if random.random_bool(0.7) { 0..LEGS } else { any_legs(random) };
    let mut changes = match (profile, random.random_range(0..20)) {
        (_, 0) => return vec![Change::Suspend],
        (Profile::Cars, _) if next_car > 1 => return vec![Change::RemoveCar(1)],
        (Profile::Cars, _) => return vec![Change::AddCar(1, coupled)],
        (_, 1..4) if next_car < MOST_CARS => vec![Change::AddCar(next_car, coupled)],
        _ => Vec::new(),
    };
    let name = random.random_range(0..RULE_NAMES);
    changes.push(match setup.rules.contains_key(&name) && random.random_bool(0.7) {
        true => Change::DeleteRule(name),
        false => Change::PutRule(name, rule(random)),
    });
    changes
}

fn rule(random: &mut StdRng) -> Rule {
    let first = random.random_range(0..SEATS);
    let seats = first..SEATS.min(first + random.random_range(1..=6));
    let legs = any_legs(random);
    let rides =
        if random.random_bool(0.5) { Rides::From(legs.start) } else { Rides::Reaching(legs.end) };
    match random.random_range(0..3) {
        0 => Rule::Quota { rides, max: random.random_range(0..usize::from(SEATS)) },
        1 => Rule::Reserve { seats, rides },
        _ => Rule::Block { seats, legs },
    }
}
