//! Work that is decided on a copy of its run.

use bytes::Bytes;
use prost::Message;
use railstock_stock::Time;

use super::scene::*;
use crate::convert::{Malformed, ToWire, run_address};
use crate::{Arrival, Decided, Job, Runs, needs};

fn decide(scene: &Scene, batch: Kind) -> Decided {
    let Kind::Writes(batch) = batch else { panic!("{batch:?} is not a batch") };
    let draft = Job::new(RUN, batch.writes).unwrap().draft(scene.shard(), Time(scene.now));
    draft.decide(scene.replica.runs.get(RUN).cloned()).unwrap()
}

fn waiter(id: usize) -> Kind {
    let request = request(&format!("{id:0120}"));
    write(named(), book(pb::Request { wait_until: Some(DAY_MILLIS), ..request }))
}

fn set_state(state: pb::RunState) -> Kind {
    let changes = vec![pb::Change { kind: Some(pb::change::Kind::SetState(state.into())) }];
    let id = state.as_str_name().into();
    write(
        named(),
        pb::write::Kind::Update(
            pb::Update { id, changes, allow_displacement: true, ..Default::default() }.into(),
        ),
    )
}

/// Each event, once it is known that the shard has the plan that it names.
fn events(scene: &Scene) -> Vec<pb::Event> {
    let mut events = Vec::new();
    while let Some(excerpt) = scene.shard().feed().excerpt(events.len() as u64) {
        let stored = |key: crate::Key| scene.replica.checkpoint[&key.encode()].clone();
        let bytes: Result<Bytes, Malformed> = excerpt.read(|key| Ok(stored(key)));
        events.extend(pb::Events::decode(bytes.unwrap()).unwrap().events);
    }
    assert!(events.iter().all(|it| scene.shard().plan(it.run.unwrap().plan_hash).is_some()));
    events
}

#[test]
fn a_job_does_what_its_writes_would_and_a_leader_need_not_load_its_run() {
    let [mut plain, mut leader, mut follower] = [(); 3].map(|()| Scene::founded(1).upgraded());
    let batches = [
        together((0..1_100).map(waiter)),
        write(named(), confirm(1)),
        together([pb::RunState::Suspended, pb::RunState::Cancelled].map(set_state)),
        together([set_state(pb::RunState::Running), waiter(1_100)]),
    ];
    for batch in batches {
        let decided = decide(&leader, batch.clone());
        let entry = Kind::Job(decided.entry.clone());
        let mut recalled = command(entry.clone());
        recalled.recall(leader.shard(), |_| Some(decided.into()));
        assert!(needs(leader.shard(), Time(0), &recalled).is_empty());

        let answers = plain.outcome(batch).answers;
        assert_eq!(leader.replica.try_apply(0, recalled).unwrap().answers, answers);
        assert_eq!(follower.outcome(entry).answers, answers);
        assert_eq!(leader.replica.hash(), follower.replica.hash());
        assert_eq!(events(&follower), events(&plain));
    }
    let feed = follower.shard().feed();
    assert!(feed.end() > 2_200 && feed.segments.len() > 3, "{}", feed.end());
}

#[test]
fn a_result_is_not_used_once_its_shard_would_decide_otherwise() {
    let by_timetable_1 = named().map(|run| pb::RunRef { timetable_version: 1, ..run });
    let changes = [
        (Kind::FenceTimetable(2), ShardError::OldTimetable),
        (Kind::PauseWrites(1), ShardError::Busy),
        (Kind::Freeze(the_move(1, 1, 2)), ShardError::Busy),
    ];
    for (change, answer) in changes {
        let mut a = Scene::founded(1).upgraded();
        let decided = decide(&a, write(by_timetable_1, hold("first")));
        a.apply(change);
        let mut entry = command(Kind::Job(decided.entry.clone()));
        entry.recall(a.shard(), |_| Some(decided.into()));
        assert_eq!(only(&a.replica.try_apply(0, entry).unwrap().answers), error(answer));
        assert!(a.shard().head(RUN).is_none());
    }
}

#[test]
fn runs_that_were_unpacked_ahead_are_installed_only_if_their_pieces_are_still_there() {
    for (now, verdict) in [(0, Verdict::Done), (11 * MINUTE_MILLIS, Verdict::Refused)] {
        let mut source = Scene::founded(1).upgraded();
        source.write(hold("first"));
        let Kind::Install(mut install) = source.freeze(the_move(1, 1, 2)) else { unreachable!() };
        let runs = install.runs.as_mut().unwrap();
        let piece = runs.rest.split_to(10);
        let stage = Kind::Stage(pb::command::Stage { upload: runs.id, index: 0, piece });
        runs.staged = 1;

        let [mut leader, mut follower] = [(); 2].map(|()| Scene::founded(2).upgraded());
        assert_eq!(leader.apply(stage.clone()), follower.apply(stage));
        let mut arrival = Some(Box::new(Arrival::new(runs, || leader.shard()).unwrap()));
        leader.tick_at(now);
        follower.tick_at(now);
        let mut entry = command(Kind::Install(install.clone()));
        entry.recall_arrival(&mut arrival);
        assert_eq!(leader.replica.try_apply(now, entry).unwrap().verdict(), verdict);
        assert_eq!(follower.apply(Kind::Install(install)), verdict);
        assert_eq!(leader.replica.hash(), follower.replica.hash());
    }
}

#[test]
fn a_tick_leaves_a_runs_timers_to_its_job() {
    let mut a = Scene::founded(1).upgraded();
    a.write(hold("first"));
    a.now = HOLD_MILLIS;
    a.apply(Kind::Tick(pb::command::Tick { skipped: vec![run_address(RUN).to_wire()] }));
    assert_eq!(a.count(), None);
    let timers = decide(&a, together([]));
    a.apply(Kind::Job(timers.entry));
    assert_eq!(a.count(), left(2));
    assert!(!decide(&a, together([])).changes_run());
}
