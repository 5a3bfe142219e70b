//! BatchUpdateRuns: one update for every run that matches, with a result for each.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};
use railstock_proto::api::batch_update_runs_response::Result as RunResult;
use railstock_proto::{api, internal as pb};
use railstock_stock::Time;
use railstock_timetable::RunKey;
use tokio::time::Instant;
use wildmatch::WildMatch;

use super::Operations;
use super::update::{self, Update};
use crate::failure::{Outcome, Reason};
use crate::limits::{BATCH_RUNS, ITEMS, MAX_TIMEOUT, STREAM_TIMEOUT, TEXT_BYTES};
use crate::render::run_id;
use crate::request::fields::{self, invalid};
use crate::services::rpc::{Responses, responses};
use crate::view::{Planned, View};

/// These are few enough for the sales behind them not to wait long.
const RUNS_AT_ONCE: usize = 64;
/// The dates of one call.
const DAYS: i32 = 3_660;

/// The work stops when its caller goes, or no longer reads.
pub(super) async fn start(
    operations: Operations,
    request: api::BatchUpdateRunsRequest,
    note: pb::Note,
) -> Outcome<Responses<api::BatchUpdateRunsResponse>> {
    let turn = operations.batch_turn()?;
    let view = operations.stored.views.current().await?;
    let update = api::UpdateRunRequest {
        request_id: request.request_id.clone(),
        changes: request.changes.clone(),
        allow_displacement: request.allow_displacement,
        validate_only: request.validate_only,
        reason: request.reason.clone(),
        ..Default::default()
    };
    update::check(&update)?;
    let update = Arc::new(Update { request: update, note });
    let (timetable, now) = (view.clone(), operations.stored.views.now().unwrap_or_default());
    let select = move || matching(&timetable, &request, now);
    let runs = operations.stored.client.env.blocking(select).await??;

    let (responder, responses) = responses(1);
    tokio::spawn(async move {
        let (_turn, total) = (turn, runs.len() as u32);
        // A merged run follows the last of its branches to be cancelled, so those must take turns.
        let branches = HashSet::from_iter(view.timetable.merged_runs().map(|merged| merged.into));
        let (branches, others): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(|on| branches.contains(&on.run));
        let each =
            |runs| stream::iter(runs).map(|on| apply(operations.clone(), update.clone(), on));
        let results = each(others).buffer_unordered(RUNS_AT_ONCE).chain(each(branches).buffered(1));
        let pages = results.ready_chunks(RUNS_AT_ONCE);
        let mut pages = stream::iter([Vec::new()]).chain(pages);
        let mut done = 0;
        while let Some(results) = pages.next().await {
            done += results.iter().filter(|result| result.failure.is_none()).count();
            let response = Ok(api::BatchUpdateRunsResponse { total, results });
            if responder.send_timeout(response, STREAM_TIMEOUT).await.is_err() {
                break;
            }
        }
        if !update.request.validate_only {
            tracing::info!(actor = ?update.note.actor, total, done, "updated a batch of runs");
        }
    });
    Ok(responses)
}

async fn apply(operations: Operations, update: Arc<Update>, on: Planned) -> RunResult {
    let (run, train) = (Some(run_id(on.run)), on.plan.plan.train.to_string());
    let result = RunResult { run, train, ..Default::default() };
    match update.apply(operations, on.run, Instant::now() + MAX_TIMEOUT).await {
        Ok(updated) => RunResult {
            revision: updated.run.map_or(0, |run| run.revision),
            reseated: updated.reseated.len() as u32,
            displaced: updated.displaced.len() as u32,
            ..result
        },
        Err(failure) => RunResult { failure: Some(failure.into()), ..result },
    }
}

/// The runs that have yet to arrive, by date. One that is merged into another follows that.
fn matching(
    view: &View,
    request: &api::BatchUpdateRunsRequest,
    now: Time,
) -> Outcome<Vec<Planned>> {
    if request.trains.is_empty() {
        return Err(invalid("trains", "is required; \"*\" is every train"));
    }
    fields::at_most("trains", request.trains.len(), ITEMS, "items")?;
    let pattern = |text| {
        fields::required("trains", String::as_str(text).trim(), TEXT_BYTES)
            .map(WildMatch::new_case_insensitive)
    };
    let patterns = request.trains.iter().map(pattern).collect::<Outcome<Vec<_>>>()?;
    let first = fields::date("from_date", &request.from_date)?;
    let last = fields::optional_date("to_date", &request.to_date)?.unwrap_or(first);
    let days = (last - first).get_days();
    if !(0..DAYS).contains(&days) {
        return Err(invalid(
            "to_date",
            format_args!("must be from_date, or under {DAYS} days later"),
        ));
    }
    let weekdays = fields::weekdays("weekdays", &request.weekdays)?;

    let (mut runs, mut is_used) = (Vec::new(), vec![false; patterns.len()]);
    let mut matches = HashMap::default();
    let dates = first.series(jiff::Span::new().days(1)).take(days as usize + 1);
    for date in dates.filter(|date| weekdays.is_empty() || weekdays.contains(&date.weekday())) {
        for run in view.timetable.runs_on(date).map(|scheduled| scheduled.run) {
            let Some(on) = view.run(run).filter(|on| is_to_come(view, run, on, now)) else {
                continue;
            };
            let numbers = &on.plan.plan.train;
            let is_match = *matches.entry(numbers.clone()).or_insert_with(|| {
                let names = || numbers.split('/').chain([numbers.as_str()]);
                let each = patterns
                    .iter()
                    .zip(&mut is_used)
                    .filter(|(it, _)| names().any(|name| it.matches(name)));
                each.map(|(_, is_used)| *is_used = true).count() > 0
            });
            runs.extend(is_match.then_some(on));
        }
        fields::at_most("trains", runs.len(), BATCH_RUNS, "runs or more")?;
    }
    match request.trains.iter().zip(is_used).find(|(_, is_used)| !is_used) {
        Some((text, _)) => Err(view.not_found(Reason::UnknownTrain.because(format_args!(
            "no train that matches {text:?} has a run on those dates that is yet to arrive"
        )))),
        None => Ok(runs),
    }
}

fn is_to_come(view: &View, run: RunKey, on: &Planned, now: Time) -> bool {
    let arrival = on.plan.plan.stops.last().map(|stop| on.time(stop.arrival_seconds));
    arrival > Some(now) && view.timetable.merged_into(run).next().is_none()
}
