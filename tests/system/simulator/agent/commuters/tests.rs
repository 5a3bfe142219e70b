//! Doctors a sound day in one way at a time, to show that each check can fail.

use std::collections::BTreeSet;

use prost_types::Timestamp;
use railstock_proto::api::BookingState::{self, *};
use railstock_proto::api::run::Leg;
use railstock_proto::api::{Booking, Call, Place, Run, RunState, Seating, Ticket, TicketState};

use super::counts::Figures;
use super::diary::Diary;
use super::feed::Reader;
use super::promises::{self, Verdict};
use super::snapshot::Snapshot;
use super::trains::{CLASS, Policy};
use super::{connections, succession};

const POLICY: Policy = Policy { protects_waiters: true, holds_per_passenger: 1 };

fn at(hour: i64) -> Option<Timestamp> {
    Some(Timestamp { seconds: hour * 3_600, nanos: 0 })
}

/// One passenger in seat 1A, for the first leg of a train of its own, which takes an hour.
fn booking(id: &str, state: BookingState, passenger: &str, hour: i64) -> Booking {
    let call = |stop_index, hour| Some(Call { time: at(hour), stop_index, ..Call::default() });
    let place = Some(Place { car: "1".into(), seat: "1A".into() });
    let ticket = Ticket {
        number: 1,
        passenger_id: passenger.into(),
        seatings: vec![Seating { place, destination_stop_index: 1, ..Seating::default() }],
        state: TicketState::Active.into(),
        ..Ticket::default()
    };
    Booking {
        id: id.into(),
        request_id: id.into(),
        train: id.into(),
        state: state.into(),
        version: 2,
        origin: call(0, hour),
        destination: call(1, hour + 1),
        tickets: vec![ticket],
        confirm_time: at(0).filter(|_| matches!(state, Confirmed | Replaced | Displaced)),
        ..Booking::default()
    }
}

fn sound_day() -> Snapshot {
    Snapshot::from_iter([
        Booking { replaced_by: "new".into(), ..booking("old", Replaced, "ada", 8) },
        Booking { replaces: "old".into(), ..booking("new", Confirmed, "ada", 8) },
        Booking { replaces: "new".into(), ..booking("pending", Held, "ada", 8) },
        Booking { wait_id: "w".into(), ..booking("served", Confirmed, "ben", 8) },
        Booking { wait_id: "w".into(), ..booking("unserved", Cancelled, "ben", 9) },
        Booking { journey_id: "j".into(), ..booking("out", Held, "cai", 8) },
        Booking { journey_id: "j".into(), ..booking("onward", Held, "cai", 10) },
        booking("stranded", Displaced, "dev", 8),
    ])
}

fn doctored(id: &str, doctor: impl FnOnce(&mut Booking)) -> Snapshot {
    let mut day = sound_day();
    doctor(day.0.get_mut(id).unwrap());
    day
}

#[track_caller]
fn assert_broken(verdict: Verdict, words: &str) {
    let breach = verdict.expect_err(words);
    assert!(breach.promise.contains(words), "{breach:?}");
}

#[test]
fn a_doctored_snapshot_is_caught() {
    let mut diary = Diary::default();
    sound_day().all().for_each(|it| diary.see(it).unwrap());
    diary.note_answer("out", Some("j".into())).unwrap();
    diary.note_answer("refused", None).unwrap();
    let check = |day: Snapshot| promises::check(&day, &diary, POLICY);
    check(sound_day()).unwrap();

    assert_broken(check(doctored("new", |it| it.version = 1)), "never lost");
    assert_broken(check(doctored("new", |it| it.request_id = "refused".into())), "one outcome");
    let renamed = doctored("served", |it| it.tickets[0].passenger_id = "cai".into());
    assert_broken(check(renamed), "overlapping");
    assert_broken(check(doctored("served", |it| it.train = "out".into())), "sold twice");
    assert_broken(check(doctored("unserved", |it| it.set_state(Waitlisted))), "no other option");
    assert_broken(check(doctored("onward", |it| it.journey_id.clear())), "than the cap");
    assert_broken(check(doctored("new", |it| it.set_state(Cancelled))), "has a successor");
    let swapped = doctored("old", |it| it.tickets[0].passenger_id = "eli".into());
    assert_broken(check(swapped), "takes the place");
    assert_broken(check(doctored("stranded", |it| it.replaces = "old".into())), "takes the place");
    assert_broken(check(doctored("old", |it| it.journey_id = "k".into())), "in its journey");

    assert_broken(diary.see(&doctored("unserved", |it| it.set_state(Held)).0["unserved"]), "once");
}

#[test]
fn a_forgotten_party_or_mark_or_event_is_caught() {
    let (day, diary) = (sound_day(), Diary::default());
    let left_over = |ids: BTreeSet<String>| succession::check_left_over(&ids, &day, &day, &diary);
    left_over(["stranded".into()].into()).unwrap();
    assert_broken(left_over([].into()), "is reported");

    connections::check("out", &day, &day, &diary).unwrap();
    let late = doctored("out", |it| it.destination.as_mut().unwrap().expected_time = at(10));
    let marked = doctored("onward", |it| it.misconnected = true);
    for after in [late, marked] {
        assert_broken(connections::check("out", &day, &after, &diary), "is marked");
    }

    let mut reader = Reader::default();
    reader.bookings = day.0.clone();
    reader.check(&day).unwrap();
    assert_broken(reader.check(&doctored("new", |it| it.version = 3)), "last version");
}

#[test]
fn a_wrong_count_is_caught() {
    let check = |taken: u32, available| {
        let [capacity, taken] = [3, taken].map(|it| [(CLASS.into(), it)].into());
        let (legs, state) = (vec![Leg { capacity, taken, ..Leg::default() }], RunState::Running);
        let run = Run { train: "new".into(), legs, state: state.into(), ..Run::default() };
        Figures { run, available: vec![(0..1, available)] }.check(&sound_day(), POLICY)
    };
    check(1, 2).unwrap();
    assert_broken(check(2, 2), "stays taken");
    assert_broken(check(1, 1), "is exact");
}
