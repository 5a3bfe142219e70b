//! Finds the runs on which an earlier attempt at a request was sold, where the timetable has changed
//! since and the request's own words would lead elsewhere, or nowhere.

use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::read;
use railstock_shard::convert::FromWire;
use railstock_stock::{Participants, Time};
use railstock_timetable::RunKey;

use crate::dispatch::{Answer, Dispatcher, Task, read_booking};
use crate::failure::Outcome;
use crate::limits::ID_BYTES;
use crate::request::fields;
use crate::request::messages::Ride;
use crate::services::rpc::Context;
use crate::view::{Planned, View};

/// Makes a request's `orders`, on the runs of an earlier attempt if there was one.
pub(super) async fn as_first_sold<T>(
    dispatcher: &Dispatcher,
    view: &View,
    call: &Context,
    request_id: &str,
    rides: &[Option<&Ride<'_>>],
    orders: impl Fn(&[Planned]) -> Outcome<T>,
) -> Outcome<T> {
    let fresh = orders(&[]);
    match Suspects::of(view, request_id, rides, fresh.is_ok()) {
        Some(suspects) => orders(&suspects.search(dispatcher, view, call).await?),
        None => fresh,
    }
}

/// Where a request's first booking may be, each run with the latest time at which it was made.
pub(super) struct Suspects<'a> {
    request_id: &'a str,
    runs: Vec<(RunKey, Time)>,
}

impl<'a> Suspects<'a> {
    /// `rides` has a ride for each part. Nearly always there are no suspects, which is quickly seen.
    pub(super) fn of(
        view: &View,
        request_id: &'a str,
        rides: &[Option<&Ride>],
        is_resolved: bool,
    ) -> Option<Suspects<'a>> {
        let has_past = |ride: &&Ride| view.timetable.has_former_trips(ride.train);
        if is_resolved && !rides.iter().flatten().any(has_past) {
            return None;
        }
        fields::required("request_id", request_id, ID_BYTES).ok()?;
        let (mut runs, mut first) = (Vec::new(), None);
        for (part, ride) in rides.iter().enumerate() {
            let query = fields::ride(*ride).ok()?;
            let present = view.timetable.resolve(&query).ok().map(|found| found.scheduled.run);
            let mut former = match query.run {
                Some(run) => vec![(run, Time(i64::MAX))],
                None => view.timetable.former_runs(&query),
            };
            former.retain(|(run, _)| Some(*run) != present);
            match part {
                0 => (runs, first) = (former, present),
                // The first part's booking names the runs of the others.
                _ => runs.extend(first.zip(former.iter().map(|(_, until)| *until).max())),
            }
        }
        (!runs.is_empty()).then_some(Suspects { request_id, runs })
    }

    /// Returns the run of each part, or nothing if the request has made no booking there.
    pub(super) async fn search(
        self,
        dispatcher: &Dispatcher,
        view: &View,
        call: &Context,
    ) -> Outcome<Vec<Planned>> {
        let ask = async |runs: Vec<RunKey>| -> Outcome<Vec<Answer>> {
            // Without the fence, a router that lags could sell there after this has found nothing.
            let request_id = self.request_id.into();
            let wanted = read::Bookings { request_id, needs_fence: true, ..Default::default() };
            let task = |run| {
                Task::new(view, run, read::Kind::Bookings(wanted.clone()))
                    .of_seller(&call.seller.name)
            };
            dispatcher
                .ask_each(runs.into_iter().map(task).collect(), call.deadline.into())
                .await
                .into_iter()
                .collect()
        };
        let answers = ask(self.runs.iter().map(|(run, _)| *run).collect()).await?;
        for (Answer { on, kind, .. }, (_, until)) in answers.into_iter().zip(&self.runs) {
            // A later booking with this id was made for another day, which now leads to that run.
            if let (Some(on), Kind::Bookings(found)) = (on, kind)
                && let Some(booking) =
                    found.bookings.last().map(|it| read_booking(it)).transpose()?
                && booking.created <= *until
            {
                let others = match booking.coordinator().map(|it| &it.participants) {
                    Some(Participants::Parts(runs) | Participants::Options(runs)) => {
                        RunKey::from_each(runs.clone())?
                    }
                    _ => Vec::new(),
                };
                let others = ask(others).await?.into_iter().map_while(|answer| answer.on);
                return Ok([on].into_iter().chain(others).collect());
            }
        }
        Ok(Vec::new())
    }
}
