//! What reshapes a run that is on sale: an operator's update, or an import.

use pb::RunState::{Cancelled, Running, Suspended, Withdrawn};
use pb::change::Kind as Change;
use railstock_proto::internal as pb;

use super::{Command, MINUTE, Recorder, Write, fleet};

impl Recorder {
    pub(super) fn update_a_run(&mut self) {
        let (run, id) = (self.some_run(), self.new_id());
        let changes = (0..self.rng.u8(..4).max(1)).map(|_| Some(self.change(run)));
        let mut update = pb::Update {
            id: format!("u{id}"),
            fingerprint: id,
            changes: changes.map(|kind| pb::Change { kind }).collect(),
            allow_displacement: self.rng.bool(),
            expected_revision: self.one_in(10).then(|| self.rng.u64(..4)),
            ..Default::default()
        };
        match self.rng.u8(..60) {
            0 => update.changes = vec![set_state(Running); 1_001],
            1 => update.id = format!("r{}", id - 1),
            2 if self.version.skips_malformed_writes() => update.changes.push(Default::default()),
            3..9 => {
                let state = self.rng.choice([Suspended, Suspended, Cancelled, Withdrawn]).unwrap();
                update.changes = vec![set_state(state)];
            }
            _ => {}
        }
        let mut write = self.write(run, Write::Update(update.into()));
        write.validate_only = self.one_in(8);
        // A router names no plan for a run that the timetable does not have.
        if self.one_in(15) {
            write.run.as_mut().unwrap().plan_hash = 0;
        }
        self.send_write(run, write);

        if self.runs[run].plan.amendments.as_ref().is_some_and(|it| it.state() != Running) {
            (0..8).for_each(|_| self.book());
            let (id, changes) = (format!("resume {id}"), vec![set_state(Running)]);
            self.send(run, Write::Update(pb::Update { id, changes, ..Default::default() }.into()));
        }
    }

    fn change(&mut self, run: usize) -> Change {
        let (rng, plan) = (&mut self.rng, &self.runs[run].plan);
        let (cars, name) = (plan.consist.as_ref().unwrap().cars.len() as u32, rng.u32(..4));
        // An import leaves alone the cars that an operator has changed, so some trains keep theirs.
        match rng.u8(if run.is_multiple_of(2) { 0..12 } else { 6..12 }) {
            0..3 => Change::AddCar(fleet::car(rng, plan, cars + name, 3)),
            3..5 => Change::RemoveCar(fleet::place(rng, plan).car),
            5 => Change::ReplaceConsist(fleet::consist(rng, plan, cars.max(2), cars.max(2) + 1)),
            6..10 => Change::PutRule(fleet::rule(rng, plan, name)),
            _ => Change::DeleteRule(format!("rule {name}")),
        }
    }

    /// Stores a timetable, which to a shard is only bytes, and gives some runs new plans.
    pub(super) fn import(&mut self) {
        self.put_timetable(0);
        for run in self.todays_runs() {
            if self.one_in(24) {
                self.replan(run, true);
                (0..4).for_each(|_| self.book());
            } else if self.rng.bool() {
                continue;
            }
            self.edit_schedule(run);
            self.replan(run, false);
        }
    }

    pub(super) fn put_timetable(&mut self, restored: u64) {
        let data = format!("timetable {}", self.new_id()).into_bytes();
        let (timetable, replaces) = (Some(self.upload(1, data)), self.timetable_version);
        let put = pb::command::PutTimetable { replaces, timetable, restored, ..Default::default() };
        self.commit(
            1,
            Command::PutTimetable(pb::command::PutTimetable { restored: 99, ..put.clone() }),
        );
        self.commit(1, Command::PutTimetable(put.clone()));
        self.commit(1, Command::PutTimetable(put));
        self.timetable_version += 1;
        for shard in [1, 2] {
            self.commit(shard, Command::FenceTimetable(self.timetable_version));
        }
    }

    fn edit_schedule(&mut self, run: usize) {
        let (rng, run) = (&mut self.rng, &mut self.runs[run]);
        let plan = &mut run.scheduled;
        let at = rng.usize(..plan.stops.len());
        match rng.u8(..9) {
            0 if plan.stops.len() > 3 => drop(plan.stops.remove(at)),
            1 => {
                let station = rng.u32(..plan.stops.len() as u32);
                plan.stops.push(fleet::stop(rng, 2 * station + 1));
                plan.stops.sort_by_key(|stop| stop.arrival_seconds);
            }
            2 => plan.stops[at].no_boarding ^= true,
            3 => plan.consist = fleet::plan(rng, run.address.train).consist,
            4 => plan.rules = vec![fleet::rule(rng, plan, 0)],
            5 => run.day_start += rng.i64(-30..30) * MINUTE,
            6 | 7 => {
                let (new, cars) = (fleet::car(rng, plan, 20 + at as u32, 4), &mut plan.consist);
                let cars = &mut cars.as_mut().unwrap().cars;
                cars.remove(0);
                cars.retain(|car| car.label != new.label);
                cars.push(new);
            }
            _ => {}
        }
    }

    fn replan(&mut self, run: usize, withdraw: bool) {
        self.runs[run].plan = self.runs[run].scheduled.clone();
        let (timetable_version, allow_displacement) = (self.timetable_version, !self.one_in(3));
        let replan = pb::write::Replan {
            timetable_version,
            withdraw,
            allow_displacement,
            ..Default::default()
        };
        let write = self.write(run, Write::Replan(replan));
        self.send_write(run, pb::Write { validate_only: true, ..write.clone() });
        self.send_write(run, write);
    }
}

fn set_state(state: pb::RunState) -> pb::Change {
    pb::Change { kind: Some(Change::SetState(state.into())) }
}
