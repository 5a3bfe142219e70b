//! Commands that come late, twice or out of order.

use bytes::Bytes;
use prost::Message;
use railstock_stock::Time;
use xxhash_rust::xxh3::xxh3_64;

use super::replica::Replica;
use super::scene::*;
use crate::convert::{Malformed, run_ref};
use crate::{Command, Version};

#[test]
fn a_write_that_is_applied_after_a_freeze_does_nothing() {
    let (mut a, mut b) = (Scene::founded(1), Scene::founded(2));
    a.write(hold("first"));
    let install = a.freeze(the_move(1, 1, 2));
    assert_eq!(a.write(hold("proposed before the freeze")), error(ShardError::Busy));
    assert_eq!(a.count(), Some(error(ShardError::Busy)));
    assert_eq!(a.shard().next_due(), None, "a frozen run has no timers");
    assert_eq!(b.write(hold("too early")), error(ShardError::NotOwned));

    b.apply(install);
    a.apply(Kind::Release(1));
    assert_eq!(a.count(), Some(error(ShardError::NotOwned)), "not untouched, though it has no run");
    assert_eq!(b.count(), left(1));
    assert_eq!(number(b.write(hold("first"))), 0);
    assert_eq!(number(b.write(hold("proposed before the freeze"))), 1);
}

#[test]
fn messages_of_an_old_move_change_nothing() {
    let (mut a, mut b) = (Scene::founded(1), Scene::founded(2));
    a.write(hold("first"));
    let old_install = a.move_to(&mut b, the_move(1, 1, 2));
    b.write(hold("second"));
    assert_eq!(b.apply(old_install.clone()), Verdict::Done);
    assert_eq!(b.count(), left(0));
    b.move_to(&mut a, the_move(2, 2, 1));

    assert_eq!(a.apply(Kind::Freeze(the_move(1, 1, 2))), Verdict::Done);
    assert_eq!(b.apply(old_install), Verdict::Done);
    assert_eq!(a.apply(Kind::Release(1)), Verdict::Done);
    assert_eq!(a.count(), left(0));
    assert_eq!(b.count(), Some(error(ShardError::NotOwned)));
}

#[test]
fn a_refusal_moves_with_its_run() {
    let (mut a, mut b) = (Scene::founded(1), Scene::founded(2));
    a.write(hold("first"));
    a.write(hold("second"));
    assert_eq!(a.write(hold("third")), refusal(pb::Reason::SoldOut));
    a.move_to(&mut b, the_move(1, 1, 2));
    b.now = HOLD_MILLIS;
    assert_eq!(b.write(hold("third")), refusal(pb::Reason::SoldOut));
    assert_eq!(b.count(), left(2));
}

#[test]
fn time_does_not_go_back_with_a_clock_or_a_move() {
    let (mut a, mut b) = (Scene::founded(1), Scene::founded(2));
    a.now = 50_000;
    a.write(hold("first"));
    let install = a.freeze(the_move(1, 1, 2));
    b.apply(install);
    let second = booking_in(&b.write(hold("second"))).unwrap();
    assert_eq!(second.created, 50_000, "though this leader's clock says {}", b.now);

    b.now = 50_000 + HOLD_MILLIS - 1;
    assert_eq!(number(b.write(confirm(0))), 0);
    b.now += 1;
    assert_eq!(b.count(), None, "an expiry must be in the log before anyone sees it");
    b.apply(Kind::Stage(Default::default()));
    b.now = 0;
    assert_eq!(b.write(confirm(1)), refusal(pb::Reason::HoldExpired));
}

#[test]
fn a_write_stamped_after_its_deadline_is_dropped() {
    let mut a = Scene::founded(1);
    a.now = 31;
    assert_eq!(a.write_by(30, hold("delayed")), error(ShardError::Late));
    assert_eq!(a.count(), Some(error(ShardError::Untouched)));
}

#[test]
fn a_backup_pauses_writes_and_moves_once() {
    let mut a = Scene::founded(1);
    assert_eq!(a.apply(Kind::BeginMove(the_move(0, 1, 2))), Verdict::Done);
    assert_eq!(a.apply(Kind::PauseWrites(7)), Verdict::Busy, "until the move has ended");
    a.apply(Kind::EndMove(pb::command::EndMove { number: 1, feed_end: 0 }));
    assert_eq!(a.apply(Kind::PauseWrites(7)), Verdict::Done);
    assert_eq!(a.apply(Kind::BeginMove(the_move(0, 2, 1))), Verdict::Busy);
    assert_eq!(a.write(hold("first")), error(ShardError::Busy));
    assert!(a.can_export(7) && !a.can_export(8));

    a.apply(Kind::ResumeWrites(7));
    assert_eq!(number(a.write(hold("first"))), 0);
    a.apply(Kind::ResumeWrites(8));
    assert_eq!(a.apply(Kind::PauseWrites(8)), Verdict::Refused, "it was overtaken");
    assert_eq!(a.apply(Kind::PauseWrites(7)), Verdict::Refused);
    assert!(!a.can_export(7));
}

#[test]
fn an_upload_takes_effect_whole_or_not_at_all() {
    let mut a = Scene::founded(1);
    let id = xxh3_64(b"abc");
    let stage = |index, piece: &'static str| {
        Kind::Stage(pb::command::Stage { upload: id, index, piece: piece.into() })
    };
    let timetable = Some(pb::Upload { id, staged: 2, rest: "c".into() });
    let put = Kind::PutTimetable(pb::command::PutTimetable { timetable, ..Default::default() });
    a.apply(stage(1, "b"));
    assert_eq!(a.apply(put.clone()), Verdict::Refused);
    a.apply(stage(0, "a"));
    assert_eq!([a.apply(put.clone()), a.apply(put)], [Verdict::Done; 2]);
    assert_eq!(a.shard().catalog().timetable, pb::TimetableFile { version: 1, data: "abc".into() });

    a.apply(stage(0, "a"));
    a.now = a.shard().next_due().unwrap().0;
    a.apply(Kind::Tick(Default::default()));
    assert_eq!(a.shard().next_due(), None, "the abandoned piece is gone");
}

#[test]
fn a_deleted_run_is_never_opened_again_wherever_its_slot_goes() {
    for deleted_at in [ARRIVAL, 100 * DAY_MILLIS] {
        let (mut a, mut b) = (Scene::founded(1), Scene::founded(2));
        a.write(hold("first"));
        a.now = deleted_at;
        a.apply(Kind::DeleteRuns(ARRIVAL - 1));
        assert_eq!(a.shard().condition().bookings, 1);
        a.apply(Kind::DeleteRuns(ARRIVAL));
        assert_eq!((a.shard().condition().runs, a.shard().next_due()), (0, None));

        a.move_to(&mut b, the_move(1, 1, 2));
        // As after an import that made it leave much later.
        let later = Some(run_ref(RUN, plan().hash, Time(deleted_at)));
        let answer = only(&b.outcome(write(later, hold("second"))).answers);
        assert_eq!(answer, refusal(pb::Reason::SaleClosed));
        assert_eq!(b.shard().condition().runs, 0);
        assert!(a.shard().table.deleted.by_slot.is_empty());

        assert!(a.shard().plan(plan().hash).is_some(), "an event names it");
        a.apply(Kind::TrimFeed(deleted_at));
        assert_eq!(a.replica.checkpoint.len(), 1);
    }
}

#[test]
fn a_run_with_messages_is_not_deleted() {
    let mut a = Scene::founded(1);
    let coordinator =
        pb::Address { run: Some(pb::RunAddress { train: 2, date: 0 }), number: 0, tag: 0 };
    let participant = pb::Participant { coordinator: Some(coordinator), ..Default::default() };
    let role = Some(pb::Role { kind: Some(pb::role::Kind::Part(participant.clone())) });
    let request = request("part");
    a.write(book(pb::Request { role, ..request }));
    a.now = ARRIVAL;
    a.apply(Kind::DeleteRuns(ARRIVAL));
    assert_eq!(a.shard().outbox(&a.replica.runs, Time(ARRIVAL)).count(), 1);

    let aborted = pb::Decision { stage: pb::Stage::Aborted.into(), step: 1, ..Default::default() };
    let notify = pb::write::Notify { participant: Some(participant), decision: Some(aborted) };
    assert_eq!(number(a.write(pb::write::Kind::Notify(notify))), 0);
    a.apply(Kind::DeleteRuns(ARRIVAL));
    assert_eq!((a.shard().condition().runs, a.shard().feed().end()), (0, 0));
}

#[test]
fn a_late_tick_reports_each_version() {
    let mut a = Scene::founded(1);
    let request = request("waiter");
    a.write(hold("first"));
    a.write(hold("second"));
    a.write(book(pb::Request { wait_until: Some(ARRIVAL), ..request }));
    a.now = 10 * HOLD_MILLIS;
    a.apply(Kind::Tick(Default::default()));

    let excerpt = a.shard().feed().excerpt(2).unwrap();
    let events = excerpt.read(|_| Err(Malformed::new("the last segment is in memory")));
    let events = pb::Events::decode(events.unwrap()).unwrap().events;
    let bookings = events.into_iter().map(|event| pb::Booking::decode(event.booking).unwrap());
    let versions: Vec<_> = bookings.map(|it| (it.number, it.version)).collect();
    assert_eq!(versions, [(2, 1), (0, 2), (1, 2), (2, 2), (2, 3)]);
}

fn malformed() -> Kind {
    write(named(), book(pb::Request::default()))
}

#[test]
fn a_malformed_write_is_answered_in_version_1_and_stops_a_replica_later() {
    let mut a = Scene::founded(1);
    assert_eq!(only(&a.outcome(malformed()).answers), error(ShardError::Malformed));
    a.apply(Kind::RaiseVersion(2));
    assert!(a.replica.try_apply(0, command(malformed())).is_err());
}

#[test]
fn a_leader_answers_malformed_writes_itself_and_proposes_the_rest() {
    let mut a = Scene::founded(1);
    a.apply(Kind::RaiseVersion(2));
    let batches = [malformed(), write(named(), hold("1")), malformed(), write(named(), hold("2"))];
    let (safe, screened) = screen(together(batches)).unwrap();
    let answers = screened.complete(a.outcome(safe), |_| Err("no dry run")).unwrap().answers;
    let [first, second, third, fourth] = [0, 1, 2, 3].map(|index| only(&answers[index..]));
    assert_eq!([first, third], [ShardError::Malformed; 2].map(error));
    assert_eq!([second, fourth].map(number), [0, 1]);
}

#[test]
fn what_only_a_later_release_knows_is_neither_proposed_nor_applied() {
    let later = Kind::RaiseVersion(Version::NEWEST.number() + 1);
    for unknown in [later, batch_of(&pb::Write::default())] {
        assert!(screen(unknown.clone()).is_err());
        let bytes = pb::Command { kind: Some(unknown) }.encode_to_vec();
        assert!(Command::decode(bytes.into()).is_err());
    }
    assert!(Command::decode(Bytes::new()).is_err());
}

#[test]
fn runs_do_not_move_to_a_shard_of_an_earlier_version() {
    let (mut a, mut b) = (Scene::founded(1), Scene::founded(2));
    a.apply(Kind::RaiseVersion(2));
    a.write(hold("first"));
    let install = a.freeze(the_move(1, 1, 2));
    assert_eq!(b.apply(install.clone()), Verdict::Refused);
    b.apply(Kind::RaiseVersion(2));
    b.apply(Kind::RaiseVersion(1));
    assert_eq!((b.apply(install), b.count()), (Verdict::Done, left(1)));
}

#[test]
#[should_panic = "is in a slot that is not the shard's"]
fn a_run_cannot_be_changed_in_a_slot_that_is_not_owned() {
    let Replica { mut shard, mut runs, .. } = Scene::founded(2).replica;
    shard.owned_run(RUN, &mut runs);
}

#[test]
fn a_shard_is_added_at_the_clusters_version_or_not_at_all() {
    let mut a = Scene::founded(1);
    a.apply(Kind::RaiseVersion(2));
    let add = |supported_version| {
        let founders = vec![pb::Member { id: 9, address: "c:1".into() }];
        Kind::AddShard(pb::command::AddShard { name: "c".into(), founders, supported_version })
    };
    assert_eq!(a.apply(add(Version::FIRST.to_wire())), Verdict::Refused);
    let topology = a.outcome(add(2)).topology;

    let mut c = Scene { replica: Replica::default(), now: 0 };
    c.apply(Kind::Found(pb::command::Found { shard: 3, topology }));
    assert_eq!(c.shard().version().number(), 2);
}
