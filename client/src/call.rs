//! Which method takes each request.

use prost::Message;
use railstock_proto::api;

/// A request of the API that has one response, such as [`api::BookRequest`].
pub trait Call: Message {
    type Response: Message + Default;

    #[doc(hidden)]
    const PATH: &str;
    /// Its field in an `ExchangeRequest`, if the stream carries it.
    #[doc(hidden)]
    const FIELD: Option<u32> = None;
}

macro_rules! calls {
    ($($service:ident {
        $($method:ident($request:ident) -> $response:ident $(in field $field:literal)?;)*
    })*) => {
        $($(impl Call for api::$request {
            type Response = api::$response;

            const PATH: &str =
                concat!("/railstock.v1.", stringify!($service), "/", stringify!($method));
            $(const FIELD: Option<u32> = Some($field);)?
        })*)*

        #[cfg(test)]
        const PATHS: &[&str] = &[$($(api::$request::PATH,)*)*];
    };
}

calls! {
    InventoryService {
        Book(BookRequest) -> BookResponse in field 3;
        Confirm(ConfirmRequest) -> ConfirmResponse in field 4;
        Cancel(CancelRequest) -> CancelResponse in field 5;
        GetAvailability(GetAvailabilityRequest) -> GetAvailabilityResponse in field 6;
        Search(SearchRequest) -> SearchResponse in field 7;
        SearchTransfers(SearchTransfersRequest) -> SearchTransfersResponse;
        BatchGetAvailability(BatchGetAvailabilityRequest) -> BatchGetAvailabilityResponse;
        GetSeatMap(GetSeatMapRequest) -> GetSeatMapResponse;
        BatchBook(BatchBookRequest) -> BatchBookResponse;
        ExtendHold(ExtendHoldRequest) -> ExtendHoldResponse;
        GetBooking(GetBookingRequest) -> GetBookingResponse;
        ListBookings(ListBookingsRequest) -> ListBookingsResponse;
        FindBookings(FindBookingsRequest) -> FindBookingsResponse;
        BookJourney(BookJourneyRequest) -> BookJourneyResponse;
        ConfirmJourney(ConfirmJourneyRequest) -> ConfirmJourneyResponse;
        CancelJourney(CancelJourneyRequest) -> CancelJourneyResponse;
        UpdateTickets(UpdateTicketsRequest) -> UpdateTicketsResponse;
        JoinWaitlist(JoinWaitlistRequest) -> JoinWaitlistResponse;
        GetWait(GetWaitRequest) -> GetWaitResponse;
        CancelWait(CancelWaitRequest) -> CancelWaitResponse;
        GetJourney(GetJourneyRequest) -> GetJourneyResponse;
    }
    TimetableService {
        GetTimetable(GetTimetableRequest) -> GetTimetableResponse;
        ListStations(ListStationsRequest) -> ListStationsResponse;
        FindStations(FindStationsRequest) -> FindStationsResponse;
        GetTrain(GetTrainRequest) -> GetTrainResponse;
        PutTrain(PutTrainRequest) -> PutTrainResponse;
        RemoveTrain(RemoveTrainRequest) -> RemoveTrainResponse;
    }
    OperationsService {
        ListRuns(ListRunsRequest) -> ListRunsResponse;
        GetRun(GetRunRequest) -> GetRunResponse;
        UpdateRun(UpdateRunRequest) -> UpdateRunResponse;
        ListRunChanges(ListRunChangesRequest) -> ListRunChangesResponse;
        GetDemand(GetDemandRequest) -> GetDemandResponse;
    }
    ClusterService {
        GetStatus(GetStatusRequest) -> GetStatusResponse;
        DrainShard(DrainShardRequest) -> DrainShardResponse;
        SetClock(SetClockRequest) -> SetClockResponse;
        CheckCluster(CheckClusterRequest) -> CheckClusterResponse;
        SetReplicas(SetReplicasRequest) -> SetReplicasResponse;
        ReplayBookings(ReplayBookingsRequest) -> ReplayBookingsResponse;
        ResumeShard(ResumeShardRequest) -> ResumeShardResponse;
    }
}

#[cfg(test)]
#[test]
fn every_unary_method_is_listed() {
    let files = prost_types::FileDescriptorSet::decode(railstock_proto::DESCRIPTORS).unwrap().file;
    let mut paths = Vec::new();
    for service in files.iter().flat_map(|file| &file.service) {
        let unary =
            service.method.iter().filter(|it| !it.client_streaming() && !it.server_streaming());
        paths.extend(unary.map(|it| format!("/railstock.v1.{}/{}", service.name(), it.name())));
    }
    let mut listed = PATHS.to_vec();
    paths.sort();
    listed.sort();
    assert_eq!(listed, paths);
}
