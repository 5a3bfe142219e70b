//! Sends bookings that were seen in the feed to their runs on a suspended shard.

use std::collections::BTreeMap;

use foldhash::HashSet;
use railstock_proto::api::replay_bookings_response::Conflict;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{read, write};
use railstock_proto::{api, internal as pb};
use railstock_shard::{ENTRY_BYTES, Slot};
use railstock_timetable::RunKey;
use railstock_wire::Record;

use super::Rescuer;
use super::seen::{Seen, link_journeys};
use crate::dispatch::Task;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::ITEMS;
use crate::render::run_id;
use crate::request::fields;
use crate::services::cluster::topology::step_deadline;
use crate::services::timetable::{Options, StaleRun};
use crate::view::View;

/// A write ends with the booking that takes it past this, which leaves room for its run's plan.
const WRITE_BYTES: usize = ENTRY_BYTES / 8;

impl Rescuer {
    pub(crate) async fn replay(
        &self,
        request: api::ReplayBookingsRequest,
        note: &pb::Note,
    ) -> Outcome<api::ReplayBookingsResponse> {
        fields::at_most("bookings", request.bookings.len(), ITEMS, "items")?;
        let read = |(at, it)| Seen::new(it).map_err(|it| it.within(&format!("bookings[{at}]")));
        let mut seen =
            request.bookings.iter().enumerate().map(read).collect::<Outcome<Vec<_>>>()?;
        link_journeys(&mut seen);
        let (topology, id) = self.loaded(&request.shard).await?;
        if !topology.is_being_rescued(id) {
            return Err(resumed(&request.shard));
        }
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for seen in seen.iter().filter(|it| topology.owner(Slot::of(it.id.run)) == id) {
            runs.entry(seen.id.run).or_default().push(seen);
        }

        let view = self.views.current().await?;
        let first = self.put_back(&view, &runs, &request.shard).await?;
        // The timetable's plan may have what a conflict lacks, and the replay may have cleared its way.
        let in_conflict = HashSet::from_iter(first.conflicts.iter().map(|it| &it.booking_id));
        runs.retain(|_, all| all.iter().any(|seen| in_conflict.contains(&seen.public.id)));
        let stale = |&run| StaleRun { run, train: Default::default(), wanted: view.run(run) };
        let stale = Vec::from_iter(runs.keys().map(stale).filter(|it| it.wanted.is_some()));
        self.open_runs.replan(&stale, &view, Options::default(), note).await?;
        let second = self.put_back(&view, &runs, &request.shard).await?;
        Ok(api::ReplayBookingsResponse { replayed: first.replayed + second.replayed, ..second })
    }

    async fn put_back(
        &self,
        view: &View,
        runs: &BTreeMap<RunKey, Vec<&Seen<'_>>>,
        shard: &str,
    ) -> Outcome<api::ReplayBookingsResponse> {
        let dispatcher = &self.open_runs.dispatcher;
        // This is the smallest read that a suspended shard answers, and any answer brings the run's own plan.
        let history = |run: &_| Task::new(view, *run, read::Kind::Revisions(Default::default()));
        let plans =
            dispatcher.ask_each(runs.keys().map(history).collect(), step_deadline().into()).await;
        let (mut response, mut writes) = (api::ReplayBookingsResponse::default(), Vec::new());
        for ((run, all), answer) in runs.iter().zip(plans) {
            let Some(on) = answer?.on else {
                let lost = all.iter().filter(|seen| seen.is_owed_a_ride());
                response.conflicts.extend(
                    lost.map(|it| conflict(it, "the timetable no longer has its run".into())),
                );
                continue;
            };
            let mut bytes = WRITE_BYTES;
            for seen in all {
                let booking = seen.on(&on).map_err(|it| it.within(&seen.public.id))?;
                if bytes >= WRITE_BYTES {
                    bytes = 0;
                    writes.push((*run, write::Replay::default()));
                }
                let (record, last) = (booking.to_bytes(), writes.len() - 1);
                bytes += record.len();
                writes[last].1.bookings.push(record.into());
            }
        }

        let (sent, tasks): (Vec<_>, _) = writes
            .into_iter()
            .map(|(run, replay)| {
                let write =
                    pb::Write { kind: Some(write::Kind::Replay(replay)), ..Default::default() };
                (&runs[&run], Task::new(view, run, write))
            })
            .unzip();
        for (all, answer) in
            sent.into_iter().zip(dispatcher.ask_each(tasks, step_deadline().into()).await)
        {
            let replayed = match answer?.kind {
                Kind::Replayed(replayed) => replayed,
                // The run has been deleted, as it arrived long ago.
                Kind::Refusal(refusal) if refusal.reason() == pb::Reason::SaleClosed => continue,
                Kind::Refusal(_) => return Err(resumed(shard)),
                _ => return Err(Failure::unexpected_answer()),
            };
            response.replayed += replayed.taken;
            for found in replayed.conflicts {
                let own = all.iter().filter(|seen| seen.id.booking.number == found.booking);
                response.conflicts.extend(own.map(|seen| conflict(seen, found.cause.clone())));
            }
        }
        Ok(response)
    }
}

fn resumed(shard: &str) -> Failure {
    Reason::WrongState.because(format_args!("shard {shard} is not suspended"))
}

fn conflict(seen: &Seen, cause: String) -> Conflict {
    Conflict { booking_id: seen.public.id.clone(), run: Some(run_id(seen.id.run)), cause }
}
