//! Applying the steps of journeys and changes of ticket, and listing those that the shard owes.

use railstock_cluster::Slot;
use railstock_cluster::convert::{FromWire, Malformed, run_address};
use railstock_proto::internal as pb;
use railstock_proto::internal::Tenure;
use railstock_proto::internal::write::{CancelJourney, Conclude, Consult, Tell, Told};
use railstock_stock::{Decision, Errand, Follower, Time};
use railstock_timetable::RunKey;

use super::State;

impl State {
    pub(super) fn conclude(
        &mut self,
        key: RunKey,
        step: Conclude,
    ) -> Result<pb::Answer, Malformed> {
        let (refusal, now) = (step.refusal.map(FromWire::from_wire).transpose()?, self.clock);
        Ok(self.amend(key, step.primary, |run, number| run.conclude(number, refusal, now)))
    }

    pub(super) fn cancel_journey(&mut self, key: RunKey, step: CancelJourney) -> pb::Answer {
        let (unless_confirmed, now) = (step.unless_confirmed, self.clock);
        self.amend(key, step.primary, |run, it| run.cancel_journey(it, unless_confirmed, now))
    }

    pub(super) fn consult(&mut self, key: RunKey, step: Consult) -> pb::Answer {
        let now = self.clock;
        self.amend(key, step.primary, |run, number| {
            run.advance(now);
            if step.lost { run.lose_part(number, now) } else { Ok(()) }
        })
    }

    pub(super) fn told(&mut self, key: RunKey, step: Told) -> pb::Answer {
        let index = step.index.try_into().unwrap_or(u8::MAX);
        self.amend(key, step.primary, |run, number| run.told(number, index, step.step))
    }

    pub(super) fn lock(
        &mut self,
        key: RunKey,
        step: pb::Follower,
    ) -> Result<pb::Answer, Malformed> {
        let (follower, now) = (Follower::from_wire(step)?, self.clock);
        Ok(self.change_booking(key, |run| run.lock(follower, now)))
    }

    pub(super) fn tell(&mut self, key: RunKey, step: Tell) -> Result<pb::Answer, Malformed> {
        let follower = Follower::from_field(step.follower)?;
        let (decision, now) = (Decision::from_field(step.decision)?, self.clock);
        Ok(self.change_booking(key, |run| run.tell(&follower, decision, now)))
    }

    /// Each with the run that has it. A frozen run's go with it.
    pub(crate) fn errands(&self, now: Time) -> impl Iterator<Item = (RunKey, Errand)> {
        let runs = self.runs.with_errands();
        runs.filter(|(key, _)| self.slots.tenure(Slot::of(*key)) == Tenure::Owned).flat_map(
            move |(key, run)| run.errands(run_address(key), now).map(move |errand| (key, errand)),
        )
    }
}
