//! Asks every shard's search index which runs may have a passenger id or a reference.

use railstock_net::NodeClient;
use railstock_proto::internal as pb;
use railstock_shard::convert::FromWire;
use railstock_shard::search_order;
use railstock_stock::RunAddress;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::Dispatcher;
use super::survey::{Coverage, survey};
use crate::failure::Outcome;

impl Dispatcher {
    /// The first runs of the whole cluster, in [`search_order`], up to the request's limit.
    pub(crate) async fn candidates(
        &self,
        request: &pb::FindRunsRequest,
        deadline: Instant,
    ) -> Outcome<Vec<RunKey>> {
        let ask = |mut node: NodeClient, recipient| {
            let request = pb::FindRunsRequest { recipient, ..request.clone() };
            async move { node.find_runs(request).await }
        };
        let mut runs = Vec::new();
        let take = |found: pb::FindRunsResponse| {
            for run in found.runs {
                runs.push(RunKey::from_wire(RunAddress::from_wire(run)?)?);
            }
            runs.sort_by_key(search_order);
            runs.dedup();
            runs.truncate(request.limit as usize);
            Ok(Coverage { slots: found.slots, is_indexing: found.is_indexing })
        };
        survey(&self.client, deadline, ask, take).await?;
        Ok(runs)
    }
}
