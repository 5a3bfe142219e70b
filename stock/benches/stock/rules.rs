//! What 20 rules add to a count and to a booking.

use std::hint::black_box;
use std::ops::Range;

use railstock_stock::{Endpoint, Name, Place, Places, Rides, Rule, RuleKind};

use crate::{NOW, Table, half_sold, random_rides, request, ride, with_rules};

pub(crate) fn compare() {
    let runs = [("no rules", half_sold()), ("20 rules", with_rules(half_sold(), twenty_rules()))];
    let rides = &random_rides(2, 10_000);
    let mut table = Table::default();
    for (name, run) in &runs {
        let count = move |(): &mut ()| {
            for &legs in rides {
                assert!(
                    black_box(&run.stock().availability(ride(legs), Default::default(), NOW))
                        .is_ok()
                );
            }
        };
        table.row(&format!("a count, {name}"), rides.len(), || (), count);
    }
    for (name, run) in &runs {
        let request = |(id, legs)| request(1_000_000 + id, legs, 1);
        let requests = random_rides(3, 200).into_iter().enumerate().map(request).collect();
        table.bookings(&format!("a booking, {name}"), run.clone(), requests, true);
    }
    let nanos = table.run("Rules on 16 stops x 1200 seats, half sold, random rides");
    if let [count, ruled_count, booking, ruled_booking] = nanos[..] {
        let (count, booking) = (ruled_count / count, ruled_booking / booking);
        println!("  with rules, a count takes {count:.2}x as long, and a booking {booking:.2}x");
    }
}

/// Ten quotas, six reservations and four blocks, all in force. Half have a release time.
pub(crate) fn twenty_rules() -> impl Iterator<Item = Rule> {
    let quota = |n: usize| RuleKind::Quota {
        rides: Rides {
            origins: stations(n..n + 1 + n % 3),
            destinations: if n < 5 { Vec::new() } else { stations(n + 3..16) },
            and_beyond: false,
        },
        class: n.is_multiple_of(3).then(|| "second".into()),
        max: 600,
        per_leg: false,
    };
    let reserve = |n: usize| RuleKind::Reserve {
        places: Places { cars: vec![name(10 + n % 3)], seats: Vec::new() },
        rides: match n {
            0..3 => Rides { origins: stations(2 * n..2 * n + 3), ..Rides::default() },
            _ => Rides { destinations: stations(n + 5..n + 6), and_beyond: true, origins: vec![] },
        },
    };
    let block = |n: usize| {
        let seat = |row| Place { car: name(2 + n), seat: format!("{row}A").into() };
        RuleKind::Block {
            places: Places { cars: Vec::new(), seats: (1..=10).map(seat).collect() },
            origin: Some(station(3 * n)),
            destination: Some(station(3 * n + 5)),
        }
    };
    let kinds = (0..10).map(quota).chain((0..6).map(reserve)).chain((0..4).map(block));
    kinds.enumerate().map(|(n, kind)| {
        let release_before_seconds = n.is_multiple_of(2).then_some(600 * n as u32);
        Rule {
            name: name(n),
            kind,
            release_before_seconds,
            applies_before_seconds: None,
            buyers: Default::default(),
        }
    })
}

fn stations(stops: Range<usize>) -> Vec<Endpoint> {
    stops.map(station).collect()
}

fn station(stop: usize) -> Endpoint {
    Endpoint { label: name(stop), stations: vec![name(stop)] }
}

fn name(number: usize) -> Name {
    number.to_string().into()
}
