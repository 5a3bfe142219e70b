//! Draws rules. They have few names, so they often replace each other.

use railstock_proto::api::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::api::{Place, Places, Rides, Rule};
use rand::seq::IndexedRandom;
use rand::{random, random_bool, random_range, rng};

use super::callers::SELLERS;
use super::trains::{CLASS, PRODUCTS, SEATS, STOPS};
use crate::simulator::agent::HOUR;
use crate::simulator::agent::legs::any_legs;
use crate::support::duration;

pub(super) fn any_rule() -> Rule {
    let kind = match random_range(0..10) {
        0..6 => Kind::Quota(any_quota()),
        6..9 => Kind::Reserve(any_reservation()),
        _ => {
            let legs = any_legs();
            let [origin, destination] = [legs.start, legs.end].map(|stop| STOPS[stop].into());
            Kind::Block(Block { places: any_places(), origin, destination })
        }
    };
    // Runs are on sale from about 70 hours before they leave, until about 15.
    let at_times = |chance, hours: std::ops::Range<u32>| {
        duration(random_range(hours) * HOUR).filter(|_| random_bool(chance))
    };
    Rule {
        name: format!("rule-{}", random_range(0..4)),
        kind: Some(kind),
        applies_before: at_times(0.4, 28..56),
        release_before: at_times(0.3, 20..28),
    }
}

/// A quota that is never reached. With it no update leaves a run as it was, so one that is made
/// again after another shows in the history.
pub(super) fn marker(serial: u32) -> Rule {
    let quota =
        Quota { rides: Some(Rides::default()), max: Some(100 + serial), ..Quota::default() };
    Rule { name: "marker".into(), kind: Some(Kind::Quota(quota)), ..Rule::default() }
}

fn any_quota() -> Quota {
    let [products, except_products] = only_or_except(&PRODUCTS[1..]);
    let [sellers, except_sellers] = only_or_except(&seller_names());
    Quota {
        rides: Some(any_rides()),
        max: Some(random_range(0..4)),
        per_leg: random(),
        products,
        sellers,
        except_products,
        except_sellers,
        ..Quota::default()
    }
}

fn any_reservation() -> Reserve {
    loop {
        let [products, sellers] = [&PRODUCTS[1..], &seller_names()].map(|it| some_of(it, 0.6));
        let rides = any_rides();
        if products.len() + sellers.len() + rides.origins.len() + rides.destinations.len() > 0 {
            return Reserve { places: any_places(), rides: Some(rides), products, sellers };
        }
    }
}

fn seller_names() -> [&'static str; SELLERS.len()] {
    SELLERS.map(|it| it.name)
}

/// By this chance one or two of them, and otherwise none.
fn some_of(names: &[&str], chance: f64) -> Vec<String> {
    let how_many = if random_bool(chance) { random_range(1..=2) } else { 0 };
    names.choose_multiple(&mut rng(), how_many).map(|it| it.to_string()).collect()
}

fn only_or_except(names: &[&str]) -> [Vec<String>; 2] {
    let mut lists = [some_of(names, 0.6), Vec::new()];
    lists.rotate_left(random_bool(0.3).into());
    lists
}

fn any_rides() -> Rides {
    let legs = any_legs();
    let [origins, destinations] = [legs.start, legs.end].map(|it| some_of(&[STOPS[it]], 0.3));
    Rides { and_beyond: !destinations.is_empty() && random(), origins, destinations }
}

/// Named seats, or an allotment.
fn any_places() -> Option<Places> {
    let seats = some_of(&SEATS, 0.5).into_iter().map(|seat| Place { car: "1".into(), seat });
    Some(match Vec::from_iter(seats) {
        seats if !seats.is_empty() => Places { seats, ..Places::default() },
        _ => Places { count: random_range(1..=3), seat_class: CLASS.into(), ..Places::default() },
    })
}
