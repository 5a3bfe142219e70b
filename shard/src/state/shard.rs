//! A shard's whole state, and what a node may ask of it.

use railstock_proto::internal as pb;
use railstock_proto::internal::Ownership;
use railstock_stock::{OutboxMessage, Rule, RunState, Time, Version};
use railstock_timetable::RunKey;

use super::catalog::CatalogState;
use super::clock::Clock;
use super::feed::Feed;
use super::pause::Pause;
use super::runs::{OwnedRun, RunTable, Runs};
use super::slots::Slots;
use super::uploads::Uploads;
use crate::catalog::Catalog;
use crate::convert::{ToWire, run_address};
use crate::head::{Head, LARGE_RUN_BOOKINGS};
use crate::key::Key;
use crate::named_run::{NamedRun, PlanRef};
use crate::plan::HashedPlan;
use crate::ring::{ShardId, Slot};

#[derive(Default)]
pub struct Shard {
    /// The last log entry that was applied, and Raft's membership then. The node keeps it up.
    pub position: pb::Position,
    /// `None` until the shard is founded.
    pub(crate) id: Option<ShardId>,
    pub(crate) version: Version,
    pub(crate) clock: Clock,
    pub(crate) slots: Slots,
    pub(crate) pause: Pause,
    /// Set from a rescue until sales resume. Its runs stand still at this time, because a hold that
    /// expired could give away the places of a sale that is yet to be replayed.
    pub(crate) suspended_at: Option<Time>,
    pub(crate) table: RunTable,
    pub(crate) uploads: Uploads,
    pub(crate) catalog: CatalogState,
    /// The keys that a checkpoint is writing.
    pub(crate) saving: Vec<Key>,
}

impl Shard {
    /// The only way to open or change a run.
    pub(crate) fn owned_run<'a>(&'a mut self, key: RunKey, runs: &'a mut dyn Runs) -> OwnedRun<'a> {
        assert!(self.slots.serves(Slot::of(key)), "{key:?} is in a slot that is not the shard's");
        self.table.run(key, runs, self.runs_time(self.clock.now), self.version, self.is_suspended())
    }

    /// The time by which its runs go when its clock shows `now`.
    pub(crate) fn runs_time(&self, now: Time) -> Time {
        self.suspended_at.unwrap_or(now)
    }

    /// Has the shard serve slots that it has given away, for a test of the checkers.
    pub fn plant_ownership_bug(&mut self) {
        self.slots.ignores_ownership = true;
    }

    pub fn is_founded(&self) -> bool {
        self.id.is_some()
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// No run is opened or replanned by a timetable of a lower version.
    pub fn timetable_fence(&self) -> u64 {
        self.table.timetable_fence
    }

    /// It is empty on every shard but the first.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog.current
    }

    pub fn feed(&self) -> &Feed {
        &self.table.feed
    }

    /// A plan that a run has, or that an event of the feed names.
    pub fn plan(&self, hash: u64) -> Option<HashedPlan> {
        self.table.plans.get(hash)
    }

    /// `None` for a run that is not open.
    pub fn head(&self, key: RunKey) -> Option<&Head> {
        self.table.index.head(key)
    }

    /// The open runs of a slot, in order.
    pub fn heads(&self, slot: Slot) -> Vec<(RunKey, &Head)> {
        self.table.index.heads(slot)
    }

    pub fn slots(&self) -> &[pb::SlotRecord] {
        self.slots.records()
    }

    pub fn owned_slots(&self) -> impl Iterator<Item = Slot> {
        self.slots.owned()
    }

    /// About how many bytes a move of the slot would send.
    pub fn slot_bytes(&self, slot: Slot) -> u64 {
        let runs: u64 = self.heads(slot).iter().map(|(_, head)| head.stored_bytes()).sum();
        runs + self.table.passengers.stored_bytes(slot)
    }

    /// The move for which slots are frozen.
    pub fn outgoing(&self) -> Option<&pb::Move> {
        self.slots.outgoing.as_ref()
    }

    /// The backup for which writes are paused.
    pub fn paused_for(&self) -> Option<u64> {
        self.pause.backup
    }

    /// Whether its state is that of a backup's one instant.
    pub fn is_cut_for(&self, backup: u64) -> bool {
        self.paused_for() == Some(backup) && self.outgoing().is_none()
    }

    /// Whether it has been rescued, and its sales have yet to resume.
    pub fn is_suspended(&self) -> bool {
        self.suspended_at.is_some()
    }

    /// When a tick would next change something.
    pub fn next_due(&self) -> Option<Time> {
        let timer = self.table.index.timers.first().filter(|_| !self.is_suspended());
        let timer = timer.map(|(due, _)| *due);
        timer.into_iter().chain(self.uploads.next_due()).min().filter(|_| !self.pause.is_on())
    }

    /// The runs that have a timer by this time, earliest first.
    pub fn timers(&self, by: Time) -> impl Iterator<Item = RunKey> {
        let by = Some(by).filter(|_| !self.is_suspended());
        self.table
            .index
            .timers
            .iter()
            .map_while(move |(due, key)| (Some(*due) <= by).then_some(*key))
    }

    /// The runs whose heads show that they are slow to load.
    pub fn large_runs(&self) -> impl Iterator<Item = RunKey> {
        self.table
            .index
            .all()
            .filter(|(_, head)| head.bookings > LARGE_RUN_BOOKINGS)
            .map(|(key, _)| *key)
    }

    /// Whether a run has something falling due that no tick would run, which is a fault.
    pub fn lacks_timer(&self, key: RunKey, head: &Head) -> bool {
        let has_timer = |due| self.table.index.timers.contains(&(due, key));
        self.owns(key) && !head.timer().is_none_or(has_timer)
    }

    /// The runs that arrived by this time and may be deleted, earliest first.
    pub fn deletable(&self, arrived_by: Time) -> impl Iterator<Item = RunKey> {
        let index = &self.table.index;
        let arrived = index.arrivals.iter().take_while(move |(arrival, _)| *arrival <= arrived_by);
        let keys = arrived.map(|(_, key)| *key);
        let is_settled = |head: &Head| {
            !head.has_messages
                && (head.next_due.is_none() || !self.version.keeps_runs_with_timers())
        };
        keys.filter(move |key| index.head(*key).is_some_and(is_settled) && self.owns(*key))
    }

    /// The runs with undelivered messages. A node must keep them in memory.
    pub fn runs_with_messages(&self) -> impl Iterator<Item = RunKey> {
        self.table.index.with_messages.iter().copied()
    }

    /// The messages that are due, each with the run that sends it. A frozen run's move with it.
    pub fn outbox(
        &self,
        runs: &impl Runs,
        now: Time,
    ) -> impl Iterator<Item = (RunKey, OutboxMessage)> {
        let senders =
            self.runs_with_messages().filter(|key| self.owns(*key) && !self.is_suspended());
        senders.filter_map(|key| Some((key, runs.get(key)?))).flat_map(move |(key, run)| {
            run.outbox(run_address(key), now).map(move |message| (key, message))
        })
    }

    /// Adds a slot to a list, if the shard owns it, with its open runs that have yet to arrive.
    pub fn list_runs_to_come(
        &self,
        slot: Slot,
        only_withdrawn: bool,
        list: &mut pb::ListOpenRunsResponse,
    ) {
        if self.slots.ownership(slot) != Ownership::Owned {
            return;
        }
        list.slots.push(slot.number().into());
        let heads = self.heads(slot).into_iter().filter(|(_, head)| head.arrival > self.clock.now);
        for (key, head) in
            heads.filter(|(_, it)| !only_withdrawn || it.schedule.plan_hash.is_none())
        {
            let scheduled = head.schedule.plan_hash.map(|hash| PlanRef { hash, ..head.plan });
            let plan = self.plan(head.plan.hash).map(|it| it.plan.clone());
            let mut rules = plan.iter().flat_map(|it| &it.rules);
            list.runs.push(pb::list_open_runs_response::OpenRun {
                run: Some(NamedRun::new(key, scheduled).to_wire()),
                train: plan.as_ref().map(|it| it.train.to_string()).unwrap_or_default(),
                bookings: head.bookings,
                keeps_places: rules.any(|it| Rule::names_a_merge(&it.name)),
                amended: plan.as_ref().is_some_and(|it| it.amendments != Default::default()),
                stopped: plan.is_some_and(|it| it.amendments.state != RunState::Running),
            });
        }
    }

    /// The parts of a replica's condition that are the shard's.
    pub fn condition(&self) -> pb::Condition {
        pb::Condition {
            applied_index: self.position.applied.unwrap_or_default().index,
            slots: self.slots.owned().count() as u32,
            runs: self.table.index.arrivals.len() as u64,
            bookings: self.table.index.bookings,
            version: self.version.to_wire(),
            ..Default::default()
        }
    }

    fn owns(&self, key: RunKey) -> bool {
        self.slots.ownership(Slot::of(key)) == Ownership::Owned
    }
}
