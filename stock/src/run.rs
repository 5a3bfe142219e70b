//! A run's state machine: its stock, and the bookings that explain it.
//!
//! The plan, bookings, remembered refusals and history are the whole state. The rest is an index
//! that [`Run::restore`] rebuilds from them, and no outcome depends on how it was built.

mod amend;
mod book;
mod coordinator;
mod demand;
mod idle;
mod loan;
mod operate;
mod outbox;
mod participant;
mod protect;
mod replace;
mod replay;
mod restore;
mod serve;
mod tickets;
mod transfer;
mod wait;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use railstock_wire::Record;

pub(crate) use self::book::take_places;
pub use self::idle::{Access, IdleRun};
use self::outbox::Linked;
pub use self::outbox::OutboxMessage;
pub use self::replay::Replayed;
use crate::ledger::Ledger;
use crate::travellers::Travellers;
use crate::waitlist::Waitlist;
use crate::{
    Booking, BookingNumber, BookingState, Changed, History, Page, Plan, RefusalMemory, Request,
    RequestKey, Seating, Stock, Time, Version, Words, prefetch,
};

/// About what a named passenger takes in its index. A deadline takes half, and a waiter twice that.
const ENTRY_BYTES: usize = 96;

/// One train on one day. Every call that can change it first calls [`Run::advance`].
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) stock: Stock,
    ledger: Ledger,
    refusals: RefusalMemory,
    travellers: Travellers,
    /// When each hold and each wait ends.
    deadlines: BTreeSet<(Time, BookingNumber)>,
    /// `None` while nobody waits.
    waitlist: Option<Box<Waitlist>>,
    /// `None` until a booking has links.
    linked: Option<Box<Linked>>,
    history: History,
    /// It is the shard's, and so is not stored with the run.
    version: Version,
}

impl Run {
    /// A run with nothing sold.
    pub fn new(plan: Arc<Plan>, day_start: Time) -> Run {
        Run::of(Stock::new(plan, day_start), Ledger::default())
    }

    fn of(stock: Stock, ledger: Ledger) -> Run {
        Run {
            stock,
            ledger,
            refusals: RefusalMemory::default(),
            travellers: Travellers::default(),
            deadlines: BTreeSet::new(),
            waitlist: None,
            linked: None,
            history: History::default(),
            version: Version::NEWEST,
        }
    }

    /// Has later changes decided by the rules of this version.
    pub fn set_version(&mut self, version: Version) {
        self.version = version;
    }

    pub fn stock(&self) -> &Stock {
        &self.stock
    }

    /// [Prefetches](prefetch) what these sales read.
    pub fn prefetch(sales: &[(&Run, &Request)]) {
        prefetch(sales.iter().map(|(run, _)| {
            (run.deadlines.len(), run.travellers.len(), run.history.revision, run.ledger.len())
        }));
        Stock::prefetch(sales.iter().map(|(run, request)| (&run.stock, request.ride.legs)));
        prefetch(
            sales
                .iter()
                .map(|(run, _)| run.ledger.last_page().map(|it| it.bytes().last().copied())),
        );
        prefetch(sales.iter().map(|(run, request)| run.ledger.may_have(request.key())));
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Adds the record of its latest revision to its history.
    pub fn record_revision(&mut self, record: Arc<[u8]>) {
        self.history.revisions.push(record);
    }

    /// How many parties are on the waitlist.
    pub fn waitlisted(&self) -> usize {
        self.waitlist.as_ref().map_or(0, |waitlist| waitlist.len())
    }

    /// An estimate of the most that its waiters' searches can add to one call.
    pub fn waitlist_work(&self) -> Duration {
        self.waitlist.as_ref().map_or(Duration::ZERO, |waitlist| waitlist.work(&self.stock))
    }

    /// Ends the holds and waits that are due by `now`, serves waiters as holds and rules make way,
    /// and forgets old refusals. Each step is dated when it was due, so it makes no difference how
    /// often the run hears of the time.
    #[inline]
    pub fn advance(&mut self, now: Time) {
        // The clock has been set back, so lapses that seemed past are yet to come.
        if self.history.waiters_tried > now.max(Time::default()) {
            self.history.waiters_tried = now;
            self.serve_waiters(now);
        }
        while let Some(due) = self.next_step().filter(|&due| due <= now) {
            let freed = self.expire_due(due);
            if freed || self.next_lapse() == Some(due) {
                self.serve_waiters(due);
            }
        }
        self.refusals.forget_due(now);
    }

    /// The earliest time at which [`Run::advance`] changes anything but the pages of refusals.
    /// Nothing need wait for those, so they have [their own](crate::RefusalPages::next_due).
    pub fn next_due(&self) -> Option<Time> {
        self.next_step().into_iter().chain(self.refusals.list.next_due()).min()
    }

    #[inline]
    fn next_step(&self) -> Option<Time> {
        let deadline = self.deadlines.first().map(|&(deadline, _)| deadline);
        deadline.into_iter().chain(self.next_lapse()).min()
    }

    pub fn booking(&self, number: BookingNumber) -> Option<Booking> {
        self.ledger.get(number)
    }

    /// The booking as it is encoded.
    pub fn record(&self, number: BookingNumber) -> Option<&[u8]> {
        self.ledger.record(number)
    }

    /// The record with what changes too often to be stored: a waiter's position.
    #[inline]
    pub fn answer(&self, number: BookingNumber) -> Option<Cow<'_, [u8]>> {
        match self.waitlist.as_ref().and_then(|waitlist| waitlist.position(number)) {
            None => self.record(number).map(Cow::Borrowed),
            Some(waitlist_position) => {
                Some(Booking { waitlist_position, ..self.booking(number)? }.to_bytes().into())
            }
        }
    }

    pub fn booking_by_request(&self, key: RequestKey) -> Option<Booking> {
        self.ledger.by_request(key)
    }

    /// The bookings from `number` on, oldest first, in every state.
    pub fn bookings_from(&self, number: BookingNumber) -> impl Iterator<Item = Booking> {
        self.ledger.iter_from(number)
    }

    /// The same of one seller.
    pub fn bookings_of(&self, seller: &str, first: BookingNumber) -> impl Iterator<Item = Booking> {
        let numbers = self.ledger.account(seller).map_or(&[][..], |account| &account.bookings);
        numbers[numbers.partition_point(|it| *it < first)..]
            .iter()
            .filter_map(|it| self.ledger.get(*it))
    }

    /// The places that are taken and not yet paid for, which the stock cannot tell from sold ones.
    pub fn held_seatings(&self) -> impl Iterator<Item = Seating> {
        // A hold has a deadline, unless it is a part of a journey.
        let parts = self.linked.iter().flat_map(|linked| linked.parts.values());
        let numbers = BTreeSet::from_iter(self.deadlines.iter().map(|(_, it)| it).chain(parts));
        let bookings = numbers.into_iter().filter_map(|number| self.ledger.get(*number));
        let holds = bookings.filter(|it| it.state == BookingState::Held && !it.is_detached());
        holds.flat_map(|hold| hold.tickets).filter(|it| !it.cancelled).flat_map(|it| it.seatings)
    }

    pub fn booking_count(&self) -> usize {
        self.ledger.len()
    }

    /// About how much memory it would free to make it [idle](Run::idle).
    pub fn bytes(&self) -> usize {
        let entries = self.travellers.len() + self.deadlines.len() / 2 + 2 * self.waitlisted();
        let own = size_of::<Run>() + self.stock.packable_bytes().unwrap_or(0);
        own + self.history.bytes()
            + self.ledger.bytes()
            + self.refusals.bytes()
            + entries * ENTRY_BYTES
    }

    /// The bookings of a whole run, in order. A clone of a page does not see later changes.
    pub fn pages(&self) -> &[Arc<Page>] {
        self.ledger.pages()
    }

    /// `None` also for a page of which all is omitted.
    pub fn page(&self, index: u32) -> Option<&Arc<Page>> {
        self.ledger.page(index as usize)
    }

    pub fn refusals(&self) -> &RefusalMemory {
        &self.refusals
    }

    /// The bookings made or changed since the last call, each once and in order. They pile up until
    /// this is called.
    pub fn drain_changed(&mut self) -> impl Iterator<Item = Changed> {
        self.ledger.drain_changed()
    }

    /// Returns `None` if the stock is as it was at the last call, and otherwise the words of which
    /// an [excerpt](Stock::excerpt) would bring a copy up to date.
    pub fn take_changed_words(&mut self) -> Option<Words> {
        self.stock.take_changed()
    }

    /// The numbers of the pages of refusals that have changed or gone since the last call.
    pub fn drain_changed_refusal_pages(&mut self) -> impl Iterator<Item = u32> {
        self.refusals.pages.drain_changed()
    }

    /// Whether version 1's list of refusals has changed since the last call.
    pub fn take_refusal_list_changed(&mut self) -> bool {
        self.refusals.list.take_changed()
    }
}
