//! Shards as plain states, to which a test delivers commands in any order and at any time.

mod paging;
mod recorder;
mod replay;

use std::sync::Arc;

use jiff::civil::date;
use parking_lot::RwLock;
use pb::answer::Kind as Answer;
use pb::{ShardError, Verdict};
use railstock_shard::convert::{ToWire, run_ref};
use railstock_shard::{HashedPlan, SLOTS, Slot, new_shard};
use railstock_stock::{Car, Consist, Legs, Plan, Row, Section, Station, Stop};
use railstock_timetable::{RunKey, TrainId};
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::disk::Disk;
use crate::shelf::Checkpoints;

const RUN: RunKey = RunKey { train: TrainId(1), date: date(1970, 1, 1) };
const HOLD_MILLIS: i64 = 1_000;

/// Two stops, late in the day, and two seats.
fn plan() -> HashedPlan {
    let stop = |id: &str, seconds| Stop {
        station: Arc::new(Station { id: id.into(), name: id.into(), zone: "UTC".into() }),
        arrival_seconds: seconds,
        departure_seconds: seconds,
        boarding: true,
        alighting: true,
    };
    let seats =
        Section { class: "second".into(), rows: 1, row: Row::Seats("AB".into()), places: None };
    let car = Car {
        label: "1".into(),
        kind: "pair".into(),
        sections: vec![seats],
        origin: None,
        destination: None,
    };
    let consist = Arc::new(Consist::new(vec![car], 0).unwrap());
    let stops = vec![stop("A", 80_000), stop("B", 81_000)];
    HashedPlan::new(Arc::new(Plan {
        train: "G1".into(),
        stops,
        consist,
        close_before_seconds: 0,
        rules: vec![],
        amendments: Default::default(),
    }))
}

fn named() -> Option<pb::RunRef> {
    Some(run_ref(RUN, plan().hash, Time(0)))
}

fn batch_of(write: &pb::Write) -> Kind {
    Kind::Writes(pb::command::Writes { writes: vec![write.encode_to_vec().into()] })
}

fn only(answers: &[Bytes]) -> Answer {
    pb::Answer::decode(&*answers[0]).unwrap().kind.unwrap()
}

fn ride() -> pb::Ride {
    pb::Ride { legs: Some(Legs::between(0, 1).unwrap().to_wire()), opens: 0 }
}

fn hold(id: &str) -> pb::write::Kind {
    pb::write::Kind::Book(pb::Request {
        id: id.into(),
        ride: Some(ride()),
        passengers: vec![pb::Passenger { class: "second".into(), ..Default::default() }],
        hold_millis: Some(HOLD_MILLIS as u64),
        ..Default::default()
    })
}

fn confirm(number: u32) -> pb::write::Kind {
    pb::write::Kind::Confirm(pb::BookingRef { number, tag: 0 })
}

fn error(error: ShardError) -> Answer {
    Answer::Error(error.into())
}

fn refusal(reason: pb::Reason) -> Answer {
    Answer::Refusal(pb::Refusal { reason: reason.into(), subject: 0 })
}

fn number(answer: Answer) -> u32 {
    let Answer::Booking(booking) = answer else { panic!("{answer:?} is not a booking") };
    booking.number
}

fn the_move(number: u64, source: u32, target: u32) -> pb::Move {
    pb::Move { number, source, target, slots: vec![Slot::of(RUN).number().into()] }
}

fn audit(state: &mut State) -> pb::GetAuditResponse {
    let (audit, shared) = (state.audit(0), RwLock::new(std::mem::take(state)));
    let report = audit.finish(&shared).unwrap();
    *state = shared.into_inner();
    assert_eq!(report.problems, [""; 0]);
    report
}

struct Shard {
    state: State,
    /// The leader's clock.
    now: i64,
    checkpoints: Checkpoints,
    _folder: tempfile::TempDir,
}

impl Shard {
    /// Shard 1 owns every slot, and shard 2 none.
    fn founded(id: u32) -> Shard {
        let shards = vec![new_shard(ShardId(1), "a", vec![]), new_shard(ShardId(2), "b", vec![])];
        let topology = pb::Topology {
            cluster_id: 1,
            version: 1,
            shards,
            owners: vec![1; SLOTS],
            ..Default::default()
        };
        let folder = tempfile::tempdir().unwrap();
        let checkpoints = Checkpoints::open(Disk::open(folder.path()).unwrap()).unwrap();
        let mut shard = Shard { state: State::default(), now: 0, checkpoints, _folder: folder };
        shard.apply(Kind::Found(pb::command::Found { shard: id, topology: Some(topology) }));
        shard
    }

    /// The node restarts from a checkpoint after every command, so each test also shows that
    /// what changed is all that needs writing.
    fn outcome(&mut self, kind: Kind) -> pb::Outcome {
        let command = pb::Command { kind: Some(kind) }.encode_to_vec();
        let outcome = self.state.apply(Time(self.now), command.into()).unwrap();
        let before = audit(&mut self.state);
        let shelf = self.checkpoints.update(self.state.take_changes().encode()).unwrap();
        self.checkpoints.sweep().unwrap();
        let mut restarted = State::open(shelf).unwrap();
        assert_eq!(audit(&mut restarted), before);
        assert_eq!(restarted.next_due(), self.state.next_due());
        self.state = restarted;
        outcome
    }

    fn apply(&mut self, kind: Kind) -> Verdict {
        self.outcome(kind).verdict()
    }

    fn write_by(&mut self, deadline: i64, kind: pb::write::Kind) -> Answer {
        let plan = Some(plan().plan.to_wire());
        let write =
            pb::Write { run: named(), plan, deadline, kind: Some(kind), validate_only: false };
        only(&self.outcome(batch_of(&write)).answers)
    }

    fn write(&mut self, kind: pb::write::Kind) -> Answer {
        self.write_by(i64::MAX, kind)
    }

    /// `None` if a tick must come first.
    fn count(&self) -> Option<Answer> {
        let read = pb::Read { run: named(), kind: Some(pb::read::Kind::Counts(ride())) };
        let reading = self.state.read(&[read], Time(self.now)).unwrap()?;
        Some(only(&reading.finish(drop).unwrap().answers))
    }

    /// Freezes the run's slot, and returns the command that would install it.
    fn freeze(&mut self, r#move: pb::Move) -> Kind {
        assert_eq!(self.apply(Kind::Freeze(r#move)), Verdict::Busy);
        let (r#move, image, clock) = self.state.outgoing().unwrap();
        let rest = Bytes::from(
            pb::Records { records: image.unwrap().into_records().map(Result::unwrap).collect() }
                .encode_to_vec(),
        );
        let runs = Some(pb::Upload { id: xxh3_64(&rest), staged: 0, rest });
        Kind::Install(pb::command::Install { r#move: Some(r#move), runs, clock: clock.0 })
    }

    fn hand_over(&mut self, target: &mut Shard, r#move: pb::Move) -> Kind {
        let install = self.freeze(r#move.clone());
        assert_eq!(target.apply(install.clone()), Verdict::Done);
        self.apply(Kind::Release(r#move.number));
        assert_eq!(self.apply(Kind::Freeze(r#move)), Verdict::Done);
        install
    }
}

fn left(count: u32) -> Option<Answer> {
    Some(Answer::Counts(pb::answer::Counts {
        sale: pb::SaleState::Open.into(),
        counts: vec![count],
    }))
}

#[test]
fn a_write_that_is_applied_after_a_freeze_does_nothing() {
    let (mut a, mut b) = (Shard::founded(1), Shard::founded(2));
    a.write(hold("first"));
    let install = a.freeze(the_move(1, 1, 2));
    assert_eq!(a.write(hold("proposed before the freeze")), error(ShardError::Busy));
    assert_eq!(a.count(), Some(error(ShardError::Busy)));
    assert_eq!(a.state.next_due(), None, "a frozen run has no timers");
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
    let (mut a, mut b) = (Shard::founded(1), Shard::founded(2));
    a.write(hold("first"));
    let old_install = a.hand_over(&mut b, the_move(1, 1, 2));
    b.write(hold("second"));
    assert_eq!(b.apply(old_install.clone()), Verdict::Done);
    assert_eq!(b.count(), left(0));
    b.hand_over(&mut a, the_move(2, 2, 1));

    assert_eq!(a.apply(Kind::Freeze(the_move(1, 1, 2))), Verdict::Done);
    assert_eq!(b.apply(old_install), Verdict::Done);
    assert_eq!(a.apply(Kind::Release(1)), Verdict::Done);
    assert_eq!(a.count(), left(0));
    assert_eq!(b.count(), Some(error(ShardError::NotOwned)));
}

#[test]
fn a_refusal_moves_with_its_run() {
    let (mut a, mut b) = (Shard::founded(1), Shard::founded(2));
    a.write(hold("first"));
    a.write(hold("second"));
    assert_eq!(a.write(hold("third")), refusal(pb::Reason::SoldOut));
    a.hand_over(&mut b, the_move(1, 1, 2));
    b.now = HOLD_MILLIS;
    assert_eq!(b.write(hold("third")), refusal(pb::Reason::SoldOut));
    assert_eq!(b.count(), left(2));
}

#[test]
fn time_does_not_go_back_with_a_clock_or_a_move() {
    let (mut a, mut b) = (Shard::founded(1), Shard::founded(2));
    a.now = 50_000;
    a.write(hold("first"));
    let install = a.freeze(the_move(1, 1, 2));
    b.apply(install);
    let Answer::Booking(second) = b.write(hold("second")) else { panic!() };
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
    let mut a = Shard::founded(1);
    a.now = 31;
    assert_eq!(a.write_by(30, hold("delayed")), error(ShardError::Late));
    assert_eq!(a.count(), Some(error(ShardError::Untouched)));
}

#[test]
fn a_backup_pauses_writes_and_moves_once() {
    let mut a = Shard::founded(1);
    assert_eq!(a.apply(Kind::BeginMove(the_move(0, 1, 2))), Verdict::Done);
    assert_eq!(a.apply(Kind::PauseWrites(7)), Verdict::Busy, "until the move has ended");
    a.apply(Kind::EndMove(pb::command::EndMove { number: 1, feed_end: 0 }));
    assert_eq!(a.apply(Kind::PauseWrites(7)), Verdict::Done);
    assert_eq!(a.apply(Kind::BeginMove(the_move(0, 2, 1))), Verdict::Busy);
    assert_eq!(a.write(hold("first")), error(ShardError::Busy));
    assert!(a.state.export(7).is_some() && a.state.export(8).is_none());

    a.apply(Kind::ResumeWrites(7));
    assert_eq!(number(a.write(hold("first"))), 0);
    a.apply(Kind::ResumeWrites(8));
    assert_eq!(a.apply(Kind::PauseWrites(8)), Verdict::Refused, "it was overtaken");
    assert_eq!(a.apply(Kind::PauseWrites(7)), Verdict::Refused);
    assert!(a.state.export(7).is_none());
}

#[test]
fn an_upload_takes_effect_whole_or_not_at_all() {
    let mut a = Shard::founded(1);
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
    assert_eq!(a.state.catalog().timetable, pb::TimetableFile { version: 1, data: "abc".into() });

    a.apply(stage(0, "a"));
    a.now = a.state.next_due().unwrap().0;
    a.apply(Kind::Tick(Default::default()));
    assert_eq!(a.state.next_due(), None, "the abandoned piece is gone");
}

#[test]
fn an_audit_finds_stock_that_its_bookings_do_not_explain() {
    let mut a = Shard::founded(1);
    a.write(hold("first"));
    let healthy = audit(&mut a.state);
    assert_eq!((healthy.runs, healthy.bookings), (1, 1));

    a.state.runs.page_in(RUN).unwrap();
    let mut sample = a.state.samples(Slot::of(RUN)).unwrap().remove(0);
    sample.bookings = audit::Bookings::Pages(plan().plan, Vec::new());
    let problem = "G1 on 1970-01-01: its stock differs from a recount of its bookings";
    assert_eq!(sample.problem().unwrap().unwrap(), problem);
    a.write(confirm(0));
    assert_ne!(audit(&mut a.state).hash, healthy.hash);
}
