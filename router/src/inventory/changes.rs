//! A change of ticket: the new booking is a coordinator, and the old one its only participant.

use railstock_proto::internal::write;
use railstock_shard::convert::ToWire;
use railstock_stock::Reason as Stock;

use super::links::{Driver, Record, Votes};
use super::refusals::explain;
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;

impl Driver<'_> {
    /// Takes a booking that Book has made, or found again, to where its caller may see it.
    pub(super) async fn complete(self, mut record: Record) -> Outcome<Record> {
        if record.is_preparing() {
            railstock_net::Env::default().crash_point("change-prepared");
            let (_, participant) =
                record.participants()?.pop().ok_or_else(Failure::unexpected_answer)?;
            let old = BookingId::of(participant.replaced.ok_or_else(Failure::unexpected_answer)?)?;
            let locked = self.insist(old, write::Kind::Lock(participant.to_wire())).await;
            railstock_net::Env::default().crash_point("change-locked");
            record = self.decide(&record, Votes::of(&[locked])).await?;
            railstock_net::Env::default().crash_point("change-concluded");
        }
        let coordinator = record.booking.coordinator();
        // An old booking that is only to stay locked can wait for its shard to be told.
        if coordinator.is_some_and(|coordinator| !coordinator.decision.stage.is_undecided()) {
            self.hurry(&record).await;
        }
        match coordinator.and_then(|coordinator| coordinator.refusal) {
            Some((_, refusal)) if refusal.reason == Stock::WrongState => {
                Err(Reason::WrongState.because("only a confirmed booking can be replaced"))
            }
            Some((_, refusal)) => Err(explain(refusal).within("replaces")),
            None => {
                self.resolve(std::slice::from_mut(&mut record)).await.map_err(Failure::in_doubt)?;
                Ok(record)
            }
        }
    }
}
