//! Builds a state from its records. Stock is never stored: it is recounted from the bookings, so
//! a place that was sold twice cannot be loaded.

use std::io;
use std::sync::Arc;

use prost::Message;
use railstock_cluster::convert::{FromWire, Malformed};
use railstock_cluster::{ShardId, Topology};
use railstock_proto::internal as pb;
use railstock_stock::{Booking, History, Page, PastUpdate, Plan, RememberedRefusal, Run, Time};
use railstock_timetable::RunKey;

use super::State;
use super::feed::Feed;
use super::key::{Key, Part};
use super::runs::OpenRun;
use super::slots::{Slots, slots_of};
use crate::error::corrupt;
use crate::shelf::{EVERYTHING, Shelf};

/// The run whose records are arriving.
struct Arriving {
    key: RunKey,
    head: pb::RunRecord,
    pages: Vec<Page>,
    refusals: Vec<RememberedRefusal>,
    updates: Vec<PastUpdate>,
}

#[derive(Default)]
pub(crate) struct Loader {
    state: State,
    arriving: Option<Arriving>,
}

impl State {
    /// It blocks.
    pub(crate) fn open(shelf: Shelf) -> io::Result<State> {
        let mut loader = Loader::default();
        for label in shelf.labels(EVERYTHING) {
            if !matches!(Key::decode(&label), Ok(Key::Events(_))) {
                let value = shelf.get(&label)?.unwrap_or_default();
                loader.add(pb::Record { key: label.to_vec().into(), value }).map_err(corrupt)?;
            }
        }
        let mut state = loader.finish().map_err(corrupt)?;
        let feed = &mut state.runs.feed;
        feed.segments.make_contiguous().sort_by_key(|(first, _)| *first);
        if let Some((first, _)) = feed.segments.back() {
            let tail = shelf.get(&Key::Events(*first).encode())?;
            feed.tail = tail.ok_or_else(|| corrupt("the feed's last events are missing"))?.into();
        }
        state.runs.shelf = shelf;
        Ok(state)
    }
}

impl Loader {
    pub(crate) fn load(records: impl IntoIterator<Item = pb::Record>) -> Result<State, Malformed> {
        let mut loader = Loader::default();
        records.into_iter().try_for_each(|record| loader.add(record))?;
        loader.finish()
    }

    /// Records must come in key order.
    pub(crate) fn add(&mut self, pb::Record { key, value }: pb::Record) -> Result<(), Malformed> {
        match Key::decode(&key)? {
            Key::Shard => self.add_shard(pb::ShardRecord::decode(value)?)?,
            Key::Plan(hash) => {
                let plan = Plan::from_wire(pb::Plan::decode(value)?)?;
                self.state.runs.plans.load(hash, Arc::new(plan));
            }
            Key::Retired(hash) => {
                self.state
                    .runs
                    .plans
                    .retired
                    .insert(hash, pb::RetiredRecord::decode(value)?.feed_end);
            }
            Key::Segment(first) => {
                self.state.runs.feed.segments.push_back((first, Message::decode(value)?))
            }
            Key::Events(_) => {}
            Key::Run(key, Part::Head) => {
                self.finish_run()?;
                let head = pb::RunRecord::decode(value)?;
                self.arriving =
                    Some(Arriving { key, head, pages: vec![], refusals: vec![], updates: vec![] });
            }
            Key::Run(key, Part::Refusals) => {
                let refusals = pb::RefusalsRecord::decode(value)?.refusals;
                self.arriving(key)?.refusals = RememberedRefusal::from_each(refusals)?;
            }
            Key::Run(key, Part::Page(_)) => {
                let bookings = Booking::from_each(pb::BookingsRecord::decode(value)?.bookings)?;
                self.arriving(key)?.pages.push(Arc::new(bookings));
            }
            Key::Run(key, Part::Updates) => {
                let updates = pb::UpdatesRecord::decode(value)?.updates;
                self.arriving(key)?.updates = PastUpdate::from_each(updates)?;
            }
            Key::Piece(parcel, index) => {
                self.state.parcels.pieces.insert((parcel, index), Message::decode(value)?);
            }
            Key::Timetable => self.state.catalog.timetable = Message::decode(value)?,
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<State, Malformed> {
        self.finish_run()?;
        for slot in self.state.outgoing.as_ref().map(slots_of).transpose()?.unwrap_or_default() {
            self.state.runs.stop_timers(slot);
        }
        Ok(self.state)
    }

    fn add_shard(&mut self, record: pb::ShardRecord) -> Result<(), Malformed> {
        let state = &mut self.state;
        state.position = record.position.unwrap_or_default();
        state.shard = (record.shard != 0).then_some(ShardId(record.shard));
        state.clock = Time(record.clock);
        (state.outgoing, state.paused_for, state.resumed) =
            (record.outgoing, record.paused_for, record.resumed);
        state.runs.feed = Feed::new(record.feed.unwrap_or_default());
        state.slots = Slots::from_records(record.slots)?;
        state.catalog.topology = record.topology.map(Topology::try_from).transpose()?.map(Arc::new);
        Ok(())
    }

    fn arriving(&mut self, key: RunKey) -> Result<&mut Arriving, Malformed> {
        let arriving = self.arriving.as_mut().filter(|arriving| arriving.key == key);
        arriving.ok_or_else(|| Malformed::new(format_args!("{key:?} has no head")))
    }

    fn finish_run(&mut self) -> Result<(), Malformed> {
        let Some(Arriving { key, head, pages, refusals, updates }) = self.arriving.take() else {
            return Ok(());
        };
        let damaged =
            |cause: &dyn std::fmt::Display| Malformed::new(format_args!("{key:?}: {cause}"));
        let plan =
            self.state.plan(head.plan_hash).ok_or_else(|| damaged(&"its plan is missing"))?;
        let history = History {
            revision: head.revision,
            refused_passengers: head.refused_passengers,
            updates,
        };
        let run = Run::restore(plan.plan, Time(head.day_start), pages, refusals, history);
        let run = run.map_err(|damage| damaged(&damage))?;
        if run.booking_count() != head.bookings as usize {
            return Err(damaged(&"some of its bookings are missing"));
        }
        let pb::RunRecord { plan_hash, timetable_version, .. } = head;
        let scheduled_hash = head.scheduled_hash.unwrap_or(plan_hash);
        self.state.runs.insert(key, OpenRun { run, plan_hash, scheduled_hash, timetable_version });
        // It is as it was stored.
        self.state.runs.changed.clear();
        Ok(())
    }
}
