//! A shard as a plain state, to which a test delivers commands in any order and at any time.

use bytes::Bytes;
use prost::Message;
pub(super) use railstock_proto::internal as pb;
pub(super) use railstock_proto::internal::answer::Kind as Answer;
pub(super) use railstock_proto::internal::command::Kind;
pub(super) use railstock_proto::internal::{ShardError, Verdict};
use railstock_stock::Time;
use xxhash_rust::xxh3::xxh3_64;

pub(super) use super::fixtures::*;
use super::replica::Replica;
use crate::convert::{Malformed, ToWire};
use crate::{Lookup, Runs, Screened, Shard, Slot, Version, look_up};

pub(super) const MINUTE_MILLIS: i64 = 60_000;
pub(super) const DAY_MILLIS: i64 = 86_400_000;

pub(super) fn each(answers: &[Bytes]) -> Vec<Answer> {
    answers.iter().map(|it| pb::Answer::decode(&**it).unwrap().kind.unwrap()).collect()
}

pub(super) fn only(answers: &[Bytes]) -> Answer {
    each(answers).remove(0)
}

/// Joins batches of writes into one.
pub(super) fn together(batches: impl IntoIterator<Item = Kind>) -> Kind {
    let writes = batches.into_iter().flat_map(|batch| match batch {
        Kind::Writes(batch) => batch.writes,
        other => panic!("{other:?} is not a batch"),
    });
    Kind::Writes(pb::command::Writes { writes: writes.collect() })
}

pub(super) fn screen(command: Kind) -> Result<(Kind, Screened), Malformed> {
    Screened::new(command, Version::NEWEST, |_, _, _| None)
}

pub(super) fn error(error: ShardError) -> Answer {
    Answer::Error(error.into())
}

pub(super) fn refusal(reason: pb::Reason) -> Answer {
    Answer::Refusal(pb::Refusal { reason: reason.into(), subject: 0, rule: None })
}

pub(super) fn booking_in(answer: &Answer) -> Option<pb::Booking> {
    let Answer::Booking(record) = answer else { return None };
    Some(pb::Booking::decode(&**record).unwrap())
}

pub(super) fn number(answer: Answer) -> u32 {
    booking_in(&answer).unwrap_or_else(|| panic!("{answer:?} is not a booking")).number
}

pub(super) fn the_move(number: u64, source: u32, target: u32) -> pb::Move {
    pb::Move { number, source, target, slots: vec![Slot::of(RUN).number().into()] }
}

pub(super) struct Scene {
    pub(super) replica: Replica,
    /// The leader's clock.
    pub(super) now: i64,
}

impl Scene {
    pub(super) fn founded(id: u32) -> Scene {
        let mut scene = Scene { replica: Replica::default(), now: 0 };
        scene.apply(founding(id));
        scene
    }

    pub(super) fn upgraded(mut self) -> Scene {
        self.apply(Kind::RaiseVersion(Version::NEWEST.number()));
        self
    }

    pub(super) fn shard(&self) -> &Shard {
        &self.replica.shard
    }

    /// The replica restarts from a checkpoint after every command, so each test also shows that
    /// what changed is all that needs writing.
    pub(super) fn outcome(&mut self, kind: Kind) -> pb::Outcome {
        let outcome = self.replica.try_apply(self.now, command(kind)).unwrap();
        let before = (self.replica.hash(), self.shard().condition(), self.shard().next_due());
        self.replica.restart();
        assert_eq!(
            (self.replica.hash(), self.shard().condition(), self.shard().next_due()),
            before
        );
        outcome
    }

    pub(super) fn apply(&mut self, kind: Kind) -> Verdict {
        self.outcome(kind).verdict()
    }

    /// The replica does not restart, so its changes are still to be taken.
    pub(super) fn send(&mut self, kind: Kind) -> Vec<Answer> {
        each(&self.replica.try_apply(self.now, command(kind)).unwrap().answers)
    }

    pub(super) fn tick_at(&mut self, now: i64) {
        self.now = now;
        self.apply(Kind::Tick(Default::default()));
    }

    /// Time passes with no leap.
    pub(super) fn live_until(&mut self, end: i64) {
        while self.now < end {
            self.now = end.min(self.now + MINUTE_MILLIS);
            self.send(Kind::Tick(Default::default()));
        }
    }

    pub(super) fn write_by(&mut self, deadline: i64, kind: pb::write::Kind) -> Answer {
        let plan = Some(plan().plan.to_wire().into());
        let write =
            pb::Write { run: named(), plan, deadline, kind: Some(kind), ..Default::default() };
        only(&self.outcome(batch_of(&write)).answers)
    }

    pub(super) fn write(&mut self, kind: pb::write::Kind) -> Answer {
        self.write_by(i64::MAX, kind)
    }

    /// `None` if a tick must come first.
    pub(super) fn count(&self) -> Option<Answer> {
        let read = pb::Read {
            run: named(),
            kind: Some(pb::read::Kind::Counts(ride())),
            ..Default::default()
        };
        match look_up(self.shard(), &read, Time(self.now)) {
            Lookup::Answer(answer) => answer.kind,
            Lookup::Question(question) => question.of_run(self.replica.runs.get(RUN).unwrap()).kind,
            Lookup::TickDue(_) => None,
        }
    }

    pub(super) fn can_export(&self, backup: u64) -> bool {
        self.shard().is_cut_for(backup)
    }

    /// Freezes the run's slot, and returns the command that would install it.
    pub(super) fn freeze(&mut self, r#move: pb::Move) -> Kind {
        assert_eq!(self.apply(Kind::Freeze(r#move.clone())), Verdict::Busy);
        let rest = Bytes::from(pb::Records { records: self.replica.outgoing() }.encode_to_vec());
        let runs = Some(pb::Upload { id: xxh3_64(&rest), staged: 0, rest });
        let clock = self.shard().clock();
        Kind::Install(pb::command::Install {
            r#move: Some(r#move),
            runs,
            clock: clock.now().0,
            leapt_millis: clock.leapt_millis(),
            timetable_version: self.shard().timetable_fence(),
        })
    }

    pub(super) fn move_to(&mut self, target: &mut Scene, r#move: pb::Move) -> Kind {
        let install = self.freeze(r#move.clone());
        assert_eq!(target.apply(install.clone()), Verdict::Done);
        self.apply(Kind::Release(r#move.number));
        assert_eq!(self.apply(Kind::Freeze(r#move)), Verdict::Done);
        install
    }
}

pub(super) fn left(count: u32) -> Option<Answer> {
    Some(Answer::Counts(pb::answer::Counts {
        sale: pb::SaleState::Open.into(),
        counts: vec![count],
    }))
}
