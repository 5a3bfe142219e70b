use railstock_proto::v1;
use tokio::time::Instant;

use crate::failure::{Failure, Outcome};
use crate::router::Router;

impl Router {
    pub(super) async fn search_transfers(
        &self,
        _: &v1::SearchTransfersRequest,
        _: Instant,
    ) -> Outcome<Vec<v1::Itinerary>> {
        Err(Failure::unexpected_answer())
    }
}
