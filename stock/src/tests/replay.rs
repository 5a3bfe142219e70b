//! A run that has gone back to an older copy, and is given the bookings that the feed has shown.

use std::time::Duration;

use super::*;
use crate::{Address, Booking, BookingNumber, BookingState, Cancellation, Participants, Role};

const ALL: Cancellation = Cancellation { tickets: None, unless_confirmed: false };
const HOLD: Option<Duration> = Some(Duration::from_secs(600));

fn shown(run: &Run) -> Vec<Booking> {
    run.bookings_from(BookingNumber(0)).filter(|booking| !booking.is_hidden()).collect()
}

/// As the feed has it, with no lock and no loan.
fn seen(run: &Run) -> Vec<Booking> {
    let mut bookings = shown(run);
    for links in bookings.iter_mut().filter_map(|booking| booking.links.as_mut()) {
        links.successor = None;
        links.coordinator.iter_mut().for_each(|coordinator| coordinator.borrows = false);
    }
    bookings
}

fn replayed(old: &Run, seen: Vec<Booking>) -> Run {
    let replayed = old.replay(seen);
    assert!(replayed.conflicts.is_empty(), "{:?}", replayed.conflicts);
    replayed.run.unwrap_or_else(|| old.clone())
}

/// Holds a change of booking 0, which has the train's one seat.
fn hold_a_change(run: &mut Run, id: &str) -> BookingNumber {
    let booking = Address::default();
    let change = Participants::Replaced { booking, on_same_run: true, tickets: Default::default() };
    let role = Some(Role::Coordinator(change).into());
    let number =
        run.book(Request { role, hold: HOLD, ..request(id, ride(0, 2)) }, START, true).unwrap();
    run.decide(number, None, Default::default(), START).unwrap();
    number
}

#[test]
fn the_whole_feed_gives_the_stock_back_and_any_part_of_it_gives_a_sound_run() {
    for seed in seeds(0..200) {
        let (mut rng, mut run) =
            (fastrand::Rng::with_seed(seed), Run::new(plan(4, 2, "AB", 1), START));
        let (mut old, saved_at) = (run.clone(), rng.i64(0..60));
        for step in 0..80 {
            let (now, from, number) = (
                Time(step * 30_000),
                rng.usize(..3),
                BookingNumber(rng.u32(..step as u32 / 2 + 1)),
            );
            let sale = Request {
                hold: HOLD.filter(|_| rng.bool()),
                wait_until: rng.bool().then_some(now + Duration::from_secs(900)),
                ..request(step, ride(from, rng.usize(from + 1..4)))
            };
            match rng.u8(..6) {
                0 => drop(run.confirm(number, now)),
                1 | 2 => drop(run.cancel(number, &ALL, now)),
                _ => drop(run.book(sale, now, true)),
            }
            if step == saved_at {
                old = run.clone();
            }
        }
        let whole = replayed(&old, seen(&run));
        assert_eq!(whole.stock().image(), run.stock().image(), "seed {seed}");
        assert_eq!(whole.waitlisted(), run.waitlisted(), "seed {seed}");

        let (first, rest): (Vec<_>, Vec<_>) = seen(&run).into_iter().partition(|_| rng.bool());
        let partly = old.replay(first.clone());
        let part = partly.run.unwrap_or(old);
        for booking in first.iter().filter(|it| !partly.conflicts.contains_key(&it.number)) {
            assert_eq!(
                part.booking(booking.number).unwrap().tickets,
                booking.tickets,
                "seed {seed}"
            );
        }
        assert_eq!(
            replayed(&part, [first, rest].concat()).stock().image(),
            run.stock().image(),
            "seed {seed}"
        );
    }
}

#[test]
fn a_place_that_was_only_being_prepared_makes_way() {
    let mut run = Run::new(plan(3, 1, "A", 0), START);
    let role = Some(Role::Coordinator(Participants::Parts(vec![Default::default()])).into());
    run.book(Request { role, ..request("abandoned", ride(0, 2)) }, START, true).unwrap();
    let old = run.clone();
    let sold = run.book(request("sold", ride(0, 2)), Time(60_000), true).unwrap();
    assert_eq!(shown(&replayed(&old, seen(&run)))[0].number, sold);
}

#[test]
fn an_unpaid_change_shares_a_place_only_with_the_booking_that_it_names() {
    let mut run = Run::new(plan(3, 1, "A", 0), START);
    run.book(request("old", ride(0, 2)), START, true).unwrap();
    let first = hold_a_change(&mut run, "first");
    let old = run.clone();
    run.cancel(first, &ALL, START).unwrap();
    let coordinator = run.booking(first).unwrap().coordinator().unwrap().clone();
    let (_, lender) =
        coordinator.each_participant(Address { number: first, ..Address::default() })[0];
    run.notify(&lender, coordinator.decision, START).unwrap();
    let second = hold_a_change(&mut run, "second");

    let mut again = replayed(&old, seen(&run));
    again.confirm(second, START).unwrap();
    assert_eq!(
        restored(&again).unwrap().booking(BookingNumber(0)).unwrap().state,
        BookingState::Replaced
    );

    let mut forged = seen(&run);
    let coordinator =
        forged[2].links.as_mut().and_then(|links| links.coordinator.as_mut()).unwrap();
    let Participants::Replaced { booking, .. } = &mut coordinator.participants else {
        panic!("a change")
    };
    booking.tag += 1;
    assert_eq!(Vec::from_iter(old.replay(forged).conflicts.into_keys()), [second]);
}

#[test]
fn two_bookings_with_one_number_are_a_conflict() {
    let (old, mut run) = (Run::new(plan(3, 2, "A", 0), START), Run::new(plan(3, 2, "A", 0), START));
    let number = run.book(request("one", ride(0, 2)), START, true).unwrap();
    let other = Booking { tag: 7, ..seen(&run).remove(0) };
    let replayed = old.replay([seen(&run), vec![other]].concat());
    assert!(replayed.run.is_none() && replayed.conflicts.contains_key(&number));
}
