//! The largest and strangest runs and requests.

use std::time::Duration;

use super::*;
use crate::{
    BookingNumber, BookingState, Cancellation, ListedRefusal, Reason, Rides, Rule, RuleKind,
    Version, limits,
};

fn party(id: &str, size: usize, ride: Ride) -> Request {
    Request { passengers: vec![passenger("second"); size].into(), ..request(id, ride) }
}

#[test]
fn the_largest_party_rides_the_whole_of_the_largest_train() {
    let mut run = Run::new(plan(limits::STOPS, 2_048, "AB CD", 0), START);
    let all_the_way = ride(0, limits::STOPS - 1);
    for size in [0, limits::PASSENGERS + 1] {
        let outcome = run.book(party("wrong", size, all_the_way), START, true);
        assert_eq!(outcome, Err(Reason::PartySize.into()));
    }
    run.book(party("right", limits::PASSENGERS, all_the_way), START, true).unwrap();
    let left =
        run.stock().availability(ride(254, 255), Default::default(), START).unwrap().counts[0];
    assert_eq!(left as usize, limits::PLACES - limits::PASSENGERS);
    assert_same(&run, &restored(&run).unwrap());
}

#[test]
fn a_plan_with_too_few_or_too_many_stops_sells_what_it_can() {
    for (stops, sells) in [(0, false), (1, false), (limits::STOPS + 1, true)] {
        let mut run = Run::new(plan(stops, 1, "A", 1), START);
        let expected = if sells { Ok(BookingNumber(0)) } else { Err(Reason::NoSuchRide.into()) };
        assert_eq!(run.book(request(1, ride(0, 255)), START, true), expected);
    }
}

#[test]
fn a_train_may_have_only_standing_room() {
    let mut run = Run::new(Arc::new(hourly_plan(2, Consist::new(vec![], 2).unwrap())), START);
    let standing = Request { passengers: [passenger("standing")].into(), ..request(1, ride(0, 1)) };
    run.book(standing, START, true).unwrap();
    assert_eq!(
        run.stock().availability(ride(0, 1), Default::default(), START).unwrap().counts[..],
        [1]
    );
}

#[test]
fn time_saturates_at_both_ends() {
    let mut run = Run::new(plan(2, 1, "A", 0), Time(i64::MAX));
    let mut book = |id: u32, now: i64, hold| {
        let ride = Ride { opens: Time(i64::MIN), ..ride(0, 1) };
        run.book(Request { hold: Some(hold), ..request(id, ride) }, Time(now), true)
    };
    assert_eq!(book(1, i64::MAX - 1, limits::HOLD), Ok(BookingNumber(0)));
    assert_eq!(book(2, i64::MIN, limits::HOLD), Err(Reason::SoldOut.into()));
    assert_eq!(book(3, i64::MAX, limits::HOLD), Err(Reason::SaleClosed.into()));
    assert_eq!(book(4, 0, Duration::MAX), Err(Reason::HoldTooLong.into()));
}

#[test]
fn a_run_full_of_refusals_is_overloaded_only_at_version_1() {
    let until = START + limits::REFUSAL_MEMORY;
    let refusal = |id: usize| ListedRefusal {
        request_id: id.to_string().into(),
        fingerprint: 0,
        refusal: Reason::SoldOut.into(),
        until,
    };
    let list = (0..limits::LISTED_REFUSALS).map(refusal).collect();
    let refusals = StoredRefusals { list, ..StoredRefusals::default() };
    let mut run =
        Run::restore(plan(2, 1, "A", 0), START, vec![], refusals, History::default()).unwrap();
    let mut book = |id, now, version| {
        run.set_version(version);
        run.book(request(id, ride(0, 1)), now, true)
    };
    assert_eq!(book("7", START, Version::FIRST), Err(Reason::SoldOut.into()));
    assert_eq!(book("fits", START, Version::FIRST), Ok(BookingNumber(0)));
    assert_eq!(book("late", START, Version::FIRST), Err(Reason::Overloaded.into()));
    assert_eq!(book("late", START, Version::NEWEST), Err(Reason::SoldOut.into()));
    assert_eq!(book("later", until, Version::FIRST), Err(Reason::SoldOut.into()));
    assert_eq!(run.refusals().list.count(), 1);
}

#[test]
fn a_waitlist_takes_parties_however_long_they_would_take_to_search_for() {
    let mut run = Run::new(plan(limits::STOPS, 1, "A", 0), START);
    for id in 0..1_000 {
        let party = party(&id.to_string(), limits::PASSENGERS, ride(0, limits::STOPS - 1));
        let wait_until = Some(START + limits::HOLD);
        run.book(Request { wait_until, max_seat_changes: 8, ..party }, START, true).unwrap();
    }
    assert!(run.waitlist_work() > Duration::from_millis(200));
    assert_same(&run, &restored(&run).unwrap());
}

#[test]
fn an_ordinary_train_has_room_for_a_full_waitlist_of_families_who_would_change_seat() {
    let mut run = Run::new(plan(16, 300, "ABCD", 0), START);
    while run.book(party(&run.booking_count().to_string(), 100, ride(7, 8)), START, false).is_ok() {
    }
    for id in 0..limits::WAITERS {
        let family = party(&format!("family {id}"), 4, ride(0, 15));
        let wait_until = Some(START + limits::HOLD);
        run.book(Request { wait_until, max_seat_changes: 8, ..family }, START, true).unwrap();
    }
}

#[test]
fn a_full_waitlist_refuses_until_somebody_is_served() {
    let mut run = Run::new(plan(2, 1, "A", 0), START);
    let waiter = |id| Request { wait_until: Some(START + limits::HOLD), ..request(id, ride(0, 1)) };
    for id in 0..=limits::WAITERS {
        run.book(waiter(id), START, true).unwrap();
    }
    assert_eq!(run.book(waiter(20_000), START, true), Err(Reason::WaitlistFull.into()));
    let everything = Cancellation { tickets: None, unless_confirmed: false };
    run.cancel(BookingNumber(0), &everything, START).unwrap();
    assert_eq!(run.booking(BookingNumber(1)).unwrap().state, BookingState::Confirmed);
    run.book(waiter(20_001), START, true).unwrap();
    assert_eq!(run.waitlisted(), limits::WAITERS);
    assert_same(&run, &restored(&run).unwrap());
}

#[test]
fn the_last_rule_that_fits_still_counts() {
    let quota = |name: usize, max| {
        let kind = RuleKind::Quota { rides: Rides::default(), class: None, max, per_leg: false };
        Change::PutRule(Rule {
            name: name.to_string().into(),
            kind,
            release_before_seconds: None,
            applies_before_seconds: None,
            buyers: Default::default(),
        })
    };
    let mut run = Run::new(plan(2, 1, "ABC DF", 0), START);
    let mut put =
        |id, changes| run.update(update(id, changes), START, true).map_err(|it| it.reason);
    put("all", (1..=limits::RULES).map(|name| quota(name, 4)).collect()).unwrap();
    assert_eq!(put("one more", vec![quota(0, 1)]), Err(Reason::LimitExceeded));
    put("replace", vec![quota(limits::RULES, 2)]).unwrap();
    assert_eq!(
        run.stock().availability(ride(0, 1), Default::default(), START).unwrap().counts[..],
        [2]
    );
}
