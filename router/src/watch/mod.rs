use std::sync::Arc;

use futures::stream::BoxStream;
use railstock_proto::v1;
use tokio::time::Instant;
use tonic::Status;

use crate::failure::{Failure, Outcome};
use crate::router::Router;

pub(crate) type Feed = BoxStream<'static, Result<v1::WatchBookingsResponse, Status>>;

impl Router {
    pub(crate) async fn watch_bookings(
        self: Arc<Router>,
        _: v1::WatchBookingsRequest,
        _: Instant,
    ) -> Outcome<Feed> {
        Err(Failure::unexpected_answer())
    }
}
