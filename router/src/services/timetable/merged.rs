//! Finishes the merging of runs that were sold apart and are one train, and reports what that cost.
//!
//! The timetable closes each merged run, and holds the run that goes on selling. Once both have
//! their plans, neither sells. This then swaps the hold for a block of the places that are taken,
//! and looks for any that were sold twice.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashMap;
use futures::future::try_join_all;
use prost::Message;
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::{self as pb, read, write};
use railstock_shard::convert::each_to_wire;
use railstock_stock::{
    Change, Disruption, Endpoint, Place, Places, Plan, Rule, RuleKind, Stop, Time,
};
use railstock_timetable::{MergedRun, RunKey};
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::StoredTimetable;
use crate::dispatch::{Dispatcher, Overview, Task, UNTOUCHED};
use crate::failure::{Failure, Outcome};
use crate::ids::BookingId;
use crate::limits::{ITEMS, MAX_TIMEOUT};
use crate::render::run_id;
use crate::transaction::Record;
use crate::view::{Planned, View};

const TRAINS_AT_ONCE: usize = 32;

/// A place that a booking has for some time.
struct Taken {
    place: Place,
    during: Range<Time>,
    booking: BookingId,
}

#[derive(Default)]
struct Findings {
    sold_twice: Vec<String>,
    /// What a merged run has and the train does not: places, or disruptions.
    lacking: Vec<String>,
    notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Keeper<'a> {
    pub(crate) stored: &'a StoredTimetable,
    pub(crate) dispatcher: &'a Dispatcher,
    pub(crate) view: &'a View,
    /// It only looks.
    pub(crate) is_dry_run: bool,
}

impl Keeper<'_> {
    /// `selling` are runs that others are merged into, or were. Returns warnings, the gravest first.
    pub(crate) async fn keep_places(self, selling: Vec<Planned>) -> Outcome<Vec<String>> {
        let train = |selling| Train { keeper: self, selling, merged: Vec::new() };
        let mut trains = BTreeMap::from_iter(selling.into_iter().map(|it| (it.run, train(it))));
        for merged in self.view.timetable.merged_runs() {
            trains.entry(merged.into).and_modify(|train| train.merged.push(merged));
        }
        let mut all = Findings::default();
        for some in Vec::from_iter(trains.into_values()).chunks(TRAINS_AT_ONCE) {
            for found in try_join_all(some.iter().map(Train::keep_places)).await? {
                all.sold_twice.extend(found.sold_twice);
                all.lacking.extend(found.lacking);
                all.notes.extend(found.notes);
            }
        }
        let lists = [
            (all.sold_twice, ITEMS, "places that are sold twice"),
            (all.lacking, ITEMS / 2, "ways in which merged runs differ from their trains"),
            (all.notes, ITEMS / 10, "merged runs"),
        ];
        let warnings = lists.into_iter().flat_map(|(list, limit, what)| {
            let more =
                (list.len() > limit).then(|| format!("and {} more {what}", list.len() - limit));
            list.into_iter().take(limit).chain(more)
        });
        Ok(warnings.collect())
    }
}

/// A run that sells, and those that are merged into it.
struct Train<'a> {
    keeper: Keeper<'a>,
    selling: Planned,
    merged: Vec<MergedRun>,
}

impl Train<'_> {
    async fn keep_places(&self) -> Outcome<Findings> {
        let own = self.overview(self.selling.run).await?;
        // Operators may have changed its cars, which then outlast the timetable's.
        let is_in_force = !self.keeper.is_dry_run || own.on.plan.plan.amendments.cars;
        let plan = if is_in_force { &own.on.plan.plan } else { &self.selling.plan.plan };
        let train = format!("{} on {}", plan.train, self.selling.run.date);

        let (mut found, mut blocks, mut obstacle) = (Findings::default(), Vec::new(), None);
        let mut sold = HashMap::<Place, Vec<Taken>>::default();
        for taken in self.taken(self.selling.run).await? {
            sold.entry(taken.place.clone()).or_default().push(taken);
        }
        for merged in &self.merged {
            // Its bookings are all there are only if it was closed before they were read.
            let other = self.overview(merged.run).await?.on;
            if !self.keeper.is_dry_run && !merged.is_closed_by(&other.plan.plan) {
                obstacle = Some("a run that is merged into it is still on sale".to_owned());
            }
            if differ_in_disruptions(&own.on.plan.plan, &other.plan.plan) {
                found.lacking.push(format!(
                    "{train}: a run that is merged into it has other delays, skipped stops or cancelled legs; enter the train's again"
                ));
            }
            let mut places = BTreeSet::new();
            for taken in self.taken(merged.run).await? {
                let Taken { place, during, booking } = &taken;
                let others = sold.entry(place.clone()).or_default();
                let overlaps =
                    |it: &&Taken| it.during.start < during.end && during.start < it.during.end;
                places.insert((place.car.clone(), place.seat.clone()));
                if plan.consist.has(place) {
                    found.sold_twice.extend(others.iter().filter(overlaps).map(|other| {
                        format!(
                            "{train}: {place} is sold twice, to bookings {} and {booking}",
                            other.booking
                        )
                    }));
                } else if !self.is_in_another_branch(merged, place) {
                    found.lacking.push(format!(
                        "{train}: booking {booking} has {place}, which the train lacks"
                    ));
                }
                others.push(taken);
            }
            let mut seats =
                Vec::from_iter(places.into_iter().map(|(car, seat)| Place { car, seat }));
            let run = run_id(merged.run);
            found.notes.push(format!(
                "{train}: run {} of {} is the same train; it keeps its bookings and sells no more; places that it has sold: {}",
                run.train_id, run.service_date, seats.len()
            ));
            if seats.iter().any(|it| !plan.consist.has(it)) && !self.blocks_absent_places().await? {
                seats.retain(|it| plan.consist.has(it));
            }
            blocks
                .extend((!seats.is_empty()).then(|| block(merged, seats, &other.plan.plan, plan)));
        }
        if !self.keeper.is_dry_run && obstacle.is_none() {
            obstacle = self.put_blocks(&own, blocks).await?;
        }
        let warning =
            |why| format!("{train} may sell nothing until this is sent again, since {why}");
        found.sold_twice.splice(..0, obstacle.map(warning));
        Ok(found)
    }

    fn is_in_another_branch(&self, merged: &MergedRun, place: &Place) -> bool {
        let others =
            self.keeper.view.timetable.merged_into(merged.run).filter(|it| *it != merged.into);
        others.filter_map(|it| self.keeper.view.run(it)).any(|it| it.plan.plan.consist.has(place))
    }

    async fn blocks_absent_places(&self) -> Outcome<bool> {
        let (run, deadline) = (Some(self.selling.run), Instant::now() + MAX_TIMEOUT);
        Ok(self.keeper.dispatcher.version(run, deadline).await?.blocks_absent_places())
    }

    async fn overview(&self, run: RunKey) -> Outcome<Overview> {
        self.keeper.dispatcher.overview(self.keeper.view, run, Instant::now() + MAX_TIMEOUT).await
    }

    async fn taken(&self, run: RunKey) -> Outcome<Vec<Taken>> {
        let (mut taken, mut next) = (Vec::new(), Some(0));
        while let Some(first) = next {
            let wanted = read::Bookings { first, limit: ITEMS as u32, ..Default::default() };
            let task = Task::new(self.keeper.view, run, read::Kind::Bookings(wanted));
            let answer = self.keeper.dispatcher.ask(task, Instant::now() + MAX_TIMEOUT).await?;
            let (on, page) = match (answer.on, answer.kind) {
                (Some(on), Kind::Bookings(page)) => (on, page),
                (_, UNTOUCHED) => break,
                _ => return Err(Failure::unexpected_answer()),
            };
            next = None;
            for booking in page.bookings {
                let record = Record::new(on.clone(), &booking)?;
                next = page.more.then_some(record.booking.number.0 + 1);
                let is_carried = record.booking.state.is_live() && !record.booking.detached;
                let tickets =
                    record.booking.tickets.iter().filter(|it| is_carried && !it.cancelled);
                for seating in tickets.flat_map(|ticket| &ticket.seatings) {
                    let ([from, to], booking) = (on.ends(seating.legs)?, record.id());
                    let during = on.time(from.departure_seconds)..on.time(to.arrival_seconds);
                    taken.extend(seating.place.clone().map(|place| Taken {
                        place,
                        during,
                        booking,
                    }));
                }
            }
        }
        Ok(taken)
    }

    /// Makes `blocks` the run's only holds and blocks. It does so as an operator would, so that
    /// later timetables leave them. Returns why the run would not take that, if so.
    async fn put_blocks(&self, own: &Overview, blocks: Vec<Rule>) -> Outcome<Option<String>> {
        let rules = &own.on.plan.plan.rules;
        let is_stale = |rule: &&Rule| {
            Rule::names_a_merge(&rule.name) && blocks.iter().all(|it| it.name != rule.name)
        };
        let deleted = rules.iter().filter(is_stale).map(|it| Change::DeleteRule(it.name.clone()));
        let put = blocks.iter().filter(|it| !rules.contains(it)).cloned().map(Change::PutRule);
        let changes = each_to_wire(&Vec::from_iter(deleted.chain(put)));
        if changes.is_empty() {
            return Ok(None);
        }
        // These may be a later timetable's rules. One that comes after this check spoils the revision.
        let (Keeper { stored, view, .. }, run) = (self.keeper, self.selling.run);
        if stored.latest().await?.0.plan_of(run) != view.plan_of(run) {
            return Ok(None);
        }
        let mut update =
            pb::Update { changes, expected_revision: Some(own.revision), ..Default::default() };
        update.fingerprint = xxh3_64(&update.encode_to_vec());
        update.id = format!("merging-{:x}", update.fingerprint);
        let reason = "it keeps the places that a merged run has sold".into();
        update.note = Some(pb::Note { reason, ..Default::default() });
        let write =
            pb::Write { kind: Some(write::Kind::Update(update.into())), ..Default::default() };
        let task = Task::new(self.keeper.view, self.selling.run, write);
        match self.keeper.dispatcher.ask(task, Instant::now() + MAX_TIMEOUT).await?.kind {
            Kind::Updated(_) => Ok(None),
            Kind::Rejection(rejection) => Ok(Some(rejection.message)),
            _ => Err(Failure::unexpected_answer()),
        }
    }
}

/// One that was entered before the merge has reached only its own run.
fn differ_in_disruptions(selling: &Plan, merged: &Plan) -> bool {
    let last = merged.stops.len() - 1;
    merged.stops.iter().enumerate().any(|(at, own)| {
        let is_alike = |it: &&Stop| {
            // No leg follows the merged run's last stop.
            let is_leg_cancelled = at < last && it.disruption.is_leg_cancelled;
            own.disruption == Disruption { is_leg_cancelled, ..it.disruption }
        };
        let calls =
            Vec::from_iter(selling.stops.iter().filter(|it| it.station.id == own.station.id));
        !calls.is_empty() && !calls.iter().any(is_alike)
    })
}

/// Keeps `seats` from being sold by `selling` over the stretch of the merged run, whose plan is `own`.
fn block(merged: &MergedRun, seats: Vec<Place>, own: &Plan, selling: &Plan) -> Rule {
    // A block's end is the first call at a station, which may be too early. No end is the route's.
    let [origin, destination] = [own.stops.first(), own.stops.last()].map(|end| {
        let is_there = |it: &&Stop| end.is_some_and(|end| end.station.name == it.station.name);
        let [Stop { station, .. }] = Vec::from_iter(selling.stops.iter().filter(is_there))[..]
        else {
            return None;
        };
        Some(Endpoint { label: station.name.clone(), stations: vec![station.id.clone()] })
    });
    let kind = RuleKind::Block { places: Places { cars: Vec::new(), seats }, origin, destination };
    Rule::new(merged.block_name(), kind)
}
