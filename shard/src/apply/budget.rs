//! Bounds the work of one log entry, during which the shard does nothing else.
//!
//! Replicas must stop at the same step, so work is not timed but estimated, in microseconds. Once an
//! entry has spent its budget, each run may still do a little, so ordinary sales never wait for a
//! costly run. What is put off is answered as busy and sent again, or waits for the next tick.
//! These figures decide outcomes, so a released version's can never change.

use foldhash::HashMap;
use railstock_stock::{Run, Version, limits};
use railstock_timetable::RunKey;

use crate::command::{Action, Amendment};

const ENTRY_MICROS: u64 = 50_000;
const RUN_MICROS: u64 = 50;
const OPENING_MICROS: u64 = 20;
/// A sale searches the waitlist only for the next lapse of a rule, and seldom far. So it is charged
/// only for a waitlist whose work is more than this, which an ordinary one's is not.
const ORDINARY_WAITLIST_MICROS: u64 = 10_000;

pub(super) enum Step {
    Sale {
        party: u64,
        seat_changes: u64,
    },
    /// It may free places, and then the waitlist is searched.
    Release,
    Reshape,
    /// Pages of refusals are dropped.
    Forget,
    Other,
}

impl Step {
    pub(super) fn of(action: &Action) -> Step {
        use Amendment::{Acknowledge, Confirm, ConfirmJourney, ExtendHold};
        match action {
            Action::Book(request) => Step::Sale {
                party: request.passengers.len() as u64,
                seat_changes: request.max_seat_changes.min(limits::SEAT_CHANGES).into(),
            },
            Action::Reshape(_) => Step::Reshape,
            Action::Lock(_) => Step::Other,
            Action::Amend(_, Confirm | ConfirmJourney | ExtendHold(_) | Acknowledge { .. }) => {
                Step::Other
            }
            Action::Amend(..) | Action::Notify(..) => Step::Release,
        }
    }

    fn micros(self, run: &Run) -> u64 {
        // It is 5 for an ordinary train, and 512 for the largest.
        let size = (run.stock().place_legs() as u64).div_ceil(4_096);
        let waiters = run.waitlisted() as u64;
        // This is a worst case, which needs every waiter to have room on every leg.
        let search = run.waitlist_work().as_micros() as u64;
        1 + match self {
            Step::Sale { party, seat_changes } => {
                let seating = party * size / 16 + party * seat_changes * (64 + size) / 128;
                let has_lapses = || run.stock().has_timed_rules();
                let excess = search.checked_sub(ORDINARY_WAITLIST_MICROS).filter(|_| has_lapses());
                seating + waiters * size / 2_048 + excess.unwrap_or(0) / 4
            }
            Step::Release => waiters / 10 + waiters * size / 256 + search / 4,
            Step::Reshape => {
                let reseating = 50 * size + size * size / 8 + run.booking_count() as u64 / 4;
                reseating + 10 * waiters + search
            }
            // About a sixth of them go at once.
            Step::Forget => run.refusals().pages.count() as u64 / 4_096,
            Step::Other => 0,
        }
    }
}

pub(super) struct Budget {
    /// `None` if there is no bound.
    left: Option<u64>,
    /// What each run has asked for since nothing was left.
    overdrawn: HashMap<RunKey, u64>,
}

impl Budget {
    pub(super) fn new(version: Version) -> Budget {
        let left = version.budgets_work().then_some(ENTRY_MICROS);
        Budget { left, overdrawn: HashMap::default() }
    }

    /// Whether the step may be taken. Once one is refused so is each later one on its run, which
    /// keeps them in order. `run` is `None` unless it is open.
    pub(super) fn spend(&mut self, key: RunKey, run: Option<&Run>, step: Step) -> bool {
        let Some(left) = &mut self.left else { return true };
        let micros = run.map_or(OPENING_MICROS, |run| step.micros(run));
        if *left > 0 {
            *left = left.saturating_sub(micros);
            return true;
        }
        let asked = self.overdrawn.entry(key).or_default();
        *asked += micros;
        *asked <= RUN_MICROS
    }
}
