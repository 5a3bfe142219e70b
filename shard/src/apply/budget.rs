//! Bounds the work of one log entry, during which the shard does nothing else.
//!
//! Replicas must stop at the same step, so work is not timed but estimated, in microseconds. Once an
//! entry has spent its budget, each run may still do a little, so ordinary sales never wait for a
//! costly run. What is put off is answered as busy and sent again, or waits for the next tick.
//! These figures decide outcomes, so a released version's can never change.

use foldhash::HashMap;
use railstock_stock::{Run, Version};
use railstock_timetable::RunKey;

use crate::command::{Action, Amendment};

const ENTRY_MICROS: u64 = 50_000;
const RUN_MICROS: u64 = 50;
const OPENING_MICROS: u64 = 20;

pub(super) enum Step {
    /// With the size of the party.
    Sale(u64),
    /// It may free places, and then the waitlist is searched.
    Release,
    Reshape,
    Other,
}

impl Step {
    pub(super) fn of(action: &Action) -> Step {
        use Amendment::{Acknowledge, Confirm, ConfirmJourney, ExtendHold};
        match action {
            Action::Book(request) => Step::Sale(request.passengers.len() as u64),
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
        1 + match self {
            Step::Sale(party) => party * size / 16 + waiters * size / 2_048,
            Step::Release => waiters / 10 + waiters * size / 256,
            Step::Reshape => 50 * size + 10 * waiters + run.booking_count() as u64 / 4,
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
