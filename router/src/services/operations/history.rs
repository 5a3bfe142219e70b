//! ListRunChanges: a run's history, in the terms of the public API.

use prost::Message;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::update_run_request::{Delay, Stretch};
use railstock_proto::internal::{answer, read};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::{FromWire, Malformed};
use railstock_stock::{Change, StationPair, Time};
use tokio::time::Instant;

use super::{Operations, rules, run};
use crate::dispatch::{Task, UNTOUCHED};
use crate::failure::{Failure, Outcome};
use crate::render::{text, timestamp};
use crate::request::fields;

impl Operations {
    pub(crate) async fn history(
        &self,
        request: &api::ListRunChangesRequest,
        deadline: Instant,
    ) -> Outcome<api::ListRunChangesResponse> {
        let run = fields::run("run", request.run.as_ref())?;
        let (first, limit) =
            (fields::page_start(&request.page_token)?, fields::page_size(request.page_size)?);
        let wanted = read::Kind::Revisions(read::Revisions { first, limit: limit as u32 });
        let view = self.stored.views.current().await?;
        let answer = self.dispatcher.ask(Task::new(&view, run, wanted), deadline).await?;
        answer.on.ok_or_else(|| view.unknown_run())?;
        let answer::Revisions { revisions, more } = match answer.kind {
            answer::Kind::Revisions(page) => page,
            UNTOUCHED => Default::default(),
            _ => return Err(Failure::unexpected_answer()),
        };
        let next_page_token = text(more.then(|| first as usize + revisions.len()));
        let changes = revisions.iter().map(|it| render(it)).collect::<Result<_, _>>()?;
        Ok(api::ListRunChangesResponse { changes, next_page_token })
    }
}

fn render(record: &[u8]) -> Result<api::RunChange, Malformed> {
    let revision = pb::Revision::decode(record)?;
    let pb::Note { actor, reason } = revision.note.unwrap_or_default();
    Ok(api::RunChange {
        revision: revision.number,
        time: Some(timestamp(Time(revision.time))),
        actor,
        reason,
        changes: revision.changes.into_iter().map(change).collect::<Result<_, _>>()?,
        by_timetable: revision.by_timetable,
        renumbered: revision.renumbered,
        stops_changed: revision.stops_changed,
        retimed: revision.retimed,
        closing_time_changed: revision.closing_time_changed,
        standing: revision.standing,
        reseated: revision.reseated,
        displaced: revision.displaced,
    })
}

fn change(wire: pb::Change) -> Result<api::update_run_request::Change, Malformed> {
    let kind = match Change::from_wire(wire)? {
        Change::AddCar(car) => Kind::AddCar(run::car(&car)),
        Change::RemoveCar(label) => Kind::RemoveCar(label.into()),
        Change::PutRule(rule) => Kind::PutRule(rules::render(&rule, 0)),
        Change::DeleteRule(name) => Kind::DeleteRule(name.into()),
        Change::SetState(state) => Kind::SetState(run::state(state).into()),
        Change::Delay { origin, seconds } => {
            let duration = Some(prost_types::Duration { seconds: seconds.into(), nanos: 0 });
            Kind::Delay(Delay { origin: text(origin), duration })
        }
        Change::SkipStop(station) => Kind::SkipStop(station.into()),
        Change::CancelBetween(it) => Kind::CancelBetween(stretch(it)),
        Change::Reinstate(it) => Kind::Reinstate(stretch(it)),
        Change::ReplaceConsist(_) | Change::Allot(_) => {
            return Err(Malformed::new("a revision has a request, and not its result"));
        }
    };
    Ok(api::update_run_request::Change { kind: Some(kind) })
}

fn stretch(StationPair { origin, destination }: StationPair) -> Stretch {
    Stretch { origin: text(origin), destination: text(destination) }
}
