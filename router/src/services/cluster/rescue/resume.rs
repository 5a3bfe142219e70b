//! Lets a rescued shard sell, and then mends what other runs had to do with the part that was lost.

use futures::{StreamExt, stream};
use railstock_proto::api::resume_shard_response::Unsettled;
use railstock_proto::internal::RescueStage;
use railstock_proto::internal::command::{EndSuspension, Kind};
use railstock_proto::{api, internal as pb};
use railstock_shard::{ShardId, Slot, Topology};

use super::Rescuer;
use crate::failure::Outcome;
use crate::ids::{BookingId, JourneyId};
use crate::limits::UNSETTLED_LISTED;
use crate::render::text;
use crate::services::cluster::topology::step_deadline;
use crate::services::timetable::{Keeper, OpenRuns, SCANS_AT_ONCE, StoredTimetable};
use crate::transaction::settlement;

impl Rescuer {
    pub(crate) async fn resume(
        &self,
        name: &str,
        note: &pb::Note,
    ) -> Outcome<api::ResumeShardResponse> {
        let (topology, id) = self.loaded(name).await?;
        let mut response = api::ResumeShardResponse::default();
        if topology.is_being_rescued(id) {
            // The replay may have cleared the way for a plan that was refused.
            response.warnings.extend(self.replan(&topology, id, note).await);
            let outgoing = topology.moves.iter().find(|it| it.source == id.0).cloned();
            self.client()
                .commit(id, Kind::EndSuspension(EndSuspension { outgoing }), step_deadline())
                .await?;
            self.client().env.crash_point("rescue-resumed");
            self.advance(&topology, id, RescueStage::Unspecified).await?;
            tracing::info!(shard = name, "a rescued shard sells again");
        }
        if let Err(failure) = self.mend(&topology, id, &mut response).await {
            let cause = failure.message;
            response.warnings.push(format!(
                "the shard sells, but other runs were not all looked at ({cause}); resume it again"
            ));
        }
        Ok(response)
    }

    async fn mend(
        &self,
        topology: &Topology,
        id: ShardId,
        response: &mut api::ResumeShardResponse,
    ) -> Outcome<()> {
        let view = self.views.current().await?;
        // The shard had a share of the passengers' records, and its replayed bookings are in none.
        if view.policy().keeps_records() {
            self.open_runs.enter_passengers(&view).await?;
        }
        let booked = self.open_runs.booked(&view).await?;
        let is_rescued = |run| topology.owner(Slot::of(run)) == id;
        let rescued = Vec::from_iter(booked.iter().copied().filter(|it| is_rescued(*it)));
        let settle =
            |run| settlement::settle_run(&self.open_runs.transactions, &view, run, &is_rescued);
        let mut runs = stream::iter(booked).map(settle).buffered(SCANS_AT_ONCE);
        while let Some(found) = runs.next().await {
            for (record, cause) in found? {
                let journey = record.journey().map(BookingId::of).transpose()?.map(JourneyId::of);
                let unsettled = Unsettled {
                    booking_id: record.id().to_string(),
                    journey_id: text(journey),
                    cause: cause.into(),
                };
                response.unsettled_count += 1;
                response
                    .unsettled
                    .extend((response.unsettled.len() < UNSETTLED_LISTED).then_some(unsettled));
            }
        }

        // These follow a change of plan, and had to wait until bookings could be read.
        let selling =
            view.timetable.merged_runs().filter(|it| is_rescued(it.run) || is_rescued(it.into));
        let OpenRuns { client, dispatcher, .. } = &self.open_runs;
        let stored = &StoredTimetable { client: client.clone(), views: self.views.clone() };
        let keeper = Keeper { stored, dispatcher, view: &view, is_dry_run: false };
        response.warnings.extend(
            keeper.keep_places(selling.filter_map(|it| view.run(it.into)).collect()).await?,
        );
        self.open_runs.mark_connections(&view, rescued).await
    }
}
