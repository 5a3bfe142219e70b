//! The agent's steps as the railway's staff.

use std::collections::BTreeSet;
use std::time::Duration;

use railstock_proto::v1::{
    BookingState, ImportTimetableRequest, PutTrainRequest, RemoveTrainRequest, RunState,
    TimetableSummary, UpdateRunRequest,
};
use rand::{random_bool, random_range};
use tokio::time::sleep;
use tonic::Status;

use super::Agent;
use super::trains::{self, Run, Service, every_day};
use crate::support::railway::Files;
use crate::support::{Api, change, places, update};

/// How long before departure a block lapses.
pub(super) const RELEASE: Duration = Duration::from_secs(12 * 60 * 60);

fn any_service() -> Option<Service> {
    random_bool(0.75).then(Service::random)
}

/// Puts a train, or with `None` removes it.
async fn edit(
    api: &Api,
    train: usize,
    service: Option<Service>,
    validate_only: bool,
) -> Result<TimetableSummary, Status> {
    let summary = match service {
        Some(service) => {
            let request = PutTrainRequest { validate_only, ..service.put(train) };
            api.timetable().put_train(request).await?.into_inner().timetable
        }
        None => {
            let runs = every_day(train);
            let request = RemoveTrainRequest { runs, validate_only, allow_displacement: true };
            api.timetable().remove_train(request).await?.into_inner().timetable
        }
    };
    Ok(summary.unwrap())
}

impl Agent {
    pub(super) async fn edit(&mut self, run: Run) {
        self.edit_to(run, any_service()).await;
    }

    async fn edit_to(&mut self, run: Run, service: Option<Service>) {
        let summary = self.ask(async |api| edit(api, run.train, service, false).await).await;
        self.services[run.train] = service;
        self.after_timetable(run, summary.unwrap()).await;
    }

    pub(super) async fn import(&mut self, run: Run) {
        self.services[run.train] = any_service();
        let summary = self.import_all().await;
        self.after_timetable(run, summary).await;
    }

    /// The files as they stand, without the market's trains.
    pub(super) fn timetable(&self) -> Files {
        let mut files = self.files.clone();
        for (train, service) in self.services.iter().enumerate() {
            files = service.iter().fold(files, |files, service| service.add_to(files, train));
        }
        files
    }

    pub(in crate::simulator) async fn import_all(&self) -> TimetableSummary {
        let files = self.market.add_to(self.timetable());
        let options = ImportTimetableRequest { allow_displacement: true, ..Default::default() };
        let imported = self.ask(async |api| api.import_as(&files, options.clone()).await).await;
        imported.unwrap().timetable.unwrap()
    }

    /// The second edit undoes the first, unless it gets in before it.
    pub(super) async fn race_edits(&mut self, run: Run) {
        let (before, after) = (self.services[run.train], any_service());
        let first = random_range(0..2);
        let undo = async {
            sleep(Duration::from_millis(random_range(0..300))).await;
            edit(&self.routers[1 - first], run.train, before, false).await
        };
        match tokio::join!(edit(&self.routers[first], run.train, after, false), undo) {
            (Ok(done), Ok(undone)) => {
                self.services[run.train] =
                    if undone.version > done.version { before } else { after };
                let last = if undone.version > done.version { undone } else { done };
                self.after_timetable(run, last).await;
            }
            _ => self.edit_to(run, before).await,
        }
    }

    pub(super) async fn dry_run(&mut self, run: Run) {
        let service = any_service();
        self.ask(async |api| edit(api, run.train, service, true).await).await.unwrap();
        let changes = [change::state(RunState::Cancelled)];
        let request = UpdateRunRequest {
            run: self.id_of(run).await,
            validate_only: true,
            allow_displacement: random_bool(0.5),
            ..update(changes)
        };
        self.ask(async |api| api.operations().update_run(request.clone()).await).await.ok();
        self.audit(run).await;
    }

    pub(super) async fn update(&mut self, run: Run) {
        let kind = match random_range(0..12) {
            0 => change::state(RunState::Cancelled),
            1 => change::released(change::block("b", &["1"], "", ""), RELEASE.as_secs() as i64),
            // Its one seat is none of the others', so passengers compete for it.
            2..5 => change::consist("aisle"),
            _ => change::consist(trains::consist(random_range(1..=2))),
        };
        let request = UpdateRunRequest {
            run: self.id_of(run).await,
            allow_displacement: true,
            ..update([kind])
        };
        let before = Vec::from_iter(self.bookings_on(run).cloned());
        let updated =
            self.ask(async |api| api.operations().update_run(request.clone()).await).await;
        let Ok(updated) = updated.map(tonic::Response::into_inner) else { return };
        self.amended.insert(run);
        self.audit(run).await;

        let named = BTreeSet::from_iter(updated.displaced.iter().map(|it| &it.id));
        let (mut lost_a_ticket, mut seated_a_hold) = (false, false);
        for old in &before {
            match (old.state(), self.bookings.get(&old.id).map(|new| new.state())) {
                (BookingState::Displaced, _) => {}
                (state, Some(BookingState::Displaced)) => {
                    lost_a_ticket |= state == BookingState::Confirmed;
                    if !named.contains(&old.id) {
                        self.breach("an update names whom it displaces", old);
                    }
                }
                (BookingState::Held, Some(BookingState::Held)) => {
                    let has_moved = places(old) != places(&self.bookings[&old.id]);
                    seated_a_hold |= has_moved && old.journey_id.is_empty();
                }
                _ => {}
            }
        }
        if lost_a_ticket && seated_a_hold {
            self.breach("a hold is displaced before a ticket", before);
        }
    }

    /// Another router is asked at once, since it may not have heard of the change.
    async fn after_timetable(&mut self, run: Run, summary: TimetableSummary) {
        self.check_is_stored(summary.version);
        let runs = self.runs().filter(|it| it.train == run.train);
        let runs = BTreeSet::from_iter(runs.chain([run]));
        self.sell(Run { train: run.train, ..Run::random() }).await;
        for run in runs {
            self.audit(run).await;
        }
    }
}
