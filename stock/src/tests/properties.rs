//! Random operations on random trains, against the model. Every seed plays on every vector path.

mod checks;
pub(super) mod random;
mod trial;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use self::trial::{ENDED_RIDES, Trial};
use super::*;
use crate::Stock;
use crate::internals::{VectorPath, choose_and_mark};
use crate::place_set::{PlaceIndex, blocks_for};

#[test]
fn small_trains_are_operated_as_the_model_is() {
    let mut seen = BTreeMap::<_, usize>::new();
    for seed in seeds(300..340) {
        let mut rng = Rng::with_seed(seed);
        let mut trial = Trial::operating(seed, rng.usize(3..8), rng.usize(1..4), 1);
        trial.play(150);
        trial.seen.into_iter().for_each(|(event, times)| *seen.entry(event).or_default() += times);
    }
    assert!(seen.values().all(|&times| times >= 20), "the trials are too tame: {seen:?}");
}

#[test]
fn trains_under_way_are_operated_as_the_model_is() {
    let mut ended_rides = 0;
    for seed in seeds(500..530) {
        let mut trial = Trial::operating(seed, 7, 3, 1);
        trial.play(40);
        trial.now = trial.now.max(START + Duration::from_secs(1_900));
        trial.play(70);
        ended_rides += trial.seen.get(ENDED_RIDES).unwrap_or(&0);
    }
    assert!(ended_rides >= 50, "the trials are too tame: {ended_rides}");
}

/// Their rules and couplings span several words of a bitset, and several stretches of eight legs.
#[test]
fn large_trains_are_operated_as_the_model_is() {
    for (seed, (stops, cars)) in (400..).zip([(20, 2), (12, 4), (18, 9)]) {
        Trial::operating(seed, stops, cars, 20).play(80);
    }
}

#[test]
fn small_trains_sell_out_as_the_model_does() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (stops, cars) = (rng.usize(2..8), rng.usize(1..4));
        Trial::selling(seed, stops, cars, 2).play(250);
    }
}

#[test]
fn long_routes_fit_as_the_model_does() {
    for (seed, stops) in (100..).zip([8, 9, 10, 16, 17, 18, 33, 71, 100, 256]) {
        Trial::selling(seed, stops, 3, 4).play(200);
    }
}

#[test]
fn trains_of_every_compiled_size_agree_with_the_model() {
    let mut sizes = Vec::new();
    for (seed, cars) in (200..).zip([3, 7, 12, 17, 30, 48]) {
        let mut trial = Trial::selling(seed, 18, cars, 36);
        sizes.push(blocks_for(trial.model.seats.len()));
        trial.play(60);
    }
    assert_eq!(sizes, [1, 2, 3, 4, 8, 16]);
}

/// Random trains are too crowded to try every length of gap, wherever stretches begin and end.
#[test]
fn best_fit_sees_a_ticket_at_any_distance() {
    const LEGS: usize = 35;
    let empty = Stock::new(plan(LEGS + 1, 1, "ABC", 0), START);
    let leg = |leg| ride(leg, leg + 1).legs;
    for path in VectorPath::available() {
        for (wanted, sold) in (0..LEGS).flat_map(|one| (0..LEGS).map(move |other| (one, other))) {
            let mut stock = empty.clone();
            path.force(&mut stock);
            // B is sold on one leg, and C on the next one further out, if there is one.
            let further = if sold > wanted { sold + 1 } else { sold.wrapping_sub(1) };
            stock.take(Some(PlaceIndex(1)), leg(sold));
            if further < LEGS {
                stock.take(Some(PlaceIndex(2)), leg(further));
            }
            let best = if sold != wanted {
                1
            } else if further < LEGS {
                2
            } else {
                0
            };
            assert_eq!(choose_and_mark(&mut stock, leg(wanted)), Some(best), "{wanted} {sold}");
        }
    }
}
