use railstock_proto::v1;
use tokio::time::Instant;

use crate::failure::{Failure, Outcome};
use crate::router::Router;

impl Router {
    pub(super) async fn book_journey(&self, _: &v1::BookJourneyRequest, _: Instant) -> Outcome<v1::Journey> {
        Err(Failure::unexpected_answer())
    }
    pub(super) async fn confirm_journey(&self, _: &v1::ConfirmJourneyRequest, _: Instant) -> Outcome<v1::Journey> {
        Err(Failure::unexpected_answer())
    }
    pub(super) async fn cancel_journey(&self, _: &v1::CancelJourneyRequest, _: Instant) -> Outcome<v1::Journey> {
        Err(Failure::unexpected_answer())
    }
    pub(super) async fn get_journey(&self, _: &v1::GetJourneyRequest, _: Instant) -> Outcome<v1::Journey> {
        Err(Failure::unexpected_answer())
    }
}
