//! UpdateRun: checks the changes, and makes them on the run and on any that are merged into it.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::each_to_wire;
use railstock_stock::Change;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::{Operations, changes, merged, render_run};
use crate::dispatch::{Answer, Overview, Task};
use crate::failure::{Failure, Outcome};
use crate::limits::{ID_BYTES, ITEMS, UPDATE_BYTES};
use crate::render::explain_rejection;
use crate::request::fields::{self, invalid};
use crate::seller::Seller;
use crate::services::rpc::{Context, to_completion};
use crate::transaction::{Driver, Record, assembly};
use crate::view::{Planned, View};

/// Checks what does not depend on the run.
pub(super) fn check(request: &api::UpdateRunRequest) -> Outcome<()> {
    fields::required("request_id", &request.request_id, ID_BYTES)?;
    if request.changes.is_empty() {
        return Err(invalid("changes", "is required"));
    }
    fields::at_most("changes", request.changes.len(), ITEMS, "items")?;
    fields::at_most("changes", request.encoded_len(), UPDATE_BYTES, "bytes")
}

/// A request that has been checked, with who made it.
pub(super) struct Update {
    pub(super) request: api::UpdateRunRequest,
    pub(super) note: pb::Note,
}

impl Update {
    /// It goes on if its caller goes, or a run that is held for a merged one would stay so.
    pub(super) async fn apply(
        self: Arc<Self>,
        operations: Operations,
        run: RunKey,
        deadline: Instant,
    ) -> Outcome<api::UpdateRunResponse> {
        to_completion(async move {
            let (view, call) = (
                &operations.stored.views.current().await?,
                Context { seller: Seller::default(), deadline },
            );
            Updating { operations: &operations, view, update: &self, call }.apply(run).await
        })
        .await
    }
}

struct Updating<'a> {
    operations: &'a Operations,
    view: &'a Arc<View>,
    update: &'a Update,
    call: Context,
}

impl Updating<'_> {
    async fn apply(&self, run: RunKey) -> Outcome<api::UpdateRunResponse> {
        let Updating { operations, view, update: Update { request, note }, ref call } = *self;
        let Operations { stored, dispatcher, .. } = operations;
        let mut changes = changes::resolve(view, run, request)?;
        if !note.reason.is_empty() || changes.iter().any(changes::has_new_fields) {
            let what =
                "a reason, a disruption, a count of places, and a rule's buyers, start and per_leg";
            dispatcher.check_version(what, Some(run), call.deadline).await?;
        }
        let merged = merged::check(view, run, &changes)?;
        merged::check_places(operations, view, call, (run, &merged), &changes).await?;
        let hold =
            merged::hold(&merged, &changes, &request.request_id).filter(|_| !request.validate_only);
        changes.extend(hold.clone());
        let update = pb::Update {
            id: request.request_id.clone(),
            fingerprint: changes::fingerprint(request),
            changes: each_to_wire(&changes),
            allow_displacement: request.allow_displacement,
            expected_revision: request.expected_revision,
            note: Some(note.clone()),
        };
        fields::at_most("changes", update.encoded_len(), UPDATE_BYTES, "bytes once resolved")?;

        let followers =
            merged::followers(dispatcher, view, &merged, &changes, call.deadline).await?;
        let passed_on = |changes: &[Change]| pb::Update {
            changes: each_to_wire(changes),
            expected_revision: None,
            ..update.clone()
        };
        for (follower, changes) in &followers {
            self.send(*follower, passed_on(changes), true).await?;
        }
        let mut response = self.send(run, update.clone(), request.validate_only).await?;
        for (follower, changes) in &followers {
            let more = self.send(*follower, passed_on(changes), request.validate_only);
            response.displaced.extend(more.await.map_err(Failure::in_doubt)?.displaced);
        }
        // A suspended shard shows no bookings, so the resume of its rescue does the rest.
        if merged.iter().map(|it| it.run).chain([run]).any(|it| operations.is_being_rescued(it)) {
            return Ok(response);
        }
        if hold.is_some() {
            merged::lift_hold(stored, dispatcher, run).await.map_err(Failure::in_doubt)?;
            response.run =
                Some(operations.run(view, run, call.deadline).await.map_err(Failure::in_doubt)?);
        }
        if !request.validate_only && changes.iter().any(|it| matches!(it, Change::Delay { .. })) {
            for run in followers.into_iter().map(|(follower, _)| follower).chain([run]) {
                let marked =
                    assembly::mark_connections(operations.transactions.driver(view, call), run);
                let cause = "the run is updated, but its connections are not all marked";
                marked.await.map_err(|it| {
                    Failure::unknown_outcome(format_args!("{cause}: {}", it.message))
                })?;
            }
        }
        Ok(response)
    }

    async fn send(
        &self,
        run: RunKey,
        update: pb::Update,
        validate_only: bool,
    ) -> Outcome<api::UpdateRunResponse> {
        let Updating { operations, view, ref call, .. } = *self;
        let kind = Some(pb::write::Kind::Update(update.into()));
        let write = pb::Write { kind, validate_only, ..Default::default() };
        let answer = operations.dispatcher.ask(Task::new(view, run, write), call.deadline).await?;
        let on = answer.on.as_ref().ok_or_else(|| view.unknown_run())?;
        let updated = match answer.kind {
            Kind::Updated(updated) => updated,
            Kind::Rejection(rejection) => return Err(explain_rejection(rejection)),
            _ => return Err(Failure::unexpected_answer()),
        };
        let driver = operations.transactions.driver(view, call);
        let reseated = visible(driver, view, on, updated.reseated).await?;
        let displaced = visible(driver, view, on, updated.displaced).await?;
        let kind = Kind::Overview(updated.overview.unwrap_or_default().into());
        let overview = Overview::from_answer(view, Answer { kind, ..answer })?;
        Ok(api::UpdateRunResponse { run: Some(render_run(view, &overview)?), reseated, displaced })
    }
}

/// A part of a journey may be hidden only because its decision is still on the way.
async fn visible(
    driver: Driver<'_>,
    view: &View,
    on: &Planned,
    moved: Vec<Bytes>,
) -> Outcome<Vec<api::Booking>> {
    let records = moved.into_iter().map(|booking| Record::new(on.clone(), &booking));
    let mut records = records.collect::<Outcome<_>>()?;
    driver.reveal(&mut records).await.map_err(Failure::in_doubt)?;
    records.iter().map(|record| record.render(view)).collect()
}
