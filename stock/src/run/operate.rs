//! Changes a run's plan while it is on sale: by an operator's update, or by a new timetable.

use std::sync::Arc;

use super::Run;
use super::transfer::Transfer;
use crate::update::{changed_plan, merged_plan};
use crate::{Moved, PastUpdate, Plan, Reason, Refusal, Rejection, Time, Update, limits};

impl Run {
    /// Applies every change or none. A retry gets the first answer again.
    ///
    /// `may_remember` is as for [`Run::book`].
    pub fn update(
        &mut self,
        update: Update,
        now: Time,
        may_remember: bool,
    ) -> Result<Moved, Rejection> {
        self.advance(now);
        if let Some(outcome) = self.outcome_of_update(&update) {
            return outcome.map_err(explain);
        }
        let Update { id, fingerprint, changes, allow_displacement, expected_revision } = update;
        let outcome = if expected_revision.is_some_and(|it| it != self.history.revision) {
            Err(Reason::WrongState.into())
        } else {
            let plan = Arc::new(changed_plan(self.stock.plan(), changes)?);
            self.adopt(plan, self.stock.day_start(), allow_displacement, now)
        };
        match &outcome {
            Ok(moved) => {
                let updates = &mut self.history.updates;
                if updates.len() >= limits::UPDATES {
                    updates.remove(0);
                }
                updates.push(PastUpdate { id, fingerprint, moved: moved.clone() });
            }
            Err(refusal) => {
                let remembered = self.remember(id, fingerprint, *refusal, now, may_remember);
                remembered.map_err(|reason| explain(reason.into()))?;
            }
        }
        outcome.map_err(explain)
    }

    /// Takes a new timetable's plan and day start, keeping what operators have changed. `None`
    /// withdraws the run. The same again changes nothing.
    pub fn replan(
        &mut self,
        scheduled: Option<(Arc<Plan>, Time)>,
        allow_displacement: bool,
        now: Time,
    ) -> Result<Moved, Rejection> {
        self.advance(now);
        let (scheduled, day_start) = scheduled.unzip();
        let merged = merged_plan(self.stock.plan(), scheduled.as_deref())?;
        // Runs without amendments go on sharing their plan.
        let plan = scheduled.filter(|it| **it == merged).unwrap_or_else(|| Arc::new(merged));
        let day_start = day_start.unwrap_or(self.stock.day_start());
        self.adopt(plan, day_start, allow_displacement, now).map_err(explain)
    }

    fn outcome_of_update(&self, update: &Update) -> Option<Result<Moved, Refusal>> {
        let reused = Err(Reason::RequestIdReused.into());
        let (fingerprint, outcome) = if let Some(past) = self.history.update(&update.id) {
            (past.fingerprint, Ok(past.moved.clone()))
        } else if let Some(past) = self.refusals.get(&update.id) {
            (past.fingerprint, Err(past.refusal))
        } else {
            return self.ledger.by_request(&update.id).map(|_| reused);
        };
        Some(if fingerprint == update.fingerprint { outcome } else { reused })
    }

    fn adopt(
        &mut self,
        plan: Arc<Plan>,
        day_start: Time,
        allow_displacement: bool,
        now: Time,
    ) -> Result<Moved, Refusal> {
        if plan == *self.stock.plan() && day_start == self.stock.day_start() {
            return Ok(Moved::default());
        }
        let transfer = Transfer::new(self, plan, day_start, now);
        if transfer.stranded() > 0 && !allow_displacement {
            return Err(Reason::WouldDisplace.at(transfer.stranded()));
        }
        let moved = transfer.complete(self, now);
        self.history.revision = self.history.revision.saturating_add(1);
        self.rebuild_waitlist();
        // An earlier departure may have closed a waiter's sale.
        self.expire_due(now);
        self.serve_waiters(now);
        Ok(moved)
    }
}

/// Made from the refusal alone, so that a retry reads the same.
fn explain(Refusal { reason, subject }: Refusal) -> Rejection {
    let message = match reason {
        Reason::WouldDisplace => {
            let bookings = match subject {
                1 => "1 booking".into(),
                u8::MAX => format!("{subject} or more bookings"),
                _ => format!("{subject} bookings"),
            };
            &format!("it would displace {bookings}; allow displacement to go ahead")
        }
        Reason::WrongState => "the run is not at the expected revision; read it again",
        Reason::Overloaded => "too many requests are being refused; try later",
        _ => {
            return Rejection::new(
                Reason::RequestIdReused,
                "the request id was used for another request",
            );
        }
    };
    Rejection::new(reason, message)
}
