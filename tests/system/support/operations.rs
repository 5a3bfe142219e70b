//! The client's calls to `OperationsService`, which name a run by any ride on it.

use std::time::{Duration, SystemTime};

use railstock_proto::v1::operations_service_client::OperationsServiceClient;
use railstock_proto::v1::update_run_request::Change;
use railstock_proto::v1::update_run_request::change::Kind;
use railstock_proto::v1::*;
use tonic::Status;
use tonic::transport::Channel;

use super::{Api, sale};

impl Api {
    pub(crate) fn operations(&self) -> OperationsServiceClient<Channel> {
        OperationsServiceClient::new(self.channel.clone())
    }

    pub(crate) async fn run_id(&self, ride: &Ride) -> RunId {
        self.availability(ride).await.unwrap().run.unwrap()
    }

    pub(crate) async fn run(&self, ride: &Ride) -> Run {
        let request = GetRunRequest { run: Some(self.run_id(ride).await) };
        self.operations().get_run(request).await.unwrap().into_inner().run.unwrap()
    }

    /// How many tickets count against each of the run's quotas.
    pub(crate) async fn quota_used(&self, ride: &Ride) -> Vec<u32> {
        let kinds = self.run(ride).await.rules.into_iter().filter_map(|rule| rule.kind);
        let used = kinds.filter_map(|kind| match kind {
            rule::Kind::Quota(quota) => Some(quota.used),
            _ => None,
        });
        used.collect()
    }

    pub(crate) async fn change(
        &self,
        ride: &Ride,
        changes: impl IntoIterator<Item = Kind>,
    ) -> Result<UpdateRunResponse, Status> {
        self.update(ride, update(changes)).await
    }

    pub(crate) async fn update(
        &self,
        ride: &Ride,
        request: UpdateRunRequest,
    ) -> Result<UpdateRunResponse, Status> {
        let request = UpdateRunRequest { run: Some(self.run_id(ride).await), ..request };
        Ok(self.operations().update_run(request).await?.into_inner())
    }

    pub(crate) async fn state_of(&self, booking: &Booking) -> BookingState {
        self.booking(&booking.id).await.unwrap().state()
    }
}

/// These changes, under a new request id.
pub(crate) fn update(changes: impl IntoIterator<Item = Kind>) -> UpdateRunRequest {
    UpdateRunRequest {
        request_id: format!("update-{:x}", rand::random::<u64>()),
        changes: changes.into_iter().map(|kind| Change { kind: Some(kind) }).collect(),
        ..UpdateRunRequest::default()
    }
}

/// A sale of one second-class seat that will wait an hour for it.
pub(crate) fn waiter(ride: &Ride) -> BookRequest {
    let until = SystemTime::now() + Duration::from_secs(60 * 60);
    BookRequest { wait_until: Some(until.into()), ..sale(ride) }
}
