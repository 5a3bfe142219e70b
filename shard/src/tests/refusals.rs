//! A run's remembered refusals, as records.

use std::ops::Range;

use prost::Message;
use railstock_proto::internal::Reason;
use railstock_stock::{PAGE_REFUSALS, Time};

use super::scene::*;
use crate::{Key, Lookup, Part, look_up, records};

/// Two full pages and a short one.
const MANY: Range<usize> = 0..2 * PAGE_REFUSALS + 10;

impl Scene {
    /// Both seats are sold, at version 1.
    fn sold_out() -> Scene {
        let mut scene = Scene::founded(1);
        for number in 0..2 {
            scene.write(hold(&format!("sold {number}")));
            scene.write(confirm(number));
        }
        scene
    }

    #[track_caller]
    fn expect(&mut self, reason: Reason, ids: Range<usize>, fingerprint: u64) {
        let answers = each(&self.outcome(requests(ids, fingerprint)).answers);
        assert!(answers.iter().all(|it| *it == refusal(reason)));
    }

    /// Only a request that is remembered can be told from one with other fields.
    #[track_caller]
    fn expect_remembered(&mut self, ids: Range<usize>) {
        self.expect(Reason::RequestIdReused, ids.clone(), 1);
        self.expect(Reason::SoldOut, ids, 0);
    }

    fn stored(&self) -> Vec<Part> {
        self.replica.checkpoint.keys().filter_map(|key| part(key)).collect()
    }

    fn stored_pages(&self) -> usize {
        self.stored().iter().filter(|it| matches!(it, Part::RefusalPage(_))).count()
    }
}

fn part(key: &[u8]) -> Option<Part> {
    let Key::Run(_, part) = Key::decode(key).unwrap() else { return None };
    Some(part)
}

fn requests(ids: Range<usize>, fingerprint: u64) -> Kind {
    let run = named();
    let write = |id: usize| {
        let request = request(&id.to_string());
        let kind = Some(book(pb::Request { fingerprint, ..request }));
        pb::Write { run, deadline: i64::MAX, kind, ..Default::default() }.encode_to_vec().into()
    };
    Kind::Writes(pb::command::Writes { writes: ids.map(write).collect() })
}

/// It expects a revision that the run does not have.
fn stale_update() -> pb::write::Kind {
    let expected_revision = Some(9);
    pb::write::Kind::Update(
        pb::Update { id: "stale".into(), expected_revision, ..Default::default() }.into(),
    )
}

#[test]
fn pages_survive_a_restart_and_a_move_and_are_then_forgotten() {
    let (mut a, mut b) = (Scene::sold_out().upgraded(), Scene::founded(2).upgraded());
    a.expect(Reason::SoldOut, MANY, 0);
    a.expect_remembered(MANY);
    assert_eq!(a.replica.shard.head(RUN).unwrap().refused_passengers, MANY.len() as u64);

    let install = a.freeze(the_move(1, 1, 2));
    assert_eq!(a.replica.shard.next_due(), None, "a frozen run forgets nothing");
    b.apply(install);
    a.apply(Kind::Release(1));
    assert_eq!((a.stored(), b.stored_pages()), (vec![], 3));

    b.tick_at(5 * MINUTE_MILLIS - 1);
    b.expect_remembered(MANY);
    let read =
        pb::Read { run: named(), kind: Some(pb::read::Kind::Counts(ride())), ..Default::default() };
    let lookup = look_up(&b.replica.shard, &read, Time(5 * MINUTE_MILLIS));
    assert!(matches!(lookup, Lookup::Question(_)), "a read does not wait for the forgetting");
    b.tick_at(5 * MINUTE_MILLIS);
    assert_eq!((b.stored_pages(), b.replica.shard.next_due()), (0, None));
}

#[test]
fn refusals_of_version_1_are_honoured_after_the_version_rises() {
    let mut a = Scene::sold_out();
    a.expect(Reason::SoldOut, 0..10, 0);
    assert_eq!(a.stored(), [Part::Head, Part::RefusalList, Part::Page(0)]);
    let mut a = Scene { now: MINUTE_MILLIS, ..a }.upgraded();
    a.expect(Reason::SoldOut, 10..20, 0);
    a.expect_remembered(0..20);
    a.tick_at(5 * MINUTE_MILLIS);
    assert_eq!(a.stored(), [Part::Head, Part::Page(0), Part::RefusalPage(0), Part::Demand]);
    a.expect(Reason::SoldOut, 0..10, 1);
    a.expect_remembered(10..20);
}

#[test]
fn a_checkpoint_writes_only_the_page_that_has_grown() {
    let mut a = Scene::sold_out().upgraded();
    a.expect(Reason::SoldOut, MANY, 0);
    a.send(requests(MANY.end..MANY.end + 5, 0));
    a.send(write(named(), stale_update()));
    let changes = records::take_changes(&mut a.replica.shard, &a.replica.runs).encode();
    let parts: Vec<_> = changes.filter_map(|(key, _)| part(&key)).collect();
    assert_eq!(parts, [Part::Head, Part::RefusalPage(2), Part::Demand]);
}

#[test]
fn refusals_do_not_keep_a_run_from_being_deleted_and_leave_no_record() {
    let mut a = Scene::sold_out().upgraded();
    a.live_until(ARRIVAL);
    a.expect(Reason::SaleClosed, MANY, 0);
    assert_eq!(a.stored_pages(), 3);
    a.apply(Kind::DeleteRuns(ARRIVAL));
    assert_eq!((a.stored(), a.replica.shard.next_due()), (vec![], None));
    assert_eq!(a.replica.shard.table.index.refusals, 0);
}

#[test]
fn refusals_from_a_clock_that_was_ahead_do_not_prolong_later_ones() {
    let mut a = Scene::sold_out().upgraded();
    a.now = 600 * MINUTE_MILLIS;
    a.expect(Reason::SoldOut, 0..10, 0);
    a.now = 0;
    a.apply(Kind::SetClock(Default::default()));
    a.expect(Reason::SoldOut, 10..20, 0);
    a.tick_at(5 * MINUTE_MILLIS);
    assert_eq!(a.stored_pages(), 1);
    a.expect(Reason::SoldOut, 10..20, 1);
    a.expect_remembered(0..10);
}

#[test]
fn an_operator_is_answered_when_buyers_have_filled_the_shard() {
    let mut a = Scene::sold_out().upgraded();
    a.replica.shard.table.index.refusals = 16_000_000;
    assert_eq!(a.send(requests(0..1, 0)), [refusal(Reason::Overloaded)]);
    let Answer::Rejection(rejection) = a.write(stale_update()) else { panic!() };
    assert_eq!((rejection.reason(), a.stored_pages()), (Reason::WrongState, 1));
}
