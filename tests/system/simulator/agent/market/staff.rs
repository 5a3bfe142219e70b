//! The operators' steps: they change the rules of one run or of all, and retime the trains.

use std::collections::BTreeMap;
use std::time::Duration;

use railstock_client::{Client, Error};
use railstock_proto::api::batch_update_runs_response::Result as RunResult;
use railstock_proto::api::operations_service_client::OperationsServiceClient;
use railstock_proto::api::timetable_service_client::TimetableServiceClient;
use railstock_proto::api::update_run_request::Change;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::{BatchUpdateRunsRequest, ImportTimetableRequest, UpdateRunRequest};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{random_bool, random_range, rng};
use tokio::time::timeout;

use super::callers::Caller;
use super::history::Acknowledged;
use super::rules::{any_rule, marker};
use super::trains::Run;
use super::{Market, Record};
use crate::simulator::agent::calls::{breach, must_retry, status};
use crate::simulator::report::note_outcome;
use crate::support::railway::{FLEET, Files};

/// About as long as a batch takes when nothing fails.
const BATCH_TIME: Duration = Duration::from_millis(60);

impl Market {
    pub(super) async fn update(&mut self, run: Run) {
        let rules = self.look(run).await.run.rules.into_iter();
        let old = rules.filter(|it| it.name != marker(0).name).choose(&mut rng());
        let (operator, asked) = self.draft(match old.filter(|_| random_bool(0.2)) {
            Some(rule) => Kind::DeleteRule(rule.name),
            None => Kind::PutRule(any_rule()),
        });
        let request = UpdateRunRequest {
            request_id: asked.reason.clone(),
            run: self.id(run),
            changes: asked.changes.clone(),
            reason: asked.reason.clone(),
            ..Default::default()
        };
        let refusal = self.routers.call(operator, request).await.err();
        self.note_update(run, asked, refusal);
    }

    /// It cuts a batch short, changes one of the runs in another way, and sends the batch again.
    pub(super) async fn update_all(&mut self) {
        let (runs, (operator, asked)) =
            (Vec::from_iter(Run::on_sale()), self.draft(Kind::PutRule(any_rule())));
        let request = BatchUpdateRunsRequest {
            request_id: asked.reason.clone(),
            trains: vec!["P?".into()],
            from_date: runs[0].date.to_string(),
            to_date: runs[runs.len() - 1].date.to_string(),
            changes: asked.changes.clone(),
            reason: asked.reason.clone(),
            ..Default::default()
        };
        let router = self.routers.of(operator).choose(&mut rng()).unwrap();
        let cut = timeout(random_range(Duration::ZERO..BATCH_TIME), send(router, &request)).await;
        if cut.is_err() {
            note_outcome("BATCH_CUT");
        }
        if let Some(run) = self.runs.keys().copied().choose(&mut rng()) {
            self.update(run).await;
        }

        let results = self.routers.ask(operator, async |client| send(client, &request).await).await;
        let key = |it: &RunResult| (it.run.clone().unwrap().service_date, it.train.clone());
        let by_run = BTreeMap::from_iter(results.iter().flatten().map(|it| (key(it), it)));
        if !by_run.keys().cloned().eq(runs.iter().map(|it| (it.date.to_string(), it.train.into())))
            || results.as_ref().is_ok_and(|it| it.len() != runs.len())
        {
            breach("a batch has one result for each run", (request, results));
        }
        for (run, RunResult { run: id, failure, .. }) in runs.into_iter().zip(by_run.into_values())
        {
            self.runs.entry(run).or_insert(Record { id: id.clone().unwrap(), ..Record::default() });
            self.note_update(run, asked.clone(), failure.clone().map(|it| it.reason));
            self.audit(run).await;
        }
    }

    /// `files` is the timetable in force, without the market's trains.
    pub(in crate::simulator::agent) async fn retime(&mut self, files: Files) {
        self.retire_runs();
        self.is_retimed = !self.is_retimed;
        let pieces = Vec::from_iter(self.add_to(files).0.into_iter().map(|(name, text)| {
            let (file_name, fleet, data) = (name.into(), name == FLEET, text.into());
            ImportTimetableRequest {
                file_name,
                fleet,
                data,
                allow_displacement: true,
                ..Default::default()
            }
        }));
        let import = async |client: &Client| {
            let mut service = TimetableServiceClient::new(client.channel());
            let pieces = futures::stream::iter(pieces.clone());
            let mut responses = service.import_timetable(pieces).await?.into_inner();
            while responses.message().await?.is_some() {}
            Ok(())
        };
        let operator = Caller::any_operator();
        self.routers.ask(operator, import).await.unwrap();
        for run in Vec::from_iter(self.runs.keys().copied()) {
            self.note_update(
                run,
                Acknowledged { actor: operator.name, ..Default::default() },
                None,
            );
            self.audit(run).await;
        }
    }

    /// The reason is also the request's id.
    fn draft(&mut self, change: Kind) -> (Caller, Acknowledged) {
        let (operator, serial) = (Caller::any_operator(), self.next_serial());
        let changes = [change, Kind::PutRule(marker(serial))].map(|it| Change { kind: Some(it) });
        let reason = format!("update-{serial}");
        (operator, Acknowledged { actor: operator.name, reason, changes: changes.into() })
    }

    fn note_update(&mut self, run: Run, asked: Acknowledged, refusal: Option<String>) {
        match refusal.as_deref() {
            None => self.record(run).history.acknowledged.push(asked),
            // An allotment may find too few places.
            Some("SOLD_OUT") => {}
            Some(_) => breach("a run takes a sound update", (run, asked, refusal)),
        }
    }
}

/// It fails if some run's outcome is unknown.
async fn send(client: &Client, request: &BatchUpdateRunsRequest) -> Result<Vec<RunResult>, Error> {
    let mut service = OperationsServiceClient::new(client.channel());
    let mut responses = service.batch_update_runs(request.clone()).await?.into_inner();
    let mut results = Vec::<RunResult>::new();
    while let Some(response) = responses.message().await? {
        results.extend(response.results);
    }
    let mut failures = results.iter().filter_map(|it| it.failure.clone().map(Error::from));
    failures.find(|it| must_retry(&status(it.clone()))).map_or(Ok(results.clone()), Err)
}
