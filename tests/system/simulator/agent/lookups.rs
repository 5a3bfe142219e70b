//! The agent's calls that only read.

use railstock_proto::v1::batch_get_availability_response::result::Outcome;
use railstock_proto::v1::{self, Availability, Ride, RunId};
use rand::random_range;

use super::Agent;
use super::trains::{Run, ride_on};

impl Agent {
    /// Each call must have an answer that a caller could expect.
    pub(super) async fn browse(&mut self, run: Run) {
        let ride = self.ride(run);
        let Ride { origin, date, .. } = ride.clone();
        let transfers = v1::SearchTransfersRequest {
            origin,
            destination: "VI1".into(),
            date,
            ..Default::default()
        };
        self.ask(async |api| api.inventory().search_transfers(transfers.clone()).await).await.ok();
        self.ask(async |api| api.seat_map(&ride).await).await.ok();
        self.check_stations().await;
        self.audit(run).await;
    }

    /// Every timetable of the agent's has the same stations.
    async fn check_stations(&self) {
        let (mut request, mut listed) =
            (v1::ListStationsRequest { page_size: 3, ..Default::default() }, Vec::new());
        while listed.is_empty() || !request.page_token.is_empty() {
            let page = self.ask(async |api| api.timetable().list_stations(request.clone()).await);
            let page = page.await.unwrap().into_inner();
            listed.extend(page.stations);
            request.page_token = page.next_page_token;
        }
        let wanted = &listed[random_range(0..listed.len())];
        let request = v1::FindStationsRequest { query: wanted.name.clone(), limit: 10 };
        let found = self.ask(async |api| api.timetable().find_stations(request.clone()).await);
        let found = found.await.unwrap().into_inner().stations;
        let summary = self.ask(async |api| api.summary().await).await.unwrap();
        if !found.contains(wanted) || listed.len() != summary.stations as usize {
            self.breach("each station is listed once, and found by its name", (&listed, found));
        }
    }

    /// What is left on a run, by any of the calls that say. A router whose timetable is behind may
    /// not know the run yet, and a search does not wait for a shard that is down.
    pub(super) async fn left(&self, run: Run, id: &RunId) -> Option<Availability> {
        let ride = ride_on(id.clone());
        match random_range(0..3) {
            0 => self.ask(async |api| api.availability(&ride).await).await.ok(),
            1 => {
                let rides = vec![ride];
                let request = v1::BatchGetAvailabilityRequest { rides, max_staleness: None };
                let batch = self
                    .ask(async |api| api.inventory().batch_get_availability(request.clone()).await);
                match batch.await.unwrap().into_inner().results.pop()?.outcome? {
                    Outcome::Availability(left) => Some(left),
                    Outcome::Failure(_) => None,
                }
            }
            _ => {
                let Ride { origin, destination, date, .. } = self.services[run.train]?.ride(run);
                let request = v1::SearchRequest { origin, destination, date, max_staleness: None };
                let found = self.ask(async |api| api.inventory().search(request.clone()).await);
                let offers = found.await.ok()?.into_inner().offers.into_iter();
                offers.filter_map(|it| it.availability).find(|it| it.run.as_ref() == Some(id))
            }
        }
    }

    /// Whether a list of the day's runs has this one, and no older than it was shown.
    pub(super) async fn is_listed(&self, shown: &v1::Run) -> bool {
        let (service_date, train) = (shown.id.clone().unwrap().service_date, shown.train.clone());
        let request = v1::ListRunsRequest { service_date, train, ..Default::default() };
        let page = self.ask(async |api| api.operations().list_runs(request.clone()).await).await;
        let runs = page.map(|it| it.into_inner().runs).unwrap_or_default();
        runs.iter().any(|it| it.id == shown.id && it.revision >= shown.revision)
    }
}
