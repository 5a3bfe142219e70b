//! Writes that were made by a timetable that has been replaced.

use railstock_stock::Time;

use super::scene::*;
use crate::{Lookup, look_up};

fn by_timetable(timetable_version: u64, kind: pb::write::Kind) -> Kind {
    write(named().map(|run| pb::RunRef { timetable_version, ..run }), kind)
}

fn withdraw(timetable_version: u64) -> pb::write::Kind {
    let replan = pb::write::Replan {
        timetable_version,
        withdraw: true,
        allow_displacement: true,
        ..Default::default()
    };
    pb::write::Kind::Replan(replan)
}

#[test]
fn an_old_timetable_sells_nothing_wherever_its_slot_goes() {
    let (mut a, mut b) = (Scene::founded(1).upgraded(), Scene::founded(2).upgraded());
    a.apply(Kind::FenceTimetable(3));
    a.apply(Kind::FenceTimetable(2));
    let late = || by_timetable(2, hold("first"));
    assert_eq!(a.send(late()), [error(ShardError::OldTimetable)]);
    a.move_to(&mut b, the_move(1, 1, 2));
    assert_eq!(b.send(late()), [error(ShardError::OldTimetable)]);

    assert_eq!(number(b.send(by_timetable(3, hold("second"))).remove(0)), 0);
    assert_eq!(b.send(late()), [error(ShardError::OldTimetable)], "even if the run is open");
}

#[test]
fn a_request_is_not_said_to_be_absent_while_an_older_timetable_could_still_sell_it() {
    let is_busy = |scene: &Scene| {
        let wanted = pb::read::Bookings { needs_fence: true, ..Default::default() };
        let run = named().map(|run| pb::RunRef { timetable_version: 3, ..run });
        let read =
            pb::Read { run, kind: Some(pb::read::Kind::Bookings(wanted)), ..Default::default() };
        let found = look_up(scene.shard(), &read, Time(0));
        matches!(found, Lookup::Answer(it) if it.kind == Some(error(ShardError::Busy)))
    };
    assert!(!is_busy(&Scene::founded(1)), "version 1 has no fence to wait for");
    let mut a = Scene::founded(1).upgraded();
    a.apply(Kind::FenceTimetable(2));
    assert!(is_busy(&a));
    a.write(hold("another"));
    assert!(is_busy(&a));
    a.apply(Kind::FenceTimetable(3));
    assert!(!is_busy(&a));
}

#[test]
fn an_import_that_is_overtaken_withdraws_nothing() {
    let mut a = Scene::founded(1).upgraded();
    a.write(hold("first"));
    a.apply(Kind::FenceTimetable(3));
    let overtaken = pb::answer::Replanned { overtaken: true, ..Default::default() };
    assert_eq!((a.write(withdraw(2)), a.count()), (Answer::Replanned(overtaken), left(1)));
    let displaced = pb::answer::Replanned { displaced: 1, ..Default::default() };
    assert_eq!(a.write(withdraw(3)), Answer::Replanned(displaced));
}

#[test]
fn a_run_from_a_backup_of_the_first_release_follows_a_timetable_of_a_lower_version() {
    let mut a = Scene::founded(1);
    a.write(hold("first"));
    let keep = pb::write::Replan { timetable_version: 9, ..Default::default() };
    a.write(pb::write::Kind::Replan(keep));
    assert_eq!(a.write(withdraw(2)), Answer::Replanned(Default::default()));
    let mut a = a.upgraded();
    assert_eq!(a.write(withdraw(2)), Answer::Replanned(Default::default()), "it may be late");
    a.apply(Kind::FenceTimetable(2));
    let displaced = pb::answer::Replanned { displaced: 1, ..Default::default() };
    assert_eq!(a.write(withdraw(2)), Answer::Replanned(displaced));
}
