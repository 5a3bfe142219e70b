//! The client's calls about journeys.

use railstock_proto::v1::book_journey_request::Part;
use railstock_proto::v1::*;
use tonic::Status;

use super::{Api, hold};

impl Api {
    pub(crate) async fn book_journey(
        &self,
        request: BookJourneyRequest,
    ) -> Result<Journey, Status> {
        Ok(self.inventory().book_journey(request).await?.into_inner().journey.unwrap())
    }

    pub(crate) async fn confirm_journey(&self, id: &str) -> Result<Journey, Status> {
        let request = ConfirmJourneyRequest { journey_id: id.into() };
        Ok(self.inventory().confirm_journey(request).await?.into_inner().journey.unwrap())
    }

    pub(crate) async fn cancel_journey(
        &self,
        id: &str,
        unless_confirmed: bool,
    ) -> Result<Journey, Status> {
        let request = CancelJourneyRequest { journey_id: id.into(), unless_confirmed };
        Ok(self.inventory().cancel_journey(request).await?.into_inner().journey.unwrap())
    }

    pub(crate) async fn journey(&self, id: &str) -> Result<Journey, Status> {
        let request = GetJourneyRequest { journey_id: id.into() };
        Ok(self.inventory().get_journey(request).await?.into_inner().journey.unwrap())
    }
}

/// A hold on one second-class seat on each ride, under a new request id.
pub(crate) fn journey(rides: &[&Ride]) -> BookJourneyRequest {
    let part = |ride: &&Ride| Part {
        ride: Some((*ride).clone()),
        seat_class: "second".into(),
        ..Part::default()
    };
    BookJourneyRequest {
        request_id: hold(rides[0]).request_id,
        parts: rides.iter().map(part).collect(),
        ..BookJourneyRequest::default()
    }
}

/// A hold on one second-class seat, in place of `old`.
pub(crate) fn change_of(old: &Booking, ride: &Ride) -> BookRequest {
    BookRequest { replaces: old.id.clone(), ..hold(ride) }
}
