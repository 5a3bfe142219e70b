//! Bounds the work of one log entry, during which the shard does nothing else.
//!
//! Replicas must stop at the same step, so work is not timed but estimated, in microseconds. One run
//! gets at most half of an entry's budget, and only one step may exceed what is left. Each open run
//! may always do a little, so ordinary sales never wait for a costly run. What is put off is
//! answered as busy and sent again, or waits for the next tick.
//! These figures decide outcomes, so a released version's can never change.

use std::mem;

use foldhash::HashMap;
use railstock_stock::{BookingNumber, Run, Version, limits};
use railstock_timetable::RunKey;

use crate::command::{Action, Amendment};
use crate::head::LARGE_RUN_BOOKINGS;

const ENTRY_MICROS: u64 = 50_000;
const RUN_MICROS: u64 = 50;
/// A review seldom searches far. So it is charged for the search only if a waitlist's work is more
/// than this, which an ordinary one's is not.
const ORDINARY_WAITLIST_MICROS: u64 = 10_000;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Opening,
    Sale {
        party: u64,
        seat_changes: u64,
        may_wait: bool,
    },
    /// After a sale, the waitlist may be searched for the next lapse of a rule.
    Review,
    /// It may free places, and then the waitlist is searched.
    Release,
    /// It frees places if the booking replaces another on its run.
    Confirmation(BookingNumber),
    Reshape,
    /// Pages of refusals are dropped.
    Forget,
    Other,
}

impl Step {
    pub(super) fn of(action: &Action) -> Step {
        use Amendment::{Acknowledge, Confirm, ConfirmJourney, ExtendHold, MarkConnection};
        match action {
            Action::Book(request) => Step::Sale {
                party: request.passengers.len() as u64,
                seat_changes: request.max_seat_changes.min(limits::SEAT_CHANGES).into(),
                may_wait: request.wait_until.is_some(),
            },
            Action::Reshape(_) | Action::Replay(_) => Step::Reshape,
            Action::Lock(_) | Action::Claim(_) | Action::DropClaim(_) => Step::Other,
            Action::Amend(booking, Confirm) => Step::Confirmation(BookingNumber(booking.number)),
            Action::Amend(
                _,
                ConfirmJourney | ExtendHold(_) | Acknowledge { .. } | MarkConnection { .. },
            ) => Step::Other,
            Action::Amend(..) | Action::Notify(..) => Step::Release,
        }
    }

    fn micros(self, run: &Run) -> u64 {
        // It is 5 for an ordinary train, and 512 for the largest, unless it has quotas on each leg.
        let size =
            ((run.stock().place_legs() + 16 * run.stock().leg_counters()) as u64).div_ceil(4_096);
        let waiters = run.waitlisted() as u64;
        // This is a worst case, which needs every waiter to have room on every leg.
        let search = run.waitlist_work().as_micros() as u64;
        1 + match self {
            Step::Opening => 20 + size,
            Step::Sale { party, seat_changes, may_wait } => {
                let joining = match run.stock().plan().policy.protects_waiters {
                    _ if !may_wait => 0,
                    true => Step::Release.micros(run),
                    // The answer has its position.
                    false => waiters / 128,
                };
                party * size / 16 + party * seat_changes * (64 + size) / 128 + joining
            }
            Step::Review if run.stock().has_timed_rules() => {
                waiters * size / 2_048 + search.saturating_sub(ORDINARY_WAITLIST_MICROS) / 4
            }
            Step::Release => waiters / 10 + waiters * size / 256 + search / 4,
            Step::Reshape => {
                let reseating = 50 * size + size * size / 8 + run.booking_count() as u64 / 2;
                reseating + 10 * waiters + search
            }
            // About a sixth of them go at once.
            Step::Forget => run.refusals().pages.count() as u64 / 4_096,
            Step::Confirmation(number)
                if waiters > 0 && run.booking(number).is_some_and(|it| it.replaces().is_some()) =>
            {
                Step::Release.micros(run)
            }
            Step::Confirmation(_) | Step::Review | Step::Other => 0,
        }
    }
}

/// Which steps on a run would hold up the others for too long, so that a leader makes a
/// [`Job`](super::Job) of them. That is its own choice, and so these bounds may change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slow {
    Reshaping,
    /// Any write may have to load it, or to run its timers and search its waitlist.
    Everything,
}

impl Slow {
    pub fn of(run: &Run, is_loaded: bool) -> Option<Slow> {
        let is_large = run.booking_count() > LARGE_RUN_BOOKINGS as usize;
        if (is_large && !(is_loaded && run.is_whole()))
            || Step::Release.micros(run) > 2 * ENTRY_MICROS
        {
            return Some(Slow::Everything);
        }
        (Step::Reshape.micros(run) > ENTRY_MICROS / 2).then_some(Slow::Reshaping)
    }
}

pub(super) struct Budget {
    /// `None` if there is no bound.
    left: Option<u64>,
    has_overrun: bool,
    /// What each run has spent, or the most that a number can be once it has been refused.
    spent: HashMap<RunKey, u64>,
}

impl Budget {
    pub(super) fn new(version: Version) -> Budget {
        let left = version.budgets_work().then_some(ENTRY_MICROS);
        Budget { left, has_overrun: false, spent: HashMap::default() }
    }

    /// Whether the step may be taken. Once one is refused so is each later one on its run, which
    /// keeps them in order. `run` is `None` unless it is open, and the cost is then not yet known.
    pub(super) fn spend(&mut self, key: RunKey, run: Option<&Run>, step: Step) -> bool {
        let Some(left) = &mut self.left else { return true };
        let Some(run) = run else { return *left > 0 };
        let (micros, spent) = (step.micros(run), self.spent.entry(key).or_default());
        let before = mem::replace(spent, spent.saturating_add(micros));
        if *spent <= RUN_MICROS || (*spent <= ENTRY_MICROS / 2 && micros <= *left) {
            *left = left.saturating_sub(micros);
            return true;
        }
        let may_overrun = before <= RUN_MICROS && !mem::replace(&mut self.has_overrun, true);
        if !may_overrun {
            *spent = u64::MAX;
        }
        may_overrun
    }

    /// Pays for a write to a passenger's record that has so many claims.
    pub(super) fn charge_claims(&mut self, claims: usize) {
        self.left = self.left.map(|left| left.saturating_sub(1 + claims as u64 / 4));
    }

    /// Pays for steps that could not be foreseen.
    pub(super) fn charge(&mut self, key: RunKey, run: &Run, steps: &[Step]) {
        let Some(left) = &mut self.left else { return };
        let micros = steps.iter().map(|step| step.micros(run)).sum();
        *left = left.saturating_sub(micros);
        *self.spent.entry(key).or_default() += micros;
    }
}
