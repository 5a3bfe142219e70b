//! What the railway's staff do while the callers race. They do one thing at a time, so they know how
//! each run is disrupted.

use std::collections::BTreeSet;
use std::time::Duration;

use railstock_client::{Client, Error};
use railstock_proto::api::operations_service_client::OperationsServiceClient;
use railstock_proto::api::reaccommodate_response::Result as PartyResult;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::update_run_request::{Change, Delay, Stretch};
use railstock_proto::api::{
    Booking, BookingState, ReaccommodateRequest, RunState, UpdateRunRequest,
};
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};
use tokio::time::{sleep, timeout};

use super::orders::trip_of;
use super::snapshot::{Snapshot, is_live};
use super::trains::{CONSISTS, Disruption, STOPS, TRAINS};
use super::{Commuters, STAGGER, connections, succession};
use crate::simulator::agent::calls::{ask_clients, breach};
use crate::simulator::agent::legs::any_legs;
use crate::simulator::report::note_outcome;
use crate::support::duration;

const DELAY_MINUTES: [u64; 5] = [0, 20, 40, 100, 160];
/// It keeps parties to the trains of their own day.
const MAX_DELAY: Duration = Duration::from_hours(10);
/// About as long as a re-accommodation takes when nothing fails.
const REACCOMMODATION_TIME: Duration = Duration::from_millis(150);

/// What they have done, where the next snapshot must show it.
pub(super) enum Duty {
    Delayed {
        train: usize,
    },
    /// With the ids of the bookings that were left over.
    Reaccommodated(BTreeSet<String>),
    Imported,
}

impl Commuters {
    pub(super) async fn do_duty(&self) -> Option<Duty> {
        sleep(random_range(Duration::ZERO..2 * STAGGER)).await;
        let train_of = |is_fit: fn(&Booking) -> bool| self.pick(is_fit).map(|it| trip_of(it).0);
        let is_let_down = |it: &Booking| it.state() == BookingState::Displaced || it.misconnected;
        match random_range(0..40) {
            0..8 => {
                return self.delay(train_of(|it| is_live(it) && !it.journey_id.is_empty())?).await;
            }
            8..12 => self.disrupt(train_of(is_live)?).await,
            12..20 => {
                let train = self.trains.cut_short.borrow_mut().pop_first()?;
                self.reinstate(train).await;
            }
            20..30 if self.snapshot.all().any(is_let_down) => {
                return Some(self.reaccommodate().await);
            }
            30 => {
                self.is_retimed.update(|it| !it);
                self.import().await;
                return Some(Duty::Imported);
            }
            _ => {}
        }
        None
    }

    pub(super) async fn check_duty(&self, duty: Option<Duty>, before: &Snapshot) {
        let verdict = match duty {
            Some(Duty::Delayed { train }) => {
                connections::check(TRAINS[train].0, before, &self.snapshot, &self.diary.borrow())
            }
            Some(Duty::Reaccommodated(left)) => {
                succession::check_left_over(&left, before, &self.snapshot, &self.diary.borrow())
            }
            Some(Duty::Imported) => {
                for train in 0..TRAINS.len() {
                    let legs = self.get_run(train).await.legs;
                    if legs.iter().flat_map(|it| &it.origin).any(|it| it.expected_time.is_some()) {
                        note_outcome("DELAY_OUTLASTED_IMPORT");
                    }
                }
                Ok(())
            }
            None => Ok(()),
        };
        verdict.unwrap_or_else(|it| it.raise());
    }

    async fn delay(&self, train: usize) -> Option<Duty> {
        let stop = if random_bool(0.5) { 0 } else { random_range(1..STOPS.len()) };
        let minutes = *DELAY_MINUTES.choose(&mut rng())?;
        let before = self.trains.disruptions.borrow()[train][stop.saturating_sub(1)];
        // The train would arrive before it had left the stop before.
        if stop > 0 && minutes + 60 <= before.delay_minutes {
            return None;
        }
        let duration = duration(Duration::from_mins(minutes));
        let delay = Kind::Delay(Delay { origin: STOPS[stop].into(), duration });
        self.update_run(train, [delay], stop..STOPS.len(), |it| it.delay_minutes = minutes).await;
        Some(Duty::Delayed { train })
    }

    async fn disrupt(&self, train: usize) {
        self.trains.cut_short.borrow_mut().insert(train);
        let (legs, stop) = (any_legs(), random_range(0..STOPS.len()));
        match random_range(0..4) {
            0 => {
                let skip = Kind::SkipStop(STOPS[stop].into());
                self.update_run(train, [skip], stop..stop + 1, |it| it.is_skipped = true).await;
            }
            1 => {
                let [origin, destination] = [legs.start, legs.end].map(|it| STOPS[it].into());
                let cancel = Kind::CancelBetween(Stretch { origin, destination });
                self.update_run(train, [cancel], legs, |it| it.is_leg_cancelled = true).await;
            }
            2 => {
                let shorten = Kind::ReplaceConsist(CONSISTS[1].into());
                self.update_run(train, [shorten], 0..0, |_| {}).await;
            }
            _ => {
                let cancel = Kind::SetState(RunState::Cancelled.into());
                self.update_run(train, [cancel], 0..0, |_| {}).await;
            }
        }
    }

    async fn reinstate(&self, train: usize) {
        let changes = [
            Kind::SetState(RunState::Running.into()),
            Kind::Reinstate(Stretch::default()),
            Kind::ReplaceConsist(CONSISTS[0].into()),
        ];
        let reinstate = |it: &mut Disruption| (it.is_skipped, it.is_leg_cancelled) = (false, false);
        self.update_run(train, changes, 0..STOPS.len(), reinstate).await;
    }

    /// `effect` is what the changes do to each of `stops`.
    async fn update_run(
        &self,
        train: usize,
        changes: impl IntoIterator<Item = Kind>,
        stops: std::ops::Range<usize>,
        effect: impl Fn(&mut Disruption),
    ) {
        let request = UpdateRunRequest {
            request_id: self.next_request_id(),
            run: Some(self.trains.runs[train].clone()),
            changes: changes.into_iter().map(|it| Change { kind: Some(it) }).collect(),
            allow_displacement: true,
            ..Default::default()
        };
        match self.call(request.clone()).await {
            Ok(done) => done.reseated.iter().chain(&done.displaced).for_each(|it| self.see(it)),
            Err(reason) => breach("a run takes a sound update", (request, reason)),
        }
        self.trains.disruptions.borrow_mut()[train][stops].iter_mut().for_each(effect);
    }

    /// Half of the calls are cut short, and then sent again.
    async fn reaccommodate(&self) -> Duty {
        let request = ReaccommodateRequest {
            request_id: self.next_request_id(),
            runs: self.trains.runs.clone(),
            max_delay: duration(MAX_DELAY),
            ..Default::default()
        };
        tracing::debug!(request.request_id, "the staff re-accommodate");
        let (clients, send) = (self.clients(), async |it: &Client| self.stream(it, &request).await);
        let cut = random_range(Duration::ZERO..REACCOMMODATION_TIME);
        if random_bool(0.5) && timeout(cut, ask_clients(&clients, &send)).await.is_err() {
            note_outcome("REACCOMMODATION_CUT");
        }
        Duty::Reaccommodated(ask_clients(&clients, &send).await.unwrap())
    }

    /// Returns the ids of the bookings that are left over.
    async fn stream(
        &self,
        client: &Client,
        request: &ReaccommodateRequest,
    ) -> Result<BTreeSet<String>, Error> {
        let mut service = OperationsServiceClient::new(client.channel());
        let mut responses = service.reaccommodate(request.clone()).await?.into_inner();
        let mut left = BTreeSet::new();
        while let Some(response) = responses.message().await? {
            for PartyResult { booking, replacement, .. } in response.results {
                match replacement {
                    Some(new) => {
                        note_outcome("REACCOMMODATED");
                        self.see(&new);
                    }
                    None => left.extend(booking.map(|it| it.id)),
                }
            }
        }
        Ok(left)
    }
}
