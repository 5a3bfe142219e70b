//! Random parties that require features, against a search through every way to seat them.

use fastrand::Rng;

use super::*;
use crate::{Feature, Name, Needs, SeatView};

const FEATURES: [&str; 3] = ["table", "quiet", "wheelchair"];

fn suits(seat: &SeatView, passenger: &Passenger) -> bool {
    passenger.required().iter().all(|it| seat.features.contains(it))
}

fn can_be_seated(party: &[Passenger], free: &[&SeatView]) -> bool {
    let [first, rest @ ..] = party else { return true };
    let mut choices = (0..free.len()).filter(|&at| suits(free[at], first));
    choices.any(|at| can_be_seated(rest, &[&free[..at], &free[at + 1..]].concat()))
}

fn random_run(rng: &mut Rng) -> Run {
    let mut section = seats("second", 4, "AB C");
    section.fittings.compartment_rows = rng.u16(0..3);
    for name in FEATURES {
        let labels = (1..=4).flat_map(|row| ['A', 'B', 'C'].map(|it| format!("{row}{it}").into()));
        let count = rng.usize(1..7);
        let places = rng.choose_multiple(labels, count);
        section.fittings.features.push(Feature { name: name.into(), places });
    }
    Run::new(Arc::new(hourly_plan(2, Consist::new(cars([vec![section]]), 0).unwrap())), START)
}

#[test]
fn a_party_is_refused_only_if_no_places_have_what_it_requires() {
    let mut outcomes = [0; 2];
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut run = random_run(&mut rng);
        for id in 0..6 {
            let party = Vec::from_iter((0..rng.usize(1..5)).map(|_| {
                let require =
                    FEATURES.into_iter().filter(|_| rng.u8(0..4) == 0).map(Name::from).collect();
                let needs = Some(Needs { require, ..Needs::default() }.into());
                Passenger {
                    needs,
                    prefer: ["", "A", "window"][rng.usize(0..3)].into(),
                    ..passenger("second")
                }
            }));
            let map = run.stock().seat_map(ride(0, 1), "", "", START).unwrap();
            let free = Vec::from_iter(map.iter().filter(|it| it.free));
            let asked =
                Request { passengers: party.iter().cloned().collect(), ..request(id, ride(0, 1)) };
            let is_booked = run.book(asked, START, true).is_ok();
            assert_eq!(is_booked, can_be_seated(&party, &free), "seed {seed}: {party:?}");
            outcomes[usize::from(is_booked)] += 1;

            let tickets = run
                .booking_by_request(crate::RequestKey::of_no_seller(&id.to_string()))
                .into_iter()
                .flat_map(|it| it.tickets);
            for (ticket, passenger) in tickets.zip(&party) {
                let seat =
                    free.iter().find(|it| Some(&it.place) == ticket.seatings[0].place.as_ref());
                assert!(seat.is_some_and(|it| suits(it, passenger)), "seed {seed}: {ticket:?}");
            }
        }
    }
    assert!(outcomes.iter().all(|&it| it > 300), "the trials are too tame: {outcomes:?}");
}
