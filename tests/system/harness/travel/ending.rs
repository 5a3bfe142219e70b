//! What a tour's runs hold once the clients have stopped.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use railstock_proto::v1::{Booking, Journey, RunId};

use crate::harness::calls::RunNumber;
use crate::harness::history::{LEGS, Legs};
use crate::support::{Api, Inspector, until_decided};

const LOOK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default)]
pub(super) struct Ending {
    /// The runs that still had a preparation or a message at the deadline.
    pub(super) unsettled: Vec<RunId>,
    pub(super) counts: Vec<(RunId, Legs, u32)>,
    pub(super) bookings: Vec<Booking>,
    pub(super) journeys: Vec<Journey>,
}

impl Ending {
    /// Counts come before bookings: a router that reads a booking delivers its shard's messages.
    pub(super) async fn of(
        runs: &[RunNumber],
        api: &Api,
        inspector: &Inspector,
        deadline: Instant,
    ) -> Ending {
        let mut ending = Ending::default();
        let mut ids = Vec::new();
        for run in runs {
            ids.push(api.run_id(&run.ride(&(0..LEGS))).await);
        }
        for id in &ids {
            while !inspector.is_settled(id).await {
                if Instant::now() > deadline {
                    ending.unsettled.push(id.clone());
                    break;
                }
                tokio::time::sleep(LOOK_INTERVAL).await;
            }
        }
        for (run, id) in runs.iter().zip(ids) {
            for legs in (0..LEGS).flat_map(|first| (first + 1..=LEGS).map(move |end| first..end)) {
                let left = api.left(&run.ride(&legs)).await;
                ending.counts.push((id.clone(), legs, left));
            }
        }
        let listed = list(runs, api).await;
        let journeys = listed.iter().map(|it| &it.journey_id).filter(|id| !id.is_empty());
        for id in BTreeSet::from_iter(journeys) {
            // The audit reports a journey that cannot be read.
            ending.journeys.extend(until_decided(async || api.journey(id).await).await);
        }
        // Reading a journey marks a connection that a router which died has left unmarked.
        ending.bookings = list(runs, api).await;
        ending
    }
}

async fn list(runs: &[RunNumber], api: &Api) -> Vec<Booking> {
    let mut bookings = Vec::new();
    for run in runs {
        bookings.extend(api.bookings(&run.ride(&(0..LEGS))).await);
    }
    bookings
}
