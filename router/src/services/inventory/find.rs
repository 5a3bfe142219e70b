//! Finds bookings by passenger id or reference. The shards' search indexes name the runs that may
//! have some, and each of those runs is then read for the bookings that do match.

use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{criterion, read};
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::{ToWire, run_address};
use railstock_timetable::RunKey;

use super::bookings::{Bookings, seller_to_read};
use crate::dispatch::{Task, UNTOUCHED};
use crate::failure::{Failure, Outcome};
use crate::ids::{BookingId, PublicTrainId, parse_train_id};
use crate::limits::{FINDS, ID_BYTES, ITEMS, LABEL_BYTES, REFERENCE_BYTES};
use crate::render;
use crate::request::fields::{self, invalid};
use crate::room::Room;
use crate::services::rpc::Context;
use crate::transaction::Record;
use crate::view::View;

const RUNS_AT_ONCE: usize = 8;

pub(crate) struct Finder {
    bookings: Arc<Bookings>,
    room: Arc<Room>,
}

/// What one call asks of each run.
struct Query<'a> {
    view: &'a View,
    call: &'a Context,
    criterion: Option<pb::Criterion>,
    seller: &'a str,
    limit: usize,
}

impl Finder {
    pub(super) fn new(bookings: Arc<Bookings>) -> Finder {
        Finder { bookings, room: Room::new(FINDS) }
    }

    pub(crate) async fn find(
        &self,
        request: &api::FindBookingsRequest,
        call: &Context,
    ) -> Outcome<api::FindBookingsResponse> {
        let criterion = Some(pb::Criterion { kind: Some(criterion_of(request)?) });
        let (size, start) =
            (fields::page_size(request.page_size)?, Position::parse(&request.page_token)?);
        let seller = seller_to_read(&request.seller, call)?;
        let _room = self.room.take(&call.seller.name, 1).ok_or_else(Failure::overloaded)?;
        let view = &*self.bookings.views.current().await?;

        // One run and one booking more than a page show where the next page starts.
        let query = &Query { view, call, criterion, seller, limit: size + 1 };
        let wanted = pb::FindRunsRequest {
            recipient: None,
            criterion: query.criterion.clone(),
            seller: seller.into(),
            first: start.map(|it| run_address(it.run).to_wire()),
            limit: query.limit as u32,
        };
        let mut runs = self.bookings.dispatcher.candidates(&wanted, call.deadline).await?;
        let next_run = runs.get(size).map(|&run| Position { run, number: 0 });
        runs.truncate(size);

        let first_on = |run| start.filter(|it| it.run == run).map_or(0, |it| it.number);
        let reads = stream::iter(runs).map(|run| self.on_run(query, run, first_on(run)));
        let (mut reads, mut records) = (reads.buffered(RUNS_AT_ONCE), Vec::new());
        while records.len() <= size
            && let Some(found) = reads.try_next().await?
        {
            records.extend(found);
        }
        drop(reads);
        let next_record = records.get(size).map(Record::id);
        records.truncate(size);

        let (bookings, left_out) = self.bookings.render_page(view, records, call).await?;
        let next = left_out.or(next_record).map(Position::of).or(next_run);
        Ok(api::FindBookingsResponse { bookings, next_page_token: render::text(next) })
    }

    /// The held and confirmed bookings that take a place on some leg. It has at most one for each.
    pub(crate) async fn in_place(
        &self,
        run: RunKey,
        car: &str,
        seat: &str,
        call: &Context,
    ) -> Outcome<Vec<api::Booking>> {
        let kind = Some(criterion::Kind::Place(pb::Place {
            car: fields::required("car", car, LABEL_BYTES)?.into(),
            seat: fields::required("seat", seat, LABEL_BYTES)?.into(),
        }));
        let (view, criterion) =
            (&*self.bookings.views.current().await?, Some(pb::Criterion { kind }));
        let query = Query { view, call, criterion, seller: &call.seller.name, limit: ITEMS };
        let records = self.on_run(&query, run, 0).await?;
        Ok(self.bookings.render_page(view, records, call).await?.0)
    }

    /// The matches from the booking `first` on. A large run takes several reads.
    async fn on_run(&self, query: &Query<'_>, run: RunKey, first: u32) -> Outcome<Vec<Record>> {
        let (mut records, mut next) = (Vec::new(), Some(first));
        while let Some(first) = next.filter(|_| records.len() < query.limit) {
            let (criterion, limit) =
                (query.criterion.clone(), (query.limit - records.len()) as u32);
            let kind = Some(read::Kind::Find(read::Find { criterion, first, limit }.into()));
            let read = pb::Read { seller: query.seller.into(), kind, ..Default::default() };
            let task = Task::new(query.view, run, read).of_seller(&query.call.seller.name);
            let answer = self.bookings.dispatcher.ask(task, query.call.deadline).await?;
            let (on, found) = match (answer.on, answer.kind) {
                (Some(on), Kind::Found(found)) => (on, found),
                // It has been deleted since the index named it, or was never written to.
                (_, UNTOUCHED) => break,
                _ => return Err(Failure::unexpected_answer()),
            };
            for booking in &found.bookings {
                records.push(Record::new(on.clone(), booking)?);
            }
            next = found.next;
        }
        Ok(records)
    }
}

fn criterion_of(request: &api::FindBookingsRequest) -> Outcome<criterion::Kind> {
    let id = fields::optional("passenger_id", &request.passenger_id, ID_BYTES)?;
    let reference = fields::optional("reference", &request.reference, REFERENCE_BYTES)?;
    match (fields::given(id), fields::given(reference)) {
        (Some(id), None) => Ok(criterion::Kind::PassengerId(id.into())),
        (None, Some(reference)) => Ok(criterion::Kind::Reference(reference.into())),
        _ => Err(invalid("passenger_id", "or reference must be set, and not both")),
    }
}

/// Where a page starts. As text, it is the page's token.
#[derive(Clone, Copy)]
struct Position {
    run: RunKey,
    number: u32,
}

impl Position {
    fn of(id: BookingId) -> Position {
        Position { run: id.run, number: id.booking.number }
    }

    fn parse(token: &str) -> Outcome<Option<Position>> {
        let parse = |token: &str| {
            let (date, rest) = token.split_once('.')?;
            let (train, number) = rest.split_once('.')?;
            let run = RunKey { train: parse_train_id(train)?, date: date.parse().ok()? };
            Some(Position { run, number: number.parse().ok()? })
        };
        let unknown = || invalid("page_token", "must come from an earlier response");
        fields::given(token).map(|token| parse(token).ok_or_else(unknown)).transpose()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.run.date, PublicTrainId(self.run.train), self.number)
    }
}
