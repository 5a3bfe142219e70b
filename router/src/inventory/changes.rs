//! A change of ticket: the new booking is a primary, and the old one its only follower.

use railstock_cluster::convert::ToWire;
use railstock_cluster::faults::crash_point;
use railstock_proto::internal::write;
use railstock_stock::Reason as Stock;

use super::links::{Courier, Gathered, Record};
use super::refusals::explain;
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::BookingId;

impl Courier<'_> {
    /// Takes a booking that Book has made, or found again, to where its caller may see it.
    pub(super) async fn complete(self, mut record: Record) -> Outcome<Record> {
        if record.is_preparing() {
            crash_point("change-prepared");
            let (_, follower) = record.followers()?.pop().ok_or_else(Failure::unexpected_answer)?;
            let old = BookingId::of(follower.replaced.ok_or_else(Failure::unexpected_answer)?)?;
            let locked = self.insist(old, write::Kind::Lock(follower.to_wire())).await;
            crash_point("change-locked");
            record = self.conclude(&record, Gathered::of(&[locked])).await?;
            crash_point("change-concluded");
        }
        let primary = record.booking.primary();
        // An old booking that is only to stay locked can wait for its shard to be told.
        if primary.is_some_and(|primary| !primary.decision.stage.is_undecided()) {
            self.hurry(&record).await;
        }
        match primary.and_then(|primary| primary.refusal) {
            Some((_, refusal)) if refusal.reason == Stock::WrongState => {
                Err(Reason::WrongState.because("only a confirmed booking can be replaced"))
            }
            Some((_, refusal)) => Err(explain(refusal).within("replaces")),
            None => {
                self.catch_up(std::slice::from_mut(&mut record))
                    .await
                    .map_err(Failure::in_doubt)?;
                Ok(record)
            }
        }
    }
}
