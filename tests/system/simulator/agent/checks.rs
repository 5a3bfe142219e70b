//! The promises that the agent holds the cluster to.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use railstock_proto::api::ListRunChangesRequest;
use railstock_proto::api::operations_service_client::OperationsServiceClient;
use railstock_proto::internal::TimetableFile;
use railstock_proto::v1::{self, Booking, BookingState, RunId, RunState, SaleState};
use railstock_store::{Disk, keys};
use tokio::time::{Instant, sleep};

use super::sales::is_open;
use super::staff::RELEASE;
use super::trains::{self, Run};
use super::{Agent, SLACK};
use crate::simulator::host::Host;
use crate::simulator::report::note_outcome;
use crate::support::{Api, PATIENCE, grown, places};

pub(super) fn time(timestamp: Option<prost_types::Timestamp>) -> SystemTime {
    timestamp.unwrap().try_into().unwrap()
}

fn time_of(call: &Option<v1::Call>) -> SystemTime {
    time(call.as_ref().unwrap().time)
}

fn is_live(booking: &&Booking) -> bool {
    is_open(booking) && booking.state() != BookingState::Waitlisted
}

impl Agent {
    pub(super) fn runs(&self) -> impl Iterator<Item = Run> + use<> {
        BTreeSet::from_iter(self.bookings.values().map(Run::of)).into_iter()
    }

    pub(super) fn bookings_on(&self, run: Run) -> impl Iterator<Item = &Booking> {
        self.bookings.values().filter(move |booking| Run::of(booking) == run)
    }

    /// `None` if nothing was sold on it, and the router does not know the train.
    pub(super) async fn id_of(&self, run: Run) -> Option<RunId> {
        if let Some(booking) = self.bookings_on(run).next() {
            return booking.run.clone();
        }
        let request = v1::GetTrainRequest { train: trains::name(run.train), ..Default::default() };
        let found = self.ask(async |api| api.timetable().get_train(request.clone()).await).await;
        let train_id = found.ok()?.into_inner().schedules.pop()?.train_id;
        Some(RunId { train_id, service_date: run.date.to_string() })
    }

    pub(super) fn may_be_deleted(&self, run: Run) -> bool {
        run.earliest() + self.retention < SystemTime::now()
    }

    /// Only such a run is sure to follow the timetable.
    fn is_to_come(run: Run) -> bool {
        run.earliest() > SystemTime::now() + SLACK
    }

    /// Judges a booking as a router has just shown it.
    pub(super) fn see(&mut self, new: Booking) {
        note_outcome(new.state().as_str_name());
        let is_pending = matches!(new.state(), BookingState::Held | BookingState::Waitlisted);
        if is_pending && time(new.expire_time) + SLACK < self.step_began {
            self.breach("a hold or a wait runs out", &new);
        }
        let Some(old) = self.bookings.insert(new.id.clone(), new.clone()) else { return };
        if new.version < old.version {
            self.breach("a write is never lost", (&old, &new));
        }
        let has_ended = old.state() == BookingState::Confirmed
            && time_of(&old.destination) + SLACK < self.step_began;
        let ride = |it: &Booking| (places(it), time_of(&it.origin), time_of(&it.destination));
        if has_ended && (new.state() == BookingState::Displaced || ride(&new) != ride(&old)) {
            self.breach("a ride that has ended stays as it was", (&old, &new));
        }
    }

    /// For a booking that has just been made.
    pub(super) fn check_is_scheduled(&mut self, booking: &Booking) {
        let run = Run::of(booking);
        let departure = self.services[run.train].map(|service| service.departure(run));
        if Agent::is_to_come(run) && departure != Some(time_of(&booking.origin)) {
            self.breach("a sale follows the timetable", (self.services[run.train], booking));
        }
    }

    /// Routers must be able to start with it, whichever shard is down.
    pub(super) fn check_is_stored(&mut self, version: u64) {
        let has_it = |host: &Host| {
            let copy = Disk::new(host.state().store.clone()).get(keys::TIMETABLE_COPY).unwrap();
            copy.is_some_and(|file: TimetableFile| file.version >= version)
        };
        let lacking = self.shards.iter().find(|nodes| !nodes.iter().any(|node| has_it(node)));
        if let Some(node) = lacking.map(|nodes| nodes[0].name.clone()) {
            self.breach("every shard has an acknowledged timetable", (version, node));
        }
    }

    pub(in crate::simulator) async fn audit_all(&mut self) {
        self.step_began = SystemTime::now();
        for run in self.runs() {
            self.audit(run).await;
        }
        self.audit_quiet_runs().await;
        self.market.audit_all().await;
        if let Some(commuters) = &mut self.commuters {
            commuters.audit_all().await;
        }
    }

    pub(super) async fn audit(&mut self, run: Run) {
        let Some(id) = self.id_of(run).await else { return };
        let listed = self.list(&id).await;
        let ids = BTreeSet::from_iter(listed.iter().map(|it| it.id.clone()));
        let is_missing = |id: &String, it: &mut Booking| Run::of(it) == run && !ids.contains(id);
        for (_, lost) in Vec::from_iter(self.bookings.extract_if(.., is_missing)) {
            match self.may_be_deleted(run) {
                true => note_outcome("DELETED"),
                false => self.breach("a booking is kept for its retention", lost),
            }
        }
        for booking in listed {
            self.check_replaced(&booking).await;
            self.see(booking);
        }
        if Agent::is_to_come(run) {
            self.check_run(run, id).await;
        }
    }

    async fn list(&self, run: &RunId) -> Vec<Booking> {
        let run = Some(run.clone());
        let request = v1::ListBookingsRequest { run, page_size: 1_000, ..Default::default() };
        self.ask(async |api| api.list(request.clone()).await).await.unwrap_or_default().bookings
    }

    async fn check_replaced(&mut self, new: &Booking) {
        if new.confirm_time.is_some()
            && self.bookings.get(&new.replaces).is_some_and(|old| old.replaced_by != new.id)
            && let Ok(old) = self.ask(async |api| api.booking(&new.replaces).await).await
        {
            if old.replaced_by != new.id {
                self.breach("a replaced ticket names its replacement", (&old, new));
            }
            self.see(old);
        }
    }

    /// Compares a run with the timetable in force.
    async fn check_run(&mut self, run: Run, id: RunId) {
        let request = v1::GetRunRequest { run: Some(id.clone()) };
        let shown = self.ask(async |api| api.operations().get_run(request.clone()).await).await;
        let shown = shown.ok().and_then(|it| it.into_inner().run);
        if let Some(shown) = shown.as_ref().filter(|it| it.revision > 0) {
            self.check_revisions(shown).await;
        }
        let shown = shown.filter(|it| it.state() != RunState::Cancelled);
        let found =
            shown.as_ref().map(|it| (time_of(&it.legs[0].origin), it.legs[0].capacity["second"]));
        let service = self.services[run.train];
        let is_right = match (found, service) {
            (Some((departure, seats)), Some(service)) => {
                departure == service.departure(run)
                    && (seats == service.seats || self.amended.contains(&run))
            }
            (None, Some(_)) => self.amended.contains(&run),
            (found, None) => found.is_none(),
        };
        match found.zip(shown) {
            shown if !is_right => self.breach("a run follows the timetable", (service, shown)),
            Some(((departure, seats), shown)) => {
                let blocked_until = (!shown.rules.is_empty()).then_some(departure - RELEASE);
                self.check_stock(run, &shown, seats, blocked_until).await;
            }
            None => {}
        }
    }

    /// The market judges what a history says. These runs also change cars, and are withdrawn.
    async fn check_revisions(&self, shown: &v1::Run) {
        let run = shown.id.clone().map(grown);
        let request = ListRunChangesRequest { run, page_size: 1_000, ..Default::default() };
        let list = async |api: &Api| {
            OperationsServiceClient::new(api.channel.clone())
                .list_run_changes(request.clone())
                .await
        };
        let listed = self.ask(list).await.map(|it| it.into_inner().changes).unwrap_or_default();
        if !listed.iter().map(|it| it.revision).eq(1..=shown.revision.max(listed.len() as u64)) {
            self.breach("a history has every revision", (shown, listed));
        }
    }

    /// A decision may be on its way, or a hold may expire, so it looks until the figures agree.
    async fn check_stock(
        &mut self,
        run: Run,
        shown: &v1::Run,
        seats: u32,
        blocked_until: Option<SystemTime>,
    ) {
        let (id, deadline) = (shown.id.clone().unwrap(), Instant::now() + PATIENCE);
        while Agent::is_to_come(run) {
            let left = self.left(run, &id).await;
            if left.as_ref().is_some_and(|it| it.sale_state() != SaleState::Open) {
                return self.breach("a run that is to come is on sale", left);
            }
            let listed = self.list(&id).await;
            // A change that is held may share the seats of the booking that it is to replace.
            let own_places = |new: &Booking| {
                let old = listed
                    .iter()
                    .filter(is_live)
                    .find(|old| old.id == new.replaces && new.confirm_time.is_none());
                let lent = old.map(places).unwrap_or_default();
                places(new).into_iter().filter(move |it| !lent.contains(it))
            };
            let taken = Vec::from_iter(listed.iter().filter(is_live).flat_map(own_places));
            let free = seats.checked_sub(taken.len() as u32);
            let Some(free) = free.filter(|_| BTreeSet::from_iter(&taken).len() == taken.len())
            else {
                return self.breach("no seat is sold twice", listed);
            };
            let free = if blocked_until > Some(SystemTime::now()) { 0 } else { free };
            let waits = listed.iter().any(|it| it.state() == BookingState::Waitlisted);
            let is_exact = left.as_ref().is_some_and(|it| it.classes[0].available == free);
            if is_exact && !(waits && free > 0) && self.is_listed(shown).await {
                return;
            }
            if Instant::now() > deadline {
                return self.breach(
                    "a run is listed, its count exact, and no waiter fits",
                    (left, listed),
                );
            }
            sleep(Duration::from_millis(500)).await;
        }
    }
}
