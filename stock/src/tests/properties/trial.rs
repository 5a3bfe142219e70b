//! Takes each random step on the model and on a replica for every vector path.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use fastrand::Rng;

use super::random;
use crate::internals::VectorPath;
use crate::tests::model::{FOR_WANT_OF_ROOM, Model};
use crate::tests::*;
use crate::{BookingNumber, BookingState, Cancellation, Moved, Name, Reason, Rejection};

pub(super) const ENDED_RIDES: &str = "left as it was after its ride";

pub(super) struct Trial {
    pub(super) rng: Rng,
    pub(super) model: Model,
    /// A replica on each path.
    pub(super) runs: Vec<(VectorPath, Run)>,
    /// Every request so far, to send again.
    pub(super) requests: Vec<Request>,
    /// The timetable's plan, without what operators have changed.
    pub(super) scheduled: Plan,
    /// Whether there are rules, waiters, seat changes, updates and new timetables.
    pub(super) is_operated: bool,
    pub(super) most_rows: u16,
    pub(super) now: Time,
    /// How often each rare thing has happened.
    pub(super) seen: BTreeMap<&'static str, usize>,
    updates: usize,
}

impl Trial {
    /// A train that only sells.
    pub(super) fn selling(seed: u64, stops: usize, cars: usize, most_rows: u16) -> Trial {
        let mut rng = Rng::with_seed(seed);
        let plan = hourly_plan(stops, random::consist(&mut rng, cars, most_rows));
        Trial::new(seed, rng, plan, most_rows)
    }

    /// A train that is reshaped as it sells, until it begins to leave.
    pub(super) fn operating(seed: u64, stops: usize, cars: usize, most_rows: u16) -> Trial {
        let mut rng = Rng::with_seed(seed);
        let mut plan = hourly_plan(0, random::consist(&mut rng, cars, most_rows));
        plan.stops = (0..stops as u32).map(|station| random::stop(2 * station, 0)).collect();
        Trial { is_operated: true, ..Trial::new(seed, rng, plan, most_rows) }
    }

    fn new(seed: u64, rng: Rng, plan: Plan, most_rows: u16) -> Trial {
        println!("seed {seed}");
        let run = Run::new(Arc::new(plan.clone()), START);
        Trial {
            rng,
            model: Model::new(plan.clone()),
            runs: VectorPath::available().into_iter().map(|path| (path, run.clone())).collect(),
            requests: Vec::new(),
            scheduled: plan,
            is_operated: false,
            most_rows,
            now: START,
            seen: BTreeMap::new(),
            updates: 0,
        }
    }

    pub(super) fn play(&mut self, steps: usize) {
        for step in 1..=steps {
            self.runs.iter_mut().for_each(|(path, run)| path.force(&mut run.stock));
            let before = self.run().clone();
            self.pass_time();
            self.note("served as time passed", served(&before, self.run()));
            let punctual = self.run().clone();
            self.step();
            self.note("served by an operation", served(&punctual, self.run()));
            self.check_bookings(&before);
            self.check_counts();
            self.check_that_a_copy_can_follow(&before);
            if self.is_operated || step % 20 == 0 {
                self.rebuild_a_replica();
                self.check_that_the_count_is_what_sells();
            }
        }
    }

    pub(super) fn run(&self) -> &Run {
        &self.runs[0].1
    }

    fn note(&mut self, event: &'static str, times: usize) {
        *self.seen.entry(event).or_default() += times;
    }

    /// Applies an operation to every replica, which must all answer alike.
    fn apply<T: PartialEq + Debug>(&mut self, operation: impl Fn(&mut Run) -> T) -> T {
        let answer = operation(&mut self.runs[0].1);
        for (path, run) in &mut self.runs[1..] {
            assert_eq!(operation(run), answer, "on {}", path.name);
        }
        answer
    }

    /// The first replica is told the time whenever it says that something is due. The others find
    /// out from the next operation.
    fn pass_time(&mut self) {
        // Whole multiples of ten seconds often land exactly on a deadline.
        let tens = if self.is_operated && self.one_in(40) { 15 } else { self.rng.u64(..3) };
        self.now = self.now + Duration::from_secs(10 * tens);
        let run = &mut self.runs[0].1;
        while let Some(due) = next_timer(run).filter(|&due| due <= self.now) {
            run.advance(due);
            assert_ne!(next_timer(run), Some(due), "still due");
        }
        self.model.advance(self.now, run);
        self.check_states();
    }

    fn step(&mut self) {
        let now = self.now;
        let index = self.model.bookings.len().saturating_sub(self.rng.usize(..15));
        let number = BookingNumber(index as u32);
        let (real, expected) = match self.rng.u8(..if self.is_operated { 19 } else { 10 }) {
            0 => (self.apply(|run| run.confirm(number, now)), self.model.confirm(index)),
            1 => {
                let until = now + Duration::from_secs(self.pick(&[0, 200, 900, 86_400]));
                let real = self.apply(|run| run.extend_hold(number, until, now));
                (real, self.model.extend_hold(index, until))
            }
            2 | 3 | 10 => {
                let tickets = self.rng.bool().then(|| vec![self.rng.u32(..4), self.rng.u32(1..3)]);
                let what = Cancellation { tickets, unless_confirmed: self.one_in(4) };
                let real = self.apply(|run| run.cancel(number, &what, now));
                (real, self.model.cancel(index, &what, &self.runs[0].1))
            }
            11..=13 => return self.update(),
            14 => return self.replan(),
            _ => return self.book(),
        };
        assert_eq!(real.map_err(|refusal| refusal.reason), expected);
    }

    fn book(&mut self) {
        let (request, now) = (self.some_request(), self.now);
        let real = self.apply(|run| run.book(request.clone(), now, true));
        let real = real.map(|number| number.0 as usize).map_err(|refusal| refusal.reason);
        // The model does not know in which order the members of a mixed party find no room.
        let is_mixed =
            request.passengers.iter().any(|it| it.product != request.passengers[0].product);
        let roughly = |reason| {
            if is_mixed && FOR_WANT_OF_ROOM.contains(&reason) { Reason::SoldOut } else { reason }
        };
        let expected = self.model.book(&request, &self.runs[0].1);
        assert_eq!(real.map_err(roughly), expected.map_err(roughly), "{request:?}");
        self.note("sold to a mixed party", (is_mixed && real.is_ok()).into());
        self.note("refused for its holds", (real == Err(Reason::TooManyHolds)).into());
        let booking = real.ok().map(|number| &self.model.bookings[number]);
        let changes_seat =
            booking.is_some_and(|it| it.tickets.iter().any(|it| it.seatings.len() > 1));
        self.note("sold with a change of seat", changes_seat.into());
        self.note("refused by a quota", (real == Err(Reason::QuotaReached)).into());
        self.requests.push(request);
    }

    fn update(&mut self) {
        self.updates += 1;
        let changes = (0..self.pick(&[1, 1, 1, 2, 3])).map(|_| self.some_change()).collect();
        let update = update(format!("update {}", self.updates), changes);
        let now = self.now;
        let send = |run: &mut Run, allow_displacement| {
            run.update(Update { allow_displacement, ..update.clone() }, now, true)
        };
        match self.model.changed(&update.changes) {
            Ok(plan) if self.change_plan(plan.clone(), send) => {}
            Ok(_) => self.model.remember(
                [Name::default(), update.id.clone()],
                0,
                Err(Reason::WouldDisplace),
            ),
            Err((reason, position)) => {
                let rejection =
                    self.apply(|run| send(run, true)).expect_err(&format!("{update:?}"));
                let real = (rejection.reason, rejection.change);
                assert_eq!(real, (reason, Some(position)), "{rejection:?} for {update:?}");
                self.model.remember([Name::default(), update.id.clone()], 0, Err(reason));
            }
        }
    }

    fn replan(&mut self) {
        let (scheduled, now) = (self.some_timetable(), self.now);
        let plan = self.model.replanned(scheduled.as_ref());
        let send = |run: &mut Run, allow_displacement| {
            run.replan(scheduled.clone().map(|it| (Arc::new(it), START)), allow_displacement, now)
        };
        if self.change_plan(plan, send) {
            self.scheduled = scheduled.unwrap_or(self.scheduled.clone());
        }
    }

    /// Previews a change with displacement allowed, and has the model judge that. Sent in earnest,
    /// it must do the same, or nothing if it may not displace. Says whether it took effect.
    fn change_plan(
        &mut self,
        plan: Plan,
        send: impl Fn(&mut Run, bool) -> Result<Moved, Rejection>,
    ) -> bool {
        let (mut preview, mut model) = (self.run().clone(), self.model.clone());
        let moved = send(&mut preview, true).unwrap();
        assert_eq!(moved, model.adopt(plan, &preview));
        let rewritten = self.check_ended_rides(self.run(), &preview);
        self.note(ENDED_RIDES, rewritten);

        let (before, may_displace) = (self.run().clone(), self.rng.bool());
        let real = self.apply(|run| send(run, may_displace)).map_err(|it| it.reason);
        let was_live = |number: &BookingNumber| self.model.bookings[number.0 as usize].is_live();
        let takes_effect = may_displace || !moved.displaced.iter().any(was_live);
        self.note("reseated", moved.reseated.len());
        self.note("refused for displacing", (!takes_effect).into());
        assert_eq!(real, if takes_effect { Ok(moved) } else { Err(Reason::WouldDisplace) });
        let expected = if takes_effect { &preview } else { &before };
        assert_eq!(self.run().pages(), expected.pages());
        assert_eq!(self.run().history().revision, expected.history().revision);
        if self.run().stock().plan() != before.stock().plan() {
            assert!(self.run().history().revision > before.history().revision);
        }

        let mut again = self.run().clone();
        assert_eq!(send(&mut again, may_displace).is_ok(), takes_effect);
        assert_same(&again, self.run());
        if takes_effect {
            self.model = model;
        }
        takes_effect
    }
}

/// How many waiters got places.
fn served(before: &Run, after: &Run) -> usize {
    let pairs = before.bookings_from(BookingNumber(0)).zip(after.bookings_from(BookingNumber(0)));
    pairs.filter(|(old, new)| old.state == BookingState::Waitlisted && new.state.is_live()).count()
}
