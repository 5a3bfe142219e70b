//! Who keeps a place when a train shrinks, in the cases that the scenarios cannot tell.

use std::time::Duration;

use super::*;
use crate::{
    Address, BookingNumber, BookingState, Decision, Moved, Participant, Participants, Role,
    RunAddress, RunState, Stage, Version,
};

const ELSEWHERE: RunAddress = RunAddress { train: 1, date: 0 };
const COORDINATOR: Address = Address { run: ELSEWHERE, number: BookingNumber(0), tag: 0 };

fn run_of(sections: impl IntoIterator<Item = Section>, version: Version) -> Run {
    let consist = Consist::new(cars(sections.into_iter().map(|it| vec![it])), 0).unwrap();
    let mut run = Run::new(Arc::new(hourly_plan(2, consist)), START);
    run.set_version(version);
    run
}

fn book(run: &mut Run, adjust: impl FnOnce(&mut Request)) -> BookingNumber {
    let mut request = request(run.booking_count(), ride(0, 1));
    adjust(&mut request);
    run.book(request, START, true).unwrap()
}

fn force(run: &mut Run, changes: Vec<Change>) -> Moved {
    let update = update(format!("update {}", run.history().revision), changes);
    let moved = run.update(Update { allow_displacement: true, ..update }, START, true).unwrap();
    assert_same(run, &restored(run).unwrap());
    moved
}

fn decision(stage: Stage) -> Decision {
    let expires = (stage == Stage::Held).then_some(START + Duration::from_secs(600));
    Decision { stage, step: 1, at: START, expires, confirmed: None, served: 0 }
}

/// Books a hold, a held part, a hidden part, a sale and a hidden coordinator, in that order.
/// Returns who is moved if they all lose their seats and only so many are to be had.
fn shrink_to(places: u16, version: Version) -> [Vec<u32>; 2] {
    let mut run = run_of([seats("second", 5, "A")], version);
    let part = |index| Participant { coordinator: COORDINATOR, index, ..Default::default() };
    book(&mut run, |it| it.hold = Some(Duration::from_secs(600)));
    book(&mut run, |it| it.role = Some(Box::new(Role::Part(part(1)))));
    run.notify(&part(1), decision(Stage::Held), START).unwrap();
    book(&mut run, |it| it.role = Some(Box::new(Role::Part(part(2)))));
    book(&mut run, |_| ());
    let coordinator = Role::Coordinator(Participants::Parts(vec![ELSEWHERE]));
    book(&mut run, |it| it.role = Some(Box::new(coordinator)));

    let consist = Consist::new(cars([vec![seats("second", places, "B")]]), 0).unwrap();
    let moved = force(&mut run, vec![Change::ReplaceConsist(Arc::new(consist))]);
    [moved.reseated, moved.displaced].map(|numbers| numbers.iter().map(|it| it.0).collect())
}

#[test]
fn a_hidden_part_ranks_with_sales_and_a_held_part_before_holds() {
    assert_eq!(shrink_to(1, Version::NEWEST), [vec![2], vec![0, 1, 3]]);
    assert_eq!(shrink_to(2, Version::NEWEST), [vec![2, 3], vec![0, 1]]);
    assert_eq!(shrink_to(3, Version::NEWEST), [vec![1, 2, 3], vec![0]]);
}

#[test]
fn version_1_takes_parts_for_holds_and_lists_no_hidden_one() {
    assert_eq!(shrink_to(2, Version::FIRST), [vec![0, 3], vec![1]]);
}

#[test]
fn a_ticket_that_is_displaced_during_its_exchange_shows_how_that_ended() {
    for (version, stage, expected) in [
        (Version::NEWEST, Stage::Confirmed, BookingState::Replaced),
        (Version::NEWEST, Stage::Cancelled, BookingState::Displaced),
        (Version::FIRST, Stage::Confirmed, BookingState::Displaced),
    ] {
        let mut run = run_of([seats("second", 1, "A")], version);
        let number = book(&mut run, |_| ());
        let replaced = Some(Address { run: RunAddress { train: 0, date: 0 }, number, tag: 0 });
        let participant =
            Participant { coordinator: COORDINATOR, index: 1, replaced, ..Default::default() };
        run.lock(participant, START).unwrap();
        force(&mut run, vec![Change::SetState(RunState::Cancelled)]);
        force(&mut run, vec![Change::SetState(RunState::Running)]);
        // The seat is now somebody else's, and must stay so.
        book(&mut run, |_| ());
        run.drain_changed().count();

        run.notify(&participant, decision(stage), START).unwrap();
        let is_replaced = expected == BookingState::Replaced;
        assert_eq!(run.drain_changed().any(|it| it.is_seen), is_replaced);
        let old = run.booking(number).unwrap();
        assert_eq!((old.state, old.version), (expected, 2 + u32::from(is_replaced)));
        assert_eq!(old.replacement().is_some(), is_replaced);
        assert_same(&run, &restored(&run).unwrap());
    }
}

/// The first-class passengers ask every pair to yield, in vain, until the budget is spent.
#[test]
fn rank_still_decides_once_the_search_has_been_cut_short() {
    const FIRST_CLASS: u16 = 1_000;
    const PAIRS: u16 = 100;
    let second = || seats("second", PAIRS, "A");
    let sections = [second(), second(), seats("first", FIRST_CLASS, "A"), seats("first", 1, "A")];
    let mut run = run_of(sections, Version::NEWEST);
    for _ in 0..=FIRST_CLASS {
        book(&mut run, |it| it.passengers[0].class = "first".into());
    }
    let mut pairs = Vec::new();
    for row in 1..=PAIRS {
        let named =
            |car| Passenger { place: Some(place(car, &format!("{row}A"))), ..passenger("") };
        pairs
            .push(book(&mut run, |it| it.passengers = ["1", "2"].map(named).into_iter().collect()));
    }
    let moved = force(&mut run, ["2", "3"].map(|car| Change::RemoveCar(car.into())).into());
    let (older, newer) = pairs.split_at(pairs.len() / 2);
    assert_eq!((&moved.reseated[..], &moved.displaced[FIRST_CLASS.into()..]), (older, newer));
}

#[test]
fn a_late_lock_and_a_late_hold_do_not_revive_a_change_that_was_cancelled() {
    let mut run = run_of([seats("second", 1, "A")], Version::NEWEST);
    let number = book(&mut run, |_| ());
    let replaced = Some(Address { run: RunAddress { train: 0, date: 0 }, number, tag: 0 });
    let lock = Participant { coordinator: COORDINATOR, index: 1, replaced, ..Default::default() };
    run.lock(lock, START).unwrap();
    run.notify(&lock, Decision { step: 2, ..decision(Stage::Cancelled) }, START).unwrap();

    run.lock(lock, START).unwrap();
    run.notify(&lock, Decision { step: 1, ..decision(Stage::Held) }, START).unwrap();
    assert!(!run.booking(number).unwrap().is_locked());
}
