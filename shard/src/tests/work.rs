//! The bounds on what one log entry does.

use std::sync::Arc;

use railstock_stock::Time;
use railstock_timetable::{RunKey, TrainId};

use super::scene::*;
use crate::convert::{FromWire, ToWire, run_ref};
use crate::{HashedPlan, Runs};

fn update(id: usize) -> pb::write::Kind {
    pb::write::Kind::Update(pb::Update { id: id.to_string(), ..Default::default() }.into())
}

#[test]
fn costly_writes_past_the_budget_are_put_off_in_order_and_other_runs_go_ahead() {
    let other = Some(run_ref(RunKey { train: TrainId(2), ..RUN }, plan().hash, Time(0)));
    let batch = || {
        let updates = (0..1_200).map(|id| write(named(), update(id)));
        let beside =
            [write(other, hold("beside")), write(other, update(0)), write(other, update(1))];
        together(updates.chain([write(named(), hold("behind"))]).chain(beside))
    };
    let busy = error(ShardError::Busy);
    assert!(!Scene::founded(1).send(batch()).contains(&busy), "version 1 has no budget");

    let mut a = Scene::founded(1).upgraded();
    let mut answers = a.send(batch());
    assert!(!answers.split_off(1_201).contains(&busy));
    let done = answers.iter().position(|it| *it == busy).unwrap();
    assert!((400..600).contains(&done) && answers[done..].iter().all(|it| *it == busy));
    assert!(answers[..done].iter().all(|it| matches!(it, Answer::Updated(_))));
}

#[test]
fn a_dry_run_is_answered_but_not_proposed() {
    let mut a = Scene::founded(1).upgraded();
    a.write(hold("first"));
    let withdraw =
        pb::write::Replan { withdraw: true, allow_displacement: true, ..Default::default() };
    let dry_run = batch_of(&pb::Write {
        run: named(),
        plan: Some(plan().plan.to_wire().into()),
        deadline: i64::MAX,
        clock_epoch: None,
        validate_only: true,
        kind: Some(pb::write::Kind::Replan(withdraw)),
        ..Default::default()
    });
    let sale = || write(named(), hold("second"));
    let (safe, screened) = screen(together([dry_run, sale()])).unwrap();
    assert_eq!(safe, sale());

    let outcome = screened.complete(a.outcome(safe), |dry_run| {
        let decided = dry_run.draft(a.shard(), Time(0)).decide(a.replica.runs.get(RUN).cloned());
        decided.map(|mut it| it.answers.remove(0))
    });
    let displaced = pb::answer::Replanned { displaced: 2, ..Default::default() };
    assert_eq!(only(&outcome.unwrap().answers), Answer::Replanned(displaced));
    assert_eq!(a.count(), left(0));
}

#[test]
fn a_new_consist_is_laid_out_once_for_a_whole_batch() {
    let mut wire = plan().plan.to_wire();
    wire.consist.as_mut().unwrap().cars[0].kind = "no other test has this".into();
    let sent = HashedPlan::from_wire(wire.clone()).unwrap();
    let (run, kind) = (Some(run_ref(RUN, sent.hash, Time(0))), Some(hold("first")));
    let batch = batch_of(&pb::Write { run, plan: Some(wire.into()), kind, ..Default::default() });

    let screened = screen(batch).unwrap();
    let consist = Arc::downgrade(&sent.plan.consist);
    drop(sent);
    assert!(consist.upgrade().is_some());
    drop(screened);
    assert!(consist.upgrade().is_none());
}
