//! What a wrong clock can and cannot do to a shard's runs.

use railstock_stock::Time;

use super::scene::*;

const YEAR_MILLIS: i64 = 365 * DAY_MILLIS;

fn with_a_ticket() -> Scene {
    let mut scene = Scene::founded(1).upgraded();
    scene.write(hold("first"));
    scene.write(confirm(0));
    scene
}

fn runs_after_deleting(scene: &mut Scene) -> u64 {
    scene.apply(Kind::DeleteRuns(scene.now));
    scene.shard().condition().runs
}

#[test]
fn a_leap_deletes_nothing_until_an_operator_accepts_it() {
    let mut a = with_a_ticket();
    a.tick_at(YEAR_MILLIS);
    assert_eq!(runs_after_deleting(&mut a), 1);
    a.apply(Kind::SetClock(Default::default()));
    assert_eq!(runs_after_deleting(&mut a), 0);
}

#[test]
fn a_shard_that_is_set_back_sells_again_and_trims_its_feed_by_the_right_time() {
    let mut a = with_a_ticket();
    a.now = YEAR_MILLIS;
    assert_eq!(a.write(hold("during the leap")), refusal(pb::Reason::SaleClosed));
    a.write(pb::write::Kind::Cancel(pb::write::Cancel {
        booking: Some(Default::default()),
        ..Default::default()
    }));
    a.now = MINUTE_MILLIS;
    assert_eq!(a.write(hold("before it is set")), refusal(pb::Reason::SaleClosed));

    a.apply(Kind::SetClock(Default::default()));
    assert_eq!(a.shard().clock().now(), Time(MINUTE_MILLIS));
    assert_eq!(number(a.write(hold("afterwards"))), 1);
    a.apply(Kind::TrimFeed(DAY_MILLIS));
    assert_eq!(a.shard().feed().start(), a.shard().feed().end());
}

#[test]
fn a_leap_does_not_travel_with_a_move() {
    let (mut a, mut b) = (with_a_ticket(), Scene::founded(2).upgraded());
    a.tick_at(YEAR_MILLIS);
    a.move_to(&mut b, the_move(1, 1, 2));
    assert_eq!((b.shard().clock().now(), b.count()), (Time(0), left(1)));
}

#[test]
fn a_shard_that_is_ahead_does_not_delete_what_moves_to_it() {
    let (mut a, mut b) = (with_a_ticket(), Scene::founded(2).upgraded());
    b.now = YEAR_MILLIS;
    b.apply(Kind::SetClock(Default::default()));
    a.move_to(&mut b, the_move(1, 1, 2));
    assert_eq!(runs_after_deleting(&mut b), 1);
}

#[test]
fn a_leap_that_no_operator_has_accepted_deletes_nothing_after_a_move() {
    let (mut a, mut b) = (with_a_ticket(), Scene::founded(2).upgraded());
    a.tick_at(YEAR_MILLIS);
    b.now = YEAR_MILLIS;
    b.apply(Kind::SetClock(Default::default()));
    a.move_to(&mut b, the_move(1, 1, 2));
    assert_eq!(runs_after_deleting(&mut b), 1);
}

#[test]
fn a_write_from_before_the_clock_was_set_back_is_late() {
    let mut a = with_a_ticket();
    let in_epoch = |epoch| {
        let (clock_epoch, kind) = (Some(epoch), Some(hold("delayed")));
        batch_of(&pb::Write { run: named(), deadline: 1, clock_epoch, kind, ..Default::default() })
    };
    a.tick_at(YEAR_MILLIS);
    a.now = 0;
    assert_eq!(a.outcome(Kind::SetClock(Default::default())).clock_epoch, 1);
    assert_eq!(a.send(in_epoch(0)), [error(ShardError::Late)]);
    assert_eq!(number(a.send(in_epoch(1)).remove(0)), 1);
}

#[test]
fn a_run_is_not_deleted_while_it_has_a_hold() {
    let mut a = Scene::founded(1).upgraded();
    let request = request("first");
    let hold_millis = Some(ARRIVAL as u64 + 1);
    a.write(book(pb::Request { hold_millis, ..request }));
    a.live_until(ARRIVAL);
    assert_eq!(runs_after_deleting(&mut a), 1);
    a.tick_at(ARRIVAL + 1);
    assert_eq!(runs_after_deleting(&mut a), 0);
}
