//! Changes a run's plan while it is on sale: by an operator's update, or by a new timetable.

use std::sync::Arc;

use super::Run;
use super::transfer::Transfer;
use crate::update::{changed_plan, merged_plan};
use crate::{
    Change, Moved, PastUpdate, Plan, Reason, Refusal, Rejection, RequestKey, Time, Update, limits,
};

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
            return outcome.map_err(|refusal| self.explain_again(refusal, update.changes, now));
        }
        let (id, fingerprint) = (update.id.clone(), update.fingerprint);
        match self.apply(update, now) {
            Ok(moved) => {
                let updates = &mut self.history.updates;
                if updates.len() >= limits::UPDATES {
                    updates.remove(0);
                }
                updates.push(PastUpdate { id, fingerprint, moved: moved.clone() });
                Ok(moved)
            }
            // Even a mistake is remembered, as somebody else's update may put it right.
            Err((refusal, rejection)) => {
                let key = RequestKey::of_no_seller(&id);
                let remembered = self.remember(key, fingerprint, refusal, now, may_remember);
                Err(remembered.map_or_else(|reason| explain(reason.into()), |()| rejection))
            }
        }
    }

    /// A failure comes as what to remember, and what to answer.
    fn apply(&mut self, update: Update, now: Time) -> Result<Moved, (Refusal, Rejection)> {
        let refuse = |refusal| (refusal, explain(refusal));
        if update.expected_revision.is_some_and(|it| it != self.history.revision) {
            return Err(refuse(Reason::WrongState.into()));
        }
        let plan = changed_plan(&self.stock, update.changes, self.version, now)
            .map_err(|rejection| (rejection.refusal(), rejection))?;
        let day_start = self.stock.day_start();
        self.adopt(Arc::new(plan), day_start, update.allow_displacement, now).map_err(refuse)
    }

    /// The words for a bad change are not kept, but can be had again while it is still bad.
    fn explain_again(&self, refusal: Refusal, changes: Vec<Change>, now: Time) -> Rejection {
        let again = changed_plan(&self.stock, changes, self.version, now).err();
        again.filter(|it| it.refusal() == refusal).unwrap_or_else(|| explain(refusal))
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
        let (key, reused) =
            (RequestKey::of_no_seller(&update.id), Err(Reason::RequestIdReused.into()));
        if let Some(past) = self.history.update(&update.id) {
            let is_retry = past.fingerprint == update.fingerprint;
            Some(if is_retry { Ok(past.moved.clone()) } else { reused })
        } else if self.ledger.by_request(key).is_some() {
            Some(reused)
        } else {
            self.refusals.replay(key, update.fingerprint).map(Err)
        }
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
        // They gather afresh on the new plan.
        self.release_gathered();
        let moved = transfer.complete(self);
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
        Reason::RequestIdReused => "the request id was used for another request",
        _ => {
            let message = "this request was refused before the run last changed; use a new id";
            let change = (subject < u8::MAX).then_some(subject.into());
            return Rejection { change, ..Rejection::new(reason, message) };
        }
    };
    Rejection::new(reason, message)
}
