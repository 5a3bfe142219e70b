//! Applying the steps of journeys and changes of ticket, and listing those that the shard owes.

use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_proto::internal::write::{Acknowledge, CancelJourney, Decide, Notify, Query};
use railstock_shard::Slot;
use railstock_shard::convert::{FromWire, Malformed, run_address};
use railstock_stock::{Decision, OutboxMessage, Participant, Time};
use railstock_timetable::RunKey;

use super::State;

impl State {
    pub(super) fn decide(&mut self, key: RunKey, step: Decide) -> Result<pb::Answer, Malformed> {
        let (refusal, now) = (step.refusal.map(FromWire::from_wire).transpose()?, self.clock);
        Ok(self.amend(key, step.coordinator, |run, number| run.decide(number, refusal, now)))
    }

    pub(super) fn cancel_journey(&mut self, key: RunKey, step: CancelJourney) -> pb::Answer {
        let (unless_confirmed, now) = (step.unless_confirmed, self.clock);
        self.amend(key, step.coordinator, |run, it| run.cancel_journey(it, unless_confirmed, now))
    }

    pub(super) fn query(&mut self, key: RunKey, step: Query) -> pb::Answer {
        let now = self.clock;
        self.amend(key, step.coordinator, |run, number| {
            run.advance(now);
            if step.lost { run.lose_part(number, now) } else { Ok(()) }
        })
    }

    pub(super) fn acknowledge(&mut self, key: RunKey, step: Acknowledge) -> pb::Answer {
        let index = step.index.try_into().unwrap_or(u8::MAX);
        self.amend(key, step.coordinator, |run, number| run.acknowledge(number, index, step.step))
    }

    pub(super) fn lock(
        &mut self,
        key: RunKey,
        step: pb::Participant,
    ) -> Result<pb::Answer, Malformed> {
        let (participant, now) = (Participant::from_wire(step)?, self.clock);
        Ok(self.change_booking(key, |run| run.lock(participant, now)))
    }

    pub(super) fn notify(&mut self, key: RunKey, step: Notify) -> Result<pb::Answer, Malformed> {
        let participant = Participant::from_field(step.participant)?;
        let (decision, now) = (Decision::from_field(step.decision)?, self.clock);
        Ok(self.change_booking(key, |run| run.notify(&participant, decision, now)))
    }

    /// Each with the run that has it. A frozen run's go with it.
    pub(crate) fn outbox(&self, now: Time) -> impl Iterator<Item = (RunKey, OutboxMessage)> {
        let runs = self.runs.with_messages();
        runs.filter(|(key, _)| self.slots.ownership(Slot::of(*key)) == Ownership::Owned).flat_map(
            move |(key, run)| run.outbox(run_address(key), now).map(move |message| (key, message)),
        )
    }
}
